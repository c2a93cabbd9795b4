// The outline of a file: its bytes, but with each large tensor's replaced by their place in it. So
// those can be read straight into tensors, or mapped.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tenon/plugin/format.hpp>

namespace tenon::onnx {

/// The messages that can hold a tensor.
enum class Holder : std::uint8_t { model, function, graph, node, attribute, sparse_tensor, tensor };

/// The kind of a field's message, if that is one of those.
std::optional<Holder> holder_in(Holder message, std::uint32_t field);

/// The numbers of a tensor's fields. The last two are the outline's own.
namespace tensor_field {
enum : std::uint16_t {
  dims = 1,
  data_type = 2,
  segment = 3,
  float_data = 4,
  int32_data = 5,
  int64_data = 7,
  name = 8,
  raw_data = 9,
  double_data = 10,
  uint64_data = 11,
  external_data = 13,
  data_location = 14,
  raw_offset = 10'001,
  raw_size = 10'002
};
}  // namespace tensor_field

std::string read_outline(const Source& source);

/// What comes before a field's `size` bytes.
std::string field_header(std::uint32_t field, std::uint64_t size);

}  // namespace tenon::onnx
