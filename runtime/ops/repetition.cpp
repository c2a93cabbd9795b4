// The records of the ops that make a tensor larger from its own elements: repeat, tile and pad.
#include "ops/support.hpp"

namespace tenon::ops {
namespace {

using Widths = std::vector<std::int64_t>;

Shape ones_for(const Shape& shape) {
  Shape ones = shape;
  std::ranges::fill(ones, 1);
  return ones;
}

/// A copy in which each axis comes `tiles` times, and each of its indices `repeats` times in a row.
Tensor stretched(const Tensor& x, const Shape& tiles, const Shape& repeats) {
  // Each axis becomes up to three, of which x has the middle one.
  Shape own;
  Shape spread;
  Shape result = x.shape();
  const auto add_axis = [&](std::int64_t own_size, std::int64_t size) {
    if (size == 1) return;
    own.push_back(own_size);
    spread.push_back(size);
  };
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    add_axis(1, tiles[axis]);
    add_axis(result[axis], result[axis]);
    add_axis(1, repeats[axis]);
    for (const std::int64_t count : {tiles[axis], repeats[axis]}) {
      if (count < 0) fail(ErrorCode::invalid_argument, "cannot repeat {} times", count);
      if (__builtin_mul_overflow(result[axis], count, &result[axis])) {
        fail(ErrorCode::shape, "axis {} would be longer than 2^63", axis);
      }
    }
  }
  return reshape(broadcast_to(reshape(x, own), spread), result, {.copy = true});
}

Tensor tiled(const Tensor& x, const Shape& repetitions) {
  const Shape shape = broadcast_shapes(x.shape(), ones_for(repetitions));
  Shape tiles = ones_for(shape);
  std::ranges::copy_backward(repetitions, tiles.end());
  return stretched(reshape(x, shape), tiles, ones_for(shape));
}

Tensor repeated(const Tensor& x, const Tensor& repeats, Bound axis) {
  if (!axis) return repeated(reshape(x, {x.size()}), repeats, 0);
  const std::int64_t length = x.size(*axis);
  if (repeats.ndim() > 1 || (repeats.size() != 1 && repeats.size() != length)) {
    fail(ErrorCode::shape, "\"repeats\" has the shape {}, but needs 1 or {} counts in a row",
         repeats.shape(), length);
  }
  const Shape once = ones_for(x.shape());
  if (repeats.size() <= 1) {
    Shape counts = once;
    counts[*axis] = repeats.size() == 0 ? 0 : repeats.item<std::int64_t>();
    return stretched(x, once, counts);
  }
  const Tensor ends = cumulative_sum(repeats, 0, {.dtype = DType::int64});
  // A total that passes 2^63 wraps to a negative one.
  if (any((astype(repeats, DType::int64, {.copy = false}) | ends) < 0).item<bool>()) {
    fail(ErrorCode::invalid_argument,
         "the repeats must not be negative, and add up to less than 2^63");
  }
  const Tensor places = x.runtime().arange(ends[-1].item<std::int64_t>(), DType::int64, x.device());
  return take(x, searchsorted(ends, places, {.side = "right"}), axis);
}

enum class Mode : std::uint8_t { constant, edge, reflect, symmetric, wrap };

/// A checked call of `pad`.
class Frame {
 public:
  Frame(const Shape& inner, const Widths& widths, std::string_view mode)
      : mode_(static_cast<Mode>(
            choice_of("mode", mode, {"constant", "edge", "reflect", "symmetric", "wrap"}))),
        inner_(inner),
        outer_(inner) {
    if (widths.size() != 1 && widths.size() != 2 && widths.size() != 2 * inner.size()) {
      fail(ErrorCode::invalid_argument,
           "\"pad_width\" has {} numbers, but needs one, a pair, or a pair for each axis of {}",
           widths.size(), inner);
    }
    for (std::size_t i = 0; i < 2 * inner.size(); ++i) {
      const std::int64_t width = widths[i % widths.size()];
      if (width < 0 || __builtin_add_overflow(outer_[i / 2], width, &outer_[i / 2])) {
        fail(ErrorCode::invalid_argument, "cannot pad axis {} by {}", i / 2, width);
      }
      if (width > 0 && inner[i / 2] == 0 && mode_ != Mode::constant) {
        fail(ErrorCode::shape, "axis {} is empty, so it can only be padded with a constant", i / 2);
      }
      if (i % 2 == 0) before_.push_back(width);
    }
  }

  [[nodiscard]] Tensor pad(const Tensor& x, Scalar constant) const {
    if (outer_ == inner_) return clone(x);
    const Tensor filling =
        mode_ == Mode::constant ? x.runtime().full({}, constant, x.dtype(), x.device()) : Tensor();
    if (mode_ != Mode::constant || is_planned(x)) {
      return along_padded_axes(
          x, [&](const Tensor& part, std::int64_t axis) { return padded(part, axis, filling); });
    }
    Tensor result = x.runtime().empty(outer_, x.dtype(), x.device());
    const auto fill_margins = [&](const Tensor& part, std::int64_t axis) {
      copy(slice(part, axis, {.stop = interior(axis).start}), filling);
      copy(slice(part, axis, {.start = interior(axis).stop}), filling);
      return slice(part, axis, interior(axis));
    };
    copy(along_padded_axes(result, fill_margins), x);
    return result;
  }

  [[nodiscard]] Tensor gradient(const Tensor& grad) const {
    return along_padded_axes(grad, [&](const Tensor& part, std::int64_t axis) {
      if (mode_ == Mode::constant) return slice(part, axis, interior(axis));
      Shape shape = part.shape();
      shape[axis] = inner_[axis];
      Shape line = ones_for(shape);
      line[axis] = outer_[axis];
      return scatter(zeros_beside(part, shape), reshape(sources(part, axis), line), part, axis,
                     {.add = true});
    });
  }

 private:
  template <class Step>
  [[nodiscard]] Tensor along_padded_axes(Tensor x, const Step& step) const {
    for (std::int64_t axis = 0; axis < x.ndim(); ++axis) {
      if (outer_[axis] != inner_[axis]) x = step(x, axis);
    }
    return x;
  }

  /// Along one axis. A margin that is shorter than the tensor is a view of it.
  [[nodiscard]] Tensor padded(const Tensor& x, std::int64_t axis, const Tensor& filling) const {
    const std::int64_t before = before_[axis];
    const std::int64_t after = outer_[axis] - inner_[axis] - before;
    const std::int64_t length = inner_[axis];
    if (mode_ != Mode::constant && std::max(before, after) >= length)
      return take(x, sources(x, axis), axis);
    const auto margin = [&](std::int64_t width, bool is_first) {
      Shape shape = x.shape();
      shape[axis] = width;
      if (mode_ == Mode::constant) return broadcast_to(filling, shape);
      const auto end = [&](bool first, std::int64_t skipped, std::int64_t count) {
        const std::int64_t start = first ? skipped : length - skipped - count;
        return slice(x, axis, {start, start + count});
      };
      if (mode_ == Mode::edge) return broadcast_to(end(is_first, 0, 1), shape);
      if (mode_ == Mode::wrap) return end(!is_first, 0, width);
      return flip(end(is_first, mode_ == Mode::reflect ? 1 : 0, width), axis);
    };
    return concat({margin(before, true), x, margin(after, false)}, axis);
  }

  [[nodiscard]] Slice interior(std::int64_t axis) const {
    return {before_[axis], before_[axis] + inner_[axis]};
  }

  /// For each index of the padded axis, the one that it copies.
  [[nodiscard]] Tensor sources(const Tensor& beside, std::int64_t axis) const {
    const std::int64_t last = inner_[axis] - 1;
    const Tensor places = beside.runtime().arange(-before_[axis], outer_[axis] - before_[axis], 1,
                                                  DType::int64, beside.device());
    if (mode_ == Mode::edge) return clip(places, 0, last);
    if (mode_ == Mode::wrap) return places % (last + 1);
    const std::int64_t doubled = mode_ == Mode::symmetric ? 1 : 0;
    const Tensor phase = places % (2 * (last + doubled));
    return minimum(phase, (2 * last) + doubled - phase);
  }

  Mode mode_;
  Shape inner_;
  Shape outer_;
  Shape before_;
};

Tensor batch_pad(const Tensor& x, const Widths& widths, std::string_view mode, Scalar constant) {
  Widths all{0, 0};
  for (std::size_t i = 0; std::cmp_less(i, 2 * (x.ndim() - 1)); ++i)
    all.push_back(widths[i % widths.size()]);
  return detail::invoke<"pad">({detail::box(x)}, {{"pad_width", detail::box(all)},
                                                  {"mode", detail::box(std::string(mode))},
                                                  {"constant_values", constant.raw()}});
}

}  // namespace

void register_repetition(Registry& registry) {
  registry.op("repeat", "Each index of an axis, or each element, several times in a row.")
      .input("x")
      .input("repeats", dtypes::integer)
      .attribute<Bound>("axis")
      .define(repeated)
      .sample({.shapes = {{3, 4}, {4}}, .attributes = {{"axis", 1}}, .ranges = {{-2, 2}, {0, 3}}})
      .sample({.shapes = {{2, 3}, {}}, .ranges = {{-2, 2}, {2, 3}}});

  registry.op("tile", "The whole tensor several times along each of the last axes.")
      .input("x")
      .attribute<Shape>("repetitions")
      .define(tiled)
      .sample({.shapes = {{2, 3}}, .attributes = {{"repetitions", {2, 1, 2}}}});

  registry
      .op("pad", "Longer axes, with a constant or with the tensor's own elements at their ends.")
      .input("x")
      .attribute<Widths>("pad_width")
      .attribute("mode", "constant")
      .attribute("constant_values", Scalar(0))
      .define([](const Tensor& x, const Widths& widths, std::string_view mode, Scalar constant) {
        return Frame(x.shape(), widths, mode).pad(x, constant);
      })
      .gradient([](const Tensor& grad, const TensorSpec& x, const Widths& widths,
                   std::string_view mode) { return Frame(x.shape, widths, mode).gradient(grad); })
      .batch(batch_pad)
      .sample(
          {.shapes = {{2, 3}}, .attributes = {{"pad_width", {1, 0, 2, 1}}, {"constant_values", 7}}})
      .sample({.shapes = {{2, 3}}, .attributes = {{"pad_width", {1, 3}}, {"mode", "reflect"}}});
}

}  // namespace tenon::ops
