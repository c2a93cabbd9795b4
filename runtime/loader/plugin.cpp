// One plugin in one runtime: what it registers, and the state that it hands over.
#include "loader/plugin.hpp"

#include <tenon/detail/unbox.hpp>

#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "core/thread_state.hpp"

using namespace tenon;
using namespace tenon::core;

void TenonRegistry::initialize(const TenonPlugin& plugin) {
  {
    const FloatingPointScope floating_point;
    const auto inside = enter_op();
    check(plugin.initialize(plugin.state, this));
  }
  check(failure_.release());
  choose_steps(plugin.abi_version);
  Names known(asked_.begin(), asked_.end());
  known.insert(known.end(), std::begin(config::common_plugin_keys),
               std::end(config::common_plugin_keys));
  for (const auto& [key, option] : config_.plugin(name_).options) {
    if (!asked_.contains(key)) {
      config_.fail(option.pointer, "unknown key " + quote(key) + suggest(key, known));
    }
  }
  for (const auto& [name, bytes] : config_.plugin(name_).objects) {
    if (!asked_objects_.contains(name)) {
      fail(ErrorCode::config, "the plugin {} takes no object {}{}", name_, quote(name),
           suggest(name, Names(asked_objects_.begin(), asked_objects_.end())));
    }
  }
}

/// An engine takes the kind of steps that its own plugin has. In ABI version 1, only a GPU's took
/// source text.
void TenonRegistry::choose_steps(std::uint32_t abi_version) {
  for (const DeviceState& device : devices_) {
    Backend& backend =
        **std::ranges::find(backends_, &device.backend(), &std::unique_ptr<Backend>::get);
    if (backend.run_program == nullptr) continue;
    bool has_tiles = false;
    bool has_source = false;
    for (const dispatch::KernelRecord& kernel : records_.kernels) {
      if (!same_type(kernel.device.raw(), device.name().raw())) continue;
      has_tiles = has_tiles || kernel.tile != nullptr;
      has_source = has_source || (kernel.source != nullptr && abi_version > 1);
    }
    backend.takes_source = backend.launch != nullptr || has_source;
    backend.takes_tiles = backend.launch == nullptr && (has_tiles || !has_source);
  }
}

void TenonRegistry::destroy_state() noexcept {
  while (!owned_.empty()) owned_.pop_back();
}

std::vector<DeviceState*> TenonRegistry::devices() {
  std::vector<DeviceState*> result;
  result.reserve(devices_.size());
  for (DeviceState& device : devices_) result.push_back(&device);
  return result;
}

void TenonRegistry::own(void* state, void (*destroy)(void*)) {
  if (destroy != nullptr) owned_.push_back(Owned(state, destroy));
}

TenonValue TenonRegistry::option(const TenonOption& option) {
  const std::string& key = *asked_.emplace(required_text(option.name, "an option's name")).first;
  const auto& options = config_.plugin(name_).options;
  const auto found = options.find(key);
  if (found == options.end()) return {};
  const config::Option& given = found->second;
  const auto expected = [&](const std::string& what) {
    config_.fail(given.pointer, "expected " + what + ", not " + given.shown);
  };

  if (option.kind == TENON_KIND_REAL && given.value.kind == TENON_KIND_INTEGER) {
    return detail::box(static_cast<double>(given.value.as.integer));
  }
  if (given.value.kind != option.kind) {
    expected(option.kind == TENON_KIND_BOOL ? "true or false" : detail::describe_kind(option.kind));
  }
  if (option.kind == TENON_KIND_INTEGER && option.minimum != nullptr &&
      given.value.as.integer < *option.minimum) {
    expected(text("an integer of at least {}", *option.minimum));
  }
  if (option.kind != TENON_KIND_TEXT) return given.value;
  Names choices;
  for (const auto* choice = option.choices; choice != nullptr && *choice != nullptr; ++choice) {
    choices.emplace_back(*choice);
  }
  if (!choices.empty() && std::ranges::count(choices, given.text) == 0) {
    config_.fail(given.pointer, "unknown choice " + given.shown + suggest(given.text, choices));
  }
  return detail::box(given.text);
}

const void* TenonRegistry::object(std::string_view name, std::size_t bytes) {
  const auto& objects = config_.plugin(name_).objects;
  const auto found = objects.find(*asked_objects_.emplace(name).first);
  if (found == objects.end()) return nullptr;
  if (found->second.size() != bytes) {
    fail(ErrorCode::config, "the object {} has {} bytes, but the plugin {} expects a type of {}",
         quote(name), found->second.size(), name_, bytes);
  }
  return found->second.data();
}

void TenonRegistry::set_share(const TenonShare& share) {
  if (config_.sharing_plugin != name_) {
    fail(ErrorCode::plugin, "it sets a share, but the config does not give it \"share_node\"");
  }
  if (share.index < 0 || share.index >= share.count || share.processors < 1) {
    fail(ErrorCode::plugin, "there is no share {} of {} with {} processors", share.index,
         share.count, share.processors);
  }
  runtime_.set_share({sizeof(TenonShare), share.index, share.count, share.processors});
}

void TenonRegistry::add(const TenonOp& op) {
  const std::string_view name = records_.ops.emplace_back(op, name_).name;
  const std::size_t dot = name.find('.');
  if (!is_builtin_ && (dot == std::string_view::npos || dot == 0 || name.ends_with('.'))) {
    fail(ErrorCode::plugin, "the op {} needs a vendor in its name, as in \"{}.{}\"", quote(name),
         name_, name);
  }
}

void TenonRegistry::add(const TenonBackend& backend) {
  detail::Owner<void> state(backend.destroy != nullptr ? backend.state : nullptr, backend.destroy);
  auto made = std::make_unique<Backend>(backend);
  state.dismiss();
  made->validate();
  const auto handed_over = std::ranges::find(owned_, backend.state, &Owned::get);
  if (handed_over != owned_.end()) backend_states_.push_back(std::move(*handed_over));
  Backend& added = *backends_.emplace_back(std::move(made));
  for (std::int32_t index = 0; index < added.device_count; ++index) {
    devices_.emplace_back(added, index, config_.plugin(name_).limits);
  }
  added.plugin = name_;
  added.device_type = nullptr;  // It was only lent.
}

void TenonRegistry::add(const TenonFormat& format) {
  const std::string name(required_text(format.name, "a format's name"));
  if (format.load == nullptr) fail(ErrorCode::plugin, "the format {} lacks load", quote(name));
  records_.formats.push_back({name, format.extension != nullptr ? format.extension : "", format});
}

void TenonRegistry::add(const TenonGraphCompiler& compiler) {
  const Device device = device_of_type(compiler.device_type);
  if (compiler.claim == nullptr || compiler.compile == nullptr) {
    fail(ErrorCode::plugin, "its graph compiler lacks claim or compile");
  }
  if (device.type() == any_gpu) {
    fail(ErrorCode::plugin, "a graph compiler is for one type of device, and not for \"gpu\"");
  }
  records_.compilers.emplace_back(name_, device, compiler);
}

void TenonRegistry::note_failure(const TenonError* error) noexcept {
  if (error != nullptr && failure_ == nullptr) {
    failure_.reset(tenon_error_new(tenon_error_code(error), tenon_error_message(error)));
  }
}

namespace {

template <class Body>
TenonError* with_registry(TenonRegistry* registry, const Body& body) {
  TenonError* error = guard([&] { body(required(registry, "registry")); });
  if (registry != nullptr) registry->note_failure(error);
  return error;
}

template <class Record>
TenonError* add_record(TenonRegistry* registry, const Record* record, const char* name) {
  return with_registry(registry, [&](TenonRegistry& own) { own.add(read_sized(record, name)); });
}

}  // namespace

TenonRuntime* tenon_registry_runtime(TenonRegistry* registry) {
  return registry != nullptr ? &registry->runtime() : nullptr;
}

TenonError* tenon_registry_own(TenonRegistry* registry, void* state, void (*destroy)(void*)) {
  return with_registry(registry, [&](TenonRegistry& own) { own.own(state, destroy); });
}

TenonError* tenon_registry_option(TenonRegistry* registry, const TenonOption* option,
                                  TenonValue* result) {
  return with_registry(registry, [&](TenonRegistry& own) {
    required(result, "result") = own.option(read_sized(option, "option"));
  });
}

TenonError* tenon_registry_object(TenonRegistry* registry, const char* name, size_t bytes,
                                  const void** result) {
  return with_registry(registry, [&](TenonRegistry& own) {
    required(result, "result") = own.object(required_text(name, "name"), bytes);
  });
}

TenonError* tenon_registry_set_share(TenonRegistry* registry, const TenonShare* share) {
  return with_registry(registry,
                       [&](TenonRegistry& own) { own.set_share(read_sized(share, "share")); });
}

const TenonShare* tenon_registry_share(TenonRegistry* registry) {
  if (registry == nullptr) return nullptr;
  const auto& share = registry->runtime().settings().share;
  return share ? &*share : nullptr;
}

TenonError* tenon_register_op(TenonRegistry* registry, const TenonOp* op) {
  return add_record(registry, op, "op");
}

TenonError* tenon_register_kernel(TenonRegistry* registry, const TenonKernel* kernel) {
  return add_record(registry, kernel, "kernel");
}

TenonError* tenon_register_copy(TenonRegistry* registry, const TenonCopyHandler* handler) {
  return add_record(registry, handler, "handler");
}

TenonError* tenon_register_backend(TenonRegistry* registry, const TenonBackend* backend) {
  return add_record(registry, backend, "backend");
}

TenonError* tenon_register_format(TenonRegistry* registry, const TenonFormat* format) {
  return add_record(registry, format, "format");
}

TenonError* tenon_register_compiler(TenonRegistry* registry, const TenonGraphCompiler* compiler) {
  return add_record(registry, compiler, "compiler");
}
