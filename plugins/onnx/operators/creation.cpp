// Constants, ranges and random numbers.
#include <bit>

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

/// One with a tensor is no node: the importer takes it as it does an initializer.
Tensor plain_constant(const Call& c) {
  if (c.find("value_int") != nullptr) return c.full({}, c.integer("value_int"), DType::int64);
  if (c.find("value_float") != nullptr) return c.full({}, c.real("value_float"), DType::float32);
  if (const AttributeMessage* list = c.find("value_ints")) return c.constant(list->integers);
  if (const AttributeMessage* list = c.find("value_floats"))
    return c.constant(list->reals, DType::float32);
  fail("it has no value");
}

Tensor filled(const Call& c) {
  const Tensor& value = c.node().tensor;
  return broadcast_to(value.defined() ? reshape(value, {}) : c.full({}, 0, DType::float32),
                      c.read_integers(0));
}

Tensor any_range(const Call& c) {
  const DType dtype = c.unmoved(0).dtype();
  const auto bound = [&](std::size_t i) {
    return dtypes::integer.contains(dtype) ? Scalar(c.read_integer(i)) : Scalar(c.read_real(i));
  };
  return c.runtime().arange(bound(0), bound(1), bound(2), dtype, c.device());
}

Tensor identity_like(const Call& c) {
  const Tensor& x = c.unmoved(0);
  require(x.ndim() == 2, "it needs a matrix");
  return c.runtime().eye(x.size(0),
                         {x.size(1), c.integer("k", 0), c.dtype("dtype", x.dtype()), c.device()});
}

RandomOptions random_options(const Call& c, DType dtype) {
  return {.seed = c.next_seed(), .dtype = dtype, .device = c.node().device};
}

/// In the shape and dtype of its input, if it has one.
template <bool is_normal>
Tensor drawn(const Call& c) {
  const Shape shape =
      c.has(0) ? c.unmoved(0).shape() : Shape(c.list("shape", 0).value_or(Integers()));
  const RandomOptions options =
      random_options(c, c.dtype("dtype", c.has(0) ? c.unmoved(0).dtype() : DType::float32));
  return is_normal ? normal(c.runtime(), shape, c.real("mean", 0), c.real("scale", 1), options)
                   : uniform(c.runtime(), shape, c.real("low", 0), c.real("high", 1), options);
}

Tensor bernoulli(const Call& c) {
  const Tensor p = widened(c[0]).to(c.node().device);
  return astype(uniform(c.runtime(), p.shape(), 0, 1, random_options(c, p.dtype())) < p,
                c.dtype("dtype", c[0].dtype()));
}

/// A draw is the count of the classes whose running total it passes.
Tensor multinomial(const Call& c) {
  require(c[0].ndim() == 2, "it needs (N, classes)");
  const Tensor totals = cumulative_sum(softmax(widened(c[0]).to(c.node().device)), 1);
  const Tensor draws = uniform(c.runtime(), {totals.size(0), c.count("sample_size", 1), 1}, 0, 1,
                               random_options(c, totals.dtype()));
  const Tensor shares = expand_dims(totals / slice(totals, 1, {.start = -1}), 1);
  return astype(count_nonzero(shares <= draws, -1), c.dtype("dtype", DType::int32));
}

}  // namespace

void add_creation(Table& table) {
  const Operator random{.type_attribute = "dtype", .never_folded = true};
  table.add("Bernoulli", bernoulli, random);
  table.add("Constant", plain_constant);
  table.add("ConstantOfShape", filled);
  table.add("EyeLike", identity_like, {.type_attribute = "dtype"});
  table.add("Multinomial", multinomial, random);
  table.add("RandomNormal", drawn<true>, random);
  table.add("RandomNormalLike", drawn<true>, random);
  table.add("RandomUniform", drawn<false>, random);
  table.add("RandomUniformLike", drawn<false>, random);
  table.add("Range", any_range, {.settings = {0, 1, 2}});
}

}  // namespace tenon::onnx
