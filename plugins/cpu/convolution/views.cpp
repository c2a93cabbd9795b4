// The operands of convolutions and pooling, and their copies in the layouts that the loops need.
#include "convolution/views.hpp"

#include <algorithm>
#include <tenon/detail/resources.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/runtime.hpp>
#include <utility>

namespace tenon::cpu {

View View::allocate(TenonCall& call, const Sizes& shape, const Order& order, std::int64_t pitch) {
  View view{nullptr, DType::float32, shape, {}};
  std::int64_t size = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    view.strides[order[i]] = size;
    if (__builtin_mul_overflow(size, std::max(shape[order[i]], std::exchange(pitch, 0)), &size)) {
      throw Error(ErrorCode::out_of_memory, "a working copy would have more than 2^63 elements");
    }
  }
  view.data = detail::scratch<float>(call, static_cast<std::size_t>(size));
  return view;
}

View View::part(Axis axis, std::int64_t begin, std::int64_t end) const {
  View view = *this;
  view.shape[axis] = end - begin;
  if (begin < end) {
    const auto element_size = static_cast<std::int64_t>(size_of(dtype));
    view.data = static_cast<std::byte*>(data) + (begin * strides[axis] * element_size);
  }
  return view;
}

void copy(TenonCall& call, const View& target, const View& source) {
  if (std::ranges::count(target.shape, 0) != 0) return;
  const Runtime runtime = Runtime::share(call.runtime);
  const auto wrap = [&](const View& view) {
    return runtime.wrap(view.data, view.dtype, view.shape, {.strides = view.strides});
  };
  tenon::copy(wrap(target), wrap(source));
}

View copy_of(TenonCall& call, const View& source, const View::Order& order, std::int64_t pitch) {
  const View target = View::allocate(call, source.shape, order, pitch);
  copy(call, target, source);
  return target;
}

View padded_copy_of(TenonCall& call, const View& x, const Slides& slides, const View::Order& order,
                    std::int64_t pitch) {
  View::Sizes shape = x.shape;
  shape[View::row] = slides[0].span();
  shape[View::column] = slides[1].span();
  const View padded = View::allocate(call, shape, order, pitch);

  float zero = 0;
  const View zeros{&zero, DType::float32, {1, 1, 1, 1, 1}, {}};
  View target = padded;
  View source = x;
  for (const View::Axis axis : {View::row, View::column}) {
    const std::int64_t padding = slides[axis - View::row].padding;
    const std::int64_t begin = std::clamp<std::int64_t>(padding, 0, shape[axis]);
    const std::int64_t end = std::clamp(padding + x.shape[axis], begin, shape[axis]);
    copy(call, target.part(axis, 0, begin), zeros);
    copy(call, target.part(axis, end, shape[axis]), zeros);
    target = target.part(axis, begin, end);
    source = source.part(axis, begin - padding, end - padding);
  }
  copy(call, target, source);
  return padded;
}

}  // namespace tenon::cpu
