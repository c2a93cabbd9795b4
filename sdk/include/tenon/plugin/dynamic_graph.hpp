// DynamicGraph: a graph without sizes, whose nodes are functions that call ordinary ops.
// <tenon/c/dynamic_graph.h> says how it runs.
#pragma once

#include <tenon/c/dynamic_graph.h>

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tenon/runtime.hpp>
#include <vector>

namespace tenon {

/// What a value holds in one run: a tensor, a list of tensors, or nothing.
struct Item {
  Item() = default;
  Item(Tensor one) noexcept : tensor(std::move(one)) {}
  explicit Item(std::vector<Tensor> members) noexcept : list(std::move(members)) {}

  Tensor tensor;
  std::optional<std::vector<Tensor>> list;
};

using Items = std::vector<Item>;

namespace detail {

inline Item share(const TenonItem& raw) {
  if (raw.is_list == 0) return Tensor::share(raw.tensor);
  std::vector<Tensor> members(raw.member_count);
  for (std::size_t i = 0; i < members.size(); ++i) members[i] = Tensor::share(raw.members[i]);
  return Item(std::move(members));
}

/// The C form of some items, which it borrows.
class RawItems {
 public:
  RawItems() = default;
  explicit RawItems(std::span<const Item> items) {
    raw_.reserve(items.size());
    for (const Item& item : items) add(item);
  }

  void add(const Item& item) {
    if (!item.list) return raw_.push_back({item.tensor.raw(), 0, nullptr, 0});
    raw_.push_back(
        {nullptr, 1, lists_.emplace_back(handles(*item.list)).data(), item.list->size()});
  }

  /// Calls a node's function, or one like it.
  template <class State>
  Items pass_to(TenonError* (*run)(State*, const TenonItem*, size_t, const TenonReceiver*),
                State* state) const {
    Items outputs;
    const auto take = [](void* taken, const TenonItem* item) {
      return guard([&] { static_cast<Items*>(taken)->push_back(share(*item)); });
    };
    const TenonReceiver receiver{take, &outputs};
    check(run(state, raw_.data(), raw_.size(), &receiver));
    return outputs;
  }

  void hand_to(const TenonReceiver& receiver) const {
    for (const TenonItem& item : raw_) check(receiver.take(receiver.state, &item));
  }

 private:
  std::vector<TenonItem> raw_;
  std::vector<Array<TenonTensor*>> lists_;
};

/// The body of a C function that takes and gives items.
template <class Function>
void serve(const Function& function, std::span<const TenonItem> given,
           const TenonReceiver& receiver) {
  Items inputs;
  inputs.reserve(given.size());
  for (const TenonItem& item : given) inputs.push_back(share(item));
  const Items outputs = function(std::move(inputs));
  RawItems(outputs).hand_to(receiver);
}

}  // namespace detail

struct DynamicNode {
  /// For listings and errors.
  std::string kind;
  std::string name{};
  /// Zero stands for none.
  std::vector<TenonValueId> inputs{};
  std::size_t output_count = 1;
  /// It may be called from any thread, writes into no tensor, and passes on the errors that it
  /// gets.
  std::function<Items(Items)> run;
  /// For one that draws random numbers, or may take long.
  bool never_folded = false;
};

/// One thread builds it, and then any number may run it.
class DynamicGraph {
 public:
  DynamicGraph(const Runtime& runtime, const Device& device)
      : graph_(detail::result_of<tenon_dynamic_graph_new>(runtime.raw(), &device.raw())) {}

  [[nodiscard]] const TenonDynamicGraph* raw() const noexcept { return graph_.get(); }

  TenonValueId add_input() {
    return detail::result_of<tenon_dynamic_graph_add_input>(graph_.get());
  }
  /// A frozen tensor is a constant. Any other is read in each run, and gets gradients.
  TenonValueId add_tensor(const Tensor& tensor) {
    return detail::result_of<tenon_dynamic_graph_add_tensor>(graph_.get(), tensor.raw());
  }
  /// Gives its first output, which the others follow. A node of constants is computed at once.
  TenonValueId add_node(DynamicNode node) {
    const auto run = [](void* state, const TenonItem* inputs, std::size_t count,
                        const TenonReceiver* outputs) {
      return guard(
          [&] { detail::serve(*static_cast<Function*>(state), {inputs, count}, *outputs); });
    };
    const TenonNode raw{sizeof(raw),
                        node.kind.c_str(),
                        node.name.c_str(),
                        node.inputs.data(),
                        node.inputs.size(),
                        node.output_count,
                        node.never_folded ? std::uint64_t{TENON_NODE_NEVER_FOLDED} : 0,
                        run,
                        &functions_.emplace_back(std::move(node.run))};
    return detail::result_of<tenon_dynamic_graph_add_node>(graph_.get(), &raw);
  }
  /// Ends the building, and drops what the outputs do not need.
  void finish(const std::vector<TenonValueId>& outputs) {
    check(tenon_dynamic_graph_finish(graph_.get(), outputs.data(), outputs.size()));
  }

  /// For a node that is a branch or a loop.
  [[nodiscard]] Items run(std::span<const Item> inputs) const {
    return detail::RawItems(inputs).pass_to(tenon_dynamic_graph_run, raw());
  }

 private:
  using Function = std::function<Items(Items)>;
  struct Free {
    void operator()(TenonDynamicGraph* graph) const { tenon_dynamic_graph_free(graph); }
  };

  std::list<Function> functions_;
  std::unique_ptr<TenonDynamicGraph, Free> graph_;
};

}  // namespace tenon
