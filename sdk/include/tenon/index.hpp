// Indexing several axes at once, and writing through an index that gives a copy.
#pragma once

#include <tenon/c/index.h>

#include <concepts>
#include <initializer_list>
#include <tenon/detail/light.hpp>
#include <tenon/tensor.hpp>
#include <utility>
#include <vector>

namespace tenon {

struct NewAxis {};
struct Ellipsis {};
/// NumPy's `None` and `...` in an index.
inline constexpr NewAxis new_axis;
inline constexpr Ellipsis ellipsis;

/// One item of `Tensor::index`.
class IndexItem {
 public:
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  IndexItem(T index) noexcept
      : raw_{TENON_INDEX_INTEGER, 0, static_cast<std::int64_t>(index), 0, 0, nullptr} {
    // It must not wrap, and so count from the end.
    if (std::is_unsigned_v<T> && raw_.start < 0) raw_.start = INT64_MAX;
  }
  IndexItem(const Slice& part) noexcept
      : raw_{TENON_INDEX_SLICE,
             TENON_INDEX_HAS_STEP,
             part.start.value_or(0),
             part.stop.value_or(0),
             part.step,
             nullptr} {
    if (part.start) raw_.flags |= TENON_INDEX_HAS_START;
    if (part.stop) raw_.flags |= TENON_INDEX_HAS_STOP;
  }
  IndexItem(NewAxis /*tag*/) noexcept : raw_{TENON_INDEX_NEW_AXIS, 0, 0, 0, 0, nullptr} {}
  IndexItem(Ellipsis /*tag*/) noexcept : raw_{TENON_INDEX_ELLIPSIS, 0, 0, 0, 0, nullptr} {}
  /// Integers for one axis, or a bool mask for as many as it has.
  IndexItem(const Tensor& choice) noexcept
      : raw_{TENON_INDEX_TENSOR, 0, 0, 0, 0, choice.raw()}, tensor_(choice) {}

  [[nodiscard]] const TenonIndex& raw() const noexcept { return raw_; }

 private:
  TenonIndex raw_;
  Tensor tensor_;
};

namespace detail {

/// The argument of an indexing. As a temporary it lasts just as long as the expression, and so long
/// it remembers where the copy came from. So `x[i] += 1` can write back, while a copy that has got
/// a name is like any other tensor.
class Selection {
 public:
  Selection(std::initializer_list<IndexItem> items) : items_(items, raw_of) {}
  template <std::same_as<IndexItem> Item>
  Selection(const std::vector<Item>& items) : items_(items, raw_of) {}
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  ~Selection() {
    if (list_ == nullptr) return;
    const Selection** link = list_;
    while (*link != this) link = &(*link)->earlier_;
    *link = earlier_;
  }

  [[nodiscard]] Tensor read(const Tensor& base) const {
    Tensor result = Tensor::adopt(result_of<tenon_index>(base.raw(), items_.data(), items_.size()));
    for (const TenonIndex& item : std::span<const TenonIndex>(items_)) {
      if (item.kind != TENON_INDEX_TENSOR) continue;
      base_ = base;
      copy_ = result;
      list_ = &latest;
      earlier_ = std::exchange(latest, this);
      return {std::move(result), place_};
    }
    return result;
  }

  /// After a write into a temporary: if that is the copy of a selection, the write goes on there.
  /// The result then takes the temporary's place, for another write.
  static Tensor write_back(const Tensor& written) {
    for (const Selection* own = latest; own != nullptr; own = own->earlier_) {
      if (own->place_ != &written || own->copy_.raw() != written.raw()) continue;
      own->write(own->base_, written);
      return {written, own->place_};
    }
    return written;
  }

  void write(const Tensor& base, const Tensor& source) const {
    check(tenon_index_write(base.raw(), items_.data(), items_.size(), source.raw()));
  }

 private:
  static TenonIndex raw_of(const IndexItem& item) noexcept { return item.raw(); }

  static inline thread_local const Selection* latest = nullptr;

  Array<TenonIndex> items_;
  mutable Tensor base_;
  mutable Tensor copy_;
  /// The temporary itself. Other handles to the copy come from its having got a name.
  mutable const Tensor* place_ = nullptr;
  mutable const Selection** list_ = nullptr;
  mutable const Selection* earlier_ = nullptr;
};

/// A selection by one tensor. It takes no list, as `x[{1, 3}]` is a slice.
struct Choice : Selection {
  Choice(const Tensor& choice) : Selection{IndexItem(choice)} {}
};

/// The left side of a compound assignment.
struct Assigned {
  Assigned(const Tensor& named) noexcept : tensor(named) {}
  Assigned(Tensor&& temporary) noexcept : tensor(temporary), is_temporary(true) {}

  const Tensor& tensor;
  bool is_temporary = false;
};

}  // namespace detail

inline Tensor Tensor::index(const detail::Selection& items) const { return items.read(*this); }
inline Tensor Tensor::operator[](const detail::Choice& choice) const { return choice.read(*this); }

/// `copy(x[mask], y)` writes into x, although `x[mask]` is a copy.
inline void copy(Tensor&& target, const Tensor& source) {
  copy(std::as_const(target), source);
  detail::Selection::write_back(target);
}

}  // namespace tenon
