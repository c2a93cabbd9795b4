// embedding, and attention for a block of queries at a time, whose scores never leave the cache.
#include "kernels/attention.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/indexing.hpp>

#include "copy/axes.hpp"
#include "copy/streaming.hpp"
#include "engine/queue.hpp"
#include "kernels/attention_weights.hpp"
#include "kernels/kernels.hpp"
#include "kernels/whole_call.hpp"
#include "matmul/conversion.hpp"
#include "matmul/multiplier.hpp"
#include "matmul/trailing.hpp"

namespace tenon::cpu {
namespace {

/// The definition would name a negative index as the unsigned number that it makes of it.
void embedding(const WholeCall& call) {
  const Tensor indices = call.input(1);
  if (dtypes::signed_integer.contains(indices.dtype())) {
    const Tensor wide = contiguous(astype(indices, DType::int64, {.copy = false}));
    const auto* const first = address_of<const std::int64_t>(wide);
    if (const std::int64_t least = *std::min_element(first, first + wide.size()); least < 0) {
      throw Error(ErrorCode::out_of_range,
                  "index " + std::to_string(least) + " is out of range, as none may be negative");
    }
  }
  tenon::take(call.input(0), indices, 0, {call.output()});
}

/// The matrices of one of attention's tensors, by the leading axes of the result.
class Stack {
 public:
  /// A null tensor has null data. An axis that is shorter than the result's repeats each index.
  Stack(const TenonTensor* x, const TenonTensor& result)
      : dtype_(DType{(x != nullptr ? x : &result)->dtype}), rank_(result.rank - 2) {
    Trailing axes(x);
    first_.data = x != nullptr ? static_cast<std::byte*>(x->data) : nullptr;
    first_.column_stride = axes.next();
    first_.row_stride = axes.next();
    for (int i = 0; i < rank_; ++i) {
      const std::int64_t count = result.shape[rank_ - 1 - i];
      const std::int64_t stride = axes.next();
      batch_[i] = {count, stride != 0 ? count / x->shape[x->rank - 3 - i] : 1, stride};
    }
  }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Block<std::byte> first() const { return first_; }
  [[nodiscard]] Block<const std::byte> first_to_read() const {
    return {first_.data, first_.row_stride, first_.column_stride};
  }
  [[nodiscard]] Factor rows() const {
    return {first_.data, dtype_, first_.row_stride, first_.column_stride};
  }
  [[nodiscard]] Factor columns() const {
    return {first_.data, dtype_, first_.column_stride, first_.row_stride};
  }

  /// The bytes from the first element to a row of a matrix.
  [[nodiscard]] std::int64_t offset(std::int64_t matrix, std::int64_t row = 0) const {
    std::int64_t bytes = row * first_.row_stride;
    for (const auto& [count, repeats, stride] : std::span(batch_).first(rank_)) {
      bytes += matrix % count / repeats * stride;
      matrix /= count;
    }
    return bytes;
  }

 private:
  struct Axis {
    std::int64_t count;
    std::int64_t repeats;
    std::int64_t stride;
  };

  DType dtype_;
  int rank_;
  Block<std::byte> first_{};
  std::array<Axis, max_rank> batch_;
};

class Attention {
 public:
  explicit Attention(const WholeCall& call)
      : call_(call),
        query_(call.raw()->inputs[0], *call.raw()->outputs[0]),
        key_(call.raw()->inputs[1], *call.raw()->outputs[0]),
        value_(call.raw()->inputs[2], *call.raw()->outputs[0]),
        mask_(call.raw()->inputs[3], *call.raw()->outputs[0]),
        result_(call.raw()->outputs[0], *call.raw()->outputs[0]),
        is_causal_(call.attribute<bool>(0)),
        working_(working_dtype(result_.dtype())),
        queries_(call.input(0).size(-2)),
        keys_(call.input(1).size(-2)),
        features_(call.input(0).size(-1)),
        outputs_(call.output().size(-1)),
        row_size_(row_size()),
        block_rows_(block_rows()) {}

  void run() const {
    const std::int64_t blocks = divide_up(queries_, block_rows_);
    const std::int64_t tasks = call_.output().size() / (queries_ * outputs_) * blocks;
    const double cycles_per_task = static_cast<double>(block_rows_ * keys_) *
                                   (2 + (static_cast<double>(features_ + outputs_) / 16));
    const auto run = static_cast<std::int64_t>(std::ceil(least_cycles / (cycles_per_task + 100)));
    const Queue queue(call_.raw()->runtime, divide_up(tasks, run));

    // Each worker has a block of scores and a row of the mask, and the multipliers' workspace.
    const std::int64_t rows_size = (block_rows_ + 1) * row_size_;
    std::byte* const rows = scratch(rows_size, queue);
    const Multiplier score(call_.target, score_product(rows));
    const Multiplier mix(call_.target, mix_product(rows));
    const std::int64_t workspace_size = std::max(score.workspace_size(), mix.workspace_size());
    std::byte* const workspaces = scratch(workspace_size, queue);

    queue.run([&](int worker, std::int64_t item) {
      const std::int64_t own = worker * rows_size;
      std::byte* const workspace = workspaces + (worker * workspace_size);
      for (std::int64_t task = item * run; task < std::min((item + 1) * run, tasks); ++task) {
        const std::int64_t matrix = task / blocks;
        // Causal blocks grow with their place, and the longest should not come last.
        const std::int64_t first = (blocks - 1 - (task % blocks)) * block_rows_;
        const std::int64_t count = std::min(block_rows_, queries_ - first);
        const std::int64_t keys = keys_for(first + count);
        const std::int64_t masked = mask_.offset(matrix, first);
        score.run({query_.offset(matrix, first), key_.offset(matrix), own, masked},
                  score.corner(count, keys, features_), workspace);
        weigh_block(rows + own, {first, first + count}, keys, masked);
        mix.run({own, value_.offset(matrix), result_.offset(matrix, first), 0},
                mix.corner(count, outputs_, keys), workspace);
      }
    });
  }

 private:
  /// The work that pays for a turn at the queue, and for another thread.
  static constexpr double least_cycles = 7'000;

  /// An odd number of cache lines, so that rows do not evict each other.
  [[nodiscard]] std::int64_t row_size() const {
    // Broadcast keys take no memory, and so can be any number.
    if (keys_ > std::int64_t{1} << 40) {
      throw Error(ErrorCode::out_of_memory, "the scores of one query would not fit in memory");
    }
    return (divide_up(keys_ * bytes_of(working_), line_size) | 1) * line_size;
  }

  /// Each block packs the keys and values anew, so long rows may outgrow the second-level cache.
  [[nodiscard]] std::int64_t block_rows() const {
    const std::int64_t wanted = std::clamp<std::int64_t>((128 << 10) / row_size_, 96, 192);
    const std::int64_t most = std::clamp<std::int64_t>((8 << 20) / row_size_, 1, wanted);
    return divide_up(queries_, divide_up(queries_, most));
  }

  /// How many keys the queries before `end` need. It is rounded up, to keep the tiles whole.
  [[nodiscard]] std::int64_t keys_for(std::int64_t end) const {
    return is_causal_ ? std::min(keys_, divide_up(end, 64) * 64) : keys_;
  }

  [[nodiscard]] std::byte* scratch(std::int64_t size, const Queue& queue) const {
    return call_.scratch<std::byte>(static_cast<std::size_t>(size * queue.workers()));
  }

  [[nodiscard]] bool has_bool_mask() const { return mask_.dtype() == DType::bool_; }

  [[nodiscard]] Product score_product(std::byte* scores) const {
    const double usual = 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(features_, 1)));
    return {.rows = block_rows_,
            .columns = std::max<std::int64_t>(keys_, 1),
            .depth = features_,
            .dtype = working_,
            .left = query_.rows(),
            .right = key_.rows(),
            .result = {scores, row_size_, bytes_of(working_)},
            .addend = has_bool_mask() ? Block<const std::byte>{} : mask_.first_to_read(),
            .addend_dtype = mask_.dtype(),
            .alpha = call_.attribute<std::optional<double>>(1).value_or(usual)};
  }

  [[nodiscard]] Product mix_product(const std::byte* weights) const {
    return {.rows = block_rows_,
            .columns = outputs_,
            .depth = keys_,
            .dtype = working_,
            .left = {weights, working_, row_size_, bytes_of(working_)},
            .right = value_.columns(),
            .result = result_.first(),
            .result_dtype = result_.dtype()};
  }

  void weigh_block(std::byte* scores, Multiplier::Range queries, std::int64_t keys,
                   std::int64_t mask_offset) const {
    const auto weigh = weigh_function(call_.target, working_);
    const Conversion convert{call_.target, working_, DType::bool_, working_};
    std::byte* const visible = has_bool_mask() ? scores + (block_rows_ * row_size_) : nullptr;
    for (std::int64_t row = 0; row < queries.size(); ++row) {
      if (Block<const std::byte> mask = mask_.first_to_read();
          visible != nullptr && (row == 0 || mask.row_stride != 0)) {
        mask.data += mask_offset + (row * mask.row_stride);
        convert({visible, row_size_, bytes_of(working_)}, mask, 1, keys);
      }
      const std::int64_t seen = is_causal_ ? std::min(queries.begin + row + 1, keys) : keys;
      weigh(scores + (row * row_size_), visible, seen, keys);
    }
  }

  const WholeCall& call_;
  Stack query_;
  Stack key_;
  Stack value_;
  Stack mask_;
  Stack result_;
  bool is_causal_;
  DType working_;
  std::int64_t queries_;
  std::int64_t keys_;
  std::int64_t features_;
  std::int64_t outputs_;
  std::int64_t row_size_;
  std::int64_t block_rows_;
};

void attention(const WholeCall& call) { Attention(call).run(); }

}  // namespace

void register_attention(TenonRegistry* registry, Target target) {
  register_kernel(registry, "embedding", target, whole_call<embedding>);
  register_kernel(registry, "scaled_dot_product_attention", target, whole_call<attention>,
                  {.dtypes = dtypes::floating});
}

}  // namespace tenon::cpu
