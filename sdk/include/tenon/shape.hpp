// Short lists of integers, one for each axis: shapes, strides and axes.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <tenon/error.hpp>
#include <vector>

namespace tenon {

inline constexpr std::size_t max_rank = TENON_MAX_RANK;

namespace detail {

template <class T>
concept Index = std::integral<T> && !std::same_as<T, bool>;

template <class T>
concept IndexRange = !std::convertible_to<T, std::string_view> && requires(const T& range) {
  { +*std::begin(range) } -> std::integral;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_axis(std::int64_t axis, std::size_t rank) {
  throw Error(ErrorCode::out_of_range, "axis " + std::to_string(axis) +
                                           " is out of range for a tensor of rank " +
                                           std::to_string(rank));
}

}  // namespace detail

/// Up to `max_rank` integers, held in place. It converts from braces, such as `{rows, 3}`, and from
/// any range of integers, such as a std::vector.
class Shape {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  Shape() noexcept {}  // NOLINT(modernize-use-equals-default): `Shape{}` must not zero the array
  template <detail::Index... Sizes>
    requires(sizeof...(Sizes) > 0 && sizeof...(Sizes) <= max_rank)
  Shape(Sizes... sizes) noexcept {
    ((values_[size_++] = static_cast<std::int64_t>(sizes)), ...);
  }
  template <detail::IndexRange Range>
  Shape(const Range& range) {
    for (const auto value : range) push_back(static_cast<std::int64_t>(value));
  }

  // Copying only the values in use is several times faster than copying the whole array.
  Shape(const Shape& other) noexcept { *this = other; }
  Shape& operator=(const Shape& other) noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    size_ = other.size_;
    for (std::size_t axis = 0; axis < size_; ++axis) values_[axis] = other.values_[axis];
    return *this;
  }
  ~Shape() = default;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] const std::int64_t* data() const noexcept { return values_; }
  [[nodiscard]] const_iterator begin() const noexcept { return values_; }
  [[nodiscard]] const_iterator end() const noexcept { return values_ + size_; }
  iterator begin() noexcept { return values_; }
  iterator end() noexcept { return values_ + size_; }
  /// A negative axis counts from the end, and one out of range is an error.
  template <std::integral Axis>
  std::int64_t operator[](Axis axis) const {
    return values_[checked(static_cast<std::int64_t>(axis))];
  }
  template <std::integral Axis>
  std::int64_t& operator[](Axis axis) {
    return values_[checked(static_cast<std::int64_t>(axis))];
  }

  void push_back(std::int64_t value) {
    if (size_ == max_rank) throw Error(ErrorCode::shape, "a tensor has at most 32 axes");
    values_[size_++] = value;
  }

  operator std::vector<std::int64_t>() const { return {begin(), end()}; }

  friend bool operator==(const Shape& a, const Shape& b) noexcept {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[nodiscard]] std::size_t checked(std::int64_t axis) const {
    const std::size_t index = static_cast<std::size_t>(axis) + (axis < 0 ? size_ : 0);
    if (index >= size_) detail::fail_axis(axis, size_);
    return index;
  }

  std::size_t size_ = 0;
  std::int64_t values_[max_rank];
};

/// Steps between neighbours along each axis, in elements.
using Strides = Shape;

/// One axis, or with `{}` the last. A negative one counts from the end.
class Axis {
 public:
  Axis() = default;
  constexpr Axis(std::int64_t axis) noexcept : axis_(axis) {}
  constexpr operator std::int64_t() const noexcept { return axis_; }

 private:
  std::int64_t axis_ = -1;
};

/// A choice of axes: one, several, or by default all. Negative ones count from the end.
class Axes {
 public:
  Axes() noexcept : all_(true) {}
  template <class... Arguments>
    requires(sizeof...(Arguments) > 0 && std::constructible_from<Shape, const Arguments&...>)
  Axes(const Arguments&... axes) : list_(axes...) {}

  [[nodiscard]] bool all() const noexcept { return all_; }
  /// The chosen axes, unless all are.
  [[nodiscard]] const Shape& list() const noexcept { return list_; }

 private:
  Shape list_;
  bool all_ = false;
};

/// As Python writes a tuple: "(2, 3)", "(5,)" or "()".
inline std::string to_string(const Shape& shape) {
  std::string text = "(";
  for (const std::int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(size);
  }
  return text + (shape.size() == 1 ? ",)" : ")");
}

/// The shape to which both broadcast.
inline Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  std::size_t axis = result.size() - shorter.size();
  for (const std::int64_t size : shorter) {
    std::int64_t& other = result[axis++];
    if (other == 1) other = size;
    if (size != 1 && size != other) {
      throw Error(ErrorCode::shape,
                  "cannot broadcast " + to_string(a) + " with " + to_string(b) + ": the sizes " +
                      std::to_string(size < other ? size : other) + " and " +
                      std::to_string(size < other ? other : size) + " differ, and neither is 1");
    }
  }
  return result;
}

/// The same for any number of shapes.
inline Shape broadcast_shapes(std::span<const Shape> shapes) {
  Shape result;
  for (const Shape& shape : shapes) result = broadcast_shapes(result, shape);
  return result;
}

inline std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << to_string(shape);
}

}  // namespace tenon
