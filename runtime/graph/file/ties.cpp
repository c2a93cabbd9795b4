// Decides how a file holds each parameter, so that those that view one buffer stay tied.
#include "graph/file/ties.hpp"

#include <map>
#include <set>
#include <tenon/detail/box.hpp>

#include "autograd/node.hpp"
#include "config/document.hpp"
#include "core/error.hpp"
#include "graph/file/file.hpp"
#include "graph/file/overlap.hpp"
#include "graph/file/values.hpp"
#include "graph/file/view_calls.hpp"
#include "io/text.hpp"

namespace tenon::graph::file {
namespace {

using namespace core;

/// A tensor's history as far back as each call has one input: the earliest first, and its own last.
using Lineage = std::vector<const Origin*>;

Lineage lineage_of(const Tensor& tensor) {
  Lineage lineage{&state(tensor).origin};
  while (autograd::Node::of(*lineage.back()).op() != nullptr) {
    const auto& call = static_cast<const autograd::Operation&>(autograd::Node::of(*lineage.back()));
    if (call.inputs.size() != 1 || call.inputs[0].origin.history.get() == nullptr) break;
    lineage.push_back(&call.inputs[0].origin);
  }
  std::ranges::reverse(lineage);
  return lineage;
}

std::pair<std::uint64_t, std::size_t> identity_of(const Origin* origin) {
  return {autograd::Node::of(*origin).sequence(), origin->output};
}

/// What the calls give on `base`, or nothing if they would have to copy.
Tensor try_view_calls(const std::string& calls, const Tensor& base) try {
  return make_view_calls(config::Document(calls, most_members).root(), base);
} catch (const Error& error) {
  if (error.code() == ErrorCode::out_of_memory) throw;
  return {};
}

/// A history keeps only the shape and dtype of a tensor. If that was row-major, it lay where the
/// calls lead from it to `member`.
Tensor locate_ancestor(const Origin& ancestor, const std::string& calls, const Tensor& member) {
  const TensorState& like = state(autograd::Node::of(ancestor).outputs[ancestor.output].tensor);
  const TensorState& own = state(member);
  const std::int64_t start = own.storage->data - static_cast<std::byte*>(own.data);
  const std::int64_t spare = static_cast<std::int64_t>(own.storage->bytes) -
                             (like.count * static_cast<std::int64_t>(size_of(like.type())));
  if (spare < 0) return {};
  const Tensor trial =
      try_view_calls(calls, view(own, like.type(), shape_of(like), nullptr, start));
  if (!trial.defined()) return {};
  const std::int64_t shift = bytes_between(trial, member);
  if (shift < 0 || shift > spare) return {};
  return view(own, like.type(), shape_of(like), nullptr, start + shift);
}

class TieFinder {
 public:
  TieFinder(const std::vector<Tensor>& parameters, const Names& names, const Names& inputs)
      : tensors_(parameters), lineages_(parameters.size()), taken_(names.begin(), names.end()) {
    taken_.insert(inputs.begin(), inputs.end());
    for (std::size_t i = 0; i < names.size(); ++i) {
      result_.parameters.push_back({names[i], parameters[i], parameters[i].requires_grad()});
    }
  }

  StoredParameters find() && {
    for (const Group& family : families()) derive(family);
    Group rest;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      if (result_.parameters[i].tie.empty()) rest.push_back(i);
    }
    for (const Group& group : overlapping(tensors_, rest)) {
      share_memory(group);
      for (const std::size_t member : group) needs_layout_.erase(member);
    }
    for (const std::size_t parent : needs_layout_) share_memory({parent});
    return std::move(result_);
  }

 private:
  /// The parameters that share elements, and pass their gradients to one tensor.
  std::vector<Group> families() {
    std::map<const Storage*, Group> by_storage;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      if (!tensors_[i].requires_grad() || tensors_[i].size() == 0) continue;
      by_storage[state(tensors_[i]).storage].push_back(i);
    }
    std::vector<Group> result;
    for (const auto& [storage, members] : by_storage) {
      if (members.size() == 1) continue;
      std::map<std::pair<std::uint64_t, std::size_t>, Group> by_root;
      for (const std::size_t member : members) {
        lineages_[member] = lineage_of(tensors_[member]);
        by_root[identity_of(lineages_[member].front())].push_back(member);
      }
      for (const auto& [root, family] : by_root) {
        if (!overlapping(tensors_, family).empty()) result.push_back(family);
      }
    }
    std::ranges::sort(result);
    return result;
  }

  /// Makes the members views of the latest tensor in all their histories that can be found.
  void derive(const Group& family) {
    const Lineage& first = lineages_[family.front()];
    auto common = first.end();
    for (const std::size_t member : family) {
      common = std::min(
          common,
          std::ranges::mismatch(first, lineages_[member], {}, identity_of, identity_of).in1);
    }
    for (auto depth = static_cast<std::size_t>(common - first.begin()); depth-- > 0;) {
      Names calls;
      for (const std::size_t member : family) {
        auto described = describe_view_calls(std::span(lineages_[member]).subspan(depth + 1));
        if (!described) fail_untied(family);
        calls.push_back(std::move(*described));
      }
      if (try_to_derive(family, depth, calls)) return;
    }
    fail_untied(family);
  }

  bool try_to_derive(const Group& family, std::size_t depth, const Names& calls) {
    const auto own = std::ranges::find_if(
        family, [&](std::size_t member) { return lineages_[member].size() == depth + 1; });
    const Tensor ancestor = own != family.end() ? tensors_[*own]
                                                : locate_ancestor(*lineages_[family[0]][depth],
                                                                  calls[0], tensors_[family[0]]);
    if (!ancestor.defined()) return false;
    for (std::size_t i = 0; i < family.size(); ++i) {
      const Tensor again = try_view_calls(calls[i], ancestor);
      if (!again.defined() || !coincide(*again.raw(), *tensors_[family[i]].raw())) return false;
    }
    const std::size_t parent = own != family.end() ? *own : tensors_.size();
    if (own == family.end()) {
      tensors_.push_back(ancestor);
      result_.parameters.push_back({fresh_name("tenon.base", parent), ancestor, true});
    }
    for (std::size_t i = 0; i < family.size(); ++i) {
      if (family[i] == parent) continue;
      result_.parameters[family[i]].tie =
          text(R"("derived":{{"from":{},"calls":{}}})",
               io::json_string(result_.parameters[parent].name), calls[i]);
      // Whether these give a view depends on the strides.
      const bool reads_layout = calls[i].find("\"reshape\"") != std::string::npos ||
                                calls[i].find("\"reinterpret\"") != std::string::npos;
      if (reads_layout && !ancestor.is_contiguous()) needs_layout_.insert(parent);
    }
    return true;
  }

  [[noreturn]] void fail_untied(const Group& family) const {
    fail(ErrorCode::unsupported,
         "the parameters {} and {} view one tensor in a way that a file cannot keep; make that "
         "tensor the parameter, and take the views inside the function",
         io::quote(result_.parameters[family[0]].name),
         io::quote(result_.parameters[family[1]].name));
  }

  void share_memory(const Group& group) {
    const auto make_view = [&](std::size_t member, const std::string& of, std::int64_t offset) {
      result_.parameters[member].tie =
          text(R"("view":{{"tensor":{},"offset":{},"strides":{}}})", io::json_string(of), offset,
               to_json(detail::box(strides_of(*tensors_[member].raw()))));
    };
    if (const std::optional<std::size_t> base = covering_member(tensors_, group)) {
      for (const std::size_t member : group) {
        if (member == *base) continue;
        make_view(member, result_.parameters[*base].name,
                  bytes_between(tensors_[*base], tensors_[member]));
      }
      return;
    }
    const Buffer buffer = gather_bytes(tensors_, group);
    const std::string name = fresh_name("tenon.buffer", result_.buffers.size());
    result_.buffers.push_back({name, buffer.bytes});
    for (std::size_t i = 0; i < group.size(); ++i) make_view(group[i], name, buffer.offsets[i]);
  }

  std::string fresh_name(std::string_view kind, std::size_t number) {
    std::string name = text("{}.{}", kind, number);
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

  /// One for each of the result's parameters.
  std::vector<Tensor> tensors_;
  std::vector<Lineage> lineages_;
  std::set<std::string> taken_;
  /// Parameters that would not give their derived ones if they were stored row-major.
  std::set<std::size_t> needs_layout_;
  StoredParameters result_;
};

}  // namespace

StoredParameters find_ties(const std::vector<Tensor>& parameters, const Names& names,
                           const Names& inputs) {
  return TieFinder(parameters, names, inputs).find();
}

}  // namespace tenon::graph::file
