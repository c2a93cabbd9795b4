// Tensor: a shared handle to a strided view of reference-counted memory.
#pragma once

#include <tenon/c/gradient.h>
#include <tenon/c/tensor.h>

#include <cstdint>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <tenon/accessor.hpp>
#include <tenon/detail/handle.hpp>
#include <tenon/device.hpp>
#include <tenon/dtype.hpp>
#include <tenon/shape.hpp>
#include <tenon/traits.hpp>
#include <vector>

namespace tenon {

class Runtime;
struct BackwardOptions;
namespace detail {
class Selection;
struct Choice;
}  // namespace detail

/// Part of an axis, as Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

/// Copying a Tensor shares its elements; `clone` copies them. `const` protects the handle alone.
class Tensor {
 public:
  /// No tensor. Using it is an error.
  Tensor() = default;

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  /// Assignment changes the handle, so `x[0] = y` would do nothing and is refused: use `copy`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  ~Tensor() = default;

  /// Takes over a reference from the C ABI.
  static Tensor adopt(TenonTensor* tensor) noexcept { return Tensor(Handle(tensor)); }
  /// Adds a reference to a tensor from the C ABI.
  static Tensor share(TenonTensor* tensor) noexcept { return Tensor(Handle::share(tensor)); }
  /// The C handle, borrowed, or null.
  [[nodiscard]] TenonTensor* raw() const noexcept { return handle_.get(); }
  /// Gives the reference up to the C ABI.
  [[nodiscard]] TenonTensor* release() noexcept { return handle_.take(); }

  /// Whether there is a tensor at all.
  [[nodiscard]] bool defined() const noexcept { return raw() != nullptr; }

  [[nodiscard]] DType dtype() const { return DType{get().dtype}; }
  [[nodiscard]] Device device() const { return Device(get().device); }
  [[nodiscard]] int ndim() const { return get().rank; }
  [[nodiscard]] Shape shape() const { return per_axis(get().shape); }
  [[nodiscard]] Strides strides() const { return per_axis(get().strides); }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return get().count; }
  /// The size of one axis. A negative one counts from the end.
  [[nodiscard]] std::int64_t size(std::int64_t axis) const { return shape()[axis]; }
  /// Whether the elements are in row-major order without gaps.
  [[nodiscard]] bool is_contiguous() const { return (get().flags & TENON_TENSOR_CONTIGUOUS) != 0; }
  [[nodiscard]] bool is_read_only() const { return (get().flags & TENON_TENSOR_READ_ONLY) != 0; }
  /// Whether its elements can never change: see `freeze`.
  [[nodiscard]] bool is_frozen() const { return (get().flags & TENON_TENSOR_FROZEN) != 0; }
  [[nodiscard]] Runtime runtime() const;

  /// A 1-d tensor over the whole buffer behind this one. No gradient flows through it.
  [[nodiscard]] Tensor storage() const {
    return adopt(detail::result_of<tenon_tensor_storage>(raw()));
  }
  /// This tensor if it is on `device`, or else a copy there.
  [[nodiscard]] Tensor to(const Device& device) const;
  /// A view of one index of the first axis. A negative one counts from the end.
  Tensor operator[](std::int64_t index) const;
  /// A view of part of the first axis: `x[{1, 3}]` is `x[1:3]`, and `x[1][3]` is an element.
  Tensor operator[](const Slice& part) const;
  /// A copy of what a bool mask chooses, or of these indices of the first axis. In the same
  /// expression, `copy` and compound assignments write through it into this tensor.
  Tensor operator[](const detail::Choice& choice) const;
  /// Several axes at once, as in NumPy: `x.index({1, Slice{}, new_axis, ellipsis, mask})`, or a
  /// std::vector of IndexItem. It is a view, or with a tensor among the items a copy as above.
  [[nodiscard]] Tensor index(const detail::Selection& items) const;

  /// The element at index 0 of every axis, in the device's memory; mind `strides`. Unless T is
  /// const, taking it counts as one write.
  template <Element T>
  [[nodiscard]] T* data() const {
    if (dtype() != dtype_of<T>) {
      throw Error(ErrorCode::dtype, "cannot access a " + to_string(dtype()) + " tensor as " +
                                        to_string(dtype_of<T>) + "; convert it with astype");
    }
    if (reinterpret_cast<std::uintptr_t>(get().data) % alignof(T) != 0) {
      throw Error(ErrorCode::invalid_argument, "the elements are not aligned to " +
                                                   std::to_string(alignof(T)) +
                                                   " bytes, as that type needs; clone the tensor");
    }
    check(tenon_tensor_access(raw(), std::is_const_v<T> ? 0 : 1));
    return static_cast<T*>(get().data);
  }

  /// Indexing in the device's memory, valid while the tensor lives. A 0-d tensor also reads as one
  /// of length 1. Unless T is const, taking it counts as one write.
  template <Element T, int rank>
  [[nodiscard]] Accessor<T, rank> accessor() const {
    if constexpr (rank == 1) {
      const std::int64_t one = 1;
      if (ndim() == 0) return {data<T>(), &one, &one};
    }
    if (ndim() != rank) {
      throw Error(ErrorCode::shape, "cannot access a tensor of shape " + to_string(shape()) +
                                        " with " + std::to_string(rank) + " indices");
    }
    return {data<T>(), get().shape, get().strides};
  }

  /// The only element, converted to T, from any device.
  template <Element T>
  [[nodiscard]] T item() const {
    if (size() != 1) {
      throw Error(ErrorCode::shape,
                  "item: needs a tensor of one element, not one of shape " + to_string(shape()));
    }
    Stored<T> value{};
    check(tenon_tensor_read(raw(), static_cast<TenonDType>(dtype_of<T>), &value));
    return static_cast<T>(value);
  }

  /// The elements in row-major order, converted to T, from any device.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<Stored<T>> values(static_cast<std::size_t>(size()));
    check(tenon_tensor_read(raw(), static_cast<TenonDType>(dtype_of<T>), values.data()));
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// Whether gradients flow to this tensor: it is a leaf that asked, or was computed from one.
  [[nodiscard]] bool requires_grad() const { return tenon_tensor_requires_grad(raw()) != 0; }
  /// Makes this tensor a leaf, in which `backward` accumulates a gradient, or undoes that.
  void set_requires_grad(bool required) const {
    check(tenon_tensor_set_requires_grad(raw(), required ? 1 : 0));
  }
  /// What `backward` has accumulated in this leaf. It is not `defined` until then.
  [[nodiscard]] Tensor grad() const { return adopt(detail::result_of<tenon_tensor_grad>(raw())); }
  /// Replaces this leaf's gradient; `{}` clears it.
  void set_grad(const Tensor& gradient) const {
    check(tenon_tensor_set_grad(raw(), gradient.raw()));
  }
  /// The same elements, through which no gradient flows.
  [[nodiscard]] Tensor detach() const;
  /// Adds the gradient of this real, one-element tensor to every leaf that it was computed from.
  void backward() const;
  void backward(const BackwardOptions& options) const;

 private:
  using Handle = detail::Handle<TenonTensor, tenon_tensor_retain, tenon_tensor_release>;

  /// Any nonzero byte is a true bool, which C++ does not allow of its own.
  template <class T>
  using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

  friend class detail::Selection;

  explicit Tensor(Handle handle) noexcept : handle_(std::move(handle)) {}
  /// Tells where it was made.
  Tensor(Tensor other, const Tensor*& place) noexcept : Tensor(std::move(other)) { place = this; }

  [[nodiscard]] const TenonTensor& get() const {
    if (!defined()) [[unlikely]] {
      detail::raise(tenon_error_new(TENON_ERROR_INVALID_ARGUMENT, "the tensor is not defined"));
    }
    return *raw();
  }

  [[nodiscard]] Shape per_axis(const std::int64_t* values) const {
    return std::span(values, static_cast<std::size_t>(ndim()));
  }

  Handle handle_;
};

/// Writes `source`, broadcast, into `target`: any dtypes, layouts and devices, even overlapping.
inline void copy(const Tensor& target, const Tensor& source) {
  check(tenon_copy(target.raw(), source.raw()));
}

/// A constant: a copy that can never change, or no copy if `x` is one already. Kernels pack such
/// weights once, and compiled functions compute what depends on constants alone once.
inline Tensor freeze(const Tensor& x) {
  return Tensor::adopt(detail::result_of<tenon_tensor_freeze>(x.raw()));
}

/// Readable text. A large tensor is summarised.
inline std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "tensor(undefined)";
  return detail::take_text(detail::result_of<tenon_tensor_format>(tensor.raw()));
}

inline std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << to_string(tensor);
}

}  // namespace tenon
