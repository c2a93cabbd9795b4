// The kernels of dequantize, interleave and quantized_embedding.
#include <array>
#include <tenon/ops/conversion.hpp>
#include <tenon/plugin/encoding.hpp>

#include "copy/axes.hpp"
#include "engine/parallel.hpp"
#include "engine/whole_call.hpp"
#include "kernels/kernels.hpp"
#include "narrow/blocks.hpp"
#include "narrow/kernels.hpp"
#include "narrow/panels.hpp"

namespace tenon::cpu {
namespace {

using encodings::Choice;

/// The elements that pay for another thread.
constexpr std::int64_t decoding_grain = 16 << 10;

Choice encoding_of(const WholeCall& call) {
  return Choice(call.attribute<std::string>("encoding"));
}

/// Decodes one row of a row-major matrix of bytes.
void decode_row(const Choice& choice, float* target, const Tensor& matrix, std::int64_t row) {
  const std::int64_t length = matrix.size(1);
  const int block_bytes = encodings::all[choice.index].bytes;
  if (!choice.is_interleaved) {
    decode_blocks(choice.index, target, address_of(matrix) + (row * length), length / block_bytes);
    return;
  }
  const encodings::Encoding own = choice.encoding();
  const std::byte* const panel = address_of(matrix) + (row / panel_rows * panel_rows * length);
  std::array<std::byte, 256> block;
  for (std::int64_t at = 0; at < length; at += own.bytes, target += own.elements) {
    extract_blocks(choice.index, block.data(), panel + (at * panel_rows), row % panel_rows, 1);
    decode_blocks(choice.index, target, block.data(), own.bytes / block_bytes);
  }
}

/// `source(i)` is the matrix's row for the i-th of the result.
void decode_rows(const WholeCall& call, const Tensor& result, const auto& source) {
  const Choice choice = encoding_of(call);
  const Tensor matrix = call.input(0);
  const std::int64_t length = result.size(-1);
  share_out(call.raw()->runtime, result.size() / length, divide_up(decoding_grain, length),
            [&](std::int64_t begin, std::int64_t end) {
              for (std::int64_t i = begin; i < end; ++i)
                decode_row(choice, address_of<float>(result) + (i * length), matrix, source(i));
            });
}

void dequantize_kernel(const WholeCall& call) {
  const Choice choice = encoding_of(call);
  const Tensor output = call.output();
  const Tensor wide = output.dtype() == DType::float32
                          ? output
                          : call.runtime().empty(output.shape(), DType::float32, Cpu{});
  if (choice.is_interleaved) {
    decode_rows(call, wide, std::identity());
  } else {
    const encodings::Encoding own = choice.encoding();
    const std::byte* const blocks = address_of(call.input(0));
    share_out(call.raw()->runtime, wide.size() / own.elements, decoding_grain / own.elements,
              [&](std::int64_t begin, std::int64_t end) {
                decode_blocks(choice.index, address_of<float>(wide) + (begin * own.elements),
                              blocks + (begin * own.bytes), end - begin);
              });
  }
  if (wide.raw() != output.raw()) tenon::copy(output, wide);
}

/// It leaves an index that is out of range to the definition, which names it.
bool quantized_embedding_kernel(const WholeCall& call) {
  const Tensor indices = contiguous(astype(call.input(1), DType::int64, {.copy = false}));
  const std::span rows(address_of<const std::int64_t>(indices),
                       static_cast<std::size_t>(indices.size()));
  const std::int64_t count = call.input(0).size(0);
  if (std::ranges::any_of(rows, [&](std::int64_t row) { return row < 0 || row >= count; }))
    return false;
  decode_rows(call, call.output(), [&](std::int64_t i) { return rows[i]; });
  return true;
}

void interleave_kernel(const WholeCall& call) {
  const int index = encoding_of(call).index;
  const Tensor matrix = call.input(0);
  const std::int64_t length = matrix.size(1);
  std::byte* const target = address_of(call.output());
  share_out(call.raw()->runtime, matrix.size(0) / panel_rows,
            divide_up(decoding_grain, length * panel_rows),
            [&](std::int64_t begin, std::int64_t end) {
              for (std::int64_t at = begin * panel_rows * length; at < end * panel_rows * length;
                   at += panel_rows * length) {
                interleave_blocks(index, target + at, address_of(matrix) + at, length, panel_rows,
                                  length / in_blocks(encodings::all[index]).bytes);
              }
            });
}

}  // namespace

void register_decoding(TenonRegistry* registry, Target target) {
  const KernelOptions options{.dtypes = DType::uint8, .contiguous = true};
  register_kernel(registry, "dequantize", target, whole_call<dequantize_kernel>, options);
  register_kernel(registry, "interleave", target, whole_call<interleave_kernel>, options);
  register_kernel(registry, "quantized_embedding", target, whole_call<quantized_embedding_kernel>,
                  options);
}

}  // namespace tenon::cpu
