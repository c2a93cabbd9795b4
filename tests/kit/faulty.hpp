// A plugin that is sound but for the one fault that its config's "fault" names.
#pragma once

#include <string>
#include <tenon/plugin/registry.hpp>

namespace tenon::test {

/// The device "lazy", which does its queued work only when it must.
void register_faulty_backend(Registry& registry, const std::string& fault);

}  // namespace tenon::test
