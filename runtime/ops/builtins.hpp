// The records of the ops that every runtime has, registered as any plugin's are.
#pragma once

#include <tenon/c/plugin.h>

namespace tenon {
class Registry;
}

namespace tenon::ops {

const TenonPlugin& builtins();

void register_arithmetic(Registry& registry);
void register_axes(Registry& registry);
void register_bitwise(Registry& registry);
void register_comparison(Registry& registry);
void register_conversion(Registry& registry);
void register_creation(Registry& registry);
void register_exponential(Registry& registry);
void register_fourier(Registry& registry);
void register_indexing(Registry& registry);
void register_linalg(Registry& registry);
void register_manipulation(Registry& registry);
void register_networks(Registry& registry);
void register_products(Registry& registry);
void register_random(Registry& registry);
void register_reductions(Registry& registry);
void register_repetition(Registry& registry);
void register_rounding(Registry& registry);
void register_scans(Registry& registry);
void register_sets(Registry& registry);
void register_sorting(Registry& registry);
void register_special_functions(Registry& registry);
void register_statistics(Registry& registry);
void register_trigonometric(Registry& registry);
void register_views(Registry& registry);

}  // namespace tenon::ops
