// Changes a sketch as JSON, mostly where an op's shape rule or definition will notice.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "harness.hpp"

namespace tenon::fuzz {
namespace {

using nlohmann::json;

/// Numbers at which sizes, strides and casts overflow.
const json& edges() {
  static const json numbers = json::parse(R"([
    31, 32, 33, 64, 255, 256, -129, 65536, 2147483647, 2147483648, -2147483648, 3037000500,
    4294967296, 1152921504606846975, 2305843009213693951, 4611686018427387904,
    -4611686018427387904, 9223372036854775806, 9223372036854775807, 9223372036854775807,
    -9223372036854775807, -9223372036854775808, -9223372036854775808, 18446744073709551615])");
  return numbers;
}

const json& oddities() {
  static const json values = json::parse(R"([
    null, true, false, 0.0, -0.0, 0.5, -1.5, 1.0, 2.0, 1e19, -1e19, 1e308, 5e-324, "inf", "-inf",
    "nan", "nan:fff8000000000123", [], [0], [-1], [0, 1], [1, 1, 1], [0.5, -2.0], "", {}])");
  return values;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void change(json& sketch) {
    json& nodes = sketch["nodes"];
    json& inputs = sketch["inputs"];
    if (!nodes.is_array()) nodes = json::array();
    if (!inputs.is_array()) inputs = json::array();
    const std::size_t choice = below(20);
    if (choice < 7 && !nodes.empty()) {
      json& node = any_of(nodes);
      const bool has_attributes = node.contains("attributes") && !node["attributes"].empty();
      change_within(has_attributes ? node["attributes"] : inputs);
    } else if (choice < 10 && !inputs.empty()) {
      json& input = any_of(inputs);
      if (input.contains("shape")) change_within(input["shape"]);
    } else if (choice < 13) {
      resize_alike(inputs);
    } else if (choice < 16) {
      const json dtype = any_dtype();
      const bool all = one_in(2);
      for (json& input : inputs) {
        if (input.is_object() && (all || one_in(2))) input["dtype"] = dtype;
      }
    } else if (choice < 17) {
      add_node(nodes, inputs.size() + nodes.size());
    } else {
      change_within(sketch);
    }
  }

  bool one_in(std::size_t count) { return below(count) == 0; }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }

  template <class Json>
  Json& any_of(Json& members) {
    return *std::next(members.begin(), static_cast<std::ptrdiff_t>(below(members.size())));
  }

  json any_dtype() { return to_string(all_dtypes[below(all_dtypes.size())]); }
  json any_integer() { return one_in(2) ? any_of(edges()) : json(static_cast<int>(below(9)) - 3); }

  /// Ops want sizes to agree, so all that are equal change together.
  void resize_alike(json& inputs) {
    std::vector<json*> sizes;
    for (json& input : inputs) {
      if (!input.contains("shape")) continue;
      for (json& size : input["shape"]) sizes.push_back(&size);
    }
    if (sizes.empty()) return;
    const json old = *sizes[below(sizes.size())];
    const json chosen = one_in(2) ? any_of(edges()) : json(below(4));
    for (json* size : sizes) {
      if (*size == old) *size = chosen;
    }
  }

  void add_node(json& nodes, std::size_t values) {
    static const json ops = json::parse(runtime().ops());
    const json& op = any_of(ops);
    if (op["samples"].empty()) return;
    const json& sample = any_of(op["samples"]);
    json node{{"op", op["name"]}, {"inputs", json::array()}, {"attributes", sample["attributes"]}};
    node["attributes"].erase("device");
    for (std::size_t i = 0; i < sample["inputs"].size(); ++i) {
      node["inputs"].push_back(below(std::max<std::size_t>(values, 1)));
    }
    if (one_in(8)) node["detached"] = true;
    nodes.push_back(std::move(node));
  }

  void change_within(json& value) {
    if (value.is_structured() && !value.empty() && !one_in(5)) {
      change_within(any_of(value));
    } else if (one_in(8) || value.is_number_float()) {
      value = any_of(oddities());
    } else if (value.is_array()) {
      change_length(value);
    } else if (value.is_object()) {
      if (!value.empty()) value.erase(std::next(value.begin(), below(value.size())));
    } else if (value.is_boolean()) {
      value = !value.get<bool>();
    } else if (value.is_string() || (value.is_null() && one_in(3))) {
      value = value.is_null() || one_in(2) ? any_dtype() : changed_text(value);
    } else {
      value = any_integer();
    }
  }

  void change_length(json& list) {
    if (!list.empty() && one_in(2)) {
      list.erase(below(list.size()));
      return;
    }
    // Sometimes up to the most axes that a tensor has, or one short of that.
    const bool is_flat = list.empty() || list[0].is_number();
    const std::size_t count = is_flat && list.size() < 30 && one_in(4) ? 32 - list.size() : 1;
    const json member = list.empty() || count > 1 ? json(1) : any_of(list);
    list.insert(list.begin(), count - (count > 1 ? below(2) : 0), member);
  }

  static json changed_text(std::string text) {
    const std::size_t size = text.size();
    text.resize(size + 16);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
    return text;
  }

  std::mt19937 random_;
};

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                    unsigned seed) {
  Mutator mutator(seed);
  json sketch = json::parse(as_text(data, size), nullptr, false);
  if (!sketch.is_object() || mutator.one_in(50)) return LLVMFuzzerMutate(data, size, capacity);
  mutator.change(sketch);
  const std::string text = sketch.dump(-1, ' ', false, json::error_handler_t::replace);
  if (text.size() > capacity) return size;
  std::ranges::copy(text, data);
  return text.size();
}
