// Plans take_along_axis, scatter and nonzero.
#include <cstdint>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/scans.hpp>
#include <tenon/ops/views.hpp>

#include "kernels/indexing_parameters.cuh"
#include "kernels/sorting.hpp"

namespace tenon::gpu {
namespace {

constexpr const char* indexing_header = "indexing.cuh";

/// Finds the runs of a WordWalk, and the widest words into which they can be cut.
template <int operands>
class Runs {
 public:
  /// `first` and `second` are the first two operands. `step` is added to one of them in multiples.
  Runs(const Axes<operands>& elements, const TenonTensor& first, const TenonTensor& second,
       int64 step)
      : run_bytes_(bytes_of(DType{first.dtype})), fits_int32_(elements.fits_int32()) {
    auto axes = elements.axes();
    if (!axes.empty() && axes[0].strides == std::array<int64, operands>{run_bytes_, run_bytes_}) {
      run_bytes_ *= axes[0].size;
      axes = axes.subspan(1);
    }
    int64 bits = 16 | run_bytes_ | step | reinterpret_cast<std::intptr_t>(first.data) |
                 reinterpret_cast<std::intptr_t>(second.data);
    for (const auto& axis : axes) {
      bits |= axis.strides[0] | axis.strides[1];
      runs_.add(axis.size, axis.strides);
    }
    word_bytes_ = bits & -bits;
  }

  [[nodiscard]] int64 word_bytes() const { return word_bytes_; }
  void narrow_words(int64 bytes) { word_bytes_ = bytes; }
  [[nodiscard]] int64 word_count() const { return runs_.count() * (run_bytes_ / word_bytes_); }
  [[nodiscard]] bool fits_int32() const { return fits_int32_ && word_count() <= int32_limit; }

  template <class Index>
  [[nodiscard]] WordWalk<operands, Index> walk() const {
    return {static_cast<Index>(word_count()), divisor<Index>(run_bytes_ / word_bytes_),
            runs_.template strides<Index>()};
  }

 private:
  Axes<operands> runs_;
  int64 run_bytes_;
  int64 word_bytes_;
  bool fits_int32_;
};

/// What a word is made of, where it is only moved.
DType part_of_word(int64 word_bytes) { return unsigned_dtype(std::min<int64>(word_bytes, 8)); }

IndexedAxis indexed_axis(const WholeCall& call) {
  return {call.axis(), call.raw()->inputs[0]->shape[call.axis()],
          call.gpu.index_faults().record_for(*call.raw())};
}

void take_along_axis(const WholeCall& call) {
  const TenonTensor& x = *call.raw()->inputs[0];
  const TenonTensor& indices = *call.raw()->inputs[1];
  const TenonTensor& result = *call.raw()->outputs[0];
  const int axis = call.axis();
  const auto x_stride = [&](int i) { return x.count == 0 ? 0 : byte_stride(x, i); };
  Axes<3> axes;
  for (int i = result.rank - 1; i >= 0; --i) {
    axes.add(result.shape[i],
             {byte_stride(result, i), i == axis ? 0 : x_stride(i), byte_stride(indices, i)});
  }
  const Runs runs(axes.sorted_by(0), result, x, x_stride(axis));
  const DType part = part_of_word(runs.word_bytes());

  const auto launch = [&]<class Index>(Index /*type*/) {
    call.run(indexing_header, "gather_words",
             {part, runs.word_bytes() / bytes_of(part), dtype_of<Index>},
             {divide_up(runs.word_count(), index_threads * gather_items), index_threads},
             Gather<Index>{.result = static_cast<char*>(result.data),
                           .x = static_cast<const char*>(x.data),
                           .indices = static_cast<const char*>(indices.data),
                           .encoding = encoding_of(DType{indices.dtype}),
                           .axis = indexed_axis(call),
                           .step = x_stride(axis),
                           .walk = runs.walk<Index>()});
  };
  runs.fits_int32() ? launch(int32{}) : launch(int64{});
}

/// The same indices without the repeats of a broadcast beside `axis`, which need no sorting.
Tensor distinct_rows(const Tensor& indices, int axis) {
  Shape shape = indices.shape();
  for (int i = 0; i < indices.ndim(); ++i) {
    if (i != axis && indices.raw()->strides[i] == 0) shape[i] = 1;
  }
  return strided_view(indices, {shape, indices.dtype()}, indices.strides());
}

/// The axes of a Scatter's walk: first those along which the indices are broadcast, so that
/// neighbouring threads have the same place, then the ranks in a sorted row, then the rows.
Axes<4> scatter_axes(const TenonTensor& result, const TenonTensor& updates,
                     const TenonTensor& indices, int axis) {
  Axes<4> columns;
  for (int i = result.rank - 1; i >= 0; --i) {
    if (i == axis || indices.shape[i] != 1) continue;
    columns.add(result.shape[i], {byte_stride(result, i), byte_stride(updates, i), 0, 0});
  }
  Axes<4> axes = columns.sorted_by(0);
  int64 row_stride = indices.shape[axis];
  axes.add(row_stride, {0, 0, 0, 1});
  for (int i = result.rank - 1; i >= 0; --i) {
    if (i == axis) continue;
    axes.add(indices.shape[i], {byte_stride(result, i), byte_stride(updates, i), row_stride, 0});
    row_stride *= indices.shape[i];
  }
  return axes;
}

/// Complex numbers add as their parts do, and signed integers as unsigned ones.
DType summed_dtype(DType dtype) { return wrapping_dtype(real_dtype(dtype)); }

void scatter(const WholeCall& call) {
  const Tensor x = call.input(0);
  const TenonTensor& result = *call.raw()->outputs[0];
  const int axis = call.axis();
  const bool add = call.attribute<bool>("add");
  if (result.data != x.raw()->data) copy(call.output(), x);
  if (call.input(1).size() == 0) return;

  const Tensor indices = distinct_rows(call.input(1), axis);
  const int64 length = indices.size(axis);
  Shape places = x.shape();
  places[axis] = length;
  const Tensor updates = broadcast_to(astype(call.input(2), x.dtype(), {.copy = false}), places);
  const int64 result_step = byte_stride(result, axis);
  const int64 updates_step = byte_stride(*updates.raw(), axis);
  Runs runs(scatter_axes(result, *updates.raw(), *indices.raw(), axis), result, *updates.raw(),
            result_step | updates_step);
  const DType part = add ? summed_dtype(x.dtype()) : part_of_word(runs.word_bytes());
  // Words between one part and 16 bytes would not be worth their kernels.
  if (runs.word_bytes() < 16) runs.narrow_words(bytes_of(part));
  const IndexedAxis indexed = indexed_axis(call);

  const auto launch = [&]<class Index>(Index /*type*/) {
    call.run(
        indexing_header, add ? "scatter_sums" : "scatter_words",
        {part, runs.word_bytes() / bytes_of(part), dtype_of<Index>},
        {divide_up(runs.word_count(), index_threads), index_threads},
        Scatter<Index>{.result = static_cast<char*>(result.data),
                       .updates = static_cast<const char*>(updates.raw()->data),
                       .sorted = sort_places(call, *indices.raw(), axis, indexed, dtype_of<Index>),
                       .length = static_cast<Index>(length),
                       .axis_size = static_cast<Index>(indexed.size),
                       .result_step = result_step,
                       .updates_step = updates_step,
                       .shares_long_sums = runs.word_count() / indices.size() < 8 ? 1 : 0,
                       .walk = runs.walk<Index>()});
  };
  runs.fits_int32() && indexed.size <= int32_limit ? launch(int32{}) : launch(int64{});
}

/// Counts the nonzero elements of each stretch, which tells the stretch where to write. The
/// definition would sort them.
void nonzero(const WholeCall& call) {
  if (call.input(0).ndim() == 0 || call.input(0).size() == 0) {
    throw Error(ErrorCode::declined, "the definition has nothing to sort");
  }
  const Tensor x = contiguous(call.input(0));
  const int64 stretches = divide_up(x.size(), nonzero_stretch);
  const Tensor counts = call.runtime().empty({stretches}, DType::int64, call.device());
  const Grid grid{divide_up(stretches * call.properties().warp_size, index_threads), index_threads};
  Nonzero pass{};
  pass.x = static_cast<const char*>(x.raw()->data);
  pass.count = x.size();
  pass.encoding = encoding_of(x.dtype());
  pass.tallies = counts.data<int64>();
  call.run("nonzero.cuh", "find_nonzero", {0}, grid, pass);

  const Tensor starts = cumulative_sum(counts, 0, {.include_initial = true});
  const auto total = starts[-1].item<int64>();
  pass.tallies = starts.data<int64>();
  pass.rank = x.ndim();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const Tensor coordinates = call.runtime().empty({total}, DType::int64, call.device());
    check(tenon_call_return(call.raw(), coordinates.raw()));
    pass.axes[axis] = {divisor<int64>(x.size(axis)), coordinates.data<int64>()};
  }
  if (total != 0) call.run("nonzero.cuh", "find_nonzero", {1}, grid, pass);
}

}  // namespace

void register_indexing(const Registration& registration) {
  registration.kernel("take_along_axis", whole_call<take_along_axis>);
  registration.kernel("scatter", whole_call<scatter>, {.in_place_inputs = 1});
  registration.kernel("nonzero", whole_call<nonzero>);
}

}  // namespace tenon::gpu
