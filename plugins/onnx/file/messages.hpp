// The messages of an ONNX file, as far as a runtime needs them. Their texts point into its outline.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace tenon::onnx {

using Text = std::string_view;
using Integers = std::vector<std::int64_t>;
using TextPairs = std::vector<std::pair<Text, Text>>;

struct TensorMessage {
  /// The whole message, in which typed elements are looked up only when they are needed.
  Text bytes;
  Text name;
  Integers dims;
  std::int64_t data_type = 0;
  std::optional<Text> raw_data;
  /// In the file, if the raw data is not in the outline.
  std::optional<std::uint64_t> raw_offset;
  std::uint64_t raw_size = 0;
  bool is_external = false;
  TextPairs external_data;
  /// For a sparse tensor, whose `dims` are those of the whole: its values, and their indices.
  std::vector<TensorMessage> parts;
};

struct GraphMessage;

struct AttributeMessage {
  Text name;
  /// In a function: the caller's attribute that it stands for.
  Text reference;
  /// A list, or one value as a list of one.
  Integers integers;
  std::vector<double> reals;
  std::vector<Text> texts;
  std::unique_ptr<TensorMessage> tensor;
  std::unique_ptr<GraphMessage> graph;
};

struct NodeMessage {
  Text name;
  Text op_type;
  /// The default one is empty.
  Text domain;
  Text overload;
  /// An empty name holds the place of one that is left out.
  std::vector<Text> inputs;
  std::vector<Text> outputs;
  std::vector<AttributeMessage> attributes;
};

struct ValueMessage {
  Text name;
  /// False for a sequence, a map and the like.
  bool is_tensor = true;
  std::int64_t data_type = 0;
  /// Each size, or -1, with its name.
  std::optional<std::vector<std::pair<std::int64_t, Text>>> shape;
};

struct GraphMessage {
  std::vector<NodeMessage> nodes;
  std::vector<TensorMessage> initializers;
  std::vector<ValueMessage> inputs;
  std::vector<ValueMessage> outputs;
};

/// The version of each domain.
using Opsets = std::vector<std::pair<Text, std::int64_t>>;

struct FunctionMessage {
  Text name;
  Text domain;
  Text overload;
  GraphMessage body;
  std::vector<AttributeMessage> defaults;
  Opsets opsets;
};

struct ModelMessage {
  std::int64_t ir_version = 0;
  Opsets opsets;
  std::optional<GraphMessage> graph;
  std::vector<FunctionMessage> functions;
  TextPairs metadata;
};

ModelMessage parse_model(Text outline);

/// The elements in a tensor's typed fields, as 64-bit words: integers, or the bits of floats.
std::vector<std::uint64_t> typed_elements(const TensorMessage& tensor);

}  // namespace tenon::onnx
