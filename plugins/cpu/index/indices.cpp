// Checks indices before anything is read or written through them.
#include "index/indices.hpp"

#include <algorithm>
#include <atomic>
#include <string>
#include <tenon/ops/conversion.hpp>

#include "engine/parallel.hpp"
#include "engine/whole_call.hpp"
#include "index/bounds.hpp"

namespace tenon::cpu {
namespace {

Tensor without_repeats(const Tensor& x) {
  if (x.is_contiguous()) return x;
  Shape shape = x.shape();
  const Strides strides = x.strides();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 0) shape[axis] = std::min<std::int64_t>(shape[axis], 1);
  }
  return strided_view(x, {shape, x.dtype()}, strides);
}

}  // namespace

Tensor checked_indices(Target target, const Tensor& indices, std::size_t axis,
                       std::int64_t length) {
  Tensor wide = without_repeats(indices);
  if (wide.dtype() != DType::int64 || !wide.is_contiguous()) wide = astype(wide, DType::int64);
  // The largest unsigned indices have wrapped to negative ones.
  const bool is_signed = dtypes::signed_integer.contains(indices.dtype());
  const std::int64_t lowest = is_signed ? -length : 0;

  std::atomic<bool> any = false;
  share_out(wide.raw()->runtime, wide.size(), 32 << 10, [&](std::int64_t begin, std::int64_t end) {
    const auto* part = address_of<const std::uint64_t>(wide) + begin;
    if (any_outside(target, part, end - begin, lowest, length - 1)) any = true;
  });
  if (!any) return wide;

  const auto* all = address_of<const std::int64_t>(wide);
  const auto* bad = std::find_if(all, all + wide.size(),
                                 [&](std::int64_t i) { return i < lowest || i >= length; });
  // Along a broadcast axis longer than 2^62, the arithmetic above can overflow.
  if (bad == all + wide.size()) return wide;
  const std::string index =
      is_signed ? std::to_string(*bad) : std::to_string(static_cast<std::uint64_t>(*bad));
  throw Error(ErrorCode::out_of_range, "index " + index + " is out of range for axis " +
                                           std::to_string(axis) + " of size " +
                                           std::to_string(length));
}

}  // namespace tenon::cpu
