// Indexing by NumPy's rules in the C ABI. Gradients, captures and profiles see it as ops.
#include <tenon/c/index.h>

#include <tenon/ops.hpp>
#include <vector>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "dispatch/copy.hpp"
#include "ops/view_layout.hpp"

namespace tenon::indexing {
namespace {

using core::fail;

/// The sizes from `first` up to `last`.
Shape between(const Shape& shape, std::size_t first, std::size_t last) {
  return std::span(shape.data() + first, last - first);
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape result;
  for (const Shape& part : parts) {
    for (const std::int64_t size : part) result.push_back(size);
  }
  return result;
}

std::int64_t count_of(const Shape& shape) { return core::checked_count(core::extents(shape), 1); }

/// How many axes an item uses up.
int axes_of(const TenonIndex& item) {
  switch (item.kind) {
    case TENON_INDEX_SLICE:
    case TENON_INDEX_INTEGER: return 1;
    case TENON_INDEX_NEW_AXIS:
    case TENON_INDEX_ELLIPSIS: return 0;
    case TENON_INDEX_TENSOR: break;
    default: fail(ErrorCode::invalid_argument, "there is no kind of index {}", item.kind);
  }
  const core::TensorState& choice = core::checked_tensor(item.tensor, "an index");
  if (choice.type() == DType::bool_) return choice.rank;
  if (!dtypes::integer.contains(choice.type())) {
    fail(ErrorCode::dtype, "an index must have integers or bools, not {}", choice.type());
  }
  return 1;
}

Slice slice_of(const TenonIndex& item) {
  Slice part;
  if ((item.flags & TENON_INDEX_HAS_START) != 0) part.start = item.start;
  if ((item.flags & TENON_INDEX_HAS_STOP) != 0) part.stop = item.stop;
  if ((item.flags & TENON_INDEX_HAS_STEP) != 0) part.step = item.step;
  return part;
}

bool is_watched(const core::TensorState& x) {
  return x.requires_grad() || core::thread_state.tracer != nullptr ||
         x.runtime->profiler()->is_on();
}

/// The view that items without a tensor give, in one step and not in an op for each.
Tensor unwatched_view(const Tensor& x, std::span<const TenonIndex> items, int ellipsis_axes) {
  ops::ViewLayout view(x);
  for (std::size_t axis = 0; const TenonIndex& item : items) {
    if (item.kind == TENON_INDEX_INTEGER) {
      core::about("select", [&] { view.select(axis, item.start); });
    } else if (item.kind == TENON_INDEX_SLICE) {
      core::about("slice", [&] { view.slice(axis++, slice_of(item)); });
    } else if (item.kind == TENON_INDEX_NEW_AXIS) {
      core::about("expand_dims", [&] { view.expand(axis++); });
    } else {
      axis += ellipsis_axes;
    }
  }
  return core::view(core::state(x), x.dtype(), core::extents(view.spec.shape), view.strides.data(),
                    view.byte_offset);
}

/// A view with all items applied but the tensors, and what those choose on some adjacent axes.
class Selection {
 public:
  Selection(TenonTensor* tensor, std::span<const TenonIndex> items)
      : view_(Tensor::share(&core::checked_tensor(tensor, "the tensor"))) {
    int left = view_.ndim();
    for (const TenonIndex& item : items) left -= axes_of(item);
    if (left < 0) {
      fail(ErrorCode::shape, "it is for {} axes, but the tensor is {}", view_.ndim() - left,
           view_.shape());
    }
    if (std::ranges::count(items, TENON_INDEX_ELLIPSIS, &TenonIndex::kind) > 1) {
      fail(ErrorCode::invalid_argument, "it has more than one ellipsis");
    }
    if (!is_watched(core::state(view_)) &&
        std::ranges::count(items, TENON_INDEX_TENSOR, &TenonIndex::kind) == 0) {
      view_ = unwatched_view(view_, items, left);
      return;
    }
    // Beside tensors, integers count as 0-d ones. Their result stands where they stood, or first if
    // other items lie between them.
    int runs = 0;
    bool follows = false;
    for (const TenonIndex& item : items) {
      const bool chooses = item.kind == TENON_INDEX_TENSOR || item.kind == TENON_INDEX_INTEGER;
      if (chooses && !follows) first_ = ++runs == 1 ? next_ : 0;
      follows = chooses;
      apply(item, left);
    }
    if (runs == 1 || choices_.empty()) return;
    Shape axes;
    Shape front;
    for (const Choice& choice : choices_) {
      front.push_back(std::ssize(axes));
      axes.push_back(choice.axis);
    }
    view_ = moveaxis(view_, axes, front);
  }

  [[nodiscard]] Tensor read() const {
    if (choices_.empty()) return view_;
    const bool is_recorded = view_.requires_grad() || core::thread_state.tracer != nullptr;
    if (!is_recorded && !can_merge()) return take(memory(), offsets());
    return take(merged(), positions(), first_);
  }

  void write(const Tensor& source) const {
    if (choices_.empty()) return copy(view_, source);
    core::check_writable(core::state(view_));
    const bool is_captured = core::thread_state.tracer != nullptr;
    const bool merges = is_captured || can_merge();
    const Tensor places = merges ? positions() : offsets();
    const Shape shape = merges ? with_choice(places.shape()) : places.shape();
    const Tensor values =
        broadcast_to(asarray(source, {.dtype = view_.dtype(), .device = view_.device()}), shape);
    const Tensor target = merges ? merged() : memory();
    const std::int64_t axis = merges ? first_ : 0;
    Shape lane = target.shape();
    Shape updates = lane;
    std::ranges::fill(lane, 1);
    lane[axis] = updates[axis] = places.size();
    scatter(target, reshape(places, lane), reshape(values, updates), axis, {.out = target});
    // The layout is not known yet. Where the merged axes were a view, this does nothing.
    if (is_captured && choices_.size() > 1) copy(view_, reshape(target, view_.shape()));
  }

 private:
  struct Choice {
    std::int64_t axis;  ///< In the view, before any are moved.
    Tensor indices;
  };

  void apply(const TenonIndex& item, int ellipsis_axes) {
    if (item.kind == TENON_INDEX_INTEGER) {
      view_ = select(view_, next_, item.start);
    } else if (item.kind == TENON_INDEX_SLICE) {
      view_ = slice(view_, next_++, slice_of(item));
    } else if (item.kind == TENON_INDEX_NEW_AXIS) {
      view_ = expand_dims(view_, next_++);
    } else if (item.kind == TENON_INDEX_ELLIPSIS) {
      next_ += ellipsis_axes;
    } else {
      dispatch::check_runtime(*item.tensor, view_.raw()->runtime);
      const Tensor choice = Tensor::share(item.tensor).to(view_.device());
      if (choice.dtype() == DType::bool_) return apply_mask(choice);
      choices_.push_back({next_++, choice});
    }
  }

  void apply_mask(Tensor mask) {
    if (mask.ndim() == 0) {
      view_ = expand_dims(view_, next_);
      mask = reshape(mask, {1});
    }
    const Shape covered = between(view_.shape(), next_, next_ + mask.ndim());
    const auto fits = [](std::int64_t size, std::int64_t full) {
      return size == 0 || size == full;
    };
    if (!std::ranges::equal(mask.shape(), covered, fits)) {
      fail(ErrorCode::shape, "the mask is {}, but the axes that it covers are {}", mask.shape(),
           covered);
    }
    // One list of positions is cheaper than one for each axis.
    if (mask.ndim() > 1 && can_merge(next_, mask.ndim())) {
      view_ = merged(next_, mask.ndim());
      mask = reshape(mask, {mask.size()});
    }
    for (Tensor& indices : nonzero(mask)) choices_.push_back({next_++, std::move(indices)});
  }

  /// Whether some adjacent axes can be viewed as one.
  [[nodiscard]] bool can_merge(std::int64_t first, std::int64_t count) const {
    if (view_.size() == 0) return true;
    const TenonTensor& x = *view_.raw();
    std::optional<std::int64_t> expected;
    for (std::int64_t axis = first + count; axis-- > first;) {
      if (x.shape[axis] == 1) continue;
      if (expected.value_or(x.strides[axis]) != x.strides[axis]) return false;
      expected = x.strides[axis] * x.shape[axis];
    }
    return true;
  }
  [[nodiscard]] bool can_merge() const { return can_merge(first_, std::ssize(choices_)); }

  [[nodiscard]] Tensor merged(std::size_t first, std::size_t count) const {
    if (count == 1) return view_;
    const Shape all = view_.shape();
    return reshape(view_,
                   joined({between(all, 0, first), count_of(between(all, first, first + count)),
                           between(all, first + count, all.size())}));
  }
  [[nodiscard]] Tensor merged() const { return merged(first_, choices_.size()); }

  /// The view's shape, with other sizes in place of the chosen axes.
  [[nodiscard]] Shape with_choice(const Shape& sizes) const {
    const Shape all = view_.shape();
    return joined(
        {between(all, 0, first_), sizes, between(all, first_ + choices_.size(), all.size())});
  }

  [[nodiscard]] Tensor steps(std::int64_t count, std::int64_t step) const {
    return view_.runtime().arange(count, DType::int64, view_.device()) * step;
  }

  /// The sum of each choice's indices times the step of its axis. Looking them up checks them.
  [[nodiscard]] Tensor weighted(const Strides& strides) const {
    Tensor total;
    for (std::int64_t axis = first_; const Choice& choice : choices_) {
      const Tensor term = take(steps(view_.size(axis), strides[axis]), choice.indices);
      total = total.defined() ? total + term : term;
      ++axis;
    }
    return total;
  }

  /// On the merged axis.
  [[nodiscard]] Tensor positions() const {
    if (choices_.size() == 1) return choices_.front().indices;
    const Shape chosen = between(view_.shape(), 0, first_ + choices_.size());
    return weighted(core::row_major_strides(core::extents(chosen)));
  }

  /// In elements from the view's first: the lowest place that it touches, and the end of all.
  [[nodiscard]] core::ByteRange reach() const {
    return core::byte_range(core::shape_of(*view_.raw()), core::strides_of(*view_.raw()), 1);
  }

  /// All that the view spans, as one axis. It has the history, so that a write is refused.
  [[nodiscard]] Tensor memory() const {
    const auto [begin, end] = reach();
    const std::int64_t count = end - begin;
    Tensor result = core::view(core::state(view_), view_.dtype(), {&count, 1}, nullptr,
                               begin * static_cast<std::int64_t>(size_of(view_.dtype())));
    core::state(result).origin = core::state(view_).origin;
    return result;
  }

  /// The place in `memory` of each element of the result.
  [[nodiscard]] Tensor offsets() const {
    const Strides strides = view_.strides();
    Tensor total = weighted(strides) - reach().begin;
    for (std::int64_t axis = first_; axis-- > 0;) {
      Shape lane = total.shape();
      std::ranges::fill(lane, 1);
      total =
          reshape(steps(view_.size(axis), strides[axis]), joined({view_.size(axis), lane})) + total;
    }
    for (std::int64_t axis = first_ + std::ssize(choices_); axis < view_.ndim(); ++axis) {
      total = expand_dims(total, -1) + steps(view_.size(axis), strides[axis]);
    }
    return total;
  }

  Tensor view_;
  std::vector<Choice> choices_;
  std::int64_t first_ = 0;  ///< The first of the chosen axes.
  std::int64_t next_ = 0;   ///< The axis for the next item.
};

}  // namespace
}  // namespace tenon::indexing

TenonError* tenon_index(TenonTensor* tensor, const TenonIndex* items, size_t count,
                        TenonTensor** result) {
  using namespace tenon;
  return guard([&] {
    core::about("index", [&] {
      core::required(result, "result");
      // Positions are int64, even if the config disables that.
      const auto inside = core::enter_op();
      const indexing::Selection selection(tensor, core::required_array(items, count, "items"));
      *result = selection.read().release();
    });
  });
}

TenonError* tenon_index_write(TenonTensor* tensor, const TenonIndex* items, size_t count,
                              TenonTensor* source) {
  using namespace tenon;
  return guard([&] {
    core::about("index", [&] {
      const Tensor values = Tensor::share(&core::checked_tensor(source, "the source"));
      const auto inside = core::enter_op();
      indexing::Selection(tensor, core::required_array(items, count, "items")).write(values);
    });
  });
}
