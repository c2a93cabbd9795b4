// Fills in kernels' C records.
#include "kernels/kernels.hpp"

namespace tenon::cpu {

void register_tile(TenonRegistry* registry, const char* op, DType dtype, TenonTileFunction tile,
                   bool is_light) {
  TenonKernel kernel = detail::kernel_record(op, "cpu", {.dtypes = dtype, .light = is_light});
  kernel.tile = tile;
  check(tenon_register_kernel(registry, &kernel));
}

void register_kernel(TenonRegistry* registry, const char* op, Target target,
                     TenonError* (*run)(void* state, TenonCall* call),
                     const KernelOptions& options) {
  TenonKernel kernel = detail::kernel_record(op, "cpu", options);
  kernel.state = const_cast<Target*>(&all_targets[static_cast<std::size_t>(target)]);
  kernel.run = run;
  check(tenon_register_kernel(registry, &kernel));
}

}  // namespace tenon::cpu
