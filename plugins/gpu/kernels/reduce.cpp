// Launches the passes of a reduction, of a tensor's elements or of those that a program computes.
#include "kernels/reduce.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <tenon/plugin/attributes.hpp>
#include <tenon/plugin/context.hpp>

#include "kernels/program_body.hpp"
#include "kernels/reduce_layout.hpp"

namespace tenon::gpu {
namespace {

// Beyond these, a program's own work outweighs a temporary, and its threads would lack registers.
constexpr int most_fused_inputs = 12;
constexpr int64 most_fused_steps = 128;
/// What a thread should load of a program's inputs at once.
constexpr int64 most_loaded_bytes = 192;

/// One launch. Its input is the call's, or the states that an earlier pass has left.
template <int slots>
class Pass {
 public:
  Pass(Gpu& gpu, TenonCall& call, const Fold& fold, const ReduceLayout<slots>& layout, bool merges)
      : gpu_(gpu),
        call_(call),
        fold_(fold),
        layout_(layout),
        merges_(merges),
        plan_(summary(), fold, gpu.properties(call.device.index)),
        max_rank_(std::max({layout.kept.axes().size(), layout.reduced.axes().size(), usual_rank})) {
  }

  /// Also runs the later passes. Returns false, having queued nothing, if a launch cannot take the
  /// parameters, which only a program's can make so large.
  [[nodiscard]] bool run(const FoldSettings& settings) const {
    void* states = nullptr;
    if (plan_.splits > 1) states = state_scratch(call_, plan_.splits * call_.outputs[0]->count);
    const bool fits = layout_.kept.fits_int32() && layout_.reduced.fits_int32() &&
                      plan_.tiles * plan_.splits <= int32_limit;
    if (!(fits ? launch<int32>(settings, states) : launch<int64>(settings, states))) return false;
    return states == nullptr ||
           Pass<1>(gpu_, call_, fold_, layout_.of_states(states, plan_.splits), true).run(settings);
  }

 private:
  static constexpr bool is_program = ReduceLayout<slots>::is_program;

  [[nodiscard]] TermLayout summary() const {
    if constexpr (!is_program) return layout_.summary(layout_.sizes[0], INT64_MAX);
    // Each load takes at least a register.
    int64 bytes = 0;
    for (int i = 1; i < layout_.count; ++i) bytes += std::max<int64>(layout_.sizes[i], 4);
    return layout_.summary(
        static_cast<int64>(size_of(DType{call_.inputs[0]->dtype})),
        std::min(most_loaded_bytes / std::max<int64>(bytes, 1), most_copies(*call_.program)));
  }

  [[nodiscard]] Access access(int operand) const {
    const Loads& loads = plan_.loads;
    const bool is_packed = (loads.width > 1 && layout_.reduced.axes()[0].strides[operand] != 0) ||
                           (loads.columns > 1 && layout_.kept.axes()[0].strides[operand] != 0);
    return is_packed ? Access::packed : Access::single;
  }

  /// Defines tenon::gpu::Terms, the source of the kernel's terms.
  [[nodiscard]] std::string source_text(const std::string& fold) const {
    if constexpr (!is_program) {
      return "namespace tenon::gpu {\nusing Terms = TensorTerms<" + fold + "::Element>;\n}";
    }
    const TenonProgram& program = *call_.program;
    std::string text = "#include \"kernels/reduce_program.cuh\"\n" + body_text(program) +
                       "namespace tenon::gpu {\nusing Terms = ProgramTerms<Body, " + fold +
                       "::Element";
    int number = 0;
    for (const TenonTensor* input : std::span(program.inputs, program.input_count)) {
      if (is_on_host(*input)) continue;
      ++number;
      text += ", " + operand_type(number, DType{input->dtype}, false, access(number));
    }
    return text + ">;\n}";
  }

  [[nodiscard]] KernelSource describe(DType index) const {
    const auto name = [](TenonDType dtype) { return std::string(type_name(DType{dtype})); };
    std::string fold = "tenon::gpu::" + std::string(fold_.name) + "<" +
                       name(call_.inputs[0]->dtype) + ", " + name(call_.outputs[0]->dtype) + ">";
    if (merges_) fold = "tenon::gpu::Merging<" + fold + ">";
    std::string function =
        "tenon::gpu::reduce<" + fold + ", tenon::gpu::Terms, " + std::string(type_name(index));
    const Loads& loads = plan_.loads;
    for (const int count :
         {static_cast<int>(max_rank_), loads.rows, loads.depth, loads.width, loads.columns}) {
      function += ", " + std::to_string(count);
    }
    return {"#include \"kernels/reduce.cuh\"\n#include \"kernels/folds/" +
                std::string(fold_.header) + "\"\n" + source_text(fold),
            function + ">"};
  }

  template <class Index>
  [[nodiscard]] ReducePass<Index> shares(const FoldSettings& settings, void* states) const {
    const TenonTensor& output = *call_.outputs[0];
    const Loads& loads = plan_.loads;
    const auto result_size = static_cast<int64>(size_of(DType{output.dtype}));
    const int64 column_stride = loads.columns > 1 ? layout_.kept.axes()[0].strides[slots] : 0;
    const int64 alignment = std::min<int64>(loads.columns * result_size, 16);
    return {.output = output.data,
            .states = states,
            .settings = settings,
            .outputs = static_cast<Index>(output.count / loads.columns),
            .terms = static_cast<Index>(layout_.terms),
            .rounds = static_cast<Index>(plan_.rounds),
            .splits = static_cast<Index>(plan_.splits),
            .tiles = divisor<Index>(plan_.tiles),
            .column_stride = static_cast<Index>(column_stride),
            .lane_bits = std::countr_zero(static_cast<uint64>(plan_.lanes)),
            .along = plan_.along,
            .has_loose_ends = loads.has_loose_ends,
            .stores_vectors = column_stride == result_size && is_aligned(output.data, alignment) &&
                              keeps_alignment(layout_.kept, slots, 1, alignment)};
  }

  template <class Index>
  [[nodiscard]] bool launch(const FoldSettings& settings, void* states) const {
    const Loads& loads = plan_.loads;
    Bytes key;
    key.add_bytes(fold_.name.data(), fold_.name.size());
    key.add('\0', call_.inputs[0]->dtype, call_.outputs[0]->dtype, sizeof(Index), merges_,
            max_rank_, loads.rows, loads.depth, loads.width, loads.columns);

    // The members of ReduceParameters.
    Bytes parameters;
    parameters.add(shares<Index>(settings, states));
    for (int i = 0; i < layout_.count; ++i) parameters.add(layout_.data[i]);
    if constexpr (is_program) {
      add_constants(parameters, *call_.program);
      add_body_key(key, *call_.program);
      for (int i = 1; i < layout_.count; ++i) key.add(access(i));
    } else {
      parameters.add(uint64{0});
    }
    add_strides<Index>(parameters, layout_.kept, layout_.count, true, loads.columns, max_rank_);
    add_strides<Index>(parameters, layout_.reduced, layout_.count, false, loads.width, max_rank_);
    parameters.end_word();
    if (parameters.all().size() > most_parameter_bytes) return false;

    const int64 most_blocks = gpu_.properties(call_.device.index).max_blocks;
    gpu_.launch_bytes(
        queue_of(call_), key.as_key(), [&] { return describe(dtype_of<Index>); },
        {std::min(plan_.tiles * plan_.splits, most_blocks), reduce_threads}, parameters.all());
    return true;
  }

  Gpu& gpu_;
  TenonCall& call_;
  const Fold& fold_;
  const ReduceLayout<slots>& layout_;
  bool merges_;
  ReducePlan plan_;
  std::size_t max_rank_;
};

// Inlined, its stack frame would weigh on the other calls.
[[gnu::noinline]] bool reduce_program(Gpu& gpu, TenonCall& call, const Fold& fold,
                                      const FoldSettings& settings) {
  const TenonProgram& program = *call.program;
  const AxisSet named = named_axes(call);
  // The terms along a single axis keep their order in any traversal.
  const support::Traversal traversal(program, fold.is_ordered && named.count() > 1);
  if (program.step_count > most_fused_steps || traversal.crosses_rows()) return false;

  TenonTensor guide = traversal.guide();
  guide.dtype = TENON_UINT8;
  constexpr int slots = 1 + most_fused_inputs;
  std::array<const TenonTensor*, slots> tensors{&guide};
  std::size_t count = 1;
  for (const TenonTensor* input : std::span(program.inputs, program.input_count)) {
    if (is_on_host(*input)) continue;
    if (count == tensors.size()) return false;
    tensors[count++] = input;
  }
  const ReduceLayout<slots> layout(call, named, std::span(tensors).first(count), fold.is_ordered);
  return Pass(gpu, call, fold, layout, false).run(settings);
}

}  // namespace

AxisSet named_axes(const TenonCall& call) {
  const TenonValue& value = attribute_of(call, "axis");
  if (value.kind == TENON_KIND_NONE) return AxisSet().set();
  const std::span axes = value.kind == TENON_KIND_INTEGER
                             ? std::span(&value.as.integer, 1)
                             : std::span(value.as.integers.data, value.as.integers.count);
  AxisSet named;
  for (const int64 axis : axes) named[axis < 0 ? axis + call.inputs[0]->rank : axis] = true;
  return named;
}

Axes<2> kept_axes(const TenonCall& call, AxisSet named) {
  return ReduceLayout<1>(call, named, {call.inputs, 1}, true).kept;
}

int64 term_count(const TenonCall& call) {
  return call.inputs[0]->count / std::max<int64>(call.outputs[0]->count, 1);
}

void* state_scratch(TenonCall& call, int64 count) {
  return Context(&call).scratch<std::array<std::byte, state_bytes>>(
      static_cast<std::size_t>(count));
}

bool reduce(Gpu& gpu, TenonCall& call, const Fold& fold, const FoldSettings& settings) {
  if (call.outputs[0]->count == 0) return true;
  if (call.program != nullptr) return reduce_program(gpu, call, fold, settings);
  const ReduceLayout<1> layout(call, named_axes(call), {call.inputs, 1}, fold.is_ordered);
  return Pass(gpu, call, fold, layout, false).run(settings);
}

}  // namespace tenon::gpu
