// Plans and launches cumulative_sum and cumulative_prod: in one pass where there are lines enough
// to fill the device, and else in two, of which the first finds the totals of segments.
#include <algorithm>
#include <bit>
#include <string>

#include "kernels/reduce.hpp"
#include "kernels/scans_parameters.cuh"

namespace tenon::gpu {
namespace {

/// The lines of a call, and how blocks share them.
struct ScanPlan {
  Axes<2> kept;
  /// The scanned axis, unless it has fewer than two terms.
  Axes<2> scanned;
  int64 length;
  int64 input_stride;
  int64 output_stride;
  bool reads_along;
  bool writes_along;
  /// How many terms a thread takes in a round, and how many of a line a block does.
  int run;
  int span;
  int64 tiles;
  int64 segments;
  int64 segment_length;
};

int round_up(int64 count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64>(std::min<int64>(count, most))));
}

ScanPlan plan_for(const TenonCall& call, const Properties& device) {
  const TenonTensor& x = *call.inputs[0];
  const TenonTensor& output = *call.outputs[0];
  const AxisSet named = named_axes(call);
  const int axis = std::countr_zero(named.to_ulong());
  ScanPlan plan{};
  plan.kept = kept_axes(call, named);
  plan.length = x.shape[axis];
  plan.input_stride = x.count == 0 ? 0 : byte_stride(x, axis);
  plan.output_stride = byte_stride(output, axis);
  plan.scanned.add(std::max<int64>(plan.length, 1), {plan.input_stride, plan.output_stride});

  // Lines are numbered as they lie in the input, so the output goes across them only if it agrees.
  const auto lines = plan.kept.axes();
  plan.reads_along = lines.empty() || is_nearer(plan.scanned, plan.kept);
  plan.writes_along = lines.empty() || std::abs(plan.output_stride) < std::abs(lines[0].strides[1]);
  plan.run = size_of(DType{output.dtype}) <= 4 ? 16 : 8;
  const int slots = scan_threads * plan.run;
  const int neighbours = plan.reads_along && plan.writes_along ? 1 : round_up(lines[0].size, 32);
  plan.span = round_up(plan.length, slots / neighbours);
  plan.tiles = divide_up(plan.kept.count(), slots / plan.span);

  // Segments have the input read twice, which pays only if most of the device would be idle.
  const int64 rounds = std::max<int64>(divide_up(plan.length, plan.span), 1);
  const int64 processors = device.multiprocessors;
  int64 segments = 1;
  if (plan.tiles < 2 * processors && rounds >= 4) {
    // Each of a line's threads joins up to 64 of the earlier totals.
    segments = std::min({8 * processors / plan.tiles, rounds, int64{64} * plan.span / plan.run});
  }
  const int64 segment_rounds = divide_up(rounds, segments);
  plan.segments = divide_up(rounds, segment_rounds);
  plan.segment_length = segment_rounds * plan.span;
  return plan;
}

template <class Index>
ScanWalk<Index> walk_for(const ScanPlan& plan, bool along, int64 stride) {
  const int lines = scan_threads * plan.run / plan.span;
  const bool keeps_line = along ? plan.span > scan_threads : lines <= scan_threads;
  // The threads of one step form a rectangle of this many lines and terms.
  const int terms = keeps_line ? plan.span / plan.run : plan.span;
  const int step_lines = scan_threads / terms;
  return {.stride = static_cast<Index>(stride),
          .along = along,
          .low_bits = std::countr_zero(static_cast<unsigned>(along ? terms : step_lines)),
          .line_step = keeps_line ? 0 : step_lines,
          .term_step = keeps_line ? terms : 0};
}

template <class Index>
void launch_scan(Gpu& gpu, TenonCall& call, std::string_view op, const ScanPlan& plan) {
  const TenonTensor& x = *call.inputs[0];
  const TenonTensor& output = *call.outputs[0];
  const int64 lines = plan.kept.count();
  const bool includes_initial = output.count != x.count;
  ScanPass<Index> pass{
      .input = x.data,
      .output = static_cast<std::byte*>(output.data) + (includes_initial ? plan.output_stride : 0),
      .totals = plan.segments > 1 ? state_scratch(call, lines * plan.segments) : nullptr,
      .lines = static_cast<Index>(lines),
      .length = static_cast<Index>(plan.length),
      .tiles = divisor<Index>(plan.tiles),
      .segments = static_cast<Index>(plan.segments),
      .segment_length = static_cast<Index>(plan.segment_length),
      .span_bits = std::countr_zero(static_cast<unsigned>(plan.span)),
      .finds_totals = false,
      .includes_initial = includes_initial,
      .reading = walk_for<Index>(plan, plan.reads_along, plan.input_stride),
      .writing = walk_for<Index>(plan, plan.writes_along, plan.output_stride),
      .kept = plan.kept.strides<Index>()};

  std::string key = "scan";
  key += {static_cast<char>(x.dtype), static_cast<char>(output.dtype), sizeof(Index)};
  key += op;
  const auto describe = [&] {
    std::string function = "tenon::gpu::scan<tenon::gpu::Running" + std::string(op);
    for (const DType dtype : {DType{x.dtype}, DType{output.dtype}, dtype_of<Index>}) {
      function += ", " + std::string(type_name(dtype));
    }
    return KernelSource{"#include \"kernels/scans.cuh\"",
                        function + ", " + std::to_string(plan.run) + ">"};
  };
  const int64 most_blocks = gpu.properties(call.device.index).max_blocks;
  for (const bool finds_totals : {true, false}) {
    pass.finds_totals = finds_totals;
    const int64 tasks = plan.tiles * (plan.segments - (finds_totals ? 1 : 0));
    gpu.launch(queue_of(call), key, describe, {std::min(tasks, most_blocks), scan_threads}, pass);
  }
}

bool run_scan(Gpu& gpu, TenonCall& call, std::string_view op) {
  if (call.outputs[0]->count == 0) return true;
  const ScanPlan plan = plan_for(call, gpu.properties(call.device.index));
  const bool fits = plan.kept.fits_int32() && plan.scanned.fits_int32() &&
                    std::abs(plan.output_stride) <= int32_limit;
  (fits ? launch_scan<int32> : launch_scan<int64>)(gpu, call, op, plan);
  return true;
}

}  // namespace

void register_scans(const Registration& registration) {
  registration.kernel("cumulative_sum",
                      [](Gpu& gpu, TenonCall& call) { return run_scan(gpu, call, "Sum"); });
  registration.kernel("cumulative_prod",
                      [](Gpu& gpu, TenonCall& call) { return run_scan(gpu, call, "Product"); });
}

}  // namespace tenon::gpu
