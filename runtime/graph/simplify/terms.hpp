// Term: a value of a graph, seen as the expression that computes it, for matching patterns.
#pragma once

#include <tenon/call.hpp>
#include <tenon/detail/unbox.hpp>

#include "graph/ir/graph.hpp"

namespace tenon::graph {

/// A graph whose nodes are being added one by one.
struct Expressions {
  Graph& graph;
  /// For each value, the position of its node or `no_node`, and how often it is read.
  std::vector<std::size_t> producers;
  std::vector<std::uint32_t> uses;
};

/// It may be none, and then so is all that is asked of it, so a match is one chain of calls.
class Term {
 public:
  Term() = default;
  Term(const Expressions& expressions, ValueId id) : expressions_(&expressions), id_(id) {}

  explicit operator bool() const noexcept { return id_ != absent; }
  friend bool operator==(Term a, Term b) noexcept { return a.id_ == b.id_; }
  [[nodiscard]] ValueId id() const noexcept { return id_; }
  [[nodiscard]] const Value& value() const { return expressions_->graph.values[id_]; }
  [[nodiscard]] Shape shape() const { return value().shape(); }
  /// Whether just one node reads it.
  [[nodiscard]] bool is_private() const { return *this && expressions_->uses[id_] == 1; }

  /// An input of the call that makes it, if that is of this op.
  template <detail::Name op>
  [[nodiscard]] Term input(std::size_t index = 0) const {
    const Node* own = node();
    if (own == nullptr || own->op == nullptr || own->op->id != detail::op_id<op>()) return {};
    return index < own->inputs.size() ? Term(*expressions_, own->inputs[index]) : Term();
  }
  /// An attribute of that call.
  template <class T>
  [[nodiscard]] T attribute(std::string_view name) const {
    const auto& named = node()->attributes->named;
    return detail::unbox<T>(std::ranges::find(named, name, &TenonAttribute::name)->value, "");
  }

  /// If it is a constant that repeats one real number.
  [[nodiscard]] std::optional<double> number() const;
  /// If it is the sum of a number and another term, those.
  [[nodiscard]] std::pair<Term, double> shifted() const;

 private:
  [[nodiscard]] const Node* node() const;

  const Expressions* expressions_ = nullptr;
  ValueId id_ = absent;
};

/// A term as a coefficient times some factors, over some square roots.
struct Factors {
  explicit Factors(Term term) { add(term, 0); }

  /// Whether the coefficient is this number, to the digits that exporters write.
  [[nodiscard]] bool has_coefficient(double expected) const;
  /// The factor, if it is the only one and there is no root.
  [[nodiscard]] Term only() const {
    return factors.size() == 1 && radicands.empty() ? factors[0] : Term();
  }
  /// Whether it is that factor to a power, but for the coefficient.
  [[nodiscard]] bool is_power(Term base, std::size_t exponent) const;

  double coefficient = 1;
  boost::container::small_vector<Term, 4> factors;
  boost::container::small_vector<Term, 1> radicands;

 private:
  void add(Term term, int depth);
};

}  // namespace tenon::graph
