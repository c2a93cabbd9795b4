// A model's inputs, as a command line gives them.
#pragma once

#include <tenon/graph.hpp>

#include "startup.hpp"

namespace tenon::cli {

class ModelInputs {
 public:
  /// The options, which point into this object.
  Parameter files() {
    return {"--input", "The file with an input, or with several under their names; may be repeated",
            &files_, "[NAME=]FILE"};
  }
  Parameter shapes() {
    return {"--shape", "The shape of a random input, such as ids=1,128; open sizes are 1 otherwise",
            &shapes_, "NAME=SIZES"};
  }

  [[nodiscard]] bool are_given() const { return !files_.empty() || !shapes_.empty(); }
  /// Fails if a shape is malformed.
  void check() const;
  /// Those that have a file.
  [[nodiscard]] std::vector<NamedTensor> read(const Started& started, const Graph& graph) const;
  /// The same, and seeded random ones for the others: normal numbers, or integers of 0 and 1.
  [[nodiscard]] std::vector<NamedTensor> read_or_draw(const Started& started,
                                                      const Graph& graph) const;

 private:
  std::vector<std::string> files_;
  std::vector<std::string> shapes_;
};

}  // namespace tenon::cli
