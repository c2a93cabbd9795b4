// The CPU plugin's entry point and its config keys.
#include <algorithm>
#include <climits>
#include <cstdint>
#include <string>
#include <tenon/plugin/registry.hpp>

#include "attention/kernels.hpp"
#include "backend/backend.hpp"
#include "backend/cgroups.hpp"
#include "convolution/kernels.hpp"
#include "copy/handler.hpp"
#include "kernels/kernels.hpp"
#include "kernels/layers.hpp"
#include "narrow/kernels.hpp"
#include "support/processors.hpp"
#include "vector/target.hpp"

namespace tenon::cpu {
namespace {

int choose_thread_count(const Registry& registry, const CgroupLimits& limits) {
  const int allowed = std::max(support::allowed_processors().count(), 1);
  const auto asked = registry.option<std::int64_t>("threads", {.minimum = 1});
  if (asked) return static_cast<int>(std::min<std::int64_t>(*asked, allowed));
  // Processes that share a machine usually share a cgroup too.
  const Share share = registry.share().value_or(Share{.processors = allowed});
  const std::int64_t quota = limits.processors.value_or(INT_MAX) / share.count;
  return static_cast<int>(std::clamp<std::int64_t>(std::min(quota, share.processors), 1, allowed));
}

Target choose_target(const Registry& registry) {
  OptionLimits limits{.choices = {"auto"}};
  for (const Target target : all_targets) limits.choices.emplace_back(name_of(target));
  const auto asked = registry.option<std::string>("vector_target", limits);
  const auto* named = std::ranges::find(all_targets, asked.value_or("auto"), name_of);
  if (named == all_targets.end()) return best_target();
  if (!can_run(*named)) {
    const char* cause =
        is_built(*named) ? "this processor cannot run" : "this build has no code for";
    throw Error(ErrorCode::config, std::string("/plugins/cpu/vector_target: ") + cause + " \"" +
                                       *asked + "\"; use \"auto\", which here is \"" +
                                       std::string(name_of(best_target())) + "\"");
  }
  return *named;
}

void initialize(Registry& registry) {
  const CgroupLimits limits = cgroup_limits();
  const BackendOptions options{.thread_count = choose_thread_count(registry, limits),
                               .memory_limit = limits.memory_bytes.value_or(INT64_MAX),
                               .huge_pages = registry.option<bool>("huge_pages").value_or(true),
                               .target = choose_target(registry)};
  register_backend(registry.raw(), options);
  register_copy_handler(registry.raw(), options.target);
  register_arithmetic(registry.raw(), options.target);
  register_attention(registry.raw(), options.target);
  register_bitwise(registry.raw(), options.target);
  register_comparison(registry.raw(), options.target);
  register_convolution(registry.raw(), options.target);
  register_creation(registry.raw(), options.target);
  register_decoding(registry.raw(), options.target);
  register_exponential(registry.raw(), options.target);
  register_indexing(registry.raw(), options.target);
  register_integer_matmul(registry.raw(), options.target);
  register_layers(registry.raw(), options.target);
  register_products(registry.raw(), options.target);
  register_quantized_matmul(registry.raw(), options.target);
  register_random(registry.raw(), options.target);
  register_reductions(registry.raw(), options.target);
  register_rotary(registry.raw(), options.target);
  register_rounding(registry.raw(), options.target);
  register_scans(registry.raw(), options.target);
  register_sorting(registry.raw(), options.target);
  register_statistics(registry.raw(), options.target);
  register_trigonometric(registry.raw(), options.target);
}

}  // namespace
}  // namespace tenon::cpu

TENON_PLUGIN("cpu", TENON_VERSION, registry) { tenon::cpu::initialize(registry); }
