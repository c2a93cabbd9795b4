// Call: one run of a node, as its operator sees it.
#pragma once

#include <atomic>
#include <list>
#include <tenon/ops.hpp>
#include <tenon/plugin/dynamic_graph.hpp>
#include <tenon/plugin/shapes.hpp>

#include "errors.hpp"
#include "file/messages.hpp"

namespace tenon::onnx {

/// Of two with one name, the first counts.
using NamedAttributes = std::vector<std::pair<Text, const AttributeMessage*>>;

/// Null if there is none.
const AttributeMessage* find_attribute(const NamedAttributes& attributes, Text name);

/// A subgraph.
struct Body {
  Text attribute;
  const GraphMessage* message;
  DynamicGraph graph;
  /// Where among its node's inputs are the values that it reads of the graphs around it.
  std::size_t first_outer;
  std::size_t outer_count = 0;
};

struct Node {
  /// What the texts and messages point into.
  std::shared_ptr<const void> file;
  Runtime runtime;
  Device device;
  /// Of the default domain.
  std::int64_t opset;
  NamedAttributes attributes;
  std::span<const Text> outputs;
  /// As many as the file names.
  std::size_t input_count = 0;
  /// Whether its second input is a weight in panels, transposed already if it is to be.
  bool has_panels = false;
  /// If DequantizeLinear gives its first two inputs: the axis of the second one's scales. The
  /// integers, scale and zero point of each are then its inputs from 3 on.
  std::optional<std::int64_t> dequantized_axis{};
  /// The attribute that is one.
  Tensor tensor{};
  std::list<Body> bodies{};
  /// How often it has drawn numbers, if it has a seed.
  std::shared_ptr<std::atomic<std::uint64_t>> draws{};
};

/// What is missing or of the wrong kind is an error. Reading an input's elements is free if they
/// follow from shapes and constants, and otherwise takes the node out of its plan.
class Call {
 public:
  Call(const Node& node, Items inputs);

  [[nodiscard]] const Node& node() const noexcept { return node_; }
  [[nodiscard]] const Runtime& runtime() const noexcept { return node_.runtime; }
  [[nodiscard]] std::int64_t opset() const noexcept { return node_.opset; }
  /// The host for arithmetic on shapes, and else the model's.
  [[nodiscard]] const Device& device() const noexcept { return device_; }
  [[nodiscard]] std::size_t output_count() const noexcept { return node_.outputs.size(); }
  [[nodiscard]] bool wants(std::size_t output) const {
    return output < output_count() && !node_.outputs[output].empty();
  }

  // Inputs.

  [[nodiscard]] std::size_t input_count() const noexcept { return node_.input_count; }
  [[nodiscard]] const Item& item(std::size_t input) const;
  [[nodiscard]] bool has(std::size_t input) const { return item(input).tensor.defined(); }
  /// On `device()`.
  Tensor operator[](std::size_t input) const { return unmoved(input).to(device_); }
  [[nodiscard]] Tensor optional(std::size_t input) const {
    return has(input) ? (*this)[input] : Tensor();
  }
  /// Where it lies.
  [[nodiscard]] const Tensor& unmoved(std::size_t input) const;
  [[nodiscard]] std::vector<Tensor> all() const;
  [[nodiscard]] const std::vector<Tensor>& sequence(std::size_t input) const;
  [[nodiscard]] Integers read_integers(std::size_t input) const;
  [[nodiscard]] std::vector<double> read_reals(std::size_t input) const;
  [[nodiscard]] std::int64_t read_integer(std::size_t input,
                                          std::optional<std::int64_t> otherwise = {}) const;
  [[nodiscard]] double read_real(std::size_t input, std::optional<double> otherwise = {}) const;
  /// If it is a constant of one element.
  [[nodiscard]] std::optional<double> known_number(std::size_t input) const;

  // Attributes.

  [[nodiscard]] const AttributeMessage* find(Text name) const {
    return find_attribute(node_.attributes, name);
  }
  [[nodiscard]] std::int64_t integer(Text name, std::optional<std::int64_t> otherwise = {}) const;
  /// An integer from 1 to 2^31.
  [[nodiscard]] std::int64_t count(Text name, std::optional<std::int64_t> otherwise = {}) const;
  [[nodiscard]] bool flag(Text name, bool otherwise = false) const {
    return integer(name, otherwise ? 1 : 0) != 0;
  }
  [[nodiscard]] double real(Text name, std::optional<double> otherwise = {}) const;
  [[nodiscard]] Text text(Text name, std::optional<Text> otherwise = {}) const;
  /// Which of the choices a text is, by default the first.
  [[nodiscard]] std::size_t choice(Text name, std::initializer_list<Text> choices) const;
  [[nodiscard]] DType dtype(Text name, std::optional<DType> otherwise = {}) const;
  /// `length` integers from 0 to 2^31, by default all `otherwise`.
  [[nodiscard]] Shape sizes(Text name, std::size_t length, std::int64_t otherwise) const;
  /// What older opsets have as an attribute, and newer ones as an input.
  [[nodiscard]] std::optional<Integers> list(Text name, std::size_t input) const;
  /// The attribute "axis" of the first input, from 0 on.
  [[nodiscard]] std::int64_t axis(std::optional<std::int64_t> otherwise) const;

  [[nodiscard]] const Body& body(Text name) const;
  [[nodiscard]] Items run(const Body& body, Items inputs) const;

  // New tensors, on `device()`.

  template <class T>
  [[nodiscard]] Tensor constant(const std::vector<T>& values, DType dtype = dtype_of<T>) const {
    return freeze(runtime().asarray(values, dtype, device_));
  }
  /// The constant vector of f(0), f(1) and so on, in memory that counts towards the runtime's
  /// limit.
  template <class Function>
  [[nodiscard]] Tensor tabulated(std::int64_t count, const Function& f) const {
    using T = decltype(f(0));
    const Tensor table = runtime().empty({count}, dtype_of<T>, Cpu{});
    T* const values = table.data<T>();
    for (std::int64_t i = 0; i < count; ++i) values[i] = f(i);
    return freeze(table).to(device_);
  }
  /// If the node has a seed, another in each run. That takes the node out of its plan.
  [[nodiscard]] std::optional<std::uint64_t> next_seed() const;
  /// It repeats one element.
  [[nodiscard]] Tensor full(const Shape& shape, Scalar value, DType dtype) const;
  [[nodiscard]] Tensor arange(std::int64_t size, DType dtype = DType::int64) const;

 private:
  const Node& node_;
  Items inputs_;
  Item none_;
  Device device_ = Cpu{};
};

// What operators of several families use.

/// Fails with the cause unless the condition holds.
void require(bool condition, const char* cause);
/// A size that sums and products of a few more cannot overflow.
std::int64_t checked_size(std::int64_t size);
/// A number of things that are handled one by one, outside the runtime's memory.
std::int64_t checked_length(std::int64_t length);
std::int64_t axis_of(std::int64_t axis, std::int64_t rank);

/// x itself if it has the dtype or the shape.
Tensor converted(const Tensor& x, DType dtype);
Tensor reshaped(const Tensor& x, const Shape& shape);
/// 16-bit floats as float32.
Tensor widened(const Tensor& x);

Shape joined(std::initializer_list<Shape> parts);
/// From `begin` up to `end`, or to the last.
Shape part_of(const Shape& shape, std::int64_t begin, std::int64_t end = max_rank);
std::int64_t product_of(const Shape& sizes);
Shape repeated(std::int64_t value, std::int64_t count);
/// begin, begin + 1 and so on, up to `end`.
Shape range_of(std::int64_t begin, std::int64_t end);
/// A vector in a shape that broadcasts along all axes but one.
Tensor along(const Tensor& vector, std::int64_t axis, std::int64_t rank);

}  // namespace tenon::onnx
