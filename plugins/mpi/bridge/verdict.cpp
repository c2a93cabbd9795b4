// Saying which ranks asked for what.
#include "verdict.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace tenon::mpi {
namespace {

/// The most ranks of a group, and groups, that a message names.
constexpr std::size_t most_named = 8;

std::string attributes_of(const Request& request) {
  std::string reduction = std::string(", reduction=\"") +
                          reduction_names.at(static_cast<std::size_t>(request.reduction)) + '"';
  const std::string split_axis = std::to_string(request.split_axis);
  const std::string concat_axis = std::to_string(request.concat_axis);
  switch (request.collective) {
    case Collective::all_reduce: return reduction;
    case Collective::broadcast: return ", root=" + std::to_string(request.root);
    case Collective::all_gather: return ", axis=" + concat_axis;
    case Collective::reduce_scatter: return ", axis=" + split_axis + reduction;
    default: return ", split_axis=" + split_axis + ", concat_axis=" + concat_axis;
  }
}

std::string describe(const Statement& statement) {
  const Request& request = statement.request;
  std::string text = std::string(name_of(request.collective)) + "(";
  if (request.collective != Collective::barrier) {
    text += to_string(request.dtype) + " " + to_string(request.shape());
    if (request.needs_gradient) text += " that needs a gradient";
    if (!statement.is_refusal()) text += attributes_of(request);
  }
  text += request.backward ? ") in a backward pass" : ")";
  if (request.ticket != 0) text += ", for the ranks' call " + std::to_string(request.ticket);
  return statement.is_refusal() ? text + ", which failed: " + statement.reason.data() : text;
}

/// Ranks that said the same.
struct Group {
  std::string call;
  std::vector<std::size_t> ranks;
};

/// As in "ranks 0, 2 and 3".
std::string name_ranks(const std::vector<std::size_t>& ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (i == most_named) return text + " and " + std::to_string(ranks.size() - i) + " more";
    if (i != 0) text += i + 1 == ranks.size() ? " and " : ", ";
    text += std::to_string(ranks[i]);
  }
  return text;
}

ErrorCode code_for(std::span<const Statement> statements) {
  const auto refusal = std::ranges::find_if(statements, &Statement::is_refusal);
  if (refusal != statements.end()) return refusal->code;
  const auto differ = [&](auto member) {
    return std::ranges::any_of(statements, [&](const Statement& other) {
      return other.request.*member != statements.front().request.*member;
    });
  };
  if (differ(&Request::collective)) return ErrorCode::invalid_argument;
  if (differ(&Request::dtype)) return ErrorCode::dtype;
  if (differ(&Request::ndim) || differ(&Request::sizes)) return ErrorCode::shape;
  if (differ(&Request::needs_gradient) || differ(&Request::backward) || differ(&Request::ticket)) {
    return ErrorCode::gradient;
  }
  return ErrorCode::invalid_argument;
}

}  // namespace

Error verdict_on(std::span<const Statement> statements) {
  std::vector<Group> groups;
  bool is_cut = false;
  for (std::size_t rank = 0; rank < statements.size(); ++rank) {
    std::string call = describe(statements[rank]);
    if (const auto same = std::ranges::find(groups, call, &Group::call); same != groups.end()) {
      same->ranks.push_back(rank);
    } else if (groups.size() < most_named) {
      groups.push_back({std::move(call), {rank}});
    } else {
      is_cut = true;
    }
  }
  const Statement& first = statements.front();
  if (groups.size() == 1 && first.is_refusal()) return {first.code, first.reason.data()};
  std::string message = "the ranks do not agree";
  for (const auto& [call, ranks] : groups) {
    message += "\n  " + name_ranks(ranks) + ": ";
    message += call;
  }
  return {code_for(statements), is_cut ? message + "\n  and others" : message};
}

}  // namespace tenon::mpi
