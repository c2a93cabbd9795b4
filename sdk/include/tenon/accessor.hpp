// Typed indexing of strided memory. It also compiles as GPU code, even with no standard library.
#pragma once

#if !defined(__CUDACC_RTC__) && !defined(__HIPCC_RTC__)
#include <string>
#include <tenon/error.hpp>
#endif

#if defined(__CUDACC__) || defined(__HIPCC__)
#define TENON_HOST_DEVICE __host__ __device__
#else
#define TENON_HOST_DEVICE
#endif

namespace tenon {

/// A pointer with `rank` sizes and strides. It owns nothing, and can be passed to a GPU kernel.
template <class T, int rank>
class Accessor {
 public:
  using Index = decltype(static_cast<char*>(nullptr) - static_cast<char*>(nullptr));

  /// The strides are in elements.
  template <class Integer>
  TENON_HOST_DEVICE Accessor(T* data, const Integer* shape, const Integer* strides) : data_(data) {
    for (int axis = 0; axis != rank; ++axis) {
      shape_[axis] = shape[axis];
      strides_[axis] = strides[axis];
    }
  }

  [[nodiscard]] TENON_HOST_DEVICE T* data() const { return data_; }
  [[nodiscard]] TENON_HOST_DEVICE Index size(int axis) const { return shape_[axis]; }
  [[nodiscard]] TENON_HOST_DEVICE Index stride(int axis) const { return strides_[axis]; }

  /// The element at these indices, unchecked.
  template <class... Indices>
  TENON_HOST_DEVICE T& operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == rank, "give one index for each axis");
    Index offset = 0;
    [[maybe_unused]] int axis = 0;
    ((offset += static_cast<Index>(indices) * strides_[axis++]), ...);
    return data_[offset];
  }

  /// The element at these indices. One out of range throws, or on a GPU ends the kernel.
  template <class... Indices>
  TENON_HOST_DEVICE T& at(Indices... indices) const {  // NOLINT(modernize-use-nodiscard)
    [[maybe_unused]] int axis = 0;
    (check_index(axis++, static_cast<Index>(indices)), ...);
    return (*this)(indices...);
  }

  /// The element, or the accessor of one axis fewer, at `index` of the first axis, unchecked.
  TENON_HOST_DEVICE decltype(auto) operator[](Index index) const {
    if constexpr (rank == 1) {
      return (*this)(index);
    } else {
      return Accessor<T, rank - 1>(data_ + index * strides_[0], shape_ + 1, strides_ + 1);
    }
  }

 private:
  TENON_HOST_DEVICE void check_index(int axis, Index index) const {
    if (index >= 0 && index < shape_[axis]) return;
#if defined(__CUDA_ARCH__)
    __trap();
#elif defined(__HIP_DEVICE_COMPILE__) || defined(__HIPCC_RTC__)
    __builtin_trap();
#else
    throw Error(ErrorCode::out_of_range, "accessor: index " + std::to_string(index) +
                                             " is out of range for axis " + std::to_string(axis) +
                                             " of size " + std::to_string(shape_[axis]));
#endif
  }

  T* data_;
  Index shape_[rank > 0 ? rank : 1] = {};
  Index strides_[rank > 0 ? rank : 1] = {};
};

}  // namespace tenon
