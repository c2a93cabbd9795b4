// Launches arange and random_bits.
#include <algorithm>
#include <string>
#include <tenon/plugin/attributes.hpp>

#include "backend/gpu.hpp"
#include "kernels/creation_parameters.cuh"
#include "kernels/strides.hpp"

namespace tenon::gpu {
namespace {

constexpr const char* creation_source = "#include \"kernels/creation.cuh\"";

int64 total_bytes(const TenonTensor& x) {
  return x.count * static_cast<int64>(size_of(DType{x.dtype}));
}

/// A thread for every 16 bytes.
Grid grid_for(const Gpu& gpu, const TenonCall& call) {
  constexpr int threads = 256;
  const int64 blocks = divide_up(total_bytes(*call.outputs[0]), int64{16} * threads);
  return {std::min(blocks, gpu.properties(call.device.index).max_blocks), threads};
}

template <class Number>
void launch_arange(Gpu& gpu, const TenonCall& call) {
  const auto attribute = [&](std::string_view name) {
    const TenonValue& value = attribute_of(call, name);
    switch (value.kind) {
      case TENON_KIND_REAL: return static_cast<Number>(value.as.real);
      case TENON_KIND_UNSIGNED: return static_cast<Number>(value.as.natural);
      default: return static_cast<Number>(value.as.integer);
    }
  };
  const TenonTensor& output = *call.outputs[0];
  const bool has_stop = attribute_of(call, "stop").kind != TENON_KIND_NONE;
  const Arange<Number> range{output.data, output.count, has_stop ? attribute("start") : 0,
                             attribute("step")};
  std::string key = "arange";
  key += {static_cast<char>(output.dtype), static_cast<char>(dtype_of<Number>)};
  const auto describe = [&] {
    return KernelSource{creation_source, "tenon::gpu::arange<" +
                                             std::string(type_name(DType{output.dtype})) + ", " +
                                             std::string(type_name(dtype_of<Number>)) + ">"};
  };
  gpu.launch(queue_of(call), key, describe, grid_for(gpu, call), range);
}

bool run_arange(Gpu& gpu, TenonCall& call) {
  const auto is_real = [](const TenonValue& value) { return value.kind == TENON_KIND_REAL; };
  if (dtypes::inexact.contains(DType{call.outputs[0]->dtype}) ||
      std::any_of(call.attributes, call.attributes + 3, is_real)) {
    launch_arange<double>(gpu, call);
  } else {
    launch_arange<uint64>(gpu, call);
  }
  return true;
}

bool run_random_bits(Gpu& gpu, TenonCall& call) {
  const TenonTensor& output = *call.outputs[0];
  const RandomBits bits{output.data, total_bytes(output) / 4, attribute_of(call, "seed").as.natural,
                        attribute_of(call, "draw").as.natural};
  const auto describe = [] { return KernelSource{creation_source, "tenon::gpu::random_bits"}; };
  gpu.launch(queue_of(call), "random_bits", describe, grid_for(gpu, call), bits);
  return true;
}

}  // namespace

void register_creation(const Registration& registration) {
  registration.kernel("arange", run_arange, {.dtypes = dtypes::numeric, .contiguous = true});
  registration.kernel("random_bits", run_random_bits,
                      {.dtypes = DType::uint32 | DType::uint64, .contiguous = true});
}

}  // namespace tenon::gpu
