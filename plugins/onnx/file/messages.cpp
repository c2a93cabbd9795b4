// Parsing the messages of an ONNX file. The numbers are those of the fields in onnx.proto.
#include "file/messages.hpp"

#include <bit>
#include <protozero/pbf_reader.hpp>

#include "file/limits.hpp"
#include "file/outline.hpp"

namespace tenon::onnx {
namespace {

using protozero::pbf_wire_type;

/// A reader that checks how each field is encoded, where protozero only asserts it.
class Fields {
 public:
  explicit Fields(Text bytes) : reader_(bytes.data(), bytes.size()) {}

  /// Calls `visit(number)` for each field, and skips those of which it reads nothing.
  template <class Visit>
  void each(const Visit& visit) {
    while (reader_.next()) {
      is_read_ = false;
      visit(reader_.tag());
      if (!is_read_) reader_.skip();
    }
  }

  Text text() {
    const protozero::data_view view = expect(pbf_wire_type::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  std::int64_t integer() { return expect(pbf_wire_type::varint).get_int64(); }

  // Repeated numbers may be packed or not.

  template <class Take>
  void integers(const Take& take) {
    if (!is_packed()) return take(integer());
    for (const std::int64_t value : reader_.get_packed_int64()) take(value);
  }
  template <class Take>
  void words32(const Take& take) {
    if (!is_packed()) return take(expect(pbf_wire_type::fixed32).get_fixed32());
    for (const std::uint32_t word : reader_.get_packed_fixed32()) take(word);
  }
  template <class Take>
  void words64(const Take& take) {
    if (!is_packed()) return take(expect(pbf_wire_type::fixed64).get_fixed64());
    for (const std::uint64_t word : reader_.get_packed_fixed64()) take(word);
  }

 private:
  bool is_packed() {
    is_read_ = true;
    return reader_.wire_type() == pbf_wire_type::length_delimited;
  }

  protozero::pbf_reader& expect(pbf_wire_type type) {
    if (reader_.wire_type() != type) fail_damaged("a field has the wrong encoding");
    is_read_ = true;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool is_read_ = false;
};

Text domain_of(Text name) { return name == "ai.onnx" ? Text() : name; }

class Parser {
 public:
  ModelMessage model(Text bytes) {
    ModelMessage result;
    Fields in(bytes);
    const auto describe = [&](Text key) {
      if (const Text value = in.text(); !value.empty()) result.metadata.emplace_back(key, value);
    };
    in.each([&](std::uint32_t field) {
      if (field == 1) result.ir_version = in.integer();
      if (field == 2) describe("producer_name");
      if (field == 3) describe("producer_version");
      if (field == 6) describe("doc_string");
      if (field == 7) result.graph = graph(in.text(), 0);
      if (field == 8) result.opsets.push_back(opset(in.text()));
      if (field == 14) result.metadata.push_back(pair(in.text()));
      if (field == 25) result.functions.push_back(function(in.text()));
      budget_.spend();
    });
    return result;
  }

 private:
  /// Starts a message.
  Fields open(Text bytes) {
    budget_.spend();
    return Fields(bytes);
  }

  Text name(Fields& in) {
    budget_.spend();
    return in.text();
  }

  void add_sizes(Fields& in, Integers& sizes) {
    in.integers([&](std::int64_t size) {
      if (sizes.size() == max_rank) fail("a tensor has more axes than the limit of 32");
      sizes.push_back(size);
    });
  }

  std::pair<Text, Text> pair(Text bytes) {
    std::pair<Text, Text> result;
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1) result.first = in.text();
      if (field == 2) result.second = in.text();
    });
    return result;
  }

  Opsets::value_type opset(Text bytes) {
    Opsets::value_type result;
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1) result.first = domain_of(in.text());
      if (field == 2) result.second = in.integer();
    });
    return result;
  }

  TensorMessage tensor(Text bytes) {
    TensorMessage result;
    result.bytes = bytes;
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == tensor_field::dims) add_sizes(in, result.dims);
      if (field == tensor_field::data_type) result.data_type = in.integer();
      if (field == tensor_field::segment)
        fail("a tensor is cut into segments", ErrorCode::unsupported);
      if (field == tensor_field::name) result.name = in.text();
      if (field == tensor_field::raw_data) result.raw_data = in.text();
      if (field == tensor_field::external_data) result.external_data.push_back(pair(in.text()));
      if (field == tensor_field::data_location) result.is_external = in.integer() == 1;
      if (field == tensor_field::raw_offset)
        result.raw_offset = static_cast<std::uint64_t>(in.integer());
      if (field == tensor_field::raw_size)
        result.raw_size = static_cast<std::uint64_t>(in.integer());
    });
    return result;
  }

  TensorMessage sparse_tensor(Text bytes) {
    TensorMessage result;
    result.parts.resize(2);
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1 || field == 2) result.parts[field - 1] = tensor(in.text());
      if (field == 3) add_sizes(in, result.dims);
    });
    result.name = result.parts[0].name;
    result.data_type = result.parts[0].data_type;
    return result;
  }

  AttributeMessage attribute(Text bytes, int depth) {
    AttributeMessage result;
    Fields in = open(bytes);
    std::int64_t type = 0;
    in.each([&](std::uint32_t field) {
      if (field == 1) result.name = in.text();
      if (field == 2 || field == 7) {
        in.words32([&](std::uint32_t word) { result.reals.push_back(std::bit_cast<float>(word)); });
      }
      if (field == 3 || field == 8)
        in.integers([&](std::int64_t x) { result.integers.push_back(x); });
      if (field == 4 || field == 9) result.texts.push_back(name(in));
      if (field == 5) result.tensor = std::make_unique<TensorMessage>(tensor(in.text()));
      if (field == 6) result.graph = std::make_unique<GraphMessage>(graph(in.text(), depth + 1));
      if (field == 20) type = in.integer();
      if (field == 21) result.reference = in.text();
      if (field == 22) result.tensor = std::make_unique<TensorMessage>(sparse_tensor(in.text()));
    });
    // Writers with the third syntax of Protocol Buffers leave out a zero or an empty text.
    if (type == 1) result.reals.resize(1);
    if (type == 2) result.integers.resize(1);
    if (type == 3) result.texts.resize(1);
    return result;
  }

  NodeMessage node(Text bytes, int depth) {
    NodeMessage result;
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1) result.inputs.push_back(name(in));
      if (field == 2) result.outputs.push_back(name(in));
      if (field == 3) result.name = in.text();
      if (field == 4) result.op_type = in.text();
      if (field == 5) result.attributes.push_back(attribute(in.text(), depth));
      if (field == 7) result.domain = domain_of(in.text());
      if (field == 8) result.overload = in.text();
    });
    return result;
  }

  void add_axis(Text bytes, ValueMessage& value) {
    if (value.shape->size() == max_rank) fail("a tensor has more axes than the limit of 32");
    auto& axis = value.shape->emplace_back(-1, Text());
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1) axis.first = std::max<std::int64_t>(in.integer(), -1);
      if (field == 2) axis.second = in.text();
    });
  }

  void add_tensor_type(Text bytes, ValueMessage& value) {
    Fields in(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1) value.data_type = in.integer();
      if (field != 2) return;
      value.shape.emplace();
      Fields axes(in.text());
      axes.each([&](std::uint32_t inner) {
        if (inner == 1) add_axis(axes.text(), value);
      });
    });
  }

  ValueMessage value(Text bytes) {
    ValueMessage result;
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1) result.name = in.text();
      if (field != 2) return;
      Fields type(in.text());
      type.each([&](std::uint32_t kind) {
        constexpr std::uint32_t denotation = 6;
        if (kind == 1) add_tensor_type(type.text(), result);
        if (kind != 1 && kind != denotation) result.is_tensor = false;
      });
    });
    return result;
  }

  GraphMessage graph(Text bytes, int depth) {
    check_depth(depth);
    GraphMessage result;
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1) result.nodes.push_back(node(in.text(), depth));
      if (field == 5) result.initializers.push_back(tensor(in.text()));
      if (field == 11) result.inputs.push_back(value(in.text()));
      if (field == 12) result.outputs.push_back(value(in.text()));
      if (field == 15) result.initializers.push_back(sparse_tensor(in.text()));
    });
    return result;
  }

  FunctionMessage function(Text bytes) {
    FunctionMessage result;
    Fields in = open(bytes);
    in.each([&](std::uint32_t field) {
      if (field == 1) result.name = in.text();
      if (field == 4) result.body.inputs.emplace_back().name = name(in);
      if (field == 5) result.body.outputs.emplace_back().name = name(in);
      if (field == 7) result.body.nodes.push_back(node(in.text(), 0));
      if (field == 9) result.opsets.push_back(opset(in.text()));
      if (field == 10) result.domain = domain_of(in.text());
      if (field == 11) result.defaults.push_back(attribute(in.text(), 0));
      if (field == 13) result.overload = in.text();
    });
    return result;
  }

  Budget budget_ = most_parts;
};

}  // namespace

ModelMessage parse_model(Text outline) { return Parser().model(outline); }

std::vector<std::uint64_t> typed_elements(const TensorMessage& tensor) {
  std::vector<std::uint64_t> words;
  const auto take = [&](auto word) { words.push_back(static_cast<std::uint64_t>(word)); };
  Fields in(tensor.bytes);
  in.each([&](std::uint32_t field) {
    using namespace tensor_field;
    if (field == float_data) in.words32(take);
    if (field == double_data) in.words64(take);
    if (field == int32_data || field == int64_data || field == uint64_data) in.integers(take);
  });
  return words;
}

}  // namespace tenon::onnx
