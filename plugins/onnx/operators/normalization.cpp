// Normalizations.
#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

double epsilon_of(const Call& c) { return c.real("epsilon", 1e-5F); }

Items batch_normalization(const Call& c) {
  const Tensor x = c[0];
  // One axis is one channel, and without "spatial" each element of a sample has its own statistics.
  const bool is_flat = x.ndim() == 1 || !c.flag("spatial", true);
  const Tensor batch = is_flat ? reshape(x, {x.size(0), product_of(part_of(x.shape(), 1))}) : x;
  const auto vector = [&](std::size_t i) { return reshaped(c[i], c[i].size()); };
  if (!c.flag("training_mode") && !c.wants(1)) {
    return {reshaped(batch_norm(batch, vector(3), vector(4), vector(1), vector(2), {epsilon_of(c)}),
                     x.shape()),
            Tensor(), Tensor()};
  }
  const Axes others = joined({0, range_of(2, batch.ndim())});
  const Tensor center = mean(widened(batch), others);
  const Tensor variance = var(widened(batch), others);
  const double momentum = c.real("momentum", 0.9F);
  const auto updated = [&](std::size_t i, const Tensor& own) {
    return converted(c[i] * momentum + reshaped(own, c[i].shape()) * (1 - momentum), c[i].dtype());
  };
  return {reshaped(batch_norm(batch, center, variance, vector(1), vector(2), {epsilon_of(c)}),
                   x.shape()),
          updated(3, center), updated(4, variance)};
}

/// The op takes a weight and a bias in just the normalized shape. Any other broadcasts after it.
template <bool is_centered>
Items layer_normalization(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t axis = c.axis(-1);
  const LayerNormOptions options{.normalized_shape = part_of(x.shape(), axis),
                                 .eps = epsilon_of(c)};
  const auto fits = [&](std::size_t i) {
    return !c.has(i) || c[i].shape() == options.normalized_shape;
  };
  const bool is_fused = fits(1) && fits(2);
  const Tensor weight = is_fused ? c[1] : Tensor();
  Tensor y = is_centered ? layer_norm(x, weight, is_fused ? c.optional(2) : Tensor(), options)
                         : rms_norm(x, weight, options);
  if (!is_fused) y = c.has(2) ? y * c[1] + c[2] : y * c[1];
  y = converted(y, c[1].dtype());
  if (!c.wants(1) && !c.wants(2)) return {y, Tensor(), Tensor()};

  const Axes axes = range_of(axis, x.ndim());
  const Tensor wide = converted(x, c.dtype("stash_type", DType::float32));
  if (!is_centered) return {y, rsqrt(mean(square(wide), axes, {.keepdims = true}) + options.eps)};
  return {y, mean(wide, axes, {.keepdims = true}),
          rsqrt(var(wide, axes, {.keepdims = true}) + options.eps)};
}

/// Before opset 21, the weight and the bias have an element for each group.
Tensor group_normalization(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t groups = c.count("num_groups");
  const auto by_channel = [&](const Tensor& given) {
    return given.size() == x.size(1)
               ? given
               : reshape(broadcast_to(expand_dims(given, 1), {groups, x.size(1) / groups}), -1);
  };
  return group_norm(x, groups, by_channel(c[1]), by_channel(c[2]), {epsilon_of(c)});
}

Tensor lp_normalization(const Call& c) {
  const Tensor norm = vector_norm(c[0], c.axis(-1),
                                  {.keepdims = true, .ord = static_cast<double>(c.count("p", 2))});
  return c[0] / where(norm == 0, 1, norm);
}

Tensor standardization(const Call& c) {
  const Axes axes = c.list("axes", 1).value_or(Integers{0, 2, 3});
  const Tensor x = widened(c[0]);
  return converted((x - mean(x, axes, {.keepdims = true})) /
                       (std(x, axes, {.keepdims = true}) + c.real("epsilon", 1e-9)),
                   c[0].dtype());
}

Tensor local_response(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t size = c.count("size");
  const Tensor squares = reshape(moveaxis(square(widened(x)), 1, -1), {-1, 1, x.size(1)});
  const Tensor means =
      avg_pool1d(pad(squares, {{0}, {0}, {(size - 1) / 2, size / 2}}), size, {.stride = 1});
  const Tensor own = moveaxis(reshape(means, moveaxis(x, 1, -1).shape()), -1, 1);
  return converted(x * pow(own * c.real("alpha", 1e-4F) + c.real("bias", 1), -c.real("beta", 0.75)),
                   x.dtype());
}

}  // namespace

void add_normalization(Table& table) {
  table.add("BatchNormalization", batch_normalization, {.settings = {3, 4}, .most_outputs = 3});
  table.add("GroupNormalization", group_normalization);
  table.add("InstanceNormalization",
            [](const Call& c) { return instance_norm(c[0], c[1], c[2], {epsilon_of(c)}); });
  table.add("LRN", local_response);
  table.add("LayerNormalization", layer_normalization<true>);
  table.add("LpNormalization", lp_normalization);
  table.add("MeanVarianceNormalization", standardization);
  table.add("RMSNormalization", layer_normalization<false>);
  table.add("SimplifiedLayerNormalization", layer_normalization<false>);
}

}  // namespace tenon::onnx
