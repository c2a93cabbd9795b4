// Plans the passes of sort, argsort and top_k, and searchsorted.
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

void cut_into_tiles(SortPass& pass, int64 length, int64 kept) {
  const auto slots = static_cast<uint64>(std::clamp<int64>(length, sort_items, sort_tile));
  pass.length = length;
  pass.span_bits = std::countr_zero(std::bit_ceil(slots));
  pass.tiles_per_row = divisor<int64>(divide_up(length, sort_tile));
  pass.tile_count =
      divide_up(pass.row_count, sort_tile >> pass.span_bits) * pass.tiles_per_row.value;
  pass.kept = static_cast<int32>(kept);
  pass.target_length = (length / sort_tile * kept) + std::min(length % sort_tile, kept);
}

DType position_dtype(const SortPass& pass) {
  return pass.length <= int32_limit ? DType::int32 : DType::int64;
}

KeyedRows new_target(const WholeCall& call, const SortPass& pass, int64 key_bytes, DType position) {
  const auto scratch = [&](int64 element_bytes) {
    // A broadcast input may have more elements than any memory has bytes.
    const int64 count = std::min(pass.row_count * pass.target_length, INT64_MAX / element_bytes);
    return call.scratch<char>(static_cast<std::size_t>(count * element_bytes));
  };
  return {scratch(key_bytes), scratch(bytes_of(position))};
}

/// What all passes have in common. The tensors have one shape, which is not empty.
SortPass plan_sort(const TenonTensor& x, const TenonTensor& result, int axis) {
  Axes<2> rows;
  for (int i = x.rank - 1; i >= 0; --i) {
    if (i != axis) rows.add(x.shape[i], {byte_stride(x, i), byte_stride(result, i)});
  }
  SortPass pass{};
  pass.x = static_cast<const char*>(x.data);
  pass.row_count = rows.count();
  pass.x_step = byte_stride(x, axis);
  pass.result_step = byte_stride(result, axis);
  pass.encoding = encoding_of(DType{x.dtype});
  cut_into_tiles(pass, x.shape[axis], sort_tile);
  pass.rows = rows.strides<int64>();
  return pass;
}

/// The last pass makes the `delivery`. Returns the keyed rows, if that is what it makes.
KeyedRows run_sort(const WholeCall& call, SortPass& pass, SortPass::Delivery delivery,
                   int64 key_bytes, DType position) {
  const auto aim = [&](int64 sorted_length) {
    pass.delivery = sorted_length >= pass.length ? delivery : SortPass::keyed_rows;
    if (pass.delivery == SortPass::keyed_rows && pass.target.keys == nullptr) {
      pass.target = new_target(call, pass, key_bytes, position);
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
  run_sort(call, pass, delivery, key_bytes_of(DType{x.dtype}), position_dtype(pass));
}

/// Each pass keeps the first k of every tile, until a row is one tile. Where that would shorten the
/// rows little, the definition sorts them.
bool top_k(const WholeCall& call) {
  const Tensor x = call.input(0);
  const Tensor indices = call.output(1);
  const int64 k = indices.size(call.axis());
  SortPass pass = plan_sort(*x.raw(), *indices.raw(), call.axis());
  if (pass.length > sort_tile && k > sort_tile / 4) return false;
  pass.result = address_of(indices);
  pass.descending = call.attribute<std::string>("mode") == "largest" ? 1 : 0;
  const int64 key_bytes = key_bytes_of(x.dtype());
  const DType position = position_dtype(pass);
  do {
    cut_into_tiles(pass, pass.target_length, k);
    pass.delivery = pass.length > sort_tile ? SortPass::keyed_rows : SortPass::positions;
    pass.source = pass.target;
    if (pass.length > sort_tile) pass.target = new_target(call, pass, key_bytes, position);
    call.run(sorting_header, "sort_tiles", {key_bytes, position}, {pass.tile_count, sort_threads},
             pass);
  } while (pass.length > sort_tile);
  take_along_axis(x, indices, call.axis(), {call.output()});
  return true;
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
  registration.kernel("top_k", whole_call<top_k>);
  registration.kernel("searchsorted", whole_call<search>);
}

}  // namespace tenon::gpu
