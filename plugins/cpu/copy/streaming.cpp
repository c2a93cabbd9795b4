// Stores that bypass the cache.
#include "copy/streaming.hpp"

#include <algorithm>
#include <cstring>

#include "copy/moves.hpp"

#define HWY_TARGET_INCLUDE "copy/streaming.cpp"
#include "vector/each_target.hpp"
// This comment keeps the order: Highway must first be configured.
#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Bytes = hn::CappedTag<std::uint8_t, line_size>;
constexpr std::int64_t lanes = hn::MaxLanes(Bytes());

HWY_INLINE hn::Vec<Bytes> load(const std::byte* source) {
  return hn::LoadU(Bytes(), reinterpret_cast<const std::uint8_t*>(source));
}

HWY_INLINE void store(hn::Vec<Bytes> v, std::byte* target) {
  hn::StoreU(v, Bytes(), reinterpret_cast<std::uint8_t*>(target));
}

HWY_INLINE void stream_line(std::byte* target, const std::byte* source) {
#if HWY_TARGET == HWY_SCALAR
  std::memcpy(target, source, line_size);
#else
  for (std::int64_t i = 0; i < line_size; i += lanes) {
    hn::Stream(load(source + i), Bytes(), reinterpret_cast<std::uint8_t*>(target + i));
  }
#endif
}

void stream(void* target, const void* source, std::size_t bytes) {
  auto* const to = static_cast<std::byte*>(target);
  const auto* const from = static_cast<const std::byte*>(source);
  std::size_t done = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % line_size);
  if (done != 0) std::memcpy(to, from, done);
  for (; done + line_size <= bytes; done += line_size) stream_line(to + done, from + done);
  if (done != bytes) std::memcpy(to + done, from + done, bytes - done);
}

/// Keeps the first `held` bytes of the seam's line, and takes the rest from `source`.
HWY_INLINE void join(Seam& seam, std::int64_t held, const std::byte* source) {
  static constexpr auto masks = [] {
    std::array<std::byte, 2 * line_size> result{};
    std::fill_n(result.begin(), line_size, std::byte{0xFF});
    return result;
  }();
  for (std::int64_t i = 0; i < line_size; i += lanes) {
    const auto keep = load(masks.data() + (line_size - held + i));
    std::byte* const part = seam.line.data() + i;
    store(hn::Or(hn::And(keep, load(part)), hn::AndNot(keep, load(source + i))), part);
  }
}

HWY_INLINE void stream_piece(Seam& seam, std::byte* target, const std::byte* source,
                             std::int64_t bytes, const auto& after_line) {
  const std::int64_t held = offset_in_line(target);
  std::int64_t done = 0;
  if (held == 0 && bytes % line_size == 0) {
    for (; done < bytes; done += line_size) {
      stream_line(target + done, source + done);
      after_line();
    }
    return;
  }
  if (seam.end == target) {
    join(seam, held, source - held);
    done = line_size - held;
    if (done > bytes) {
      seam.end += bytes;
      return;
    }
    stream_line(target - held, seam.line.data());
    after_line();
  } else {
    if (seam.end != nullptr) close(seam);
    if (held != 0) {
      done = std::min(line_size - held, bytes);
      std::memcpy(target, source, static_cast<std::size_t>(done));
    }
  }
  for (; done + line_size <= bytes; done += line_size) {
    stream_line(target + done, source + done);
    after_line();
  }
  seam.end = done == bytes ? nullptr : target + bytes;
  if (done == bytes) return;
  for (std::int64_t i = 0; i < line_size; i += lanes) {
    store(load(source + done + i), seam.line.data() + i);
  }
}

void stream_pieces(const Pieces& pieces, Stage& stage, Seams& seams, const Lookahead& lookahead) {
  const auto [target, offsets, count, bytes] = pieces;
  const std::byte* const base = lookahead.base;
  const std::int64_t start = lookahead.start;
  auto next = lookahead.offsets.begin();
  const auto end = lookahead.offsets.end();
  const auto prefetch_one = [&] {
    if (next != end) prefetch(base, start + *next++);
  };
  auto [all, seam] = seams;
  for (std::int64_t i = 0; i < count; ++i) {
    stream_piece(all[seam], target + offsets[i], stage.data() + (i * bytes), bytes, prefetch_one);
    if (++seam == all.size()) seam = 0;
  }
  seams.next = seam;
  while (next != end) prefetch_one();
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void close(Seam& seam) {
  if (seam.end == nullptr) return;
  const std::int64_t held = offset_in_line(seam.end);
  std::memcpy(seam.end - held, seam.line.data(), static_cast<std::size_t>(held));
  seam.end = nullptr;
}

StreamFunction stream_function(Target target) { return TENON_FOR_TARGET(target, stream); }

StreamPiecesFunction stream_pieces_function(Target target) {
  return TENON_FOR_TARGET(target, stream_pieces);
}

void finish_streaming() { hwy::FlushStream(); }

constexpr std::int64_t stream_from = 32 << 20;
bool worth_streaming(std::int64_t bytes) {
  // Less than this may stay in a last-level cache, where the next op would like to find it.
  return bytes >= stream_from;
}

}  // namespace tenon::cpu
#endif
