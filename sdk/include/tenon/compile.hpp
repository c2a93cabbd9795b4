// Compiling a function of tensors, so that its elementwise work runs in one pass over memory.
#pragma once

#include <atomic>
#include <tenon/detail/function_call.hpp>

namespace tenon {

struct CompileOptions {
  /// How many graphs are kept, or 0 for as many as fit in 64 MiB and at least 16. The one
  /// that has gone unused the longest makes room.
  std::size_t cache_size = 0;
};

template <class Function>
class Compiled;

/// A function that computes the same, and has the same gradients, from a graph of the ops that
/// `function` calls. That runs once for each new combination of its arguments' shapes, dtypes,
/// devices and need for gradients, on placeholders that have no elements.
///
/// C++ values are frozen then. Tensors that it closes over are read, and may be written, at each
/// call. Reading a value and sizes that depend on the data are errors.
template <class Function>
Compiled<Function> compile(Function function, const CompileOptions& options = {});

/// The same, but only the inputs and random draws are kept for a backward pass, which computes the
/// rest again. The function may write only into tensors that it makes.
template <class Function>
Compiled<Function> recompute(Function function, const CompileOptions& options = {});

/// What `compile` returns. Copies share their graphs, and any number of threads may call it.
template <class Function>
class Compiled {
 public:
  /// Takes tensors and std::vectors of them, and returns what the function returns.
  template <detail::TensorOrList... Arguments>
  auto operator()(const Arguments&... arguments) const {
    detail::FunctionCall call(function_, arguments...);
    const TenonFunctionCall raw = call.raw();
    return detail::unflatten<typename decltype(call)::Result>(
        detail::result_of<tenon_compiled_call>(graphs_.get(), &raw));
  }

 private:
  template <class Other>
  friend Compiled<Other> compile(Other function, const CompileOptions& options);
  template <class Other>
  friend Compiled<Other> recompute(Other function, const CompileOptions& options);

  Compiled(Function function, const TenonCompileOptions& options)
      : function_(std::move(function)), graphs_(detail::result_of<tenon_compiled_new>(&options)) {}

  mutable Function function_;
  detail::Handle<TenonCompiled, tenon_compiled_retain, tenon_compiled_release> graphs_;
};

template <class Function>
Compiled<Function> compile(Function function, const CompileOptions& options) {
  return {std::move(function), {sizeof(TenonCompileOptions), options.cache_size, 0}};
}

template <class Function>
Compiled<Function> recompute(Function function, const CompileOptions& options) {
  return {std::move(function), {sizeof(TenonCompileOptions), options.cache_size, 1}};
}

/// While it lasts, this thread's compiled functions and graphs fail with ErrorCode::stopped,
/// between two ops, if the flag is set. Any thread or a signal handler may set it.
class StopScope {
 public:
  explicit StopScope(const std::atomic<bool>& flag) noexcept
      : before_(tenon_set_stop_flag(reinterpret_cast<const std::uint8_t*>(&flag))) {}
  explicit StopScope(const std::atomic<bool>&& flag) = delete;
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope() { tenon_set_stop_flag(before_); }

 private:
  static_assert(sizeof(std::atomic<bool>) == 1);
  const std::uint8_t* before_;
};

}  // namespace tenon
