// Puts attention in the terms of a vendor's library for networks.
#include <tenon/ops/attention.hpp>

#include "kernels/attention.hpp"

namespace tenon::gpu {
namespace {

/// The library compiles for each pair of lengths, which takes longer than many calls of our kernel.
/// So it gets only those that programs pad to, and texts of any length do not each pay for that.
constexpr int64 library_length_unit = 64;

template <bool is_causal>
Tensor attention_sample(SampleOperands& operands) {
  const Tensor query = operands({2, 4, library_length_unit, 16});
  const Tensor key = operands({2, 2, 2 * library_length_unit, 16});
  const Tensor value = operands({2, 2, 2 * library_length_unit, 16});
  // The scale lets a few keys stand out, or all results would be near 0.
  return scaled_dot_product_attention(query, key, value,
                                      {.is_causal = is_causal, .scale = 2, .enable_gqa = true});
}
constexpr LibraryUse plain_attention{"attention", attention_sample<false>};
constexpr LibraryUse causal_attention{"causal attention", attention_sample<true>};

/// Nothing unless each row is aligned vectors of 16 bytes, and no axis is broadcast or reversed.
std::optional<Array> heads_of(const Tensor& x) {
  if (x.ndim() > 4 || x.size(-1) % 8 != 0 || x.size(-1) > 256 || trailing_stride(x, 1) != 2 ||
      reinterpret_cast<std::intptr_t>(address_of(x)) % 16 != 0) {
    return {};
  }
  Array array{address_of(x), {1, 1, 1, x.size(-1)}, {1, 1, 1, 1}};
  for (int axis = 2; axis >= 0; --axis) {
    const int back = 4 - axis;
    array.shape[axis] = back <= x.ndim() ? x.size(-back) : 1;
    array.strides[axis] = array.shape[axis] == 1 ? array.shape[axis + 1] * array.strides[axis + 1]
                                                 : trailing_stride(x, back) / 2;
    if (array.strides[axis] <= 0 || array.strides[axis] % 8 != 0) return {};
  }
  return array;
}

}  // namespace

bool attend_in_library(const WholeCall& call, const AttentionCall& attention) {
  using enum AttentionOperand::Name;
  const Attention& job = attention.job;
  const DType dtype = attention[result].dtype();
  if (size_of(dtype) != 2 || attention[key].dtype() != dtype || attention[mask].defined() ||
      attention[causal_offset].defined() || attention[key_length].defined() || job.keys == 0 ||
      job.queries % library_length_unit != 0 || job.keys % library_length_unit != 0 ||
      !(job.scale > 0)) {
    return false;
  }
  const std::array arrays{heads_of(attention[query]), heads_of(attention[key]),
                          heads_of(attention[value]), heads_of(attention[result])};
  const auto has_batch = [&](const std::optional<Array>& array) {
    return array && arrays.back() && array->shape[0] == arrays.back()->shape[0];
  };
  if (!std::ranges::all_of(arrays, has_batch) || call.dnn_name() == nullptr) return false;
  const PlainAttention plain{dtype,
                             *arrays[0],
                             *arrays[1],
                             *arrays[2],
                             *arrays[3],
                             static_cast<float>(job.scale),
                             job.is_causal != 0};
  if (plain.query.shape[1] != plain.result.shape[1]) return false;
  return call.in_library(call.dnn_name(), plain.is_causal ? causal_attention : plain_attention,
                         [&](Driver& driver, Queue queue) {
                           return driver.attend(queue, plain, call.library_scratch());
                         });
}

}  // namespace tenon::gpu
