// Tensors to and from DLPack, without a copy. It works with any dlpack.h from 0.6 to 1.x: include
// your own first, or have <dlpack/dlpack.h> on the include path.
//
// On a GPU, both directions are ordered on the calling thread's current stream.
#pragma once

#include <tenon/tenon.h>
#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

#include <cstdint>
#include <string>
#include <tenon/runtime.hpp>

namespace tenon {
namespace detail {

constexpr DLDataType dlpack_dtype(DType dtype) {
  constexpr std::uint8_t bool_code = 6;  // kDLBool, which headers before 0.8 lack.
  std::uint8_t code = bool_code;
  if (dtypes::signed_integer.contains(dtype)) code = kDLInt;
  if (dtypes::unsigned_integer.contains(dtype)) code = kDLUInt;
  if (dtypes::floating.contains(dtype)) code = dtype == DType::bfloat16 ? kDLBfloat : kDLFloat;
  if (dtypes::complex.contains(dtype)) code = kDLComplex;
  return {code, static_cast<std::uint8_t>(size_of(dtype) * 8), 1};
}

inline DType dtype_from_dlpack(DLDataType type) {
  for (const DType dtype : all_dtypes) {
    const DLDataType own = dlpack_dtype(dtype);
    if (own.code == type.code && own.bits == type.bits && type.lanes == 1) return dtype;
  }
  throw Error(ErrorCode::dtype, "from_dlpack: no dtype has the code " + std::to_string(type.code) +
                                    ", " + std::to_string(type.bits) + " bits and " +
                                    std::to_string(type.lanes) + " lanes");
}

inline DLDevice dlpack_device(const Device& device) {
  if (device.is<Cpu>()) return {kDLCPU, 0};
  if (device.is<Cuda>()) return {kDLCUDA, device.index()};
  if (device.is<Rocm>()) return {kDLROCM, device.index()};
  throw Error(ErrorCode::unsupported, "to_dlpack: DLPack has no name for " + to_string(device));
}

inline Device device_from_dlpack(const DLDevice& device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost: return Cpu{};
    case kDLCUDA:
    case kDLCUDAManaged: return {Cuda{}, device.device_id};
    case kDLROCM: return {Rocm{}, device.device_id};
    default:
      throw Error(ErrorCode::unsupported, "from_dlpack: no device has the type " +
                                              std::to_string(static_cast<int>(device.device_type)));
  }
}

inline Tensor import_dlpack(const Runtime& runtime, const DLTensor& tensor, bool read_only,
                            Callback<> deleter) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    throw Error(ErrorCode::shape, "from_dlpack: the tensor has no valid shape");
  }
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  const Shape shape = std::span(tensor.shape, rank);
  const DType dtype = dtype_from_dlpack(tensor.dtype);
  WrapOptions options{.deleter = std::move(deleter), .device = device_from_dlpack(tensor.device)};
  if (tensor.strides != nullptr) options.strides = std::span(tensor.strides, rank);
  void* data =
      tensor.data != nullptr ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  return read_only ? runtime.wrap(static_cast<const void*>(data), dtype, shape, std::move(options))
                   : runtime.wrap(data, dtype, shape, std::move(options));
}

template <class Managed>
Callback<> deleter_of(Managed* managed) {
  if (managed == nullptr)
    throw Error(ErrorCode::invalid_argument, "from_dlpack: the tensor is null");
  return [managed] {
    if (managed->deleter != nullptr) managed->deleter(managed);
  };
}

template <class Managed>
Managed* export_dlpack(const Tensor& tensor) {
  const DLDevice device = dlpack_device(tensor.device());
  check(tenon_tensor_access(tensor.raw(), tensor.is_read_only() ? 0 : 1));
  const TenonTensor& raw = *tensor.raw();
  auto* managed = new Managed{};
  managed->dl_tensor = {raw.count != 0 ? raw.data : nullptr,
                        device,
                        raw.rank,
                        dlpack_dtype(tensor.dtype()),
                        const_cast<std::int64_t*>(raw.shape),
                        const_cast<std::int64_t*>(raw.strides),
                        0};
  managed->manager_ctx = Tensor(tensor).release();
  managed->deleter = [](Managed* self) {
    tenon_tensor_release(static_cast<TenonTensor*>(self->manager_ctx));
    delete self;
  };
  return managed;
}

}  // namespace detail

/// A tensor over memory that the caller keeps alive.
inline Tensor from_dlpack(const Runtime& runtime, const DLTensor& tensor) {
  return detail::import_dlpack(runtime, tensor, false, {});
}

/// Takes `managed` over, and calls its deleter after the last view. After a failure, it is still
/// the caller's.
inline Tensor from_dlpack(const Runtime& runtime, DLManagedTensor* managed) {
  auto deleter = detail::deleter_of(managed);
  return detail::import_dlpack(runtime, managed->dl_tensor, false, std::move(deleter));
}

/// Shares a tensor until the receiver calls the deleter. That counts as one write.
inline DLManagedTensor* to_dlpack(const Tensor& tensor) {
  if (tensor.is_read_only()) {
    throw Error(ErrorCode::invalid_argument,
                "to_dlpack: only DLPack 1 can mark a tensor read-only; use to_dlpack_versioned, or "
                "clone it");
  }
  return detail::export_dlpack<DLManagedTensor>(tensor);
}

#ifdef DLPACK_MAJOR_VERSION

/// The same for DLPack 1, which can also say that a tensor is read-only.
inline Tensor from_dlpack(const Runtime& runtime, DLManagedTensorVersioned* managed) {
  auto deleter = detail::deleter_of(managed);
  if (managed->version.major != 1) {
    throw Error(ErrorCode::unsupported, "from_dlpack: the tensor is of DLPack " +
                                            std::to_string(managed->version.major) + ", not 1");
  }
  return detail::import_dlpack(runtime, managed->dl_tensor,
                               (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0,
                               std::move(deleter));
}

/// `to_dlpack` for DLPack 1, which also takes read-only tensors.
inline DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor) {
  auto* managed = detail::export_dlpack<DLManagedTensorVersioned>(tensor);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  if (tensor.is_read_only()) managed->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  return managed;
}

#endif

}  // namespace tenon
