// Attention and its gradient, in memory that grows with the keys alone.
//
// A product would turn a hidden infinity or NaN, times its weight of 0, into NaN. That is rare, so
// a call first runs as if there were none. If a result is NaN, it runs again on the finite
// elements, and adds the terms of the others one by one.
#include "attention/kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tenon/ops/comparison.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/views.hpp>

#include "attention/blocks.hpp"
#include "copy/axes.hpp"
#include "engine/queue.hpp"
#include "kernels/kernels.hpp"

namespace tenon::cpu {
namespace {

/// The work that pays for a turn at the queue, and for another thread.
constexpr double least_attention_cycles = 7'000;
/// With fewer matrices, each one's queries are dealt out to several tasks, with sums of their own.
constexpr std::int64_t least_gradient_tasks = 8;

bool has_nan(const Tensor& x) { return std::isnan(max(x).item<double>()); }
Tensor finite_part(const Tensor& x) { return where(isfinite(x), x, 0); }

std::byte* scratch_for(const WholeCall& call, const Queue& queue, std::int64_t size) {
  return call.scratch<std::byte>(static_cast<std::size_t>(size * queue.workers()));
}

/// The sizes of result += weights @ terms.
struct ProductSizes {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

/// Adds the part of that product whose terms are not finite, and not hidden. All have one dtype.
template <class T>
void add_non_finite_as(Block<std::byte> result, const Factor& weights, Block<std::byte> terms,
                       ProductSizes size) {
  const auto at = [](Block<std::byte> block, std::int64_t i, std::int64_t j) -> T& {
    return *reinterpret_cast<T*>(block.data + (i * block.row_stride) + (j * block.column_stride));
  };
  for (std::int64_t k = 0; k < size.depth; ++k) {
    std::int64_t first = 0;
    while (first < size.columns && std::isfinite(at(terms, k, first))) ++first;
    for (std::int64_t i = 0; first < size.columns && i < size.rows; ++i) {
      const T weight = *reinterpret_cast<const T*>(weights.data + (i * weights.line_stride) +
                                                   (k * weights.depth_stride));
      if (weight == 0 && std::signbit(weight)) continue;
      for (std::int64_t j = first; j < size.columns; ++j) {
        if (!std::isfinite(at(terms, k, j))) at(result, i, j) += weight * at(terms, k, j);
      }
    }
  }
}

void add_non_finite(Block<std::byte> result, const Factor& weights, Block<std::byte> terms,
                    ProductSizes size) {
  (weights.dtype == DType::float32 ? add_non_finite_as<float>
                                   : add_non_finite_as<double>)(result, weights, terms, size);
}

/// How many tasks of so many blocks go together. Each pair has a product of `depth` in all.
std::int64_t run_length(const QueryBlocks& own, std::int64_t blocks, std::int64_t depth) {
  const double cycles = static_cast<double>(blocks * own.block_rows * own.keys) *
                        (2 + (static_cast<double>(depth) / 16));
  return static_cast<std::int64_t>(std::ceil(least_attention_cycles / (cycles + 100)));
}

/// `whole_value`, if defined, is the one of which `given_value` is the finite part.
void attend(const WholeCall& call, const QueryBlocks& own, const Tensor& output,
            const Tensor& given_value, const Tensor& whole_value = {}) {
  const Stack result(output.raw(), *output.raw());
  const Stack value(given_value.raw(), *output.raw());
  const Stack whole(whole_value.raw(), *output.raw());
  const std::int64_t outputs = output.size(-1);
  const std::int64_t tasks = own.matrices * own.blocks;
  const std::int64_t run = run_length(own, 1, own.features + outputs);
  const Queue queue(call.raw()->runtime, divide_up(tasks, run));

  std::byte* const buffers = scratch_for(call, queue, own.buffer_size);
  const Multiplier scoring(call.target, own.scores(buffers));
  const Multiplier mixing(call.target, {.rows = own.block_rows,
                                        .columns = outputs,
                                        .depth = own.keys,
                                        .dtype = own.working,
                                        .left = own.by_queries(buffers),
                                        .right = value.columns(),
                                        .result = result.first(),
                                        .result_dtype = result.dtype()});
  const std::int64_t workspace_size = std::max(scoring.workspace_size(), mixing.workspace_size());
  std::byte* const workspaces = scratch_for(call, queue, workspace_size);

  queue.run([&](int worker, std::int64_t item) {
    const std::int64_t buffer = worker * own.buffer_size;
    std::byte* const workspace = workspaces + (worker * workspace_size);
    for (std::int64_t task = item * run; task < std::min((item + 1) * run, tasks); ++task) {
      // Causal blocks grow with their place, and the longest should not come last.
      const QueryBlocks::Place place =
          own.place(task / own.blocks, own.blocks - 1 - (task % own.blocks));
      const auto [matrix, first, count, keys] = place;
      own.weigh(scoring, place, buffers, buffer, workspace);
      mixing.run({buffer, value.offset(matrix), result.offset(matrix, first), 0},
                 mixing.corner(count, outputs, keys), workspace);
      if (!whole_value.defined()) continue;
      add_non_finite(result.at(matrix, first), own.by_queries(buffers + buffer), whole.at(matrix),
                     {count, outputs, keys});
    }
  });
}

/// With one query, the heads that share keys become the rows of one matrix, which reads them once.
void fold_heads(AttentionInputs& inputs, const Tensor& value, Tensor& output) {
  const auto heads = [](const Tensor& x, int axis = -3) {
    return x.defined() && x.ndim() >= -axis ? x.size(axis) : 1;
  };
  const std::int64_t shared = heads(inputs.key);
  if (inputs.query.size(-2) != 1 || heads(inputs.query) <= shared || heads(value) != shared ||
      std::max({heads(inputs.mask), heads(inputs.causal_offset, -1),
                heads(inputs.key_length, -1)}) > 1) {
    return;
  }
  for (Tensor* x : {&inputs.query, &output}) {
    Shape shape = x->shape();
    shape[-2] = std::exchange(shape[-3], shared) / shared;
    // Splitting an axis never takes a copy.
    *x = reshape(*x, shape);
  }
  inputs.has_heads_as_rows = true;
}

void attention(const WholeCall& call) {
  Tensor output = call.output();
  const Tensor value = call.input(2);
  AttentionInputs inputs(call, 0);
  fold_heads(inputs, value, output);
  const QueryBlocks own(call, inputs, *output.raw(), output.dtype());
  attend(call, own, output, value);
  if (!own.hides() || !has_nan(output)) return;
  const Tensor sums = output.runtime().empty(output.shape(), own.working, Cpu{});
  attend(call, own, sums, finite_part(value), astype(value, own.working, {.copy = false}));
  tenon::copy(output, sums);
}

/// The gradient of the key or the value, as a sum for each slice of the queries.
class SlicedSums {
 public:
  SlicedSums(const Tensor& output, std::int64_t slices) : output_(output), sums_(output) {
    if (slices > 1) {
      Shape shape{slices};
      for (const std::int64_t size : output.shape()) shape.push_back(size);
      sums_ = output.runtime().empty(shape, output.dtype(), Cpu{});
    }
    tenon::copy(sums_, 0);
  }

  [[nodiscard]] Stack first(const TenonTensor& batch) const {
    return {(is_sliced() ? sums_[0] : sums_).raw(), batch};
  }
  [[nodiscard]] std::int64_t offset(std::int64_t slice) const {
    return slice * output_.size() * element_size(output_);
  }
  void finish() const {
    if (is_sliced()) tenon::copy(output_, sum(sums_, 0));
  }

 private:
  [[nodiscard]] bool is_sliced() const { return sums_.raw() != output_.raw(); }

  Tensor output_;
  Tensor sums_;
};

/// The weights are computed again. `take` gives the tensors that they and their slopes multiply.
/// `whole_grad`, if defined, is the one of which that gives the finite part.
void attend_backward(const WholeCall& call, const QueryBlocks& own, Tensor (*take)(const Tensor&),
                     const Tensor& whole_grad = {}) {
  const TenonTensor& batch = *call.raw()->inputs[0];
  const std::array taken{take(call.input(0)), take(call.input(1)), take(call.input(2))};
  const Stack grad(taken[0].raw(), batch);
  const Stack query(taken[1].raw(), batch);
  const Stack key(taken[2].raw(), batch);
  const Stack given_grad(&batch, batch);
  const Stack whole(whole_grad.raw(), batch);
  const Stack value(call.raw()->inputs[3], batch);
  const std::int64_t outputs = call.input(0).size(-1);

  const std::int64_t slices =
      std::clamp<std::int64_t>(least_gradient_tasks / own.matrices, 1, own.blocks);
  const SlicedSums key_sums(call.output(1), slices);
  const SlicedSums value_sums(call.output(2), slices);
  const Stack by_query(call.raw()->outputs[0], batch);
  const Stack by_key = key_sums.first(batch);
  const Stack by_value = value_sums.first(batch);
  const std::int64_t tasks = own.matrices * slices;
  const std::int64_t run = run_length(own, own.blocks / slices, (3 * own.features) + (2 * outputs));
  const Queue queue(call.raw()->runtime, divide_up(tasks, run));

  std::byte* const weights = scratch_for(call, queue, own.buffer_size);
  std::byte* const slopes = scratch_for(call, queue, own.buffer_size);
  const auto adding_to = [&](const Stack& sums, const std::byte* pairs, const Stack& rows,
                             std::int64_t columns, double alpha) {
    return Multiplier(call.target, {.rows = own.keys,
                                    .columns = columns,
                                    .depth = own.block_rows,
                                    .dtype = own.working,
                                    .left = own.by_keys(pairs),
                                    .right = rows.columns(),
                                    .result = sums.first(),
                                    .addend = sums.first_to_read(),
                                    .alpha = alpha});
  };
  const Multiplier scoring(call.target, own.scores(weights));
  const Multiplier unmixing(call.target, own.pairs(given_grad, value, outputs, slopes));
  const Multiplier to_value = adding_to(by_value, weights, grad, outputs, 1);
  const Multiplier to_key = adding_to(by_key, slopes, query, own.features, own.scale);
  const Multiplier to_query(call.target, {.rows = own.block_rows,
                                          .columns = own.features,
                                          .depth = own.keys,
                                          .dtype = own.working,
                                          .left = own.by_queries(slopes),
                                          .right = key.columns(),
                                          .result = by_query.first(),
                                          .alpha = own.scale});
  const std::int64_t workspace_size =
      std::max({scoring.workspace_size(), unmixing.workspace_size(), to_value.workspace_size(),
                to_key.workspace_size(), to_query.workspace_size()});
  std::byte* const workspaces = scratch_for(call, queue, workspace_size);

  const auto add_block = [&](const QueryBlocks::Place& place, std::int64_t slice, int worker) {
    const auto [matrix, first, count, keys] = place;
    const std::int64_t buffer = worker * own.buffer_size;
    std::byte* const workspace = workspaces + (worker * workspace_size);
    const std::int64_t of_value = by_value.offset(matrix) + value_sums.offset(slice);
    const std::int64_t of_key = by_key.offset(matrix) + key_sums.offset(slice);
    own.weigh(scoring, place, weights, buffer, workspace);
    to_value.run({buffer, grad.offset(matrix, first), of_value, of_value},
                 to_value.corner(keys, outputs, count), workspace);
    if (whole_grad.defined()) {
      Block<std::byte> sums = by_value.first();
      sums.data += of_value;
      add_non_finite(sums, own.by_keys(weights + buffer), whole.at(matrix, first),
                     {keys, outputs, count});
    }
    unmixing.run({given_grad.offset(matrix, first), value.offset(matrix), buffer, 0},
                 unmixing.corner(count, keys, outputs), workspace);
    for (std::int64_t row = buffer; row < buffer + (count * own.row_size); row += own.row_size) {
      own.loops.differentiate(slopes + row, weights + row, keys);
    }
    to_query.run({buffer, key.offset(matrix), by_query.offset(matrix, first), 0},
                 to_query.corner(count, own.features, keys), workspace);
    to_key.run({buffer, query.offset(matrix, first), of_key, of_key},
               to_key.corner(keys, own.features, count), workspace);
  };
  queue.run([&](int worker, std::int64_t item) {
    for (std::int64_t task = item * run; task < std::min((item + 1) * run, tasks); ++task) {
      for (std::int64_t block = task % slices; block < own.blocks; block += slices) {
        add_block(own.place(task / slices, block), task % slices, worker);
      }
    }
  });
  key_sums.finish();
  value_sums.finish();
}

bool attention_gradient(const WholeCall& call) {
  if (call.input(0).size() == 0 || call.input(2).size() == 0) return false;
  const QueryBlocks own(call, AttentionInputs(call, 1), *call.raw()->inputs[0],
                        call.output().dtype());
  attend_backward(call, own, [](const Tensor& x) { return x; });
  if (has_nan(call.output(0)) || has_nan(call.output(1)) || has_nan(call.output(2))) {
    attend_backward(call, own, finite_part, astype(call.input(0), own.working, {.copy = false}));
  }
  return true;
}

}  // namespace

void register_attention(TenonRegistry* registry, Target target) {
  register_kernel(registry, "scaled_dot_product_attention", target, whole_call<attention>,
                  {.dtypes = dtypes::floating, .argument_count = 9});
  register_kernel(registry, "attention_gradient", target, whole_call<attention_gradient>,
                  {.dtypes = dtypes::floating});
}

}  // namespace tenon::cpu
