// Fills in kernels' C records.
#include "kernels/kernels.hpp"

namespace tenon::cpu {
namespace {

TenonKernel kernel_of(const char* op) {
  auto kernel = detail::sized<TenonKernel>();
  kernel.op = op;
  kernel.device_type = "cpu";
  return kernel;
}

}  // namespace

void register_tile(TenonRegistry* registry, const char* op, DType dtype, TenonTileFunction tile) {
  TenonKernel kernel = kernel_of(op);
  kernel.dtypes = DTypeSet(dtype).bits();
  kernel.tile = tile;
  check(tenon_register_kernel(registry, &kernel));
}

void register_kernel(TenonRegistry* registry, const char* op, Target target,
                     TenonError* (*run)(void* state, TenonCall* call)) {
  TenonKernel kernel = kernel_of(op);
  kernel.state = const_cast<Target*>(&all_targets[static_cast<std::size_t>(target)]);
  kernel.run = run;
  check(tenon_register_kernel(registry, &kernel));
}

}  // namespace tenon::cpu
