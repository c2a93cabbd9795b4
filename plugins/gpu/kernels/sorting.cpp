// Plans the passes of sort and argsort, and searchsorted.
#include "kernels/sorting.hpp"

#include <bit>
#include <tenon/dtype_info.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/indexing.hpp>
#include <utility>

#include "support/kinds.hpp"

namespace tenon::gpu {
namespace {

constexpr const char* sorting_header = "sorting.cuh";

int64 key_bytes_of(DType dtype) { return std::max<int64>(bytes_of(dtype), 4); }

/// What all passes have in common. The tensors have one shape, which is not empty.
SortPass plan_sort(const TenonTensor& x, const TenonTensor& result, int axis) {
  Axes<2> rows;
  for (int i = x.rank - 1; i >= 0; --i) {
    if (i != axis) rows.add(x.shape[i], {byte_stride(x, i), byte_stride(result, i)});
  }
  SortPass pass{};
  pass.x = static_cast<const char*>(x.data);
  pass.row_count = rows.count();
  pass.length = x.shape[axis];
  pass.x_step = byte_stride(x, axis);
  pass.result_step = byte_stride(result, axis);
  pass.encoding = encoding_of(DType{x.dtype});
  const auto slots = static_cast<uint64>(std::clamp<int64>(pass.length, sort_items, sort_tile));
  pass.span_bits = std::countr_zero(std::bit_ceil(slots));
  pass.tiles_per_row = divisor<int64>(divide_up(pass.length, sort_tile));
  pass.tile_count =
      divide_up(pass.row_count, sort_tile >> pass.span_bits) * pass.tiles_per_row.value;
  pass.rows = rows.strides<int64>();
  return pass;
}

/// The last pass makes the `delivery`. Returns the keyed rows, if that is what it makes.
KeyedRows run_sort(const WholeCall& call, SortPass& pass, SortPass::Delivery delivery,
                   int64 key_bytes, DType position) {
  const auto scratch = [&](int64 element_bytes) {
    // A broadcast input may have more elements than any memory has bytes.
    const int64 count = std::min(pass.row_count * pass.length, INT64_MAX / element_bytes);
    return call.scratch<char>(static_cast<std::size_t>(count * element_bytes));
  };
  const auto aim = [&](int64 sorted_length) {
    pass.delivery = sorted_length >= pass.length ? delivery : SortPass::keyed_rows;
    if (pass.delivery == SortPass::keyed_rows && pass.target.keys == nullptr) {
      pass.target = {scratch(key_bytes), scratch(bytes_of(position))};
    }
  };

  const Grid tiles{pass.tile_count, sort_threads};
  aim(sort_tile);
  call.run(sorting_header, "sort_tiles", {key_bytes, position}, tiles, pass);
  if (pass.length > sort_tile) {
    pass.splits = call.scratch<int64>(static_cast<std::size_t>(pass.tile_count));
  }
  for (pass.run = sort_tile; pass.run < pass.length; pass.run *= 2) {
    std::swap(pass.source, pass.target);
    aim(2 * pass.run);
    call.run(sorting_header, "split_runs", {key_bytes},
             {divide_up(pass.tile_count, sort_threads), sort_threads}, pass);
    call.run(sorting_header, "merge_runs", {key_bytes, position}, tiles, pass);
  }
  return pass.target;
}

template <SortPass::Delivery delivery>
void sort_rows(const WholeCall& call) {
  const TenonTensor& x = *call.raw()->inputs[0];
  const TenonTensor& result = *call.raw()->outputs[0];
  SortPass pass = plan_sort(x, result, call.axis());
  pass.result = static_cast<char*>(result.data);
  pass.descending = call.attribute<bool>("descending") ? 1 : 0;
  run_sort(call, pass, delivery, key_bytes_of(DType{x.dtype}),
           pass.length <= int32_limit ? DType::int32 : DType::int64);
}

bool search(const WholeCall& call) {
  if (support::mixes_integers_with_floats(call.input(0).dtype(), call.input(1).dtype()))
    return false;
  const DType dtype = result_type(call.input(0).dtype(), call.input(1).dtype());
  const Tensor sorter = call.input(2);
  const Tensor sorted = astype(sorter.defined() ? take(call.input(0), sorter) : call.input(0),
                               dtype, {.copy = false});
  const Tensor values = astype(call.input(1), dtype, {.copy = false});
  const TenonTensor& result = *call.raw()->outputs[0];
  const Search search{.sorted = static_cast<const char*>(sorted.raw()->data),
                      .length = sorted.size(),
                      .step = sorted.size() == 0 ? 0 : byte_stride(*sorted.raw(), 0),
                      .values = static_cast<const char*>(values.raw()->data),
                      .result = static_cast<char*>(result.data),
                      .count = result.count,
                      .encoding = encoding_of(dtype),
                      .from_right = call.attribute<std::string>("side") == "right" ? 1 : 0,
                      .strides = axes_of(*values.raw(), result).sorted_by(1).strides<int64>()};
  call.run(sorting_header, "search_sorted", {key_bytes_of(dtype)},
           {divide_up(result.count, sort_threads), sort_threads}, search);
  return true;
}

}  // namespace

Encoding encoding_of(DType dtype) {
  const DType part = real_dtype(dtype);
  const auto bytes = static_cast<int32>(size_of(part));
  const Encoding::Kind inexact = part == dtype ? Encoding::floating : Encoding::complex_pair;
  switch (part) {
    case DType::bool_: return {Encoding::boolean, bytes, 0};
    case DType::float16: return {inexact, bytes, 0x7C00};
    case DType::bfloat16: return {inexact, bytes, 0x7F80};
    case DType::float32: return {inexact, bytes, 0x7F80'0000};
    case DType::float64: return {inexact, bytes, 0x7FF0'0000'0000'0000};
    default:
      return {dtypes::signed_integer.contains(dtype) ? Encoding::integer : Encoding::natural, bytes,
              0};
  }
}

KeyedRows sort_places(const WholeCall& call, const TenonTensor& indices, int axis,
                      const IndexedAxis& indexed, DType width) {
  SortPass pass = plan_sort(indices, indices, axis);
  pass.indexed = indexed;
  return run_sort(call, pass, SortPass::keyed_rows, bytes_of(width), width);
}

void register_sorting(const Registration& registration) {
  registration.kernel("sort", whole_call<sort_rows<SortPass::elements>>);
  registration.kernel("argsort", whole_call<sort_rows<SortPass::positions>>);
  registration.kernel("searchsorted", whole_call<search>);
}

}  // namespace tenon::gpu
