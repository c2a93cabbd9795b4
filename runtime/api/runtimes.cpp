// Starting and extending runtimes in the C ABI.

#include "core/floating_point.hpp"
#include "graph/capture/tracer.hpp"
#include "loader/instance.hpp"
#include "ops/builtins.hpp"
#include "profile/reports.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

config::Config read_config(const TenonRuntimeOptions& options) {
  if (options.config_path != nullptr && options.config_text != nullptr) {
    fail(ErrorCode::invalid_argument, "give config_path or config_text, not both");
  }
  if (options.config_path != nullptr) return config::Config::from_file(options.config_path);
  if (options.config_text != nullptr) return config::Config::from_text(options.config_text);
  return {};
}

}  // namespace

TenonError* tenon_runtime_new(const TenonRuntimeOptions* options, TenonRuntime** result) {
  return guard([&] {
    const FloatingPointScope floating_point;
    const auto given = options != nullptr ? read_sized(options, "options") : TenonRuntimeOptions{};
    Log log(given);
    required(result, "result");
    std::vector<std::string> files;
    for (const char* path :
         required_array(given.plugin_paths, given.plugin_count, "plugin_paths")) {
      files.emplace_back(required_text(path, "a plugin's path"));
    }
    config::Config config = read_config(given);
    for (const TenonObject& object : required_array(given.objects, given.object_count, "objects")) {
      config.add(object);
    }
    auto* instance = new loader::Instance(std::move(config), std::move(log));
    detail::Owner<TenonRuntime> owner(instance, tenon_runtime_release);
    instance->start(ops::builtins(), files);
    if (const auto& trace = instance->config().profile) profile::report_at_end(*instance, *trace);
    owner.dismiss();
    *result = instance;
  });
}

TenonError* tenon_runtime_load_plugin(TenonRuntime* runtime, const char* path) {
  return guard(
      [&] { loader::Instance::of(runtime).load(std::string(required_text(path, "path"))); });
}

TenonError* tenon_runtime_add_plugin(TenonRuntime* runtime, const TenonPlugin* plugin) {
  return guard([&] { loader::Instance::of(runtime).add(plugin); });
}

TenonError* tenon_random_state(TenonRuntime* runtime, uint64_t* seed, uint64_t* draws) {
  return guard([&] {
    graph::forbid_in_capture("read the random state", "do that outside the function");
    const Draw next = required(runtime, "runtime").random().peek();
    required(seed, "seed") = next.seed;
    required(draws, "draws") = next.index;
  });
}

TenonError* tenon_random_set_state(TenonRuntime* runtime, uint64_t seed, uint64_t draws) {
  return guard([&] {
    graph::forbid_in_capture("set the random state", "give the op a seed");
    required(runtime, "runtime").random().set({seed, draws});
  });
}

uint64_t tenon_random_rank(TenonRuntime* runtime) {
  return runtime != nullptr ? runtime->random().rank.load() : 0;
}

void tenon_random_set_rank(TenonRuntime* runtime, uint64_t rank) {
  if (runtime != nullptr) runtime->random().rank = rank;
}

TenonError* tenon_warn(TenonRuntime* runtime, const char* message) {
  return guard([&] {
    required(runtime, "runtime").log().warn(std::string(required_text(message, "message")));
  });
}
