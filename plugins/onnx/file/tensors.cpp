// Reading a file's tensors.
#include "file/tensors.hpp"

#include <charconv>
#include <cstring>
#include <tenon/ops.hpp>

#include "file/data_types.hpp"

namespace tenon::onnx {
namespace {

static_assert(std::endian::native == std::endian::little);

std::int64_t element_count(const Integers& dims) {
  // With room for the bytes of any dtype.
  constexpr std::int64_t most = INT64_MAX / 16;
  std::int64_t count = 1;
  for (const std::int64_t size : dims) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > most) {
      fail("no tensor can have the shape " + to_string(Shape(dims)));
    }
  }
  return count;
}

void check_size(std::uint64_t given, DType dtype, const Shape& shape) {
  const std::uint64_t needed = static_cast<std::uint64_t>(element_count(shape)) * size_of(dtype);
  if (given == needed) return;
  fail("it has " + std::to_string(given) + " bytes, but " + to_string(dtype) + " of shape " +
       to_string(shape) + " takes " + std::to_string(needed));
}

std::uint64_t number_in(Text text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    fail(quoted(text) + " is no count of bytes");
  return number;
}

/// The elements of typed fields, as raw data would have them.
std::string packed_elements(const TensorMessage& message, DType dtype) {
  const std::size_t width = size_of(real_dtype(dtype));
  std::string bytes;
  for (const std::uint64_t word : typed_elements(message))
    bytes.append(reinterpret_cast<const char*>(&word), width);
  return bytes;
}

/// Each byte's fields of so many bits, from the lowest.
Tensor unpacked(const Tensor& bytes, const DataType& type, const Integers& dims) {
  const Tensor shifts = bytes.runtime().arange(8 - type.packed_bits, -1, -type.packed_bits,
                                               type.dtype, bytes.device());
  const Tensor highest = expand_dims(reinterpret(bytes, *type.dtype), 1) << shifts;
  return freeze(
      reshape(reshape(highest >> (8 - type.packed_bits), -1)[{0, element_count(dims)}], dims));
}

}  // namespace

Tensor TensorReader::read(const TensorMessage& message) {
  if (const auto found = known_.find(&message); found != known_.end()) return found->second;
  return known_[&message] = take(message);
}

Tensor TensorReader::take(const TensorMessage& message) {
  return about("the tensor", message.name, [&] {
    const DataType type = data_type_of(message.data_type);
    if (!message.parts.empty()) return read_sparse(message);
    if (type.packed_bits == 0)
      return read_stored(message, dtype_of_number(message.data_type), message.dims);
    const std::int64_t bytes = ((element_count(message.dims) * type.packed_bits) + 7) / 8;
    return unpacked(read_stored(message, DType::uint8, bytes), type, message.dims);
  });
}

Tensor TensorReader::read_panels(const TensorMessage& message, bool transposed) {
  const auto dtype = data_type_of(message.data_type).dtype;
  if (load_.device != Cpu{} || message.dims.size() != 2 ||
      !(message.is_external || message.raw_offset) || !dtype ||
      !dtypes::floating.contains(*dtype) || known_.contains(&message)) {
    return {};
  }
  Tensor& panels = panels_[{&message, transposed}];
  if (panels.defined()) return panels;
  const Tensor matrix = take(message);
  const Tensor weight = transposed ? matrix_transpose(matrix) : matrix;
  const auto width =
      load_.runtime.call("panel_width", {}, {{"dtype", *dtype}, {"device", load_.device}})
          .front()
          .item<std::int64_t>();
  // A small matrix is multiplied where it lies.
  constexpr std::size_t small_bytes = 32 << 10;
  if (weight.size(1) % width != 0 || weight.size() * size_of(*dtype) < small_bytes) {
    known_[&message] = matrix;
    return {};
  }
  panels = clone(moveaxis(reshape(weight, {weight.size(0), -1, width}), 1, 0));
  // Read in row-major order, this view is the matrix.
  stored_[message.bytes.data()] = transposed ? matrix_transpose(panels) : moveaxis(panels, 0, 1);
  return panels;
}

void TensorReader::keep(const TensorMessage& message) {
  for (const TensorMessage& part : message.parts) keep(part);
  if (stored_.contains(message.bytes.data())) return;
  if (message.is_external) {
    take(message);
  } else if (message.raw_offset) {
    read_stored(message, DType::uint8, message.raw_size);
  }
}

Tensor TensorReader::read_stored(const TensorMessage& message, DType dtype, const Shape& shape) {
  if (message.is_external)
    return stored_[message.bytes.data()] = read_external(message, dtype, shape);
  if (message.raw_offset) {
    check_size(message.raw_size, dtype, shape);
    return stored_[message.bytes.data()] = load_.source.tensor(*message.raw_offset, dtype, shape);
  }
  const std::string typed = message.raw_data ? std::string() : packed_elements(message, dtype);
  const Text bytes = message.raw_data.value_or(typed);
  check_size(bytes.size(), dtype, shape);
  // Any byte but zero is true.
  const Tensor copy =
      load_.runtime.empty(shape, dtype == DType::bool_ ? DType::uint8 : dtype, Cpu{});
  if (!bytes.empty()) std::memcpy(copy.raw()->data, bytes.data(), bytes.size());
  return freeze(astype(copy, dtype, {.copy = false}));
}

Tensor TensorReader::read_external(const TensorMessage& message, DType dtype, const Shape& shape) {
  Text location;
  std::uint64_t offset = 0;
  for (const auto& [key, value] : message.external_data) {
    if (key == "location") location = value;
    if (key == "offset") offset = number_in(value);
    if (key == "length") check_size(number_in(value), dtype, shape);
  }
  if (location.empty()) fail("its external data has no location");
  if (!external_ || location != location_) external_ = load_.source.open(std::string(location));
  location_ = location;
  return about("the file", location, [&] { return external_->tensor(offset, dtype, shape); });
}

Tensor TensorReader::read_sparse(const TensorMessage& message) {
  const Tensor values = read(message.parts[0]).to(Cpu{});
  Tensor indices = read(message.parts[1]).to(Cpu{});
  const Tensor whole =
      load_.runtime.zeros(element_count(message.dims), dtype_of_number(message.data_type), Cpu{});
  if (indices.ndim() == 2) {
    const Integers strides = reshape(whole, message.dims).strides();
    indices = matmul(indices, load_.runtime.asarray(strides, {}, Cpu{}));
  }
  return freeze(reshape(scatter(whole, indices, values, 0), message.dims));
}

}  // namespace tenon::onnx
