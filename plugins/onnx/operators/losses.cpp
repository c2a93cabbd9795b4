// Losses.
#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

Tensor likelihood_loss(const Call& c, const Tensor& logarithms) {
  const Tensor target = c[1];
  const Tensor counts = c.find("ignore_index") != nullptr
                            ? target != c.integer("ignore_index")
                            : c.full(target.shape(), true, DType::bool_);
  // A negative class is out of range, and not counted from the end.
  const Tensor classes = where(counts, where(target < 0, logarithms.size(1), target), 0);
  const Tensor own = c.has(2) ? take(widened(c[2]), classes) : c.full({}, 1, logarithms.dtype());
  const Tensor losses =
      where(counts, -squeeze(take_along_axis(logarithms, expand_dims(classes, 1), 1), 1) * own, 0);
  const std::size_t reduction = c.choice("reduction", {"mean", "sum", "none"});
  if (reduction == 2) return converted(losses, c[0].dtype());
  return converted(reduction == 1 ? sum(losses) : sum(losses) / sum(where(counts, own, 0)),
                   c[0].dtype());
}

Items cross_entropy_loss(const Call& c) {
  const Tensor logarithms = log_softmax(widened(c[0]), 1);
  return {likelihood_loss(c, logarithms), converted(logarithms, c[0].dtype())};
}

}  // namespace

void add_losses(Table& table) {
  table.add("NegativeLogLikelihoodLoss",
            [](const Call& c) { return likelihood_loss(c, widened(c[0])); }, {.settings = {2}});
  table.add("SoftmaxCrossEntropyLoss", cross_entropy_loss, {.settings = {2}});
}

}  // namespace tenon::onnx
