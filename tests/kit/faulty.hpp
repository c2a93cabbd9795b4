// A plugin that is sound but for the one fault that its config's "fault" names.
#pragma once

#include <string>
#include <tenon/plugin/registry.hpp>

namespace tenon::test {

/// The device "lazy", which does its queued work only when it must.
void register_faulty_backend(Registry& registry, const std::string& fault);
/// The device "plain", with an engine and with kernels that take its programs.
void register_faulty_engine(Registry& registry, const std::string& fault);
/// A graph compiler for the CPU, which takes `linear`, and `relu` after that.
void register_faulty_compiler(Registry& registry, const std::string& fault);

}  // namespace tenon::test
