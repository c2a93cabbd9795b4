// Tensors with labelled axes, and their contraction by one matmul.
#include "ops/products/terms.hpp"

#include <tenon/ops/views.hpp>

namespace tenon::ops {
namespace {

Tensor with_shape(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : reshape(x, shape);
}

Labels joined(Labels labels, const Labels& second, const Labels& third) {
  for (const std::int64_t label : second) labels.push_back(label);
  for (const std::int64_t label : third) labels.push_back(label);
  return labels;
}

Shape sizes_of(const Term& term, const Labels& labels) {
  Shape sizes;
  for (const std::int64_t label : labels) sizes.push_back(term.tensor.size(term.axis_of(label)));
  return sizes;
}

/// A stack of matrices. It is a copy only if the axes of the rows or the columns do not merge.
Tensor as_matrices(const Term& term, const Labels& batch, const Labels& rows,
                   const Labels& columns) {
  Shape shape = sizes_of(term, batch);
  for (const Labels* group : {&rows, &columns}) {
    shape.push_back(1);
    for (const std::int64_t size : sizes_of(term, *group)) shape[-1] *= size;
  }
  return with_shape(term.arranged(joined(batch, rows, columns)), shape);
}

}  // namespace

Tensor Term::arranged(const Labels& order) const {
  Shape axes;
  Shape shape;
  for (const std::int64_t label : order) {
    const bool is_own = has_label(labels, label);
    if (is_own) axes.push_back(axis_of(label));
    shape.push_back(is_own ? tensor.size(axes[-1]) : 1);
  }
  return with_shape(std::ranges::is_sorted(axes) ? tensor : permute_dims(tensor, axes), shape);
}

Term squeezed(const Tensor& tensor, const Labels& labels) {
  Labels kept;
  Shape shape;
  for (int axis = 0; axis < tensor.ndim(); ++axis) {
    if (tensor.size(axis) == 1) continue;
    kept.push_back(labels[axis]);
    shape.push_back(tensor.size(axis));
  }
  return {with_shape(tensor, shape), kept};
}

Term contract(const Term& a, const Term& b, std::span<const std::int64_t> kept,
              const MatmulOptions& options) {
  Labels batch;
  Labels inner;
  // In the larger tensor's order, so that if one must be copied it is the smaller.
  for (const std::int64_t label : (a.tensor.size() >= b.tensor.size() ? a : b).labels) {
    if (!has_label(a.labels, label) || !has_label(b.labels, label)) continue;
    (has_label(kept, label) ? batch : inner).push_back(label);
  }
  const auto own_labels = [](const Term& term, const Term& other) {
    Labels own;
    for (const std::int64_t label : term.labels) {
      if (!has_label(other.labels, label)) own.push_back(label);
    }
    return own;
  };
  const Labels rows = own_labels(a, b);
  const Labels columns = own_labels(b, a);
  const Shape shape = joined(sizes_of(a, batch), sizes_of(a, rows), sizes_of(b, columns));
  const Tensor product =
      matmul(as_matrices(a, batch, rows, inner), as_matrices(b, batch, inner, columns), options);
  return {with_shape(product, shape), joined(batch, rows, columns)};
}

}  // namespace tenon::ops
