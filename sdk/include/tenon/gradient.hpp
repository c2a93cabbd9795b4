// Reverse-mode gradients. For a real loss L and z = x + iy, the gradient is dL/dx + i dL/dy.
#pragma once

#include <tenon/call.hpp>
#include <vector>

namespace tenon {

struct BackwardOptions {
  /// The gradient of the loss by the output. It can be left out for a real output of one element.
  Tensor gradient{};
  /// Keeps the saved values, which a pass otherwise frees as it goes, for another pass.
  bool retain_graph = false;
  /// Records the pass itself, so that its results can be differentiated. It retains the graph.
  bool create_graph = false;
};

/// Whether this thread records gradients, as it does outside any scope.
inline bool grad_enabled() noexcept { return tenon_grad_enabled() != 0; }

namespace detail {

template <bool enabled>
class RecordingScope {
 public:
  [[nodiscard]] RecordingScope() noexcept : before_(tenon_set_grad_enabled(enabled ? 1 : 0)) {}
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope() { tenon_set_grad_enabled(before_); }

 private:
  std::int32_t before_;
};

template <class Body>
void with_pass(const Tensor& output, const BackwardOptions& options, const Body& body) {
  TenonTensor* const tensor = output.raw();
  TenonTensor* const gradient = options.gradient.raw();
  TenonBackward pass{sizeof(TenonBackward), &tensor, &gradient, 1, 0};
  if (options.retain_graph) pass.flags |= TENON_BACKWARD_RETAIN_GRAPH;
  if (options.create_graph) pass.flags |= TENON_BACKWARD_CREATE_GRAPH;
  check(body(&pass));
}

}  // namespace detail

/// Switches the recording of gradients off, for this thread, while the scope lasts.
using NoGradScope = detail::RecordingScope<false>;
/// Switches it on again, as for a derivative inside a NoGradScope.
using GradScope = detail::RecordingScope<true>;

/// The gradient of `output` by each of `inputs`, without touching any leaf's `grad`. It is zeros
/// for an input on which the output does not depend.
inline std::vector<Tensor> grad(const Tensor& output, const std::vector<Tensor>& inputs,
                                const BackwardOptions& options = {}) {
  std::vector<Tensor> gradients(inputs.size());
  const detail::Array<TenonTensor*> results(inputs.size());
  detail::with_pass(output, options, [&](const TenonBackward* pass) {
    return tenon_grad(pass, detail::handles(inputs).data(), inputs.size(), results.data());
  });
  for (std::size_t i = 0; i < results.size(); ++i) gradients[i] = Tensor::adopt(results.data()[i]);
  return gradients;
}

inline void Tensor::backward() const { backward({}); }

inline void Tensor::backward(const BackwardOptions& options) const {
  detail::with_pass(*this, options, tenon_backward);
}

inline Tensor Tensor::detach() const { return detail::invoke<"detach">({detail::box(*this)}); }

}  // namespace tenon
