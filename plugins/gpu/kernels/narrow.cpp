// Launches dequantize and quantized_matmul.
#include <tenon/plugin/encoding.hpp>

#include "kernels/narrow_parameters.cuh"
#include "kernels/whole_call.hpp"

namespace tenon::gpu {
namespace {

constexpr int narrow_threads = 256;

void run_dequantize(const WholeCall& call) {
  const encodings::Choice choice(call.attribute<std::string>("encoding"));
  const Tensor output = call.output();
  const EncodedRows source{static_cast<const uint8*>(call.input(0).raw()->data),
                           output.size() / output.size(-1), output.size(-1)};
  call.run("narrow.cuh", "dequantize",
           {output.dtype(), choice.index, choice.is_interleaved ? 1 : 0},
           {divide_up(output.size(), int64{narrow_threads}), narrow_threads},
           Decoding{source, output.raw()->data});
}

/// What it declines, the definition decodes for `linear`, or brings back here in float32.
bool run_quantized_matmul(const WholeCall& call) {
  const encodings::Choice choice(call.attribute<std::string>("encoding"));
  const Tensor x = call.input(0);
  const Tensor bias = call.input(2);
  const int64 columns = call.input(1).size(0);
  const int64 rows = call.output().size() / columns;
  if (rows > most_encoded_rows || x.size(-1) % in_blocks(choice.encoding()).elements != 0 ||
      call.attribute<bool>("int8_activations") ||
      (bias.defined() && bias.dtype() != DType::float32)) {
    return false;
  }
  const EncodedProduct job{
      {static_cast<const uint8*>(call.input(1).raw()->data), columns, x.size(-1)},
      static_cast<const float*>(x.raw()->data),
      bias.defined() ? static_cast<const float*>(bias.raw()->data) : nullptr,
      static_cast<float*>(call.output().raw()->data)};
  const int64 warps = narrow_threads / call.properties().warp_size;
  call.run("narrow.cuh", "encoded_product", {rows, choice.index, choice.is_interleaved ? 1 : 0},
           {divide_up(columns, warps), narrow_threads}, job);
  return true;
}

}  // namespace

void register_narrow(const Registration& registration) {
  registration.kernel("dequantize", whole_call<run_dequantize>,
                      {.dtypes = DType::uint8, .contiguous = true});
  registration.kernel("quantized_matmul", whole_call<run_quantized_matmul>,
                      {.dtypes = DType::float32, .contiguous = true});
}

}  // namespace tenon::gpu
