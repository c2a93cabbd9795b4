// Term: a value of a graph, seen as the expression that computes it, for matching patterns.
#include "graph/simplify/terms.hpp"

#include <cmath>
#include <tenon/ops/views.hpp>

namespace tenon::graph {

const Node* Term::node() const {
  if (!*this || expressions_->producers[id_] == no_node) return nullptr;
  return &expressions_->graph.nodes[expressions_->producers[id_]];
}

std::optional<double> Term::number() const {
  if (!*this || !value().constant.defined() || !dtypes::floating.contains(value().dtype)) return {};
  const core::TensorState& own = core::state(value().constant);
  for (int axis = 0; axis < own.rank; ++axis) {
    if (own.shape[axis] != 1 && (own.shape[axis] == 0 || own.strides[axis] != 0)) return {};
  }
  return core::view(own, own.type(), {}, nullptr).item<double>();
}

std::pair<Term, double> Term::shifted() const {
  for (const std::size_t side : {0, 1}) {
    if (const auto shift = input<"add">(side).number()) return {input<"add">(1 - side), *shift};
  }
  return {};
}

bool Factors::has_coefficient(double expected) const {
  return std::abs(coefficient - expected) <= 1e-5 * expected;
}

bool Factors::is_power(Term base, std::size_t exponent) const {
  return radicands.empty() && factors.size() == exponent &&
         std::cmp_equal(std::ranges::count(factors, base), exponent);
}

void Factors::add(Term term, int depth) {
  constexpr int deepest = 4;
  if (const auto number = term.number()) {
    coefficient *= *number;
    return;
  }
  if (depth == deepest || (depth != 0 && !term.is_private())) return factors.push_back(term);
  const Term divisor = term.input<"divide">(1);
  if (const Term left = term.input<"multiply">()) {
    add(left, depth + 1);
    add(term.input<"multiply">(1), depth + 1);
  } else if (const Term base = term.input<"square">()) {
    factors.insert(factors.end(), 2, base);
  } else if (const auto number = divisor.number()) {
    add(term.input<"divide">(), depth + 1);
    coefficient /= *number;
  } else if (const Term divisor_radicand = divisor.input<"sqrt">()) {
    add(term.input<"divide">(), depth + 1);
    radicands.push_back(divisor_radicand);
  } else if (const Term inverted = term.input<"reciprocal">().input<"sqrt">()) {
    radicands.push_back(inverted);
  } else if (const Term radicand = term.input<"rsqrt">()) {
    radicands.push_back(radicand);
  } else {
    factors.push_back(term);
  }
}

}  // namespace tenon::graph
