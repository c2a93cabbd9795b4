// The processes that train together: the ranks of an MPI job if the config says so, or else one.
#pragma once

#include <tenon/nn.hpp>

#include "network.hpp"

namespace train {

class Team {
 public:
  Team() = default;
  /// Only a config with "share_node" makes it use MPI.
  explicit Team(const tenon::Runtime& runtime);

  /// The one that prints, and that has the checkpoint.
  [[nodiscard]] bool leads() const { return rank_ == 0; }
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// This one's part of a batch. It may be empty.
  [[nodiscard]] Tensor part_of(const Tensor& batch) const;
  /// Over all of them.
  [[nodiscard]] Tensor sum(const Tensor& x) const;
  /// The leader's `x`.
  [[nodiscard]] Tensor follow(const Tensor& x) const;
  /// Gives `part` the leader's state.
  void follow(const nn::Stateful& part) const;

  /// Learns from one batch of `count` examples, given this one's part, and returns the batch's
  /// loss.
  Tensor step(const Network& network, nn::Optimizer& optimizer, const Tensor& images,
              const Tensor& labels, std::int64_t count) const;

 private:
  std::int64_t rank_ = 0;
  std::int64_t size_ = 1;
};

}  // namespace train
