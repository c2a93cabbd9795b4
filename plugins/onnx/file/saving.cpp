// Writing a file again.
#include "file/saving.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "file/limits.hpp"
#include "file/outline.hpp"

namespace tenon::onnx {
namespace {

constexpr const char* data_suffix = ".data";

std::uint64_t byte_count(const Tensor& tensor) {
  return static_cast<std::uint64_t>(tensor.size()) * size_of(tensor.dtype());
}

/// The bytes of a file, with tensors in the places of their elements, which are thus never copied.
struct Pieces {
  void add(Text bytes, const Tensor& tensor = {}) {
    if (pieces.empty() || pieces.back().second.defined()) pieces.emplace_back();
    pieces.back().first += bytes;
    pieces.back().second = tensor;
    size += bytes.size() + (tensor.defined() ? byte_count(tensor) : 0);
  }

  void write(const Sink& sink) const {
    for (const auto& [bytes, tensor] : pieces) {
      sink.write(bytes);
      if (tensor.defined()) sink.write(tensor);
    }
  }

  std::vector<std::pair<std::string, Tensor>> pieces;
  std::uint64_t size = 0;
};

bool holds_elements(std::uint32_t field) {
  using namespace tensor_field;
  constexpr std::array<std::uint32_t, 10> fields{
      float_data,  int32_data,    int64_data,    raw_data,   double_data,
      uint64_data, external_data, data_location, raw_offset, raw_size};
  return std::ranges::count(fields, field) != 0;
}

class Writer {
 public:
  /// With a `location`, the elements go into that file.
  Writer(const StoredTensors& tensors, std::string location)
      : tensors_(tensors), location_(std::move(location)) {}

  Pieces rewrite(Holder message, Text bytes) {
    const auto stored = message == Holder::tensor ? tensors_.find(bytes.data()) : tensors_.end();
    Pieces result;
    protozero::pbf_reader reader(bytes.data(), bytes.size());
    for (std::size_t start = 0; reader.next(); start = bytes.size() - reader.length()) {
      const std::uint32_t field = reader.tag();
      if (const auto inner = holder_in(message, field)) {
        const protozero::data_view view = reader.get_view();
        const Pieces part = rewrite(*inner, {view.data(), view.size()});
        result.add(field_header(field, part.size));
        for (const auto& [own, tensor] : part.pieces) result.add(own, tensor);
        continue;
      }
      reader.skip();
      if (stored == tensors_.end() || !holds_elements(field)) {
        result.add(bytes.substr(start, bytes.size() - reader.length() - start));
      }
    }
    if (stored != tensors_.end()) add_elements(result, stored->second);
    return result;
  }

  [[nodiscard]] const Pieces& external() const noexcept { return external_; }

 private:
  void add_elements(Pieces& message, const Tensor& tensor) {
    // Readers need shapes without the other file, and can map what starts on a page.
    constexpr std::uint64_t page = 4096;
    const std::uint64_t size = byte_count(tensor);
    if (location_.empty() || size < page)
      return message.add(field_header(tensor_field::raw_data, size), tensor);
    external_.add(std::string((page - (external_.size % page)) % page, '\0'));
    std::string fields;
    protozero::pbf_writer writer(fields);
    const auto describe = [&](const char* key, const std::string& value) {
      protozero::pbf_writer entry(writer, tensor_field::external_data);
      entry.add_string(1, key);
      entry.add_string(2, value);
    };
    describe("location", location_);
    describe("offset", std::to_string(external_.size));
    describe("length", std::to_string(size));
    writer.add_enum(tensor_field::data_location, 1);
    message.add(fields);
    external_.add({}, tensor);
  }

  const StoredTensors& tensors_;
  std::string location_;
  Pieces external_;
};

}  // namespace

void save_model(const Sink& sink, Text outline, const StoredTensors& tensors) {
  const Pieces whole = Writer(tensors, {}).rewrite(Holder::model, outline);
  if (whole.size <= most_bytes) return whole.write(sink);
  Writer writer(tensors, sink.name() + data_suffix);
  writer.rewrite(Holder::model, outline).write(sink);
  writer.external().write(sink.open(data_suffix));
}

}  // namespace tenon::onnx
