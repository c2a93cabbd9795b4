// random_bits: Philox 4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).
#include <tenon/c/tensor.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <tenon/plugin/attributes.hpp>

#include "engine/parallel.hpp"
#include "kernels/kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/random.cpp"
#include "vector/each_target.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Blocks are made in batches, whose independent rounds hide the multiplier's latency.
constexpr int batch_size = 32;
using Batch = std::uint32_t[batch_size][4];

std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
std::uint32_t high(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

void make_batch(std::uint64_t seed, std::uint64_t draw, std::uint64_t first_block, Batch& blocks) {
  std::uint32_t words[4][batch_size];
#pragma omp simd
  for (int i = 0; i < batch_size; ++i) {
    words[0][i] = low(first_block + i);
    words[1][i] = high(first_block + i);
    words[2][i] = low(draw);
    words[3][i] = high(draw);
  }
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint32_t first_key = low(seed) + (round * 0x9E3779B9U);
    const std::uint32_t second_key = high(seed) + (round * 0xBB67AE85U);
#pragma omp simd
    for (int i = 0; i < batch_size; ++i) {
      const std::uint64_t first = std::uint64_t{0xD2511F53U} * words[0][i];
      const std::uint64_t second = std::uint64_t{0xCD9E8D57U} * words[2][i];
      words[0][i] = high(second) ^ words[1][i] ^ first_key;
      words[1][i] = low(second);
      words[2][i] = high(first) ^ words[3][i] ^ second_key;
      words[3][i] = low(first);
    }
  }
#pragma omp simd
  for (int i = 0; i < batch_size; ++i) {
    blocks[i][0] = words[0][i];
    blocks[i][1] = words[1][i];
    blocks[i][2] = words[2][i];
    blocks[i][3] = words[3][i];
  }
}

TenonError* random_bits(void* /*state*/, TenonCall* call) {
  const TenonTensor& output = *call->outputs[0];
  const std::size_t bytes = output.count * size_of(DType{output.dtype});
  const std::uint64_t seed = attribute_of(*call, "seed").as.natural;
  const std::uint64_t draw = attribute_of(*call, "draw").as.natural;
  const auto fill = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t batch = begin; batch < end; ++batch) {
      Batch blocks;
      make_batch(seed, draw, batch * batch_size, blocks);
      const std::size_t offset = batch * sizeof(Batch);
      std::memcpy(static_cast<std::byte*>(output.data) + offset, blocks,
                  std::min(sizeof(Batch), bytes - offset));
    }
  };
  const auto batches = static_cast<std::int64_t>((bytes + sizeof(Batch) - 1) / sizeof(Batch));
  return guard([&] { share_out(call->runtime, batches, 64, fill); });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void tenon::cpu::register_random(TenonRegistry* registry, Target target) {
  register_kernel(registry, "random_bits", target, TENON_FOR_TARGET(target, random_bits),
                  {.dtypes = DType::uint32 | DType::uint64, .contiguous = true});
}
#endif
