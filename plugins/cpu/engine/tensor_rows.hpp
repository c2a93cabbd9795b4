// The lanes of a tensor along an axis as consecutive rows, and their division among threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/ops/conversion.hpp>
#include <utility>

#include "copy/axes.hpp"
#include "engine/queue.hpp"
#include "engine/whole_call.hpp"

namespace tenon::cpu {

/// A view in which an axis has changed places with the last.
inline Tensor axis_last(const Tensor& x, std::size_t axis) {
  Shape shape = x.shape();
  Strides strides = x.strides();
  if (axis + 1 == shape.size()) return x;
  std::swap(shape[axis], shape[-1]);
  std::swap(strides[axis], strides[-1]);
  return strided_view(x, {shape, x.dtype()}, strides);
}

/// An input's lanes along an axis as consecutive rows. The copy engine does any transposing.
class Rows {
 public:
  explicit Rows(const Tensor& x) : rows_(contiguous(x)) {}
  Rows(const Tensor& x, std::size_t axis) : Rows(axis_last(x, axis)) {}

  [[nodiscard]] std::int64_t length() const { return rows_.size(-1); }
  [[nodiscard]] std::int64_t count() const { return rows_.size() / length(); }
  [[nodiscard]] const std::byte* at(std::int64_t element) const {
    return address_of(rows_) + (element * element_size(rows_));
  }

 private:
  Tensor rows_;
};

/// The same for an output, which has the rows once `deliver` has run.
class OutputRows {
 public:
  OutputRows(const Tensor& output, std::size_t axis) : OutputRows(axis_last(output, axis)) {}
  explicit OutputRows(const Tensor& output)
      : output_(output),
        rows_(output_.is_contiguous()
                  ? output_
                  : output.runtime().empty(output_.shape(), output.dtype(), output.device())) {}

  template <class T = std::byte>
  [[nodiscard]] T* at(std::int64_t element) const {
    return reinterpret_cast<T*>(address_of(rows_) + (element * element_size(rows_)));
  }

  void deliver() const {
    if (rows_.raw() != output_.raw()) copy(output_, rows_);
  }

 private:
  Tensor output_;
  Tensor rows_;
};

/// Deals out whole rows to the threads, short ones several at a time.
class Batches {
 public:
  Batches(const WholeCall& call, const Rows& rows)
      : call_(call),
        step_(std::clamp<std::int64_t>(batch_size / rows.length(), 1, rows.count()) *
              rows.length()),
        total_(rows.count() * rows.length()),
        queue_(call.raw()->runtime, divide_up(total_, step_)) {}

  /// The most elements that a batch has.
  [[nodiscard]] std::int64_t step() const { return step_; }

  /// Returns a function from a worker to its own `count` values.
  template <class T>
  [[nodiscard]] auto buffers(std::int64_t count) const {
    const std::int64_t padded = divide_up(count, 16) * 16;  // No two share a cache line.
    T* const all = call_.scratch<T>(static_cast<std::size_t>(padded * queue_.workers()));
    return [=](int worker) { return all + (worker * padded); };
  }

  /// Calls `body(worker, first element, number of elements)` for each batch.
  template <class Body>
  void run(const Body& body) const {
    queue_.run([&](int worker, std::int64_t batch) {
      body(worker, batch * step_, std::min(step_, total_ - (batch * step_)));
    });
  }

 private:
  static constexpr std::int64_t batch_size = 4 << 10;

  const WholeCall& call_;
  std::int64_t step_;
  std::int64_t total_;
  Queue queue_;
};

}  // namespace tenon::cpu
