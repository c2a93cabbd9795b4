// Runtime: the owner of plugins, tables, threads and memory, and the maker of tensors.
#pragma once

#include <tenon/c/runtime.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <tenon/call.hpp>
#include <tenon/index.hpp>
#include <vector>

namespace tenon {

namespace detail {

template <class Range>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

}  // namespace detail

/// A copy of a value that the host hands to a plugin, such as `{"mpi", "communicator", comm}`.
class HostObject {
 public:
  template <class T>
    requires std::is_trivially_copyable_v<T>
  HostObject(std::string plugin, std::string name, const T& value)
      : plugin_(std::move(plugin)),
        name_(std::move(name)),
        bytes_(reinterpret_cast<const char*>(&value), reinterpret_cast<const char*>(&value + 1)) {}

  /// The C form, which points into this object.
  [[nodiscard]] TenonObject raw() const {
    return {detail::whole_text(plugin_), detail::whole_text(name_), bytes_.data(), bytes_.size()};
  }

 private:
  std::string plugin_;
  std::string name_;
  std::string bytes_;
};

struct RuntimeOptions {
  /// Plugin files that take precedence over those in the plugin folders. A failure is an error.
  std::vector<std::string> plugins{};
  /// A function that receives each warning's text, from any thread. By default they go to standard
  /// error.
  detail::Callback<const char*> log{};
  /// Each one's plugin must start and take it, unless the config disables that plugin.
  std::vector<HostObject> objects{};
};

struct WrapOptions {
  /// In elements. Row-major if left out.
  Strides strides{};
  /// A function that runs once no tensor uses the memory. It does not run if `wrap` fails.
  detail::Callback<> deleter{};
  /// Where the memory is.
  Device device = Cpu{};
};

struct LinspaceOptions {
  /// With false, the numbers end one step short of `stop`.
  bool endpoint = true;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

struct EyeOptions {
  /// By default as many as there are rows.
  std::optional<std::int64_t> n_cols{};
  /// How far the diagonal lies above the main one.
  std::int64_t k = 0;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// One device's memory.
struct MemoryStatistics {
  /// Held by live tensors.
  std::uint64_t used_bytes = 0;
  /// The highest that `used_bytes` has been.
  std::uint64_t peak_bytes = 0;
  /// Free, but kept for reuse.
  std::uint64_t cached_bytes = 0;
  /// The bound on used plus cached bytes, or UINT64_MAX.
  std::uint64_t limit_bytes = 0;
  /// Blocks that came from the backend.
  std::uint64_t allocations = 0;
  /// Blocks that came from the cache.
  std::uint64_t reuses = 0;
};

/// Copies share one runtime, which ends when they and its tensors are gone. Any number of threads
/// may use it. Where a dtype or device is left out, the config's default is used.
class Runtime {
 public:
  /// Starts a runtime with the default config.
  Runtime() : Runtime(RuntimeOptions{}) {}
  explicit Runtime(const RuntimeOptions& options) : Runtime(nullptr, nullptr, options) {}

  /// Starts a runtime as a JSON config file says.
  static Runtime from_file(const std::string& path, const RuntimeOptions& options = {}) {
    return {detail::whole_text(path), nullptr, options};
  }
  /// Starts a runtime as the text of a JSON config says.
  static Runtime from_json(const std::string& text, const RuntimeOptions& options = {}) {
    return {nullptr, detail::whole_text(text), options};
  }
  /// Adds a reference to a runtime from the C ABI.
  static Runtime share(TenonRuntime* runtime) noexcept { return Runtime(Handle::share(runtime)); }
  /// The C handle, borrowed.
  [[nodiscard]] TenonRuntime* raw() const noexcept { return handle_.get(); }

  /// Loads one more plugin, also while other threads compute.
  void load_plugin(const std::string& path) const {
    check(tenon_runtime_load_plugin(raw(), detail::whole_text(path)));
  }

  /// Plugins, devices and defaults as JSON: what `tenon info --json` prints.
  [[nodiscard]] std::string info() const {
    return detail::take_text(detail::result_of<tenon_runtime_info>(raw()));
  }
  /// Every op as JSON: what `tenon ops --json` prints.
  [[nodiscard]] std::string ops() const {
    return detail::take_text(detail::result_of<tenon_runtime_ops>(raw()));
  }
  [[nodiscard]] Device default_device() const {
    return Device(tenon_runtime_default_device(raw()));
  }
  /// The config's "floating" dtype.
  [[nodiscard]] DType default_dtype() const {
    return DType{tenon_runtime_default_dtype(raw(), TENON_KIND_REAL)};
  }

  [[nodiscard]] MemoryStatistics memory_statistics(const std::optional<Device>& device = {}) const {
    auto own = detail::sized<TenonMemoryStatistics>();
    check(tenon_memory_statistics(raw(), raw_device(device), &own));
    return {own.used_bytes,  own.peak_bytes,  own.cached_bytes,
            own.limit_bytes, own.allocations, own.reuses};
  }
  /// Gives a device's cached memory back to its backend.
  void trim_memory(const std::optional<Device>& device = {}) const {
    check(tenon_memory_trim(raw(), raw_device(device)));
  }

  /// Calls any op by name, also one without tensor inputs.
  std::vector<Tensor> call(const std::string& op, const Inputs& inputs = {},  // NOLINT(*-nodiscard)
                           const Attributes& attributes = {}) const {
    return detail::call_by_name(raw(), op, inputs, attributes);
  }

  /// A row-major tensor whose elements are not initialised.
  [[nodiscard]] Tensor empty(const Shape& shape, std::optional<DType> dtype = {},
                             const std::optional<Device>& device = {}) const {
    return Tensor::adopt(detail::result_of<tenon_tensor_empty>(
        raw(), static_cast<TenonDType>(dtype ? *dtype : default_dtype()),
        static_cast<std::int32_t>(shape.size()), shape.data(), raw_device(device)));
  }
  /// A tensor filled with `fill_value`, by default in the config's dtype for its kind.
  [[nodiscard]] Tensor full(const Shape& shape, Scalar fill_value, std::optional<DType> dtype = {},
                            const std::optional<Device>& device = {}) const {
    using detail::box;
    return detail::create<"full">(raw(), {{"shape", box(shape)},
                                          {"fill_value", fill_value.raw()},
                                          {"dtype", box(dtype)},
                                          {"device", box(device)}});
  }
  [[nodiscard]] Tensor zeros(const Shape& shape, std::optional<DType> dtype = {},
                             const std::optional<Device>& device = {}) const {
    return full(shape, 0.0, dtype, device);
  }
  [[nodiscard]] Tensor ones(const Shape& shape, std::optional<DType> dtype = {},
                            const std::optional<Device>& device = {}) const {
    return full(shape, 1.0, dtype, device);
  }

  /// The numbers from `start` up to, but without, `stop`. They are integers if all three are.
  [[nodiscard]] Tensor arange(Scalar start, Scalar stop, Scalar step = 1,
                              std::optional<DType> dtype = {},
                              const std::optional<Device>& device = {}) const;
  /// The same from 0.
  [[nodiscard]] Tensor arange(Scalar stop, std::optional<DType> dtype = {},
                              const std::optional<Device>& device = {}) const;
  /// `num` evenly spaced numbers from `start` to `stop`.
  [[nodiscard]] Tensor linspace(Scalar start, Scalar stop, std::int64_t num,
                                const LinspaceOptions& options = {}) const;
  /// A matrix of zeros, but for ones on a diagonal.
  [[nodiscard]] Tensor eye(std::int64_t n_rows, const EyeOptions& options = {}) const;

  /// A 1-d tensor with a copy of `values`, by default in their own dtype.
  template <Element T>
  [[nodiscard]] Tensor asarray(std::initializer_list<T> values, std::optional<DType> dtype = {},
                               const std::optional<Device>& device = {}) const {
    return asarray<std::initializer_list<T>>(values, dtype, device);
  }
  template <class Range>
    requires Element<detail::ElementOf<const Range>>
  [[nodiscard]] Tensor asarray(const Range& values, std::optional<DType> dtype = {},
                               const std::optional<Device>& device = {}) const {
    const auto source = static_cast<TenonDType>(dtype_of<detail::ElementOf<const Range>>);
    Tensor result = empty({std::size(values)}, dtype.value_or(DType{source}), device);
    check(tenon_tensor_write(result.raw(), source, std::data(values)));
    return result;
  }

  /// A tensor over the host's memory, without a copy. With const elements it is read-only.
  template <Element T>
  [[nodiscard]] Tensor wrap(T* data, const Shape& shape, WrapOptions options = {}) const {
    return wrap(data, dtype_of<T>, shape, std::move(options));
  }
  /// The same for a std::vector, std::array or std::span, in which all elements must lie.
  template <class Range>
    requires std::is_class_v<Range> && Element<detail::ElementOf<Range>>
  [[nodiscard]] Tensor wrap(Range& elements, const Shape& shape, WrapOptions options = {}) const {
    // Tried first without the deleter, which must not run after a failure.
    const Tensor trial = wrap(std::data(elements), shape, {options.strides, {}, options.device});
    const Tensor reach = trial.storage();
    if (reach.raw()->data != trial.raw()->data ||
        std::cmp_greater(reach.size(), std::size(elements))) {
      throw Error(ErrorCode::out_of_range,
                  "wrap: the shape " + to_string(shape) + " with the strides " +
                      to_string(trial.strides()) + " leaves the " +
                      std::to_string(std::size(elements)) + " elements given");
    }
    return wrap(std::data(elements), shape, std::move(options));
  }
  /// The same for a dtype that is known only at run time.
  [[nodiscard]] Tensor wrap(void* data, DType dtype, const Shape& shape,
                            WrapOptions options = {}) const {
    return borrow(data, dtype, shape, std::move(options), 0);
  }
  [[nodiscard]] Tensor wrap(const void* data, DType dtype, const Shape& shape,
                            WrapOptions options = {}) const {
    return borrow(const_cast<void*>(data), dtype, shape, std::move(options),
                  TENON_TENSOR_READ_ONLY);
  }

  friend bool operator==(const Runtime& a, const Runtime& b) noexcept { return a.raw() == b.raw(); }

 private:
  using Handle = detail::Handle<TenonRuntime, tenon_runtime_retain, tenon_runtime_release>;

  explicit Runtime(Handle handle) noexcept : handle_(std::move(handle)) {}

  Runtime(const char* path, const char* text, const RuntimeOptions& options) {
    const detail::Array<const char*> plugins(options.plugins, detail::whole_text);
    const detail::Array<TenonObject> objects(options.objects,
                                             [](const HostObject& object) { return object.raw(); });
    auto raw_options = detail::sized<TenonRuntimeOptions>();
    raw_options.config_path = path;
    raw_options.config_text = text;
    raw_options.plugin_paths = plugins.data();
    raw_options.plugin_count = plugins.size();
    raw_options.objects = objects.data();
    raw_options.object_count = objects.size();
    if (auto log = options.log) {
      raw_options.log = decltype(log)::call;
      raw_options.log_destroy = decltype(log)::destroy;
      raw_options.log_state = log.take();
    }
    handle_ = Handle(detail::result_of<tenon_runtime_new>(&raw_options));
  }

  static const TenonDevice* raw_device(const std::optional<Device>& device) {
    return device ? &device->raw() : nullptr;
  }

  Tensor borrow(void* data, DType dtype, const Shape& shape, WrapOptions options,
                std::uint32_t flags) const {
    using Deleter = detail::Callback<>;
    if (!options.strides.empty() && options.strides.size() != shape.size()) {
      throw Error(ErrorCode::shape, "wrap: the strides " + to_string(options.strides) +
                                        " do not have one entry for each axis of " +
                                        to_string(shape));
    }
    const TenonLayout layout{sizeof(TenonLayout), static_cast<TenonDType>(dtype),
                             static_cast<std::int32_t>(shape.size()), shape.data(),
                             options.strides.empty() ? nullptr : options.strides.data()};
    TenonLoan loan{sizeof(TenonLoan), data, &options.device.raw(), flags, nullptr, nullptr};
    if (options.deleter) {
      loan.deleter_state = options.deleter.take();
      loan.deleter = [](void* deleter) {
        Deleter::call(deleter);
        Deleter::destroy(deleter);
      };
    }
    detail::Owner<void> deleter(loan.deleter_state, Deleter::destroy);
    Tensor result = Tensor::adopt(detail::result_of<tenon_tensor_wrap>(raw(), &layout, &loan));
    deleter.dismiss();
    return result;
  }

  Handle handle_;
};

inline Runtime Tensor::runtime() const { return Runtime::share(get().runtime); }

/// Writes one number into every element of `target`.
template <Element T>
void copy(const Tensor& target, const T& number) {
  copy(target, target.runtime().full({}, number, target.dtype(), Cpu{}));
}
template <Element T>
void copy(Tensor&& target, const T& number) {
  copy(std::as_const(target), number);
  detail::Selection::write_back(target);
}

}  // namespace tenon
