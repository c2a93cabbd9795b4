// The rules for vmap and for forward mode that many ops share.
#include "ops/transforms.hpp"

#include <tenon/ops.hpp>

#include "autograd/unused.hpp"
#include "dispatch/records.hpp"

namespace tenon::ops {
namespace {

std::vector<TenonAttribute> attributes_of(const TenonCall& call) {
  std::vector<TenonAttribute> attributes(call.attribute_count);
  for (std::size_t i = 0; i < attributes.size(); ++i)
    attributes[i] = {call.op->attributes[i].name, call.attributes[i]};
  return attributes;
}

Tensors call_again(const TenonCall& call, const Tensors& inputs,
                   std::span<const TenonAttribute> attributes) {
  dispatch::Values boxed;
  for (const Tensor& input : inputs) boxed.push_back(detail::box(input));
  return detail::call_list(detail::arguments(call.runtime,
                                             static_cast<const dispatch::OpRecord*>(call.op)->id,
                                             {boxed.data(), boxed.size()}, attributes));
}

std::int64_t highest_rank(const BatchCall& call) {
  std::int64_t rank = 0;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.inputs[i].defined()) rank = std::max(rank, call.rank(i));
  }
  return rank;
}

}  // namespace

Tensor with_member_rank(const Tensor& x, std::int64_t rank) {
  if (x.ndim() > rank) return x;
  Shape shape{x.size(0)};
  for (std::int64_t axis = x.ndim() - 1 - rank; axis + 1 < x.ndim(); ++axis)
    shape.push_back(axis < 0 ? 1 : x.size(axis + 1));
  return reshape(x, shape);
}

BatchCall::BatchCall(const Context& context)
    : call_(*context.raw()), attributes_(attributes_of(call_)) {
  for (TenonTensor* input : std::span(call_.inputs, call_.input_count)) {
    inputs.push_back(Tensor::share(input));
    if (input != nullptr) size_ = std::max(size_, input->shape[0]);
  }
}

bool BatchCall::keep_only(std::size_t mapped) {
  for (std::size_t i = 0; size_ != 1 && i < inputs.size(); ++i) {
    if (i != mapped && !is_shared(i)) return false;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i != mapped && inputs[i].defined()) inputs[i] = squeeze(inputs[i], 0);
  }
  return true;
}

void BatchCall::spread(std::int64_t member_rank) {
  for (Tensor& input : inputs) {
    if (!input.defined()) continue;
    input = with_member_rank(input, member_rank);
    Shape shape = input.shape();
    if (std::exchange(shape[0], size_) != size_) input = broadcast_to(input, shape);
  }
}

void BatchCall::align(std::int64_t member_rank) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    inputs[i] = is_shared(i) ? squeeze(inputs[i], 0) : with_member_rank(inputs[i], member_rank);
  }
}

TenonValue& BatchCall::attribute(std::string_view name) {
  return std::ranges::find(attributes_, name, &TenonAttribute::name)->value;
}

void BatchCall::set(const char* attribute, const Shape& value) {
  this->attribute(attribute) = store_.keep(detail::box(value));
}

bool BatchCall::shift_axis() {
  TenonValue& value = attribute("axis");
  if (value.kind == TENON_KIND_NONE) return false;
  const auto shift = [](std::int64_t& axis) { axis += axis >= 0 ? 1 : 0; };
  if (value.kind == TENON_KIND_INTEGER) {
    shift(value.as.integer);
  } else {
    auto axes = detail::unbox<Shape>(value, "axis");
    std::ranges::for_each(axes, shift);
    set("axis", axes);
  }
  return true;
}

Tensors BatchCall::run() const { return call_again(call_, inputs, attributes_); }

Tensors batch_leading(const Context& context) {
  BatchCall call(context);
  call.spread(highest_rank(call));
  return call.run();
}

Tensors batch_along_axis(const Context& context) {
  BatchCall call(context);
  const std::int64_t rank = call.rank(0);
  if (rank == 0 || rank != highest_rank(call) || !call.shift_axis()) return {};
  call.spread(rank);
  return call.run();
}

Tensors batch_along_axes(const Context& context) {
  BatchCall call(context);
  if (!call.shift_axis()) {
    Shape all;
    for (std::int64_t axis = 1; axis <= call.rank(0); ++axis) all.push_back(axis);
    call.set("axis", all);
  }
  return call.run();
}

Tensors batch_as_samples(const Context& context, std::size_t count) {
  BatchCall call(context);
  for (std::size_t i = count; i < call.inputs.size(); ++i) {
    if (!call.is_shared(i)) return {};
  }
  Tensors shared(call.inputs.begin() + static_cast<std::ptrdiff_t>(count), call.inputs.end());
  call.inputs.resize(count);
  call.spread(0);
  const Shape leading{call.inputs.front().size(0), call.inputs.front().size(1)};
  const auto respliced = [](const Tensor& x, Shape shape, std::int64_t dropped) {
    for (std::int64_t axis = dropped; axis < x.ndim(); ++axis) shape.push_back(x.size(axis));
    return reshape(x, shape);
  };
  for (Tensor& x : call.inputs) x = respliced(x, {leading[0] * leading[1]}, 2);
  for (const Tensor& x : shared) call.inputs.push_back(x.defined() ? squeeze(x, 0) : x);
  Tensors results = call.run();
  for (Tensor& y : results) y = respliced(y, leading, 1);
  return results;
}

Tensors linear_tangents(const Tensors& tangents, const Context& context) {
  return call_again(*context.raw(), tangents, attributes_of(*context.raw()));
}

Tensor product_tangent(const Tensors& tangents, const Tensor& x1, const Tensor& x2,
                       const Context& context) {
  const auto product = [&](const Tensor& a, const Tensor& b, const Tensor& addend) {
    return linear_tangents({a, b, addend}, context).front();
  };
  if (autograd::is_unused(tangents[0])) return product(x1, tangents[1], tangents[2]);
  const Tensor first = product(tangents[0], x2, tangents[2]);
  return autograd::is_unused(tangents[1]) ? first : first + product(x1, tangents[1], {});
}

}  // namespace tenon::ops
