// Sharing memory with other libraries, through DLPack and the buffer protocol.
#include <nanobind/ndarray.h>

#include <algorithm>
#include <memory>
#include <tenon/detail/capturing.hpp>

#include "module.hpp"

namespace tenon::python {
namespace {

using Code = nb::dlpack::dtype_code;

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  Code code = Code::Bool;
  if (dtypes::signed_integer.contains(dtype)) code = Code::Int;
  if (dtypes::unsigned_integer.contains(dtype)) code = Code::UInt;
  if (dtypes::floating.contains(dtype))
    code = dtype == DType::bfloat16 ? Code::Bfloat : Code::Float;
  if (dtypes::complex.contains(dtype)) code = Code::Complex;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

/// DLPack's type and index.
std::pair<int, int> dlpack_device(const Tensor& x) {
  const Device device = x.device();
  if (device.is<Cpu>()) return {nb::device::cpu::value, 0};
  if (device.is<Cuda>()) return {nb::device::cuda::value, device.index()};
  if (device.is<Rocm>()) return {nb::device::rocm::value, device.index()};
  throw nb::buffer_error(("DLPack has no name for " + to_string(device)).c_str());
}

Device device_of(int type, int index) {
  switch (type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
    case nb::device::rocm_host::value: return Cpu{};
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return {Cuda{}, index};
    case nb::device::rocm::value: return {Rocm{}, index};
    default: throw nb::buffer_error("Tenon has no device of that DLPack type");
  }
}

/// None if the object has no such array, with a dtype of Tenon's.
template <class Array>
std::optional<Tensor> wrap_as(nb::handle object, const Runtime& runtime,
                              std::optional<DType> dtype) {
  Array array;
  if (!nb::try_cast(object, array, false)) return {};
  const auto* const own = std::ranges::find(all_dtypes, array.dtype(), dlpack_dtype);
  if (own == all_dtypes.end() || (dtype && size_of(*dtype) != size_of(*own))) return {};
  // The tensor may end on any thread, or after the interpreter.
  const std::shared_ptr<Array> lender(new Array(array), [](const Array* held) {
    if (const GilAcquire gil; gil) delete held;
  });
  return runtime.wrap(array.size() != 0 ? array.data() : nullptr, dtype.value_or(*own),
                      std::span(array.shape_ptr(), array.ndim()),
                      {.strides = std::span(array.stride_ptr(), array.ndim()),
                       .deleter = [lender] {},
                       .device = device_of(array.device_type(), array.device_id())});
}

std::optional<Tensor> wrap_array(nb::handle object, const Runtime& runtime,
                                 std::optional<DType> dtype) {
  const auto writable = wrap_as<nb::ndarray<>>(object, runtime, dtype);
  return writable ? writable : wrap_as<nb::ndarray<nb::ro>>(object, runtime, dtype);
}

/// The same, but a function that is being captured gets a constant, as it may change the array
/// afterwards.
std::optional<Tensor> read_array(nb::handle object, const Runtime& runtime,
                                 std::optional<DType> dtype) {
  if (tenon_is_capturing() == 0) return wrap_array(object, runtime, dtype);
  std::optional<Tensor> array;
  std::vector<std::byte> elements;
  detail::outside_capture([&] {
    array = wrap_array(object, runtime, dtype);
    if (!array) return;
    elements.resize(static_cast<std::size_t>(array->size()) * size_of(array->dtype()));
    check(tenon_tensor_read(array->raw(), array->raw()->dtype, elements.data()));
  });
  if (!array) return {};
  Tensor constant = runtime.empty(array->shape(), array->dtype(), array->device());
  check(tenon_tensor_write(constant.raw(), array->raw()->dtype, elements.data()));
  return constant;
}

template <class... Protection>
nb::object lend_as(nb::pointer_and_handle<Tensor> x, DType dtype) {
  const TenonTensor& raw = *x.p->raw();
  const std::vector<std::size_t> shape(raw.shape, raw.shape + raw.rank);
  const auto [type, index] = dlpack_device(*x.p);
  return nb::ndarray<nb::array_api, Protection...>(raw.data, shape.size(), shape.data(), x.h,
                                                   raw.strides, dlpack_dtype(dtype), type, index)
      .cast(nb::rv_policy::reference);
}

/// An object with `__dlpack__`, which sees the elements as `dtype`.
nb::object lend(nb::pointer_and_handle<Tensor> x, DType dtype, bool is_writable) {
  if (size_of(dtype) != size_of(x.p->dtype())) throw nb::value_error("the dtypes differ in size");
  without_gil([&] { check(tenon_tensor_access(x.p->raw(), is_writable ? 1 : 0)); });
  return is_writable ? lend_as<>(x, dtype) : lend_as<nb::ro>(x, dtype);
}

}  // namespace

void bind_interchange(nb::module_& module) {
  module
      .def(
          "wrap",
          [](nb::handle object, const Runtime& runtime, std::optional<DType> dtype,
             bool must_share) {
            return (must_share ? wrap_array : read_array)(object, runtime, dtype);
          },
          nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg())
      .def("lend", lend)
      .def("dlpack_device", dlpack_device);
}

}  // namespace tenon::python
