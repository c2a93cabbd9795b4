// The outline of a file: its bytes, but with each large tensor's replaced by their place in it.
#include "file/outline.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>

#include "file/limits.hpp"

namespace tenon::onnx {
namespace {

/// It walks the fields that are too large to take whole, and reads a window at a time.
class OutlineReader {
 public:
  explicit OutlineReader(const Source& source) : source_(source) {}

  std::string read(Holder message, std::uint64_t position, std::uint64_t end, int depth) {
    if (message == Holder::graph) check_depth(depth++);
    std::string outline;
    while (position < end) {
      const std::uint64_t start = position;
      const std::uint64_t key = varint(position, end);
      const auto field = static_cast<std::uint32_t>(key >> 3);
      const std::uint64_t size = payload_size(key, position, end);
      if (size > end - position)
        fail_damaged("it is cut short, or a part is longer than the whole");
      const auto inner = holder_in(message, field);
      if (size >= large && inner) {
        const std::string part = read(*inner, position, position + size, depth);
        outline += field_header(field, part.size()) + part;
      } else if (size >= large && message == Holder::tensor && field == tensor_field::raw_data) {
        protozero::pbf_writer writer(outline);
        writer.add_uint64(tensor_field::raw_offset, position);
        writer.add_uint64(tensor_field::raw_size, size);
      } else {
        append(outline, start, position + size - start);
      }
      position += size;
    }
    return outline;
  }

 private:
  static constexpr std::uint64_t large = 1024;
  static constexpr std::uint64_t window_size = 4096;

  /// Up to `window_size` bytes that are in the file.
  std::string_view bytes_at(std::uint64_t position, std::uint64_t count) {
    if (position < window_start_ || position + count > window_start_ + window_.size()) {
      window_start_ = position;
      window_.resize(std::min(window_size, source_.size() - position));
      source_.read(position, window_);
    }
    return std::string_view(window_).substr(position - window_start_, count);
  }

  void append(std::string& outline, std::uint64_t position, std::uint64_t count) {
    if (count <= window_size) {
      outline += bytes_at(position, count);
      return;
    }
    outline.resize(outline.size() + count);
    source_.read(position, std::span(outline).last(count));
  }

  std::uint64_t varint(std::uint64_t& position, std::uint64_t end) {
    const std::string_view bytes =
        bytes_at(position, std::min<std::uint64_t>(protozero::max_varint_length, end - position));
    const char* next = bytes.data();
    const std::uint64_t value = protozero::decode_varint(&next, next + bytes.size());
    position += static_cast<std::uint64_t>(next - bytes.data());
    return value;
  }

  /// Moves past a varint, and gives the bytes that the field still has.
  std::uint64_t payload_size(std::uint64_t key, std::uint64_t& position, std::uint64_t end) {
    using protozero::pbf_wire_type;
    if (key < 8) throw protozero::invalid_tag_exception();
    switch (static_cast<pbf_wire_type>(key % 8)) {
      case pbf_wire_type::varint: varint(position, end); return 0;
      case pbf_wire_type::fixed32: return 4;
      case pbf_wire_type::fixed64: return 8;
      case pbf_wire_type::length_delimited: return varint(position, end);
      default: throw protozero::unknown_pbf_wire_type_exception();
    }
  }

  const Source& source_;
  std::string window_;
  std::uint64_t window_start_ = 0;
};

}  // namespace

std::optional<Holder> holder_in(Holder message, std::uint32_t field) {
  using enum Holder;
  struct Entry {
    Holder outer;
    std::uint32_t field;
    Holder inner;
  };
  static constexpr Entry entries[] = {{model, 7, graph},
                                      {model, 25, function},
                                      {function, 7, node},
                                      {function, 11, attribute},
                                      {graph, 1, node},
                                      {graph, 5, tensor},
                                      {graph, 15, sparse_tensor},
                                      {node, 5, attribute},
                                      {attribute, 5, tensor},
                                      {attribute, 6, graph},
                                      {attribute, 22, sparse_tensor},
                                      {sparse_tensor, 1, tensor},
                                      {sparse_tensor, 2, tensor}};
  for (const Entry& entry : entries) {
    if (entry.outer == message && entry.field == field) return entry.inner;
  }
  return {};
}

std::string read_outline(const Source& source) {
  if (source.size() > most_bytes) {
    fail("the file is over ONNX's limit of 2 GiB; save its weights as external data");
  }
  return OutlineReader(source).read(Holder::model, 0, source.size(), 0);
}

std::string field_header(std::uint32_t field, std::uint64_t size) {
  std::string header;
  protozero::add_varint_to_buffer(
      &header, protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&header, size);
  return header;
}

}  // namespace tenon::onnx
