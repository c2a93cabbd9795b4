// The records of the ops that every runtime has, registered as any plugin's are.
#include "ops/builtins.hpp"

#include <tenon/plugin.hpp>

namespace tenon::ops {
namespace {

TenonError* initialize(void* /*state*/, TenonRegistry* raw) {
  return Registry::fill(raw, [](Registry& registry) {
    register_arithmetic(registry);
    register_axes(registry);
    register_bitwise(registry);
    register_comparison(registry);
    register_conversion(registry);
    register_creation(registry);
    register_exponential(registry);
    register_fourier(registry);
    register_indexing(registry);
    register_linalg(registry);
    register_manipulation(registry);
    register_networks(registry);
    register_products(registry);
    register_random(registry);
    register_reductions(registry);
    register_repetition(registry);
    register_rounding(registry);
    register_scans(registry);
    register_sets(registry);
    register_sorting(registry);
    register_special_functions(registry);
    register_statistics(registry);
    register_trigonometric(registry);
    register_views(registry);
  });
}

}  // namespace

const TenonPlugin& builtins() {
  static constexpr TenonPlugin plugin{
      sizeof(TenonPlugin), TENON_ABI_VERSION, "tenon", TENON_VERSION, initialize, nullptr, nullptr};
  return plugin;
}

}  // namespace tenon::ops
