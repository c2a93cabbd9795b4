// The records of the ops that copy to another dtype or device, or cut the flow of gradients.
#include "ops/support.hpp"

namespace tenon::ops {
namespace {

Tensor converted(const Tensor& x, DType dtype, const Device& device) {
  Tensor result = x.runtime().empty(x.shape(), dtype, device);
  copy(result, x);
  return result;
}

}  // namespace

void register_conversion(Registry& registry) {
  registry.op("astype", "A row-major copy in another dtype.")
      .input("x")
      .attribute<DType>("dtype")
      .attribute("copy", true)
      .attribute<std::optional<Device>>("device")
      .define([](const Tensor& x, DType dtype, bool always_copy,
                 const std::optional<Device>& device) {
        const Device place = device.value_or(x.device());
        return always_copy || dtype != x.dtype() || place != x.device() ? converted(x, dtype, place)
                                                                        : x;
      })
      .gradient(pass_on)
      .sample({.shapes = {{3, 4}}, .attributes = {{"dtype", DType::int32}}})
      .sample({.shapes = {{3, 4}}, .attributes = {{"dtype", DType::float64}}})
      .sample({.shapes = {{3, 4}}, .attributes = {{"dtype", DType::complex128}}});

  registry.op("to_device", "The tensor if it is on the device, or else a row-major copy there.")
      .input("x")
      .attribute<Device>("device")
      .define([](const Tensor& x, const Device& device) {
        return device == x.device() ? x : converted(x, x.dtype(), device);
      })
      .gradient(pass_on)
      .sample({.shapes = {{3, 4}}, .attributes = {{"device", Device(Cpu{})}}});

  registry.op("detach", "A view through which no gradient flows.")
      .input("x")
      .define([](const Tensor& x) {
        const NoGradScope on_purpose;
        return strided_view(x, {x.shape(), x.dtype()}, x.strides());
      })
      .sample({.shapes = {{3, 4}}});
}

}  // namespace tenon::ops
