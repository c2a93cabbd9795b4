// einsum's definition: diagonals and sums within each operand, then contractions of pairs.
#include "ops/products/einsum.hpp"

#include <map>
#include <tenon/ops/arithmetic.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/reductions.hpp>
#include <tenon/ops/views.hpp>

#include "core/error.hpp"
#include "ops/products/order.hpp"
#include "ops/products/subscripts.hpp"
#include "ops/products/terms.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

using core::fail;

/// The subscripts, fitted to the operands' shapes. The axes under an ellipsis are labelled from 0,
/// starting with the last, and the letters follow.
class Equation {
 public:
  Equation(const Subscripts& subscripts, const std::vector<Tensor>& tensors) {
    if (subscripts.operands.size() != tensors.size()) {
      fail(ErrorCode::invalid_argument, "the subscripts are for {} operands, but there are {}",
           subscripts.operands.size(), tensors.size());
    }
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      broadcast_rank_ = std::max(broadcast_rank_, unnamed_axes(subscripts, tensors, i));
    }
    sizes.resize(broadcast_rank_, 1);
    operands.reserve(tensors.size());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      operands.push_back(labels_of(subscripts.operands[i], unnamed_axes(subscripts, tensors, i)));
      note_sizes(i, tensors[i].shape());
    }
    if (broadcast_rank_ > 0 && !subscripts.result.ellipsis) {
      fail(ErrorCode::shape, R"(an operand has axes under "...", so the result needs a "..." too)");
    }
    result = labels_of(subscripts.result, broadcast_rank_);
  }

  std::vector<Labels> operands;
  Labels result;
  std::vector<std::int64_t> sizes;  ///< Of each label.

 private:
  static std::size_t unnamed_axes(const Subscripts& subscripts, const std::vector<Tensor>& tensors,
                                  std::size_t index) {
    const auto& [labels, ellipsis] = subscripts.operands[index];
    const auto rank = static_cast<std::size_t>(tensors[index].ndim());
    if (ellipsis ? rank < labels.size() : rank != labels.size()) {
      fail(ErrorCode::shape, "operand {} has the shape {}, but its subscript names {} axes", index,
           tensors[index].shape(), labels.size());
    }
    return rank - labels.size();
  }

  Labels labels_of(const Subscript& subscript, std::size_t unnamed) {
    Labels labels;
    for (std::size_t i = 0; i <= subscript.labels.size(); ++i) {
      while (subscript.ellipsis == i && unnamed > 0) {
        labels.push_back(static_cast<std::int64_t>(--unnamed));
      }
      if (i == subscript.labels.size()) break;
      const auto [place, is_new] = numbers_.try_emplace(subscript.labels[i], sizes.size());
      if (is_new) sizes.push_back(1);
      labels.push_back(place->second);
    }
    return labels;
  }

  void note_sizes(std::size_t index, const Shape& shape) {
    const Labels& labels = operands[index];
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      const std::int64_t label = labels[axis];
      const std::int64_t first = shape[std::ranges::find(labels, label) - labels.begin()];
      if (shape[axis] != first) {
        fail(ErrorCode::shape,
             "operand {} repeats {} for axes of the sizes {} and {}, which differ", index,
             name_of(label), first, shape[axis]);
      }
      if (sizes[label] == 1) sizes[label] = first;
      if (first != 1 && first != sizes[label]) {
        fail(ErrorCode::shape, "{} has the size {} in operand {}, but {} in an earlier one",
             name_of(label), first, index, sizes[label]);
      }
    }
  }

  [[nodiscard]] std::string name_of(std::int64_t label) const {
    for (const auto& [letter, number] : numbers_) {
      if (number == label) return quote_label(letter);
    }
    return core::text("axis {} of \"...\"", -1 - label);
  }

  std::size_t broadcast_rank_ = 0;
  std::map<char32_t, std::int64_t> numbers_;
};

/// Takes diagonals until no label is repeated.
Term without_repeats(Term term) {
  for (std::int64_t second = 1; second < std::ssize(term.labels); ++second) {
    const std::int64_t label = term.labels[second];
    const std::int64_t first = term.axis_of(label);
    if (first == second) continue;
    Labels labels;
    for (std::int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
      if (axis != first && axis != second) labels.push_back(term.labels[axis]);
    }
    labels.push_back(label);
    return without_repeats({diagonal(moveaxis(term.tensor, {first, second}, {-2, -1})), labels});
  }
  return term;
}

/// Sums over the labels that are used here alone.
Term without_private_labels(const Term& term, const std::vector<int>& uses) {
  Shape axes;
  Labels labels;
  for (const std::int64_t label : term.labels) {
    if (uses[label] == 1) {
      axes.push_back(term.axis_of(label));
    } else {
      labels.push_back(label);
    }
  }
  if (axes.empty()) return term;
  const Tensor& x = term.tensor;
  return {x.dtype() == DType::bool_ ? any(x, axes) : sum(x, axes, {.dtype = x.dtype()}), labels};
}

Term contract_pair(const Term& a, const Term& b, const LabelSet& kept) {
  const auto is_kept = [&](std::int64_t label) { return has_label(kept, label); };
  if (!std::ranges::all_of(a.labels, is_kept) || a.tensor.dtype() == DType::bool_) {
    return contract(a, b, kept);
  }
  Labels labels = a.labels;
  for (const std::int64_t label : b.labels) {
    if (!has_label(labels, label)) labels.push_back(label);
  }
  return {multiply(a.arranged(labels), b.arranged(labels)), labels};
}

LabelSet set_of(const Labels& labels) {
  LabelSet set = labels;
  std::ranges::sort(set);
  return set;
}

}  // namespace

Tensor einsum_definition(const std::vector<Tensor>& operands, std::string_view subscripts) {
  const Equation equation(parse_subscripts(subscripts), operands);
  // Starting from the highest dtype makes the result independent of the operands' order.
  DType dtype = std::ranges::max(operands, {}, &Tensor::dtype).dtype();
  for (const Tensor& x : operands) dtype = result_type(dtype, x.dtype());

  std::vector<Term> terms;
  terms.reserve(2 * operands.size());
  std::vector<int> uses(equation.sizes.size());
  for (const std::int64_t label : equation.result) ++uses[label];
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Term& term =
        terms.emplace_back(without_repeats(squeezed(operands[i], equation.operands[i])));
    for (const std::int64_t label : term.labels) ++uses[label];
  }

  // A single product rounds once by itself. Partial results need more than 16 bits.
  const bool has_parts = terms.size() > 2 || std::ranges::count(uses, 1) != 0;
  for (Term& term : terms) {
    term.tensor =
        converted(converted(term.tensor, dtype), has_parts ? working_dtype(dtype) : dtype);
  }

  std::vector<LabelSet> sets;
  sets.reserve(terms.size());
  for (Term& term : terms) {
    term = without_private_labels(term, uses);
    sets.push_back(set_of(term.labels));
  }
  for (const auto& [first, second, kept] :
       contraction_order(std::move(sets), set_of(equation.result), equation.sizes)) {
    // Moving them out frees each partial result as soon as it is used.
    const Term a = std::move(terms[first]);
    const Term b = std::move(terms[second]);
    terms.push_back(contract_pair(a, b, kept));
  }
  return converted(terms.back().arranged(equation.result), dtype);
}

}  // namespace tenon::ops
