// The pass that gathers elementwise work into fused nodes.
//
// Each node gets a level: the most edges that cannot be fused on any path from it to the end. All
// other edges stay within a level, so whichever nodes of one level are gathered, no cycle arises.
// Counting from the end draws each op towards the first that needs it.
#include <boost/pending/disjoint_sets.hpp>
#include <map>
#include <ranges>
#include <set>

#include "graph/ir/kernels.hpp"
#include "graph/ir/merging.hpp"
#include "graph/lower/passes.hpp"

namespace tenon::graph {
namespace {

using Indices = std::vector<std::size_t>;

/// What every engine takes in one program.
constexpr std::size_t most_operands = 64;
constexpr std::size_t most_ops = 128;

bool has_step(const Graph& graph, const Node& node) {
  const dispatch::Choice* choice = first_choice(graph, node);
  return choice != nullptr && choice->kernel->is_step();
}

bool is_fusable(const Graph& graph, const Aliases& aliases, const Node& node) {
  if (!converts(node) && !node.has(TENON_OP_ELEMENTWISE)) return false;
  // A fused gradient reads its chain's inputs again, which an eager one may not.
  if (!node.detached &&
      (node.writes() || aliases.any_written(node.inputs) || aliases.any_written(node.outputs))) {
    return false;
  }
  const Value& output = graph.values[node.outputs.front()];
  if (node.has(TENON_OP_EFFECTS) || output.count == 0 || node.inputs.size() > most_operands / 2 ||
      output.device->backend().run_program == nullptr) {
    return false;
  }
  // One that is still whole for the sake of its gradient rule is inlined within the fused node.
  if (!converts(node)) return !node.detached || has_step(graph, node);
  const Value& input = graph.values[node.inputs.front()];
  return input.device == output.device || input.is_host_scalar();
}

class Fuser {
 public:
  Fuser(Graph& graph, const Aliases& aliases)
      : graph_(graph),
        keeps_records_apart_(graph.writes()),
        edges_(edges_of(graph, aliases)),
        producers_(producers_of(graph)),
        uses_(count_uses(graph)),
        is_exposed_(graph.values.size()),
        levels_(graph.nodes.size()),
        sets_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) fusable_.push_back(is_fusable(graph, aliases, node));
    for (const ValueId id : graph.outputs) {
      is_exposed_[id] = producers_[id] != no_node && !graph.nodes[producers_[id]].detached;
    }
  }

  void run() {
    join_chains();
    find_reductions();
    join_siblings();
    std::map<std::size_t, Indices> groups;
    for (std::size_t i = 0; i < fusable_.size(); ++i) {
      if (fusable_[i]) groups[sets_.find_set(i)].push_back(i);
    }
    for (const auto& [set, members] : groups) cut(members, reduction_of(set));
    merge_nodes(graph_, std::move(fused_), std::move(edges_));
  }

 private:
  [[nodiscard]] ValueId output_of(std::size_t node) const {
    return graph_.nodes[node].outputs.front();
  }
  [[nodiscard]] bool have_one_domain(ValueId a, ValueId b) const {
    return graph_.values[a].sizes == graph_.values[b].sizes &&
           graph_.values[a].device == graph_.values[b].device;
  }
  [[nodiscard]] bool is_apart(std::size_t node) const {
    return keeps_records_apart_ && !graph_.nodes[node].detached;
  }
  [[nodiscard]] bool can_join(const Edge& edge) const {
    const auto [a, b, may_share_pass] = edge;
    return may_share_pass && fusable_[a] && fusable_[b] && is_apart(a) == is_apart(b) &&
           !is_exposed_[output_of(a)] && have_one_domain(output_of(a), output_of(b));
  }
  [[nodiscard]] std::size_t reduction_of(std::size_t set) const {
    const auto found = reductions_.find(set);
    return found != reductions_.end() ? found->second : no_node;
  }

  void join_chains() {
    for (const Edge& edge : std::views::reverse(edges_)) {
      levels_[edge.earlier] =
          std::max(levels_[edge.earlier], levels_[edge.later] + (can_join(edge) ? 0 : 1));
    }
    // A write is best made as soon as its value is, so it takes the highest level that it can.
    for (auto edge = edges_.begin(); edge != edges_.end();) {
      const std::size_t node = edge->later;
      std::size_t highest = SIZE_MAX;
      for (; edge != edges_.end() && edge->later == node; ++edge) {
        highest = std::min(highest, levels_[edge->earlier] - (can_join(*edge) ? 0 : 1));
      }
      if (graph_.nodes[node].writes()) levels_[node] = highest;
    }
    for (const Edge& edge : edges_) {
      if (levels_[edge.earlier] == levels_[edge.later]) sets_.union_set(edge.earlier, edge.later);
    }
  }

  /// Finds the sets of which nothing is used but one value, once, by a kernel that can compute it.
  void find_reductions() {
    Indices exits(fusable_.size());
    for (const ValueId output : graph_.outputs) {
      if (producers_[output] != no_node) ++exits[sets_.find_set(producers_[output])];
    }
    for (std::size_t i = 0; i < fusable_.size(); ++i) {
      if (graph_.nodes[i].writes()) exits[sets_.find_set(i)] += 2;
    }
    for (const auto& [earlier, later, may_share_pass] : edges_) {
      const std::size_t set = sets_.find_set(earlier);
      if (!fusable_[earlier] || set == sets_.find_set(later)) continue;
      ++exits[set];
      if (is_apart(earlier) == is_apart(later) && reduces(graph_.nodes[later], output_of(earlier)))
        reductions_[set] = later;
    }
    std::erase_if(reductions_, [&](const auto& found) { return exits[found.first] != 1; });
  }

  [[nodiscard]] bool reduces(const Node& node, ValueId value) const {
    const auto is_empty = [&](ValueId id) { return graph_.values[id].count == 0; };
    return has_flag(first_choice(graph_, node), TENON_KERNEL_TAKES_PROGRAM) &&
           !node.inputs.empty() && node.inputs.front() == value && !node.writes() &&
           node.op->shape_rule.function != nullptr && !node.has(TENON_OP_EFFECTS) &&
           std::ranges::none_of(node.outputs, is_empty);
  }

  /// Ops that read the same tensor in full share one pass over it.
  void join_siblings() {
    std::map<std::tuple<ValueId, std::size_t, bool>, std::size_t> readers;
    for (std::size_t i = 0; i < fusable_.size(); ++i) {
      if (!fusable_[i] || reduction_of(sets_.find_set(i)) != no_node) continue;
      for (const ValueId input : graph_.nodes[i].inputs) {
        if (graph_.values[input].constant.defined() || !have_one_domain(input, output_of(i)))
          continue;
        sets_.union_set(i, readers.try_emplace({input, levels_[i], is_apart(i)}, i).first->second);
      }
    }
  }

  /// Cuts a group into runs that an engine can take.
  void cut(const Indices& members, std::size_t reduction) {
    Indices run;
    std::set<ValueId> read;
    /// The values that the run makes, and how often each is still to be used.
    std::map<ValueId, std::uint32_t> live;
    const auto close = [&](std::size_t tail) {
      std::vector<ValueId> outputs;
      outputs.reserve(live.size());
      for (const auto& [value, uses] : live) outputs.push_back(value);
      gather(std::exchange(run, {}), std::move(outputs), tail);
      read.clear();
      live.clear();
    };
    for (const std::size_t member : members) {
      const Node& node = graph_.nodes[member];
      if (run.size() == most_ops || read.size() + live.size() + node.inputs.size() >= most_operands)
        close(no_node);
      run.push_back(member);
      for (const ValueId input : node.inputs) {
        const auto made = live.find(input);
        if (made == live.end()) {
          read.insert(input);
        } else if (--made->second == 0) {
          live.erase(made);
        }
      }
      live.emplace(output_of(member), uses_[output_of(member)]);
    }
    close(reduction);
  }

  void gather(Indices run, std::vector<ValueId> outputs, std::size_t reduction) {
    const Node& first = graph_.nodes[run.front()];
    // On its own, a cast is better left to the copy handlers, and a step to its own gradient rule.
    if (run.size() == 1 && reduction == no_node &&
        (converts(first) || (!first.detached && has_step(graph_, first)))) {
      return;
    }
    Node fused;
    fused.device = graph_.values[outputs.front()].device;
    std::set<std::size_t> body(run.begin(), run.end());
    for (const std::size_t member : run) {
      for (const ValueId input : graph_.nodes[member].inputs) add_broadcasts(input, body);
    }
    if (reduction != no_node) {
      run.push_back(reduction);
      body.insert(reduction);
      outputs.assign(graph_.nodes[reduction].outputs.begin(),
                     graph_.nodes[reduction].outputs.end());
    }
    Part part = extract(graph_, Indices(body.begin(), body.end()), outputs);
    fused.detached = std::ranges::all_of(part.graph.nodes, &Node::detached);
    fused.body = std::make_shared<const Graph>(std::move(part.graph));
    fused.inputs = std::move(part.inputs);
    fused.outputs.assign(outputs.begin(), outputs.end());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Node& producer = graph_.nodes[producers_[outputs[i]]];
      if (!producer.writes()) continue;
      fused.targets.resize(outputs.size(), absent);
      fused.targets[i] = producer.targets.front();
    }
    fused_.push_back({std::move(run), std::move(fused)});
  }

  /// A broadcast costs nothing, so each fused node that reads it gets its own.
  void add_broadcasts(ValueId value, std::set<std::size_t>& body) const {
    while (producers_[value] != no_node &&
           graph_.nodes[producers_[value]].has(TENON_OP_BROADCAST) && body.size() < 2 * most_ops) {
      body.insert(producers_[value]);
      value = graph_.nodes[producers_[value]].inputs.front();
    }
  }

  Graph& graph_;
  /// In a graph that writes, no chain has both recorded and detached nodes.
  bool keeps_records_apart_;
  std::vector<Edge> edges_;
  Indices producers_;
  std::vector<std::uint32_t> uses_;
  std::vector<bool> fusable_;
  /// The caller may take a gradient by such a value, so what follows it is recorded apart.
  std::vector<bool> is_exposed_;
  Indices levels_;
  boost::disjoint_sets_with_storage<> sets_;
  /// By set, the node that is to end it.
  std::map<std::size_t, std::size_t> reductions_;
  std::vector<Merger> fused_;
};

}  // namespace

void fuse(Graph& graph, const Overlaps& overlaps) { Fuser(graph, Aliases(graph, overlaps)).run(); }

}  // namespace tenon::graph
