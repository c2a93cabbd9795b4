// Chooses how a reduction's threads, blocks and passes share its terms. The choice depends only on
// the layout and the device, so a call gives the same bits every time.
#include "kernels/reduce.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <tenon/plugin/context.hpp>

namespace tenon::gpu {
namespace {

/// Below this many terms in all, a launch takes longer than its loads, and one kernel serves all.
constexpr int64 fewest_for_vectors = 1 << 16;
/// A split is worth its part in another pass only with this many rounds.
constexpr int64 fewest_rounds = 4;
/// Bounds how far the rounding errors of one thread can add up.
constexpr int64 most_rounds = 256;

/// What one pass reads and writes.
struct Layout {
  const std::byte* input;
  int64 element_size;
  Axes<2> kept;
  /// Without terms it has no axes.
  Axes<1> reduced;
  int64 terms;
};

/// What a thread loads at once, as the Reducer of reduce.cuh describes it.
struct Loads {
  int rows = 1;
  int depth = 1;
  int width = 1;
  int columns = 1;
  bool has_loose_ends = false;
};

struct Plan {
  Loads loads;
  bool along;
  int64 lanes;
  int64 rounds;
  int64 tiles;
  int64 splits;
};

/// Broadcast axes go last, since it is the others that must be coalesced.
template <int operands>
Axes<operands> in_memory_order(std::span<typename Axes<operands>::Axis> axes) {
  std::ranges::sort(axes, {}, [](const auto& axis) {
    return static_cast<uint64>(std::abs(axis.strides[0])) - 1;
  });
  Axes<operands> result;
  for (const auto& axis : axes) result.add(axis.size, axis.strides);
  return result;
}

Layout layout_of(const TenonCall& call, const Fold& fold) {
  const TenonTensor& x = *call.inputs[0];
  const AxisSet named = named_axes(call);
  Layout layout{static_cast<const std::byte*>(x.data),
                static_cast<int64>(size_of(DType{x.dtype})),
                kept_axes(call, named),
                {},
                term_count(call)};
  if (layout.terms == 0) return layout;
  std::array<Axes<1>::Axis, TENON_MAX_RANK> axes;
  std::size_t rank = 0;
  for (int axis = x.rank - 1; axis >= 0; --axis) {
    if (!named[axis]) continue;
    const int64 stride = byte_stride(x, axis);
    if (fold.is_ordered) {
      layout.reduced.add(x.shape[axis], {stride});
    } else {
      if (stride < 0) layout.input += (x.shape[axis] - 1) * stride;
      axes[rank++] = {x.shape[axis], {std::abs(stride)}};
    }
  }
  if (!fold.is_ordered) layout.reduced = in_memory_order<1>(std::span(axes).first(rank));
  return layout;
}

/// Whether all of an operand's strides, but for those of the first `skipped` axes, are multiples.
template <int operands>
bool keeps_alignment(const Axes<operands>& axes, int operand, std::size_t skipped, int64 bytes) {
  return std::ranges::all_of(axes.axes().subspan(skipped),
                             [&](const auto& axis) { return axis.strides[operand] % bytes == 0; });
}

bool is_aligned(const void* data, int64 bytes) {
  return reinterpret_cast<std::uintptr_t>(data) % static_cast<std::uintptr_t>(bytes) == 0;
}

/// Whether the input is made of aligned vectors that run along the first of the `axes`.
template <class First, class Second>
bool has_vectors(const Layout& layout, const First& axes, const Second& others, int length) {
  if (axes.axes().empty()) return false;
  const int64 bytes = length * layout.element_size;
  const auto& first = axes.axes()[0];
  return first.strides[0] == layout.element_size && first.size % length == 0 &&
         is_aligned(layout.input, bytes) && keeps_alignment(axes, 0, 1, bytes) &&
         keeps_alignment(others, 0, 0, bytes);
}

/// Each choice has a thread ask for about 64 bytes, which it takes to hide the memory's latency.
Loads choose_loads(const Layout& layout, const Fold& fold, bool along) {
  const auto size = static_cast<int>(layout.element_size);
  const Loads single{.depth = std::clamp(64 / size, 4, 16)};
  if (layout.terms * layout.kept.count() < fewest_for_vectors) return single;
  const int length = 16 / size;  // Zero for states.
  if (length > 1 && along) {
    if (has_vectors(layout, layout.reduced, layout.kept, length)) {
      if (layout.terms <= 2 * length) return {.rows = 4, .width = length};
      return {.depth = 4, .width = length};
    }
    const auto axes = layout.reduced.axes();
    if (axes.size() == 1 && axes[0].strides[0] == size && layout.terms >= 16 * length &&
        is_aligned(layout.input, size)) {
      return {.depth = 4, .width = length, .has_loose_ends = true};
    }
  } else if (length > 1) {
    const int columns = fold.is_heavy ? std::min(length, 4) : length;
    if (has_vectors(layout, layout.kept, layout.reduced, columns)) {
      return {.depth = columns > 8 ? 4 : 8, .columns = columns};
    }
  }
  return layout.terms <= 4 && size <= 8 ? Loads{.rows = 4, .depth = 4} : single;
}

Plan plan_for(const Layout& layout, const Fold& fold, const Properties& device) {
  const bool along = is_nearer(layout.reduced, layout.kept);
  const Loads loads = choose_loads(layout, fold, along);
  const int64 outputs = layout.kept.count() / loads.columns;
  const int64 batches = divide_up(layout.terms / loads.width, loads.depth);
  const auto tiles_for = [&](int64 lanes) {
    return divide_up(outputs, reduce_threads / lanes * loads.rows);
  };

  // Merging lanes costs more than adding terms. So there are just enough of them to read whole
  // cache lines, unless threads would be idle or too few to fill the device.
  const int64 line = std::clamp<int64>(128 / (layout.element_size * loads.width * loads.columns), 4,
                                       device.warp_size);
  const int64 wanted_blocks = int64{8} * device.multiprocessors;
  int64 lanes = 1;
  for (; lanes < reduce_threads && lanes < batches; lanes *= 2) {
    const int64 places = reduce_threads / lanes;
    const bool wants_blocks = tiles_for(lanes) < wanted_blocks;
    const bool doubles = along ? lanes < line || wants_blocks : places > line && wants_blocks;
    if (!doubles && places < 2 * outputs) break;
  }

  const int64 tiles = tiles_for(lanes);
  const int64 rounds = divide_up(batches, lanes);
  const int64 splits = std::max({std::min(wanted_blocks / tiles, rounds / fewest_rounds),
                                 divide_up(rounds, most_rounds), int64{1}});
  return {loads, along, lanes, rounds, tiles, splits};
}

/// The axes with the first counted in vectors.
template <class Index, int operands>
Strides<operands, Index> in_vectors(const Axes<operands>& axes, int length) {
  auto strides = axes.template strides<Index>();
  if (length == 1) return strides;
  auto& first = strides.axes[0];
  first.size = divisor<Index>(first.size.value / length);
  // A stride that is never taken need not fit.
  for (Index& stride : first.strides) stride = first.size.value == 1 ? 0 : stride * length;
  return strides;
}

struct Pass {
  const TenonCall& call;
  const Fold& fold;
  const FoldSettings& settings;
  const Layout& layout;
  const Plan& plan;
  /// Whether the input holds the states of an earlier pass.
  bool merges;
  void* states;
};

KernelSource describe(const Pass& pass, DType index) {
  const auto name = [](TenonDType dtype) { return std::string(type_name(DType{dtype})); };
  std::string fold = "tenon::gpu::" + std::string(pass.fold.name) + "<" +
                     name(pass.call.inputs[0]->dtype) + ", " + name(pass.call.outputs[0]->dtype) +
                     ">";
  if (pass.merges) fold = "tenon::gpu::Merging<" + fold + ">";
  std::string function = "tenon::gpu::reduce<" + fold + ", " + std::string(type_name(index));
  const Loads& loads = pass.plan.loads;
  for (const int count : {loads.rows, loads.depth, loads.width, loads.columns}) {
    function += ", " + std::to_string(count);
  }
  return {"#include \"kernels/reduce.cuh\"\n#include \"kernels/folds/" +
              std::string(pass.fold.header) + "\"",
          function + ">"};
}

template <class Index>
void launch(Gpu& gpu, const Pass& pass) {
  const auto& [call, fold, settings, layout, plan, merges, states] = pass;
  const TenonTensor& output = *call.outputs[0];
  const Loads& loads = plan.loads;
  const auto result_size = static_cast<int64>(size_of(DType{output.dtype}));
  const int64 column_stride = loads.columns > 1 ? layout.kept.axes()[0].strides[1] : 0;
  const int64 alignment = std::min<int64>(loads.columns * result_size, 16);
  const ReducePass<Index> parameters{
      .input = layout.input,
      .output = output.data,
      .states = states,
      .settings = settings,
      .outputs = static_cast<Index>(output.count / loads.columns),
      .terms = static_cast<Index>(layout.terms),
      .rounds = static_cast<Index>(plan.rounds),
      .splits = static_cast<Index>(plan.splits),
      .tiles = divisor<Index>(plan.tiles),
      .column_stride = static_cast<Index>(column_stride),
      .lane_bits = std::countr_zero(static_cast<uint64>(plan.lanes)),
      .along = plan.along,
      .has_loose_ends = loads.has_loose_ends,
      .stores_vectors = column_stride == result_size && is_aligned(output.data, alignment) &&
                        keeps_alignment(layout.kept, 1, 1, alignment),
      .kept = in_vectors<Index>(layout.kept, loads.columns),
      .reduced = in_vectors<Index>(layout.reduced, loads.width)};

  std::string key(fold.name);
  for (const int part :
       std::initializer_list<int>{call.inputs[0]->dtype, output.dtype, sizeof(Index), merges,
                                  loads.rows, loads.depth, loads.width, loads.columns}) {
    key += static_cast<char>(part);
  }
  const int64 blocks =
      std::min(plan.tiles * plan.splits, gpu.properties(call.device.index).max_blocks);
  gpu.launch(
      queue_of(call), key, [&] { return describe(pass, dtype_of<Index>); },
      {blocks, reduce_threads}, parameters);
}

/// The states that a pass has left, as the input of the next.
Layout layout_of_states(const Layout& earlier, const void* states, int64 splits) {
  Layout layout{static_cast<const std::byte*>(states), state_bytes, {}, {}, splits};
  int64 stride = state_bytes;
  for (const auto& axis : earlier.kept.axes()) {
    layout.kept.add(axis.size, {stride, axis.strides[1]});
    stride *= axis.size;
  }
  layout.reduced.add(splits, {stride});
  return layout;
}

}  // namespace

AxisSet named_axes(const TenonCall& call) {
  const TenonValue& value = call.attributes[0];
  if (value.kind == TENON_KIND_NONE) return AxisSet().set();
  const std::span axes = value.kind == TENON_KIND_INTEGER
                             ? std::span(&value.as.integer, 1)
                             : std::span(value.as.integers.data, value.as.integers.count);
  AxisSet named;
  for (const int64 axis : axes) named[axis < 0 ? axis + call.inputs[0]->rank : axis] = true;
  return named;
}

Axes<2> kept_axes(const TenonCall& call, AxisSet named) {
  const TenonTensor& x = *call.inputs[0];
  const TenonTensor& output = *call.outputs[0];
  std::array<Axes<2>::Axis, TENON_MAX_RANK> axes;
  std::size_t rank = 0;
  for (int axis = 0; axis < x.rank; ++axis) {
    if (named[axis]) continue;
    const int64 target = byte_stride(output, output.rank == x.rank ? axis : static_cast<int>(rank));
    axes[rank++] = {x.shape[axis], {x.count == 0 ? 0 : byte_stride(x, axis), target}};
  }
  return in_memory_order<2>(std::span(axes).first(rank));
}

int64 term_count(const TenonCall& call) {
  return call.inputs[0]->count / std::max<int64>(call.outputs[0]->count, 1);
}

void* state_scratch(TenonCall& call, int64 count) {
  return Context(&call).scratch<std::array<std::byte, state_bytes>>(
      static_cast<std::size_t>(count));
}

void reduce(Gpu& gpu, TenonCall& call, const Fold& fold, const FoldSettings& settings) {
  const int64 outputs = call.outputs[0]->count;
  if (outputs == 0) return;
  Layout layout = layout_of(call, fold);
  for (bool merges = false;; merges = true) {
    const Plan plan = plan_for(layout, fold, gpu.properties(call.device.index));
    void* states = plan.splits > 1 ? state_scratch(call, plan.splits * outputs) : nullptr;
    const bool fits = layout.kept.fits_int32() && layout.reduced.fits_int32() &&
                      plan.tiles * plan.splits <= int32_limit;
    (fits ? launch<int32> : launch<int64>)(gpu,
                                           {call, fold, settings, layout, plan, merges, states});
    if (states == nullptr) return;
    layout = layout_of_states(layout, states, plan.splits);
  }
}

}  // namespace tenon::gpu
