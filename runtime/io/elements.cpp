// Moves elements between tensors and the bytes of files.
#include "io/elements.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <tenon/gradient.hpp>
#include <tenon/ops/quantization.hpp>
#include <tenon/ops/views.hpp>

#include "core/thread_state.hpp"
#include "io/range.hpp"

namespace tenon::io {
namespace {

/// Small enough to stay in the cache between its two passes, and large enough to share out.
constexpr std::int64_t piece_bytes = std::int64_t{4} << 20;

/// Visits views of `tensor` that cover it in row-major order, with at most `most` elements each.
void for_each_piece(const Tensor& tensor, std::int64_t most,
                    const std::function<void(const Tensor&)>& visit) {
  if (tensor.size() <= most) {
    visit(tensor);
    return;
  }
  const std::int64_t rows = tensor.size(0);
  const std::int64_t step = most / (tensor.size() / rows);
  if (step == 0) {
    for (std::int64_t row = 0; row < rows; ++row) for_each_piece(tensor[row], most, visit);
  } else {
    for (std::int64_t row = 0; row < rows; row += step) visit(tensor[Slice{row, row + step}]);
  }
}

/// Visits each piece of `tensor` with a row-major buffer of its shape in host memory.
void for_each_buffered(const Tensor& tensor, DType dtype,
                       const std::function<void(const Tensor&, const Tensor&)>& visit) {
  // A route between devices may hold a piece in either dtype.
  const auto width = static_cast<std::int64_t>(std::max(size_of(dtype), size_of(tensor.dtype())));
  const Runtime runtime = tensor.runtime();
  for_each_piece(tensor, piece_bytes / width, [&](const Tensor& piece) {
    visit(piece, runtime.empty(piece.shape(), dtype, Cpu{}));
  });
}

bool lies_in_host_memory_as(const Tensor& tensor, DType dtype) {
  return tensor.device() == Cpu{} && tensor.is_contiguous() && tensor.dtype() == dtype;
}

/// The bytes of a row-major tensor in host memory. Only those that were made here are written, and
/// nothing else has seen them, so they need no writing access.
std::span<std::byte> bytes_of(const Tensor& tensor) {
  check(tenon_tensor_access(tensor.raw(), 0));
  return {static_cast<std::byte*>(tensor.raw()->data),
          static_cast<std::size_t>(tensor.size()) * size_of(tensor.dtype())};
}

/// `piece`, row-major in host memory, once its values have been found in the range of `dtype`.
Tensor checked_on_host(const Tensor& piece, DType dtype) {
  Tensor own = piece;
  if (!lies_in_host_memory_as(piece, piece.dtype())) {
    own = piece.runtime().empty(piece.shape(), piece.dtype(), Cpu{});
    copy(own, piece);
  }
  require_in_range(bytes_of(own), own.dtype(), dtype);
  return own;
}

template <class Word>
void swap_bytes(std::span<std::byte> bytes) {
  for (std::size_t i = 0; i < bytes.size(); i += sizeof(Word)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[i], sizeof(Word));
    word = __builtin_bswap64(word);
    std::memcpy(&bytes[i], reinterpret_cast<std::byte*>(&word + 1) - sizeof(Word), sizeof(Word));
  }
}

/// Turns a file's bytes into the processor's, or back. Any nonzero bool becomes 1, as C++ needs.
void recode(std::span<std::byte> bytes, DType dtype, std::endian byte_order) {
  if (dtype == DType::bool_) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  } else if (byte_order != std::endian::native) {
    const std::size_t width = size_of(real_dtype(dtype));
    if (width == 2) swap_bytes<std::uint16_t>(bytes);
    if (width == 4) swap_bytes<std::uint32_t>(bytes);
    if (width == 8) swap_bytes<std::uint64_t>(bytes);
  }
}

}  // namespace

void read_elements(ExtentReader& source, DType dtype, std::endian byte_order, const Tensor& target,
                   bool allow_overflow) {
  const auto fill = [&](const Tensor& buffer) {
    const auto bytes = bytes_of(buffer);
    source.read(bytes);
    recode(bytes, dtype, byte_order);
    if (!allow_overflow) require_in_range(bytes, dtype, target.dtype());
  };
  if (lies_in_host_memory_as(target, dtype)) {
    fill(target);
    return;
  }
  for_each_buffered(target, dtype, [&](const Tensor& piece, const Tensor& buffer) {
    fill(buffer);
    copy(piece, buffer);
  });
}

void decode_elements(ExtentReader& source, const encodings::Encoding& encoding,
                     const Tensor& target, bool allow_overflow) {
  // The config may have disabled the dtypes on the way.
  const auto inside = core::enter_op();
  const auto fill = [&](const Tensor& piece) {
    const Tensor bytes =
        target.runtime().empty({piece.size(0), encoding.bytes}, DType::uint8, Cpu{});
    source.read(bytes_of(bytes));
    const Tensor numbers = dequantize({bytes, encoding.name});
    if (!allow_overflow) require_in_range(bytes_of(numbers), numbers.dtype(), target.dtype());
    copy(piece, numbers);
  };
  for_each_piece(reshape(target, {target.size() / encoding.elements, encoding.elements}),
                 piece_bytes / static_cast<std::int64_t>(sizeof(float)), fill);
}

Tensor map_elements(const Runtime& runtime, const InputFile& file, std::uint64_t offset,
                    DType dtype, const Shape& shape) {
  using Mapping = std::shared_ptr<const std::byte>;
  auto mapping = std::make_unique<Mapping>(file.map());
  const TenonLayout layout{sizeof(layout), static_cast<TenonDType>(dtype),
                           static_cast<std::int32_t>(shape.size()), shape.data(), nullptr};
  auto loan = detail::sized<TenonLoan>();
  loan.data = const_cast<std::byte*>(mapping->get()) + offset;
  loan.flags = TENON_TENSOR_READ_ONLY | TENON_TENSOR_FROZEN;
  loan.deleter = detail::destroy<Mapping>;
  loan.deleter_state = mapping.get();
  Tensor tensor =
      Tensor::adopt(detail::result_of<tenon_tensor_wrap>(runtime.raw(), &layout, &loan));
  std::ignore = mapping.release();
  return tensor;
}

void write_elements(const Tensor& source, DType dtype, Output& target, bool allow_overflow) {
  check(tenon_tensor_access(source.raw(), 0));
  if (lies_in_host_memory_as(source, dtype) && dtype != DType::bool_ &&
      std::endian::native == std::endian::little) {
    target.append(bytes_of(source));
    return;
  }
  const bool checks = !allow_overflow && can_overflow(source.dtype(), dtype);
  for_each_buffered(source.detach(), dtype, [&](const Tensor& piece, const Tensor& buffer) {
    copy(buffer, checks ? checked_on_host(piece, dtype) : piece);
    const auto bytes = bytes_of(buffer);
    recode(bytes, dtype, std::endian::little);
    target.append(bytes);
  });
}

}  // namespace tenon::io
