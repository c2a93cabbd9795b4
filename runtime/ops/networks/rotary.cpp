// The record of rotary_embedding.
#include "ops/networks/networks.hpp"
#include "ops/networks/operands.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

TensorSpec rotary_spec(const TensorSpec& x, const TensorSpec& cosines, const TensorSpec& sines) {
  if (x.shape.empty() || cosines.shape.empty() || cosines.shape != sines.shape ||
      cosines.shape[-1] > x.shape[-1] / 2) {
    fail(ErrorCode::shape,
         "x is {}, the cosines {} and the sines {}, but those two need one shape, with at most "
         "half as "
         "many features as x",
         x.shape, cosines.shape, sines.shape);
  }
  check_broadcast("angles' leading axes", leading(cosines.shape, 1), "leading axes",
                  leading(x.shape, 1));
  return x;
}

/// The first and the second members of the pairs.
std::pair<Tensor, Tensor> members_of(const Tensor& x, std::int64_t pairs, bool interleaved) {
  const Tensor wide = widened(x);
  return {slice(wide, -1, interleaved ? Slice{0, 2 * pairs, 2} : Slice{0, pairs}),
          slice(wide, -1, interleaved ? Slice{1, 2 * pairs, 2} : Slice{pairs, 2 * pairs})};
}

Tensor define_rotary(const Tensor& x, const Tensor& cosines, const Tensor& sines,
                     bool interleaved) {
  const std::int64_t pairs = cosines.size(-1);
  const auto [first, second] = members_of(x, pairs, interleaved);
  const Tensor both =
      stack({(first * cosines) - (second * sines), (first * sines) + (second * cosines)},
            interleaved ? -1 : -2);
  const Tensor turned =
      converted(reshape(both, extended(leading(x.shape(), 1), {2 * pairs})), x.dtype());
  return 2 * pairs == x.size(-1) ? turned
                                 : concat({turned, slice(x, -1, {.start = 2 * pairs})}, -1);
}

Tensor turned_back(const Tensor& grad, Unused, const Tensor& cosines, const Tensor& sines,
                   bool interleaved) {
  return rotary_embedding(grad, cosines, -sines, {interleaved});
}

template <bool is_of_sines>
Tensor angle_gradient(const Tensor& grad, const Tensor& x, const TensorSpec& cosines, Unused,
                      bool interleaved) {
  const auto [first, second] = members_of(x, cosines.shape[-1], interleaved);
  const auto [by_first, by_second] = members_of(grad, cosines.shape[-1], interleaved);
  return is_of_sines ? (by_second * first) - (by_first * second)
                     : (by_first * first) + (by_second * second);
}

}  // namespace

void register_rotary(Registry& registry) {
  registry
      .op("rotary_embedding", "Turns pairs of features by the angles of these cosines and sines.")
      .input("x")
      .input("cosines")
      .input("sines")
      .attribute("interleaved", false)
      .dtypes(dtypes::floating)
      .shape(rotary_spec)
      .define(define_rotary)
      .gradient("x", turned_back)
      .gradient("cosines", angle_gradient<false>)
      .gradient("sines", angle_gradient<true>)
      .batch(batch_input<0>)
      .sample({.shapes = {{3, 4}, {3, 2}, {3, 2}}})
      .sample({.shapes = {{2, 3, 5}, {2, 1, 2}, {2, 1, 2}}, .attributes = {{"interleaved", true}}});
}

}  // namespace tenon::ops
