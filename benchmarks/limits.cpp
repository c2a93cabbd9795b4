// The limits: memcpy, reading alone, and a loop of multiply-adds.
#include "limits.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <tenon/plugin/context.hpp>

#include "harness.hpp"
#include "runtime.hpp"

namespace tenon::bench {
namespace {

std::int64_t thread_count() { return tenon_thread_count(runtime().raw()); }

Work memcpy_work() {
  constexpr std::int64_t bytes = 256 << 20;
  const Tensor source = runtime().empty({bytes}, DType::uint8);
  const Tensor target = runtime().empty({bytes}, DType::uint8);
  const auto start = [](const Tensor& x) { return static_cast<char*>(x.raw()->data); };
  fill_random(start(source), DType::uint8, bytes);
  const auto copy_part = [=](std::int64_t begin, std::int64_t end) {
    std::memcpy(start(target) + begin, start(source) + begin, end - begin);
  };
  return {
      .run =
          [=] { detail::parallel_for(runtime().raw(), bytes, bytes / thread_count(), copy_part); },
      .check = [=] { return std::memcmp(start(target), start(source), bytes) == 0; },
      .bytes = 2 * bytes};
}

/// Each thread takes a word of every cache line, from four places in turn: one is much slower.
Work read_work() {
  constexpr std::int64_t words = 32 << 20;
  constexpr std::int64_t in_line = 8;
  constexpr std::int64_t streams = 4;
  const Tensor source = runtime().ones({words}, DType::int64);
  const auto total = std::make_shared<std::atomic<std::int64_t>>();
  const auto read_part = [=](std::int64_t begin, std::int64_t end) {
    const auto* const first =
        static_cast<const std::int64_t*>(source.raw()->data) + (begin * streams * in_line);
    const std::int64_t length = (end - begin) * in_line;
    std::int64_t sum = 0;
    for (std::int64_t i = 0; i < length; i += in_line) {
      for (std::int64_t stream = 0; stream < streams; ++stream) sum += first[(stream * length) + i];
    }
    *total += sum;
  };
  const auto run = [=] {
    constexpr std::int64_t steps = words / in_line / streams;
    *total = 0;
    // Uneven parts keep the streams off each other's sets of the cache.
    detail::parallel_for(runtime().raw(), steps - 99, (steps - 99) / thread_count(), read_part);
    read_part(steps - 99, steps);
  };
  return {.run = run, .check = [=] { return *total == words / in_line; }, .bytes = words * 8};
}

/// Runs `x = x * 1 + 1` on `chains` independent vectors, which must be enough to hide the latency
/// and few enough to stay in registers. Returns the number of multiply-adds, as the results show
/// it.
template <std::size_t lanes, std::size_t chains>
[[gnu::always_inline]] inline std::int64_t multiply_add() {
  struct Chain {
    float value [[gnu::vector_size(lanes * sizeof(float))]];
  };
  // The compiler must not know the operands.
  const volatile float unknown = 1;
  const float one = unknown;
  std::array<Chain, chains> x{};
  for (Chain& chain : x) chain.value += unknown - 1;
  for (int step = 0; step < 1 << 20; ++step) {
#pragma GCC unroll 32
    for (Chain& chain : x) chain.value = (chain.value * one) + one;
  }
  std::int64_t count = 0;
  for (const Chain& chain : x) {
    for (std::size_t i = 0; i < lanes; ++i) count += static_cast<std::int64_t>(chain.value[i]);
  }
  return count;
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] std::int64_t multiply_add_avx512() { return multiply_add<16, 24>(); }
[[gnu::target("avx2,fma")]] std::int64_t multiply_add_avx2() { return multiply_add<8, 12>(); }

std::int64_t multiply_add_widest() {
  if (__builtin_cpu_supports("avx512f")) return multiply_add_avx512();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return multiply_add_avx2();
  return multiply_add<4, 12>();
}
#else
std::int64_t multiply_add_widest() { return multiply_add<4, 24>(); }
#endif

Work multiply_add_work() {
  const std::int64_t each = multiply_add_widest();
  const auto counts = std::make_shared<Sizes>(8 * thread_count());
  const auto run_part = [=](std::int64_t begin, std::int64_t end) {
    std::generate(counts->begin() + begin, counts->begin() + end, multiply_add_widest);
  };
  return {.run = [=] { detail::parallel_for(runtime().raw(), std::ssize(*counts), 1, run_part); },
          .check = [=] { return std::ranges::count(*counts, each) == std::ssize(*counts); },
          .multiply_adds = each * std::ssize(*counts)};
}

}  // namespace

void add_limits(const std::string& moment) {
  add_workload("limit/memcpy/" + moment, memcpy_work);
  add_workload("limit/read/" + moment, read_work);
  add_workload("limit/multiply_add/" + moment, multiply_add_work);
}

}  // namespace tenon::bench
