// Fuzzes einsum against a reading of the subscripts by plain loops. An input is the subscripts,
// and after a zero byte the choices of a dtype and of axes that deviate from their label's size.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <map>
#include <tenon/graph.hpp>
#include <tenon/ops/products.hpp>
#include <tenon/ops/views.hpp>

#include "harness.hpp"

namespace tenon::fuzz {
namespace {

/// A label is a character's bytes. The axes under an ellipsis are ".A" from the last, and so on.
using Labels = std::vector<std::string>;
using Numbers = std::map<std::string, std::int64_t>;

/// A larger problem is only traced.
constexpr double most_terms = 1024;

/// It reads any text somehow, and is right for all that is valid.
Labels labels_of(std::string_view text, std::size_t unnamed) {
  Labels labels;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("...")) {
      while (unnamed > 0) labels.push_back({'.', static_cast<char>('A' + --unnamed)});
      i += 2;
    } else if ((text[i] & 0xC0) == 0x80 && !labels.empty()) {
      labels.back() += text[i];
    } else if (text[i] != ' ') {
      labels.emplace_back(1, text[i]);
    }
  }
  labels.resize(std::min<std::size_t>(labels.size(), max_rank));
  return labels;
}

/// From -1 to 1, and seldom 0, so that long products say something.
int element(std::size_t operand, std::int64_t index) {
  constexpr int values[] = {1, -1, 1, 1, -1, -1, 1, 0, 1, -1, -1};
  return values[(operand + static_cast<std::size_t>(index)) % std::size(values)];
}

class Problem {
 public:
  Problem(std::string_view subscripts, FuzzedDataProvider& choices)
      : dtype_(choices.PickValueInArray({DType::int32, DType::float32, DType::bool_})) {
    const std::size_t arrow = subscripts.find("->");
    const std::string_view left = subscripts.substr(0, arrow);
    for (std::size_t begin = 0; begin <= left.size();) {
      const std::size_t end = std::min(left.find(',', begin), left.size());
      add_operand(labels_of(left.substr(begin, end - begin), choices.ConsumeIntegralInRange(0, 3)),
                  choices);
      begin = end + 1;
    }
    const auto unnamed = static_cast<std::size_t>(
        std::ranges::count_if(uses_, [](const auto& use) { return use.first[0] == '.'; }));
    if (arrow != std::string_view::npos) {
      result_ = labels_of(subscripts.substr(arrow + 2), unnamed);
      return;
    }
    result_ = labels_of("...", unnamed);
    for (const auto& [label, uses] : uses_) {
      if (uses == 1 && label[0] != '.') result_.push_back(label);
    }
  }

  [[nodiscard]] bool is_small() const {
    double terms = 1;
    for (const auto& [label, size] : largest_) terms *= static_cast<double>(size);
    return terms <= most_terms && std::ranges::all_of(shapes_, [](const Shape& shape) {
             double count = 1;
             for (const std::int64_t size : shape) count *= static_cast<double>(size);
             return count <= most_terms;
           });
  }

  [[nodiscard]] std::vector<Tensor> operands() const {
    const bool small = is_small();
    std::vector<Tensor> tensors;
    tensors.reserve(shapes_.size());
    for (const Shape& shape : shapes_) {
      if (!small) {
        tensors.push_back(broadcast_to(runtime().ones({}, dtype_), shape));
        continue;
      }
      const Tensor tensor = runtime().empty(shape, dtype_);
      std::vector<std::int32_t> values(static_cast<std::size_t>(tensor.size()));
      for (std::int64_t i = 0; auto& value : values) value = element(tensors.size(), i++);
      copy(tensor, runtime().wrap(values, shape));
      tensors.push_back(tensor);
    }
    return tensors;
  }

  /// For subscripts that einsum has accepted.
  [[nodiscard]] Tensor expected() const {
    Shape shape;
    for (const std::string& label : result_) shape.push_back(sizes_.at(label));
    const Tensor result = runtime().empty(shape, dtype_);
    std::vector<std::int32_t> sums(static_cast<std::size_t>(result.size()));
    std::int64_t terms = 1;
    for (const auto& [label, size] : sizes_) terms *= size;
    Numbers at;
    for (std::int64_t term = 0; term < terms; ++term) {
      for (std::int64_t rest = term; const auto& [label, size] : sizes_) {
        at[label] = rest % size;
        rest /= size;
      }
      int product = 1;
      for (std::size_t i = 0; i < labels_.size(); ++i) {
        product *= element(i, offset(labels_[i], shapes_[i], at));
      }
      sums[offset(result_, shape, at)] += dtype_ == DType::bool_ ? std::abs(product) : product;
    }
    copy(result, runtime().wrap(sums, shape));
    return result;
  }

 private:
  static std::int64_t offset(const Labels& labels, const Shape& shape, const Numbers& at) {
    std::int64_t result = 0;
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      result = (result * shape[axis]) + (at.at(labels[axis]) % shape[axis]);
    }
    return result;
  }

  void add_operand(const Labels& labels, FuzzedDataProvider& choices) {
    Shape& shape = shapes_.emplace_back();
    for (const std::string& label : labels) {
      constexpr std::int64_t usual[] = {1, 2, 3, 2};
      const std::int64_t own = label[0] == 'Z' ? 1 << 30 : usual[label.back() & 3];
      const std::int64_t size = choices.PickValueInArray<std::int64_t>({own, own, 1, 0, 4});
      shape.push_back(size);
      ++uses_[label];
      std::int64_t& known = sizes_.try_emplace(label, 1).first->second;
      if (known == 1) known = size;
      largest_[label] = std::max({largest_[label], size, std::int64_t{1}});
    }
    labels_.push_back(labels);
  }

  DType dtype_;
  std::vector<Labels> labels_;
  std::vector<Shape> shapes_;
  Labels result_;
  Numbers uses_;
  Numbers sizes_;
  Numbers largest_;
};

void check_einsum(const std::string& subscripts, const Problem& problem) {
  std::vector<Tensor> operands;
  if (attempt([&] { operands = problem.operands(); })) return;
  const std::size_t allowance = operands.size() << 16;
  if (!problem.is_small()) {
    const auto function = [&](const std::vector<Tensor>& x) { return einsum(subscripts, x); };
    attempt_within(allowance, [&] { capture(function, {}, operands); });
    return;
  }
  Tensor result;
  if (attempt_within(allowance, [&] { result = einsum(subscripts, operands); })) return;
  const Tensor expected = problem.expected();
  require(result.dtype() == expected.dtype() && result.shape() == expected.shape() &&
              result.to_vector<int>() == expected.to_vector<int>(),
          "the result is that of plain loops");
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input = as_text(data, size);
  const std::string subscripts(input.substr(0, input.find('\0')));
  FuzzedDataProvider choices(data + subscripts.size(), size - subscripts.size());
  check_einsum(subscripts, Problem(subscripts, choices));
  check_runtime();
  return 0;
}
