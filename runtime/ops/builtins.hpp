// The records of the ops that every runtime has, registered as any plugin's are.
#pragma once

#include <tenon/tenon.h>

namespace tenon {
class Registry;
}

namespace tenon::ops {

const TenonPlugin& builtins();

void register_comparison(Registry& registry);
void register_conversion(Registry& registry);
void register_creation(Registry& registry);
void register_elementwise(Registry& registry);
void register_manipulation(Registry& registry);
void register_reductions(Registry& registry);
void register_views(Registry& registry);

}  // namespace tenon::ops
