// Writes the ONNX file that the tour runs: softmax(pixels @ weight + bias), which tells how near
// each pixel is to red, green, blue and yellow. The numbers are those of the fields in onnx.proto.
#include <array>
#include <fstream>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>

using protozero::pbf_writer;

namespace {

constexpr int float32 = 1;

void add_node(pbf_writer& graph, const char* op, std::initializer_list<const char*> inputs,
              const char* output) {
  pbf_writer node(graph, 1);
  for (const char* input : inputs) node.add_string(1, input);
  node.add_string(2, output);
  node.add_string(4, op);
}

void add_weight(pbf_writer& graph, const char* name, std::initializer_list<int> shape,
                std::span<const float> values) {
  pbf_writer tensor(graph, 5);
  tensor.add_packed_int64(1, shape.begin(), shape.end());
  tensor.add_int32(2, float32);
  tensor.add_packed_float(4, values.begin(), values.end());
  tensor.add_string(8, name);
}

/// An input or an output, with any number of rows.
void add_matrix(pbf_writer& graph, protozero::pbf_tag_type field, const char* name, int columns) {
  pbf_writer value(graph, field);
  value.add_string(1, name);
  pbf_writer type(value, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, float32);
  pbf_writer shape(tensor, 2);
  pbf_writer(shape, 1).add_string(2, "count");
  pbf_writer(shape, 1).add_int64(1, columns);
}

std::string model_bytes() {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 8);
  pbf_writer(model, 8).add_int64(2, 17);
  pbf_writer graph(model, 7);
  add_node(graph, "Gemm", {"pixels", "weight", "bias"}, "scores");
  add_node(graph, "Softmax", {"scores"}, "likeness");
  graph.add_string(2, "colours");
  // A score is -4 times the squared distance to its colour, less what all have in common.
  add_weight(graph, "weight", {3, 4}, std::array<float, 12>{8, 0, 0, 8, 0, 8, 0, 8, 0, 0, 8, 0});
  add_weight(graph, "bias", {4}, std::array<float, 4>{-4, -4, -4, -8});
  add_matrix(graph, 11, "pixels", 3);
  add_matrix(graph, 12, "likeness", 4);
  graph.commit();
  return bytes;
}

}  // namespace

int main(int argc, char** argv) {
  return argc == 2 && std::ofstream(argv[1], std::ios::binary) << model_bytes() << std::flush ? 0
                                                                                              : 1;
}
