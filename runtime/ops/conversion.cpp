// The records of the ops that copy to another dtype or device, or cut the flow of gradients.
#include "core/runtime.hpp"
#include "ops/support.hpp"

namespace tenon::ops {
namespace {

/// By default it copies only where it must.
Tensor moved_and_cast(const Tensor& x, std::optional<DType> dtype,
                      const std::optional<Device>& device, std::optional<bool> copies) {
  const DType type = dtype.value_or(x.dtype());
  const Device place = device ? x.raw()->runtime->device(&device->raw()).name() : x.device();
  if (copies != true && type == x.dtype() && place == x.device()) return x;
  if (copies == false) {
    fail(ErrorCode::invalid_argument, "cannot take {} on {} as {} on {} without a copy", x.dtype(),
         x.device(), type, place);
  }
  Tensor result = x.runtime().empty(x.shape(), type, place);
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
      .cast()
      .define([](const Tensor& x, DType dtype, bool always_copy,
                 const std::optional<Device>& device) {
        return moved_and_cast(x, dtype, device, always_copy ? std::optional(true) : std::nullopt);
      })
      .gradient(pass_on)
      .tangent(linear_tangents)
      .batch(batch_leading)
      .sample({.shapes = {{3, 4}}, .attributes = {{"dtype", DType::int32}}})
      .sample({.shapes = {{3, 4}}, .attributes = {{"dtype", DType::float64}}})
      .sample({.shapes = {{3, 4}}, .attributes = {{"dtype", DType::complex128}}});

  registry.op("asarray", "The tensor in a dtype and on a device, by default its own.")
      .input("obj")
      .attribute<std::optional<DType>>("dtype")
      .attribute<std::optional<Device>>("device")
      .attribute<std::optional<bool>>("copy")
      .define(moved_and_cast)
      .gradient(pass_on)
      .batch(batch_leading)
      .sample({.shapes = {{3, 4}}})
      .sample({.shapes = {{3, 4}}, .attributes = {{"dtype", DType::complex128}}});

  registry.op("to_device", "The tensor if it is on the device, or else a row-major copy there.")
      .input("x")
      .attribute<Device>("device")
      .define(
          [](const Tensor& x, const Device& device) { return moved_and_cast(x, {}, device, {}); })
      .gradient(pass_on)
      .batch(batch_leading)
      .sample({.shapes = {{3, 4}}, .attributes = {{"device", Device(Cpu{})}}});

  registry.op("detach", "A view through which no gradient flows.")
      .input("x")
      .view(TENON_OP_STOPS_GRADIENT)
      .define([](const Tensor& x) {
        const NoGradScope on_purpose;
        return strided_view(x, {x.shape(), x.dtype()}, x.strides());
      })
      .batch(batch_leading)
      .sample({.shapes = {{3, 4}}});
}

}  // namespace tenon::ops
