// Copies within a device, and fills. Most are programs of one step for the elementwise engine.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "backend/gpu.hpp"
#include "kernels/copy_parameters.cuh"
#include "kernels/program_body.hpp"
#include "kernels/program_plan.hpp"
#include "kernels/strides.hpp"

namespace tenon::gpu {
namespace {

/// The dtype that stands for all those of a tensor's size, where elements only move.
TenonDType mover(const TenonTensor& target, const TenonTensor& source) {
  const auto starts =
      reinterpret_cast<std::uintptr_t>(target.data) | reinterpret_cast<std::uintptr_t>(source.data);
  switch (size_of(DType{target.dtype})) {
    case 1: return TENON_UINT8;
    case 2: return TENON_UINT16;
    case 4: return TENON_UINT32;
    case 8: return starts % 8 == 0 ? TENON_UINT64 : TENON_COMPLEX64;
    default: return TENON_COMPLEX128;
  }
}

void copy_by_program(Gpu& gpu, TenonTensor target, TenonTensor source, void* stream) {
  if (target.dtype == source.dtype) target.dtype = source.dtype = mover(target, source);
  const std::array tensors{&source, &target};
  const std::array<std::int32_t, 2> values{0, 1};
  const TenonStep cast{nullptr, nullptr, &values.front(), 1, target.dtype, nullptr};
  run_program(gpu, {sizeof(TenonProgram), &tensors.front(), 1, &cast, 1, &tensors.back(),
                    &values.back(), 1, stream});
}

/// Returns false if the offsets are too large for it.
bool cast_few(Gpu& gpu, const TenonTensor& target, const TenonTensor& source, Queue queue) {
  const Axes<2> axes = axes_of(target, source).sorted_by(0);
  if (!axes.fits_int32()) return false;
  const int64 blocks = divide_up(target.count, program_threads);
  gpu.launch(
      queue, "small_cast",
      [] { return KernelSource{"#include \"kernels/copies.cuh\"", "tenon::gpu::small_cast"}; },
      {std::min(blocks, gpu.properties(queue.device).max_blocks), program_threads},
      SmallCast{target.data, source.data, target.dtype, source.dtype,
                static_cast<int32>(target.count), axes.strides<int32>()});
  return true;
}

bool copy_on_device(Gpu& gpu, const TenonTensor& target, const TenonTensor& source, void* stream) {
  if (target.device.index != source.device.index) return false;
  const Queue queue{target.device.index, stream};
  if (target.dtype != source.dtype) {
    if (target.count < few_elements && cast_few(gpu, target, source, queue)) return true;
  } else if ((target.flags & source.flags & TENON_TENSOR_CONTIGUOUS) != 0) {
    const auto bytes = static_cast<std::size_t>(target.count) * size_of(DType{target.dtype});
    if (!Gpu::is_rehearsing()) {
      gpu.driver().copy_from_device(queue, target.data, queue.device, source.data, bytes);
    }
    return true;
  }
  copy_by_program(gpu, target, source, stream);
  return true;
}

/// One element from the host travels in the kernel's parameter.
bool fill(Gpu& gpu, const TenonTensor& target, const TenonTensor& source, void* stream) {
  for (int axis = 0; axis < source.rank; ++axis) {
    if (byte_stride(source, axis) != 0) return false;
  }
  TenonTensor element = source;
  element.rank = 0;
  element.count = 1;
  alignas(16) std::array<std::byte, 16> converted;
  if (source.dtype != target.dtype) {
    // The host converts it, which spares a kernel for each pair of dtypes.
    const TenonLayout layout{sizeof(TenonLayout), source.dtype, 0, nullptr, nullptr};
    const Tensor view = Tensor::adopt(
        detail::result_of<tenon_tensor_view>(const_cast<TenonTensor*>(&source), &layout, 0));
    check(tenon_tensor_read(view.raw(), target.dtype, converted.data()));
    element.data = converted.data();
    element.dtype = target.dtype;
  }
  copy_by_program(gpu, target, element, stream);
  return true;
}

template <bool (*run)(Gpu&, const TenonTensor&, const TenonTensor&, void*)>
void add_handler(const Registration& registration, const char* source_type, std::uint32_t flags) {
  auto handler = detail::sized<TenonCopyHandler>();
  handler.source_device_type = source_type;
  handler.target_device_type = registration.device_type;
  handler.flags = flags;
  handler.state = &registration.gpu;
  handler.run = [](void* gpu, const TenonTensor* target, const TenonTensor* source, void* stream) {
    bool is_done = true;
    TenonError* error =
        guard([&] { is_done = run(*static_cast<Gpu*>(gpu), *target, *source, stream); });
    return is_done ? error : tenon_error_new(TENON_ERROR_DECLINED, "declined");
  };
  check(tenon_register_copy(registration.registry.raw(), &handler));
}

}  // namespace

void register_copies(const Registration& registration) {
  add_handler<copy_on_device>(registration, registration.device_type, 0);
  add_handler<fill>(registration, "cpu", TENON_COPY_STAGED);
}

}  // namespace tenon::gpu
