// Registry: what a plugin adds to a runtime, and the two ways to get one.
#pragma once

#include <cstring>
#include <list>
#include <optional>
#include <string>
#include <tenon/detail/submit.hpp>
#include <tenon/plugin/op.hpp>
#include <vector>

namespace tenon {

/// What a plugin accepts for one of its config keys.
struct OptionLimits {
  /// For an integer.
  std::int64_t minimum = INT64_MIN;
  /// For text. Empty allows any.
  std::vector<std::string> choices{};
};

/// This process's part of a machine on which several work together.
struct Share {
  /// Its place among them, which chooses its default device.
  std::int32_t index = 0;
  /// How many they are.
  std::int32_t count = 1;
  /// How many it may keep busy.
  std::int64_t processors = 1;
};

/// Collects one plugin's registrations, which take effect all together or not at all.
class Registry {
 public:
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry() = default;

  /// Runs `body` on a C registry. It is what a TenonPlugin's `initialize` does.
  template <class Body>
  static TenonError* fill(TenonRegistry* raw, const Body& body) noexcept {
    return guard([&] {
      Registry registry(raw);
      body(registry);
      for (OpBuilder& op : registry.ops_) op.submit();
    });
  }

  /// The C handle, for tenon_register_backend and tenon_register_copy.
  [[nodiscard]] TenonRegistry* raw() const noexcept { return raw_; }
  /// Do not keep it: the runtime owns the plugin, and would then never end.
  [[nodiscard]] Runtime runtime() const noexcept {
    return Runtime::share(tenon_registry_runtime(raw_));
  }

  /// Starts an op. Its name is "vendor.name", and its doc one line.
  OpBuilder& op(std::string name, std::string doc) {
    return ops_.emplace_back(OpBuilder(raw_, std::move(name), std::move(doc)));
  }

  /// Adds a kernel to an op of any plugin. See OpBuilder::kernel.
  template <class... Types, class Function>
  void kernel(const std::string& op, const std::string& device_type, const Function& function,
              const KernelOptions& options = {}) {
    detail::add_kernels<Types...>(raw_, op, device_type, function, options);
  }

  /// Adds a GPU step to an elementwise op of any plugin. See OpBuilder::gpu_source.
  void gpu_source(const std::string& op, const std::string& text,
                  const KernelOptions& options = {}) {
    source(op, "gpu", text, options);
  }

  /// Adds a step in the language of a backend's own engine, which gets `text` as it is.
  void source(const std::string& op, const std::string& device_type, const std::string& text,
              const KernelOptions& options = {}) {
    detail::add_source(raw_, op, device_type, text, options);
  }

  /// Makes state for this plugin in this runtime, which ends with it.
  template <class T, class... Arguments>
  T& own(Arguments&&... arguments) {
    return detail::own<T>(raw_, std::forward<Arguments>(arguments)...);
  }

  /// A bool, number or text from this plugin's part of the config. Keys that the plugin never asks
  /// for are errors.
  template <class T>
  [[nodiscard]] std::optional<T> option(const char* name, const OptionLimits& limits = {}) const {
    const detail::Array<const char*> choices(limits.choices.size() + 1);
    const char** next = choices.data();
    for (const std::string& choice : limits.choices) *next++ = choice.c_str();
    const TenonOption option{sizeof(TenonOption), name, detail::kind_of<T>(), &limits.minimum,
                             choices.data()};
    return detail::unbox<std::optional<T>>(detail::result_of<tenon_registry_option>(raw_, &option),
                                           name);
  }

  /// One of the host's RuntimeOptions::objects. Those that the plugin never asks for are errors.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  [[nodiscard]] std::optional<T> object(const char* name) const {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is often a pointer.
    constexpr std::size_t size = sizeof(T);
    const void* bytes = detail::result_of<tenon_registry_object>(raw_, name, size);
    if (bytes == nullptr) return {};
    std::memcpy(static_cast<void*>(&value), bytes, size);
    return value;
  }

  /// For the plugin under which the config sets "share_node", and which so starts first.
  void set_share(const Share& share) {
    const TenonShare raw{sizeof(TenonShare), share.index, share.count, share.processors};
    check(tenon_registry_set_share(raw_, &raw));
  }
  /// For a backend: what that plugin has said, if the machine is shared.
  [[nodiscard]] std::optional<Share> share() const noexcept {
    const TenonShare* raw = tenon_registry_share(raw_);
    if (raw == nullptr) return {};
    return Share{raw->index, raw->count, raw->processors};
  }

 private:
  explicit Registry(TenonRegistry* raw) noexcept : raw_(raw) {}

  TenonRegistry* raw_;
  std::list<OpBuilder> ops_;
};

/// Extends a runtime from the host, with no shared object: runs `body(Registry&)` as a plugin.
template <class Body>
void add_plugin(const Runtime& runtime, const std::string& name, Body body) {
  const auto initialize = [](void* state, TenonRegistry* registry) {
    return Registry::fill(registry, *static_cast<Body*>(state));
  };
  const TenonPlugin plugin{
      sizeof(TenonPlugin), TENON_ABI_VERSION, name.c_str(), "", initialize, &body, nullptr};
  check(tenon_runtime_add_plugin(runtime.raw(), &plugin));
}

}  // namespace tenon

/// Defines a plugin's entry point. The block that follows runs once for each runtime, with a
/// `tenon::Registry&` named by the third argument.
#define TENON_PLUGIN(name, version, registry) TENON_DETAIL_PLUGIN(name, version, nullptr, registry)

/// The same for a plugin that only supplies the type of device that is also its name. The block
/// then waits until such a device is wanted, so a host that uses none never opens a driver.
/// Threads that want it at once may each run the block, and the first to finish wins.
#define TENON_DEVICE_PLUGIN(name, version, registry) \
  TENON_DETAIL_PLUGIN(name, version, name, registry)

#define TENON_DETAIL_PLUGIN(name, version, device_type, registry)                                  \
  static void tenon_plugin_body(::tenon::Registry&);                                               \
  const TenonPlugin* tenon_plugin(void) {                                                          \
    static constexpr TenonPlugin plugin{                                                           \
        sizeof(TenonPlugin),                                                                       \
        TENON_ABI_VERSION,                                                                         \
        name,                                                                                      \
        version,                                                                                   \
        [](void*, TenonRegistry* raw) { return ::tenon::Registry::fill(raw, tenon_plugin_body); }, \
        nullptr,                                                                                   \
        device_type};                                                                              \
    return &plugin;                                                                                \
  }                                                                                                \
  static void tenon_plugin_body(::tenon::Registry& registry)  // NOLINT(bugprone-macro-parentheses)
