// The calls by which one parameter was made a view of another, as JSON.
#include "graph/file/view_calls.hpp"

#include <numeric>
#include <tenon/call.hpp>

#include "autograd/node.hpp"
#include "config/document.hpp"
#include "core/error.hpp"
#include "graph/file/values.hpp"

namespace tenon::graph::file {
namespace {

using namespace core;

constexpr std::array<std::string_view, 10> view_ops{
    "broadcast_to", "diagonal",    "flip",    "imag",   "permute_dims",
    "real",         "reinterpret", "reshape", "select", "slice"};

/// Where these make no copy, they change nothing.
constexpr std::array<std::string_view, 3> identity_ops{"asarray", "astype", "to_device"};

const TenonValue& attribute_named(const autograd::Operation& call, std::string_view name) {
  const auto declared = call.op()->declared_attributes();
  return call
      .attributes()[std::ranges::find(declared, name, &TenonParameter::name) - declared.begin()];
}

/// One of the many results of `unstack` or `split` is described by the call that gives it alone.
std::optional<std::string> describe_call(const autograd::Operation& call, std::size_t output) {
  const std::string_view op = call.op()->name;
  if (op == "unstack") {
    return text(R"({{"op":"select","attributes":{{"axis":{},"index":{}}}}})",
                to_json(attribute_named(call, "axis")), output);
  }
  if (op == "split") {
    const std::int64_t axis = attribute_named(call, "axis").as.integer;
    const std::int64_t* sizes = attribute_named(call, "sizes").as.integers.data;
    const std::int64_t start = std::accumulate(sizes, sizes + output, std::int64_t{0});
    return text(R"({{"op":"slice","attributes":{{"axis":{},"start":{},"stop":{},"step":1}}}})",
                axis, start, start + sizes[output]);
  }
  if (std::ranges::count(view_ops, op) == 0) return {};
  Names members;
  for (const TenonParameter& declared : call.op()->declared_attributes()) {
    const std::string_view name = declared.name;
    if (name == "copy") continue;
    members.push_back(text(R"("{}":{})", name, to_json(attribute_named(call, name))));
  }
  return text(R"({{"op":"{}","attributes":{{{}}}}})", op, join(members, ","));
}

Tensor make_view_call(const config::Place& call, const Tensor& base) {
  // They come sorted by key.
  const auto members = call.members({"attributes", "op"});
  if (members.size() != 2) call.fail(R"(expected an "op" and its "attributes")");
  const std::string& op = members[1].second.text();
  if (std::ranges::count(view_ops, op) == 0) {
    members[1].second.expected("one of " + join(Names(view_ops.begin(), view_ops.end())));
  }
  dispatch::ValueStore store;
  std::vector<TenonAttribute> attributes;
  for (const auto& [name, place] : members[0].second.members()) {
    if (name == "copy" || name.find('\0') != std::string::npos) place.fail("unknown attribute");
    const TenonKind kind = place.value().is_array() ? TENON_KIND_INTEGERS : TENON_KIND_TEXT;
    attributes.push_back({store.keep(name.c_str()), from_json(place, kind, store)});
  }
  if (op == "reshape") attributes.push_back({"copy", detail::box(false)});
  try {
    const TenonValue input = detail::box(base);
    const TenonOpId id = detail::result_of<tenon_op_id>(op.c_str());
    return detail::call_list(detail::arguments(base.raw()->runtime, id, {&input, 1}, attributes))
        .front();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    call.fail(error.what());
  }
}

}  // namespace

std::optional<std::string> describe_view_calls(std::span<const Origin* const> results) {
  Names calls;
  for (const Origin* result : results) {
    const auto& call = static_cast<const autograd::Operation&>(autograd::Node::of(*result));
    if (std::ranges::count(identity_ops, std::string_view(call.op()->name)) != 0) continue;
    std::optional<std::string> described = describe_call(call, result->output);
    if (!described) return {};
    calls.push_back(std::move(*described));
  }
  return '[' + join(calls, ",") + ']';
}

Tensor make_view_calls(const config::Place& calls, const Tensor& base) {
  Tensor result = alias(state(base));
  state(result).origin = state(base).origin;
  for (const config::Place& call : calls.elements()) result = make_view_call(call, result);
  return result;
}

}  // namespace tenon::graph::file
