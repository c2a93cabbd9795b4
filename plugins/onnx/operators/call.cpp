// Call: one run of a node, as its operator sees it.
#include "operators/call.hpp"

#include <tenon/c/compile.h>

#include <algorithm>

#include "file/data_types.hpp"
#include "file/limits.hpp"

namespace tenon::onnx {
namespace {

constexpr std::int64_t largest_count = std::int64_t{1} << 31;

bool is_small_constant(const Tensor& x) {
  constexpr std::int64_t small = 64;
  return x.is_frozen() && x.size() <= small && x.device() == Cpu{};
}

[[noreturn]] void fail_attribute(Text name, const char* expected) {
  fail("the attribute " + quoted(name) + " must be " + expected);
}

/// The one member of an attribute's list.
template <class T>
T single(const AttributeMessage* attribute, std::vector<T> AttributeMessage::* list, Text name,
         const std::optional<T>& otherwise, const char* expected) {
  if (attribute == nullptr && otherwise) return *otherwise;
  if (attribute == nullptr || (attribute->*list).size() != 1) fail_attribute(name, expected);
  return (attribute->*list).front();
}

}  // namespace

const AttributeMessage* find_attribute(const NamedAttributes& attributes, Text name) {
  const auto found = std::ranges::find(attributes, name, &NamedAttributes::value_type::first);
  return found != attributes.end() ? found->second : nullptr;
}

Call::Call(const Node& node, Items inputs) : node_(node), inputs_(std::move(inputs)) {
  const auto is_data = [](const Item& item) {
    return item.list || (item.tensor.defined() && !is_small_constant(item.tensor));
  };
  if (std::ranges::any_of(inputs_, is_data)) device_ = node.device;
}

const Item& Call::item(std::size_t input) const {
  return input < input_count() ? inputs_[input] : none_;
}

const Tensor& Call::unmoved(std::size_t input) const {
  if (!has(input)) fail("its input " + std::to_string(input) + " must be a tensor");
  return item(input).tensor;
}

std::vector<Tensor> Call::all() const {
  std::vector<Tensor> tensors{(*this)[0]};
  for (std::size_t i = 1; i < input_count(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

const std::vector<Tensor>& Call::sequence(std::size_t input) const {
  const auto& members = item(input).list;
  if (!members) fail("its input " + std::to_string(input) + " must be a sequence");
  return *members;
}

Integers Call::read_integers(std::size_t input) const {
  return checked_length(unmoved(input).size()) == 0 ? Integers()
                                                    : unmoved(input).to_vector<std::int64_t>();
}

std::vector<double> Call::read_reals(std::size_t input) const {
  return checked_length(unmoved(input).size()) == 0 ? std::vector<double>()
                                                    : unmoved(input).to_vector<double>();
}

std::int64_t Call::read_integer(std::size_t input, std::optional<std::int64_t> otherwise) const {
  return has(input) || !otherwise ? unmoved(input).item<std::int64_t>() : *otherwise;
}

double Call::read_real(std::size_t input, std::optional<double> otherwise) const {
  return has(input) || !otherwise ? unmoved(input).item<double>() : *otherwise;
}

std::optional<double> Call::known_number(std::size_t input) const {
  if (!has(input) || !unmoved(input).is_frozen() || unmoved(input).size() != 1) return {};
  return read_real(input);
}

std::int64_t Call::integer(Text name, std::optional<std::int64_t> otherwise) const {
  return single(find(name), &AttributeMessage::integers, name, otherwise, "an integer");
}

std::optional<std::uint64_t> Call::next_seed() const {
  const AttributeMessage* const given = find("seed");
  if (given == nullptr) return {};
  if (tenon_is_capturing() != 0) fail("a node with a seed cannot be captured", ErrorCode::capture);
  const auto seed = given->reals.empty() ? static_cast<std::uint64_t>(integer("seed"))
                                         : std::bit_cast<std::uint64_t>(real("seed"));
  // An odd step keeps the runs of neighbouring seeds apart.
  return seed + (0x9e3779b97f4a7c15 * node_.draws->fetch_add(1));
}

std::int64_t Call::count(Text name, std::optional<std::int64_t> otherwise) const {
  const std::int64_t value = integer(name, otherwise);
  if (value < 1 || value > largest_count) fail_attribute(name, "from 1 to 2^31");
  return value;
}

double Call::real(Text name, std::optional<double> otherwise) const {
  return single(find(name), &AttributeMessage::reals, name, otherwise, "a float");
}

Text Call::text(Text name, std::optional<Text> otherwise) const {
  return single(find(name), &AttributeMessage::texts, name, otherwise, "a string");
}

std::size_t Call::choice(Text name, std::initializer_list<Text> choices) const {
  const Text given = text(name, *choices.begin());
  const auto* const found = std::ranges::find(choices, given);
  if (found == choices.end()) fail("the attribute " + quoted(name) + " cannot be " + quoted(given));
  return static_cast<std::size_t>(found - choices.begin());
}

DType Call::dtype(Text name, std::optional<DType> otherwise) const {
  return otherwise && integer(name, 0) == 0 ? *otherwise : dtype_of_number(integer(name));
}

Shape Call::sizes(Text name, std::size_t length, std::int64_t otherwise) const {
  const AttributeMessage* given = find(name);
  if (given == nullptr || given->integers.empty())
    return repeated(otherwise, static_cast<std::int64_t>(length));
  const auto is_size = [](std::int64_t size) { return size >= 0 && size <= largest_count; };
  if (given->integers.size() != length || !std::ranges::all_of(given->integers, is_size)) {
    fail_attribute(name, (std::to_string(length) + " integers from 0 to 2^31").c_str());
  }
  return given->integers;
}

std::optional<Integers> Call::list(Text name, std::size_t input) const {
  if (const AttributeMessage* given = find(name)) return given->integers;
  if (has(input)) return read_integers(input);
  return {};
}

std::int64_t Call::axis(std::optional<std::int64_t> otherwise) const {
  return axis_of(integer("axis", otherwise), unmoved(0).ndim());
}

const Body& Call::body(Text name) const {
  const auto found = std::ranges::find(node_.bodies, name, &Body::attribute);
  if (found == node_.bodies.end()) fail_attribute(name, "a graph");
  return *found;
}

Items Call::run(const Body& body, Items inputs) const {
  if (inputs.size() != body.message->inputs.size())
    fail("its subgraph " + quoted(body.attribute) + " has the wrong number of inputs");
  const auto outer = std::span(inputs_).subspan(body.first_outer, body.outer_count);
  inputs.insert(inputs.end(), outer.begin(), outer.end());
  return body.graph.run(inputs);
}

Tensor Call::full(const Shape& shape, Scalar value, DType dtype) const {
  const Tensor element = runtime().full({}, value, dtype, device_);
  return shape.empty() ? element : broadcast_to(element, shape);
}

Tensor Call::arange(std::int64_t size, DType dtype) const {
  return runtime().arange(size, dtype, device_);
}

void require(bool condition, const char* cause) {
  if (!condition) fail(cause, ErrorCode::invalid_argument);
}

std::int64_t checked_size(std::int64_t size) {
  if (size < 0 || size > largest_count)
    fail("the size " + std::to_string(size) + " is not from 0 to 2^31", ErrorCode::out_of_range);
  return size;
}

std::int64_t checked_length(std::int64_t length) {
  Budget(most_members).spend(static_cast<std::uint64_t>(length));
  return length;
}

std::int64_t axis_of(std::int64_t axis, std::int64_t rank) {
  return static_cast<std::int64_t>(normalize_axis(axis, static_cast<std::size_t>(rank)));
}

Tensor converted(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : astype(x, dtype); }

Tensor reshaped(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : reshape(x, shape);
}

Tensor widened(const Tensor& x) {
  return x.dtype() == DType::float16 || x.dtype() == DType::bfloat16 ? astype(x, DType::float32)
                                                                     : x;
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape result;
  for (const Shape& part : parts) {
    for (const std::int64_t size : part) result.push_back(size);
  }
  return result;
}

Shape part_of(const Shape& shape, std::int64_t begin, std::int64_t end) {
  Shape result;
  for (std::int64_t axis = begin; axis < std::min(end, std::ssize(shape)); ++axis)
    result.push_back(shape[axis]);
  return result;
}

std::int64_t product_of(const Shape& sizes) {
  std::int64_t product = 1;
  for (const std::int64_t size : sizes) {
    if (__builtin_mul_overflow(product, size, &product))
      fail("the sizes " + to_string(sizes) + " are too large", ErrorCode::shape);
  }
  return product;
}

Shape repeated(std::int64_t value, std::int64_t count) {
  Shape result;
  while (std::ssize(result) < count) result.push_back(value);
  return result;
}

Shape range_of(std::int64_t begin, std::int64_t end) {
  Shape result;
  for (std::int64_t value = begin; value < end; ++value) result.push_back(value);
  return result;
}

Tensor along(const Tensor& vector, std::int64_t axis, std::int64_t rank) {
  return reshaped(vector, joined({vector.size(), repeated(1, rank - 1 - axis_of(axis, rank))}));
}

}  // namespace tenon::onnx
