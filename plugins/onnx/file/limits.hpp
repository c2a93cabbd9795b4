// What a file may hold. docs/limits.md lists these.
#pragma once

#include <cstdint>
#include <string>

#include "errors.hpp"

namespace tenon::onnx {

inline constexpr std::int64_t oldest_opset = 7;
inline constexpr std::int64_t newest_opset = 29;

/// Of a Protocol Buffers message. Tensors in other files do not count.
inline constexpr std::uint64_t most_bytes = INT32_MAX;

/// A count that fails as soon as it passes its limit.
class Budget {
 public:
  constexpr Budget(std::uint64_t most, const char* things) : most_(most), things_(things) {}

  void spend(std::uint64_t count = 1) {
    spent_ += count;
    if (spent_ <= most_) return;
    fail("the model has more " + std::string(things_) + " than the limit of " +
         std::to_string(most_));
  }

 private:
  std::uint64_t most_;
  const char* things_;
  std::uint64_t spent_ = 0;
};

/// Nodes, attributes, tensors, and the names of inputs and outputs: in the file, and again once
/// functions are inlined.
inline constexpr Budget most_parts{4'000'000, "nodes, attributes and names"};

/// What an operator handles one by one: settings, parts of a tensor, bins and unrolled steps.
inline constexpr Budget most_members{1'000'000, "members in one list"};

/// Of subgraphs and calls of functions, together.
inline void check_depth(int depth) {
  constexpr int deepest = 16;
  if (depth <= deepest) return;
  fail("subgraphs and functions are nested deeper than the limit of " + std::to_string(deepest));
}

}  // namespace tenon::onnx
