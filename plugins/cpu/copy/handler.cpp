// The CPU's copy handler: chooses how to carry out each copy.
#include "copy/handler.hpp"

#include <tenon/c/backend.h>

#include "copy/job.hpp"
#include "copy/streaming.hpp"

namespace tenon::cpu {
namespace {

/// Up to this many bytes read and written, the order of the work does not matter.
constexpr std::int64_t small_traffic = 16384;
/// Up to this many, planning tiles for just two axes costs more than it saves.
constexpr std::int64_t small_matrix_traffic = 262144;
/// The bytes from which a row is long enough to be copied by itself.
constexpr std::int64_t row_worth_a_loop = 2048;

bool needs_tiles(const CopyJob& job) {
  const std::span<const CopyAxis> axes = job.layout.axes();
  const CopyAxis& first = axes.front();
  if (job.traffic <= small_traffic || axes.size() == 1 || first.target != job.target_size) {
    return false;
  }
  if (axes.size() == 2 && job.traffic <= small_matrix_traffic) return false;
  if (first.count * std::max(job.target_size, job.source_size) < row_worth_a_loop) return true;
  return first.source != 0 && std::ranges::any_of(axes, [&](const CopyAxis& axis) {
           return source_distance(axis) < source_distance(first);
         });
}

void copy(Target vector_target, const TenonTensor& target, const TenonTensor& source) {
  const DType to{target.dtype};
  const DType from{source.dtype};
  const auto target_size = static_cast<std::int64_t>(size_of(to));
  const auto source_size = static_cast<std::int64_t>(size_of(from));
  const std::int64_t traffic = target.count * (target_size + source_size);
  const CastFunction cast = cast_function(vector_target, to, from);
  const bool contiguous = (target.flags & source.flags & TENON_TENSOR_CONTIGUOUS) != 0;
  if (contiguous && traffic <= small_traffic) {
    cast(target.data, source.data, static_cast<std::size_t>(target.count));
    return;
  }

  CopyJob job{.layout = CopyLayout(target, source),
              .target_size = target_size,
              .source_size = source_size,
              .traffic = traffic,
              .cast = cast,
              .streaming_cast = streaming_cast_function(vector_target, to, from),
              .converts = to != from,
              // Most baselines have no streaming stores.
              .streaming = vector_target != Target::baseline && worth_streaming(traffic),
              .vector_target = vector_target,
              .runtime = target.runtime};
  if (needs_tiles(job)) {
    copy_by_tiles(job);
  } else {
    copy_by_rows(job);
  }
}

}  // namespace

void register_copy_handler(TenonRegistry* registry, Target target) {
  auto handler = detail::sized<TenonCopyHandler>();
  handler.source_device_type = "cpu";
  handler.target_device_type = "cpu";
  // The state is only read, and outlives every runtime.
  handler.state = const_cast<Target*>(&all_targets[static_cast<std::size_t>(target)]);
  handler.run = [](void* state, const TenonTensor* to, const TenonTensor* from, void* /*stream*/) {
    return guard([&] { copy(*static_cast<const Target*>(state), *to, *from); });
  };
  check(tenon_register_copy(registry, &handler));
}

}  // namespace tenon::cpu
