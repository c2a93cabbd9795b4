// Reading and replacing elements by index.
#include <array>

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

Tensor gathered(const Call& c) {
  const std::int64_t axis = c.axis(0);
  if (c.unmoved(1).ndim() == 0 && c.unmoved(1).is_frozen())
    return select(c.unmoved(0), axis, c.read_integer(1));
  return take(c[0], c[1], axis);
}

/// The indices may cover only the start of the other axes.
Tensor gathered_elements(const Call& c) {
  Tensor x = c[0];
  const Tensor indices = c[1];
  const std::int64_t axis = c.axis(0);
  for (std::int64_t other = 0; other < x.ndim(); ++other) {
    if (other != axis && indices.size(other) != x.size(other))
      x = slice(x, other, {.stop = indices.size(other)});
  }
  return take_along_axis(x, indices, axis);
}

Tensor scattered(const Call& c, const Tensor& x, const Tensor& indices, const Tensor& updates,
                 std::int64_t axis) {
  constexpr std::array reductions{"", "sum", "prod", "max", "min"};
  const std::size_t choice = c.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (choice == 0) return scatter(x, indices, updates, axis);
  if (choice == reductions.size()) {
    const DType wide = dtypes::integer.contains(x.dtype()) ? DType::int64 : DType::float64;
    const Tensor sums =
        scatter(astype(x, wide), indices, converted(updates, wide), axis, {.add = true});
    const Tensor counts = scatter(c.full(x.shape(), 1, wide), indices, 1, axis, {.add = true});
    return converted(wide == DType::int64 ? floor_divide(sums, counts) : sums / counts, x.dtype());
  }
  if (x.dtype() != DType::bool_)
    return scatter_reduce(x, indices, updates, reductions.at(choice), axis);
  return scatter_reduce(astype(x, DType::uint8), indices, updates, choice % 2 == 1 ? "max" : "min",
                        axis) != 0;
}

Tensor scattered_elements(const Call& c, const Tensor& x) {
  const Tensor indices = c[1];
  const std::int64_t axis = c.axis(0);
  for (std::int64_t other = 0; other < x.ndim(); ++other) {
    if (other == axis || indices.size(other) >= x.size(other)) continue;
    const Slice covered{.stop = indices.size(other)};
    return slice_update(x, scattered_elements(c, slice(x, other, covered)), other, covered);
  }
  return scattered(c, x, indices, c[2], axis);
}

/// The row-major places in `sizes` of the tuples along the last axis. One that is out of range on
/// any axis is out of range as a place.
Tensor flat_places(const Call& c, const Tensor& tuples, const Shape& sizes) {
  Tensor places = c.full(part_of(tuples.shape(), 0, tuples.ndim() - 1), 0, DType::int64);
  Tensor is_valid = c.full({}, true, DType::bool_);
  for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const Tensor index = select(tuples, -1, axis);
    is_valid = is_valid & (index >= -sizes[axis]) & (index < sizes[axis]);
    places = places * sizes[axis] + where(index < 0, index + sizes[axis], index);
  }
  return where(is_valid, places, product_of(sizes));
}

Tensor gathered_tuples(const Call& c) {
  const Tensor x = c[0];
  const Tensor tuples = c[1];
  const std::int64_t batch_rank = checked_size(c.integer("batch_dims", 0));
  const std::int64_t end = batch_rank + checked_size(tuples.size(-1));
  require(end <= x.ndim() && batch_rank < tuples.ndim(),
          "its indices name more axes than there are");
  const Shape named = part_of(x.shape(), batch_rank, end);
  const Shape rest = part_of(x.shape(), end);
  const Tensor places = flat_places(c, tuples, named);
  const Shape batch = part_of(x.shape(), 0, batch_rank);
  const Tensor rows = reshape(x, joined({batch, product_of(named), product_of(rest)}));
  const Shape picks = joined(
      {part_of(places.shape(), 0, batch_rank), product_of(part_of(places.shape(), batch_rank)), 1});
  const Tensor taken = take_along_axis(rows, reshape(places, picks), -2);
  return reshape(taken, joined({part_of(taken.shape(), 0, batch_rank),
                                part_of(places.shape(), batch_rank), rest}));
}

Tensor scattered_tuples(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t length = c[1].size(-1);
  require(length <= x.ndim(), "its indices name more axes than there are");
  const Shape named = part_of(x.shape(), 0, length);
  const std::int64_t width = product_of(part_of(x.shape(), length));
  const Tensor places = flat_places(c, c[1], named);
  return reshape(
      scattered(c, reshape(x, {product_of(named), width}), reshape(places, {places.size(), 1}),
                reshape(c[2], {places.size(), width}), 0),
      x.shape());
}

Tensor scattered_steps(const Call& c) {
  const Tensor cache = c[0];
  const std::int64_t axis = c.axis(-2);
  Tensor places = along(c.arange(c[1].size(axis)), axis, cache.ndim());
  places = along(c.has(2) ? c[2] : c.full(1, 0, DType::int64), 0, cache.ndim()) + places;
  if (c.choice("mode", {"linear", "circular"}) == 1) places = places % cache.size(axis);
  return scatter(cache, places, c[1], axis);
}

Tensor compressed(const Call& c) {
  const Tensor chosen = nonzero(c[1]).front();
  return c.find("axis") != nullptr ? take(c[0], chosen, c.axis({}))
                                   : take(reshape(c[0], -1), chosen);
}

Tensor nonzero_places(const Call& c) {
  if (c[0].ndim() != 0) return stack(nonzero(c[0]));
  return c.full({0, c.read_real(0) != 0 ? 1 : 0}, 0, DType::int64);
}

Tensor one_hot(const Call& c) {
  const std::int64_t depth = c.read_integer(1);
  const Tensor indices = converted(c[0], DType::int64);
  const std::int64_t axis = axis_of(c.integer("axis", -1), indices.ndim() + 1);
  const Tensor is_hot = expand_dims(where(indices < 0, indices + depth, indices), axis) ==
                        along(c.arange(depth), axis, indices.ndim() + 1);
  return where(is_hot, c[2][1], c[2][0]);
}

Tensor reversed_sequences(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t time = axis_of(c.integer("time_axis", 0), x.ndim());
  const Tensor steps = along(c.arange(x.size(time)), time, x.ndim());
  const Tensor lengths = along(c[1], c.integer("batch_axis", 1), x.ndim());
  return take_along_axis(x, where(steps < lengths, lengths - 1 - steps, steps), time);
}

Tensor triangle(const Call& c) {
  const std::int64_t k = c.read_integer(1, 0);
  return c.flag("upper", true) ? triu(c[0], k) : tril(c[0], k);
}

}  // namespace

void add_indexing(Table& table) {
  table.add("Compress", compressed);
  table.add("Gather", gathered);
  table.add("GatherElements", gathered_elements);
  table.add("GatherND", gathered_tuples);
  table.add("NonZero", nonzero_places);
  table.add("OneHot", one_hot, {.settings = {0, 1, 2}});
  table.add("ReverseSequence", reversed_sequences);
  table.add("Scatter", [](const Call& c) { return scattered_elements(c, c[0]); });
  table.add("ScatterElements", [](const Call& c) { return scattered_elements(c, c[0]); });
  table.add("ScatterND", scattered_tuples);
  table.add("TensorScatter", scattered_steps);
  table.add("Trilu", triangle);
}

}  // namespace tenon::onnx
