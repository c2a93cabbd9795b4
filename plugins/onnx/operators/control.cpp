// Branches and loops.
#include <tenon/c/compile.h>

#include "file/data_types.hpp"
#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

/// A short loop becomes part of the plan around it. A longer one runs its body's plan in each turn.
void check_unrolling(std::int64_t turns) {
  constexpr std::int64_t most_unrolled = 32;
  if (turns <= most_unrolled || tenon_is_capturing() == 0) return;
  fail("a loop that may take more than 32 turns cannot be captured", ErrorCode::capture);
}

const Tensor& tensor_in(const Item& item) {
  if (!item.tensor.defined()) fail("an output of its subgraph must be a tensor");
  return item.tensor;
}

/// A loop's last outputs, which have a part from each turn.
class Collected {
 public:
  Collected(const Call& call, const Body& body, std::size_t first)
      : call_(call), body_(body), first_(first) {
    require(first <= body.message->outputs.size(), "its subgraph has too few outputs");
    parts_.resize(body.message->outputs.size() - first);
  }

  [[nodiscard]] std::size_t size() const { return parts_.size(); }

  /// Moves them out of a turn's outputs.
  void take(Items& outputs) {
    for (std::size_t i = 0; i < size(); ++i)
      parts_[i].push_back(tensor_in(outputs[first_ + i]).to(call_.node().device));
    outputs.resize(first_);
  }

  /// Without any turn, only what the subgraph declares is known.
  [[nodiscard]] Tensor stacked(std::size_t i) const {
    if (!parts_[i].empty()) return stack(parts_[i]);
    const ValueMessage& declared = body_.message->outputs[first_ + i];
    Shape shape = 0;
    for (std::size_t axis = 0; declared.shape && axis < declared.shape->size(); ++axis) {
      shape.push_back(std::max<std::int64_t>((*declared.shape)[axis].first, 0));
    }
    return call_.full(
        shape, 0, declared.data_type != 0 ? dtype_of_number(declared.data_type) : DType::float32);
  }

 private:
  const Call& call_;
  const Body& body_;
  std::size_t first_;
  std::vector<std::vector<Tensor>> parts_;
};

Items loop(const Call& c) {
  const Body& body = c.body("body");
  const std::int64_t most = c.read_integer(0, INT64_MAX);
  check_unrolling(most);
  // The condition, and then the values that pass from turn to turn.
  Items state{c.has(1) ? c.unmoved(1) : c.runtime().full({}, true, DType::bool_, Cpu{})};
  for (std::size_t i = 2; i < c.input_count(); ++i) state.push_back(c.item(i));
  Collected collected(c, body, state.size());
  for (std::int64_t turn = 0; turn < most && (!c.has(1) || tensor_in(state[0]).item<bool>());
       ++turn) {
    state.emplace(state.begin(), c.runtime().full({}, turn, DType::int64, Cpu{}));
    state = c.run(body, std::move(state));
    collected.take(state);
  }
  state.erase(state.begin());
  for (std::size_t i = 0; i < collected.size(); ++i) state.emplace_back(collected.stacked(i));
  return state;
}

/// The inputs are the states, and then those to be scanned.
Items scan_over(const Call& c, std::vector<Tensor> inputs, Text directions) {
  const Body& body = c.body("body");
  const auto scanned = static_cast<std::size_t>(c.count("num_scan_inputs"));
  require(scanned <= inputs.size(), "it has too few inputs");
  const auto setting = [&](Text name, std::size_t i) {
    const AttributeMessage* const list = c.find(name);
    return list != nullptr && i < list->integers.size() ? list->integers[i] : 0;
  };
  const std::span sequences = std::span(inputs).last(scanned);
  for (std::size_t i = 0; Tensor & sequence : sequences) {
    sequence = moveaxis(sequence, setting("scan_input_axes", i), 0);
    if (setting(directions, i++) != 0) sequence = flip(sequence, 0);
    require(sequence.size(0) == sequences[0].size(0),
            "the inputs that it scans must be equally long");
  }
  check_unrolling(sequences[0].size(0));
  Items state(inputs.begin(), inputs.end() - std::ssize(sequences));
  Collected collected(c, body, state.size());
  for (std::int64_t turn = 0; turn < sequences[0].size(0); ++turn) {
    for (const Tensor& sequence : sequences) state.emplace_back(sequence[turn]);
    state = c.run(body, std::move(state));
    collected.take(state);
  }
  for (std::size_t i = 0; i < collected.size(); ++i) {
    const Tensor all = collected.stacked(i);
    state.emplace_back(moveaxis(setting("scan_output_directions", i) != 0 ? flip(all, 0) : all, 0,
                                setting("scan_output_axes", i)));
  }
  return state;
}

/// Opset 8 has a batch axis first, and an input of lengths.
Items any_scan(const Call& c) {
  if (c.opset() >= 9) return scan_over(c, c.all(), "scan_input_directions");
  if (c.has(0)) fail("Tenon lacks its sequence_lens", ErrorCode::unsupported);
  Collected samples(c, c.body("body"), 0);
  for (std::int64_t sample = 0; sample < c[1].size(0); ++sample) {
    std::vector<Tensor> inputs;
    for (std::size_t i = 1; i < c.input_count(); ++i) inputs.push_back(c[i][sample]);
    Items outputs = scan_over(c, std::move(inputs), "directions");
    samples.take(outputs);
  }
  Items outputs;
  for (std::size_t i = 0; i < samples.size(); ++i) outputs.emplace_back(samples.stacked(i));
  return outputs;
}

Items mapped(const Call& c) {
  const Body& body = c.body("body");
  const std::size_t length = c.sequence(0).size();
  std::vector<std::vector<Tensor>> lists(body.message->outputs.size());
  for (std::size_t turn = 0; turn < length; ++turn) {
    Items inputs;
    for (std::size_t i = 0; i < c.input_count(); ++i) {
      require(c.has(i) || c.sequence(i).size() == length, "its sequences must be equally long");
      inputs.emplace_back(c.has(i) ? c.unmoved(i) : c.sequence(i)[turn]);
    }
    for (std::size_t i = 0; const Item& output : c.run(body, std::move(inputs)))
      lists[i++].push_back(tensor_in(output));
  }
  return Items(lists.begin(), lists.end());  // NOLINT(modernize-return-braced-init-list)
}

}  // namespace

void add_control(Table& table) {
  table.add("If", [](const Call& c) {
    return c.run(c.body(c.read_integer(0) != 0 ? "then_branch" : "else_branch"), {});
  });
  table.add("Loop", loop);
  table.add("Scan", any_scan);
  table.add("SequenceMap", mapped);
}

}  // namespace tenon::onnx
