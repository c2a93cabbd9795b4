// Collective ops among the processes of an MPI job. They need the plugin mpi, and no mpi.h.
//
// Every rank must make the same calls in the same order, on tensors of one shape and dtype that all
// need a gradient or all need none. If they differ, the call throws on every rank. Gradients are
// those of the sum of all ranks' losses.
#pragma once

#include <tenon/tenon.h>

#include <cstdint>
#include <string>
#include <tenon/runtime.hpp>

namespace tenon::mpi {

/// This process's number, from 0. It reads a value, so call it outside compiled functions.
inline std::int64_t rank(const Runtime& runtime) {
  return runtime.call("mpi.rank", {}, {{"device", Device(Cpu{})}}).front().item<std::int64_t>();
}

/// The number of ranks, which is 1 without a launcher. The same holds for it.
inline std::int64_t size(const Runtime& runtime) {
  return runtime.call("mpi.size", {}, {{"device", Device(Cpu{})}}).front().item<std::int64_t>();
}

/// Waits until every rank has called it.
inline void barrier(const Runtime& runtime) { runtime.call("mpi.barrier"); }

struct ReductionOptions {
  /// "sum", "min" or "max".
  std::string reduction = "sum";
};

/// Reduces each element over the ranks, which all get the same bits.
inline Tensor all_reduce(const Tensor& x, const ReductionOptions& options = {}) {
  using detail::box;
  return detail::invoke<"mpi.all_reduce">({box(x)}, {{"reduction", box(options.reduction)}});
}

/// The root's `x`, on every rank. The others' elements are not read.
inline Tensor broadcast(const Tensor& x, std::int64_t root = 0) {
  return detail::invoke<"mpi.broadcast">({detail::box(x)}, {{"root", detail::box(root)}});
}

/// Every rank's `x`, joined in order along an axis. 0-d tensors give a vector.
inline Tensor all_gather(const Tensor& x, std::int64_t axis = 0) {
  return detail::invoke<"mpi.all_gather">({detail::box(x)}, {{"axis", detail::box(axis)}});
}

/// This rank's part of `all_reduce(x)`, which is cut along an axis into equal parts.
inline Tensor reduce_scatter(const Tensor& x, std::int64_t axis = 0,
                             const ReductionOptions& options = {}) {
  using detail::box;
  return detail::invoke<"mpi.reduce_scatter">(
      {box(x)}, {{"axis", box(axis)}, {"reduction", box(options.reduction)}});
}

/// Cuts `x` along `split_axis` into an equal part for each rank, and joins the parts that arrive in
/// order along `concat_axis`.
inline Tensor all_to_all(const Tensor& x, std::int64_t split_axis = 0,
                         std::int64_t concat_axis = 0) {
  using detail::box;
  return detail::invoke<"mpi.all_to_all">(
      {box(x)}, {{"split_axis", box(split_axis)}, {"concat_axis", box(concat_axis)}});
}

}  // namespace tenon::mpi
