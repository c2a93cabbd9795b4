// CompiledPart: some nodes of a graph, and what a plugin's compiler has made of them.
#include "graph/ir/compiled_part.hpp"

#include <ranges>

#include "core/error.hpp"

namespace tenon::graph {
namespace {

void destroy_made(TenonCompiledPart* made) {
  if (made->destroy != nullptr) made->destroy(made->state);
}

bool is_permuted_row_major(core::Extents shape, core::Extents strides) {
  const Shape axes = core::axes_by_stride(strides);
  std::int64_t step = 1;
  for (const std::int64_t axis : std::views::reverse(axes)) {
    if (shape[axis] != 1 && strides[axis] != step) return false;
    step *= shape[axis];
  }
  return true;
}

}  // namespace

CompiledPart::CompiledPart(Graph body, const dispatch::CompilerRecord& compiler)
    : body_(std::move(body)),
      view_(body_, compiler),
      plugin_(compiler.plugin),
      name_(core::text("{}({})", plugin_, summary_of(body_))),
      owner_(nullptr, destroy_made) {
  op_.name = name_.c_str();
  check(compiler.functions.compile(compiler.functions.state, &view_, &made_));
  owner_.reset(&made_);
  if (made_.run == nullptr) core::fail(ErrorCode::plugin, "the compiled part lacks `run`");
  check_strides();
}

void CompiledPart::check_strides() const {
  for (std::size_t i = 0; i < body_.outputs.size(); ++i) {
    const core::Extents shape = body_.values[body_.outputs[i]].shape();
    if (strides_of(i) == nullptr) continue;
    const core::Extents strides(strides_of(i), shape.size());
    if (is_permuted_row_major(shape, strides)) continue;
    core::fail(ErrorCode::plugin, "the strides {} do not fill the shape {} of output {} exactly",
               Shape(strides), Shape(shape), i);
  }
}

bool CompiledPart::run(TenonCall& call) const {
  return core::about(name_, [&] { return core::accepted(made_.run(made_.state, &call)); });
}

}  // namespace tenon::graph
