// One parallel loop, as the threads that work on it see it.
#pragma once

#include <tenon/c/runtime.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "engine/scratch.hpp"

namespace tenon::cpu {

class Helper;

/// A range is cut into a share for each thread, and each share into pieces. A thread starts with
/// its own share, which in the previous loop was the same part of the data, and then helps with the
/// others. So whichever threads turn up, every piece runs once.
class Job {
 public:
  struct alignas(64) Share {
    Job* job = nullptr;
    /// Whom the loop's caller has offered it to.
    Helper* helper = nullptr;
    std::atomic<std::int64_t> claimed = 0;
  };

  struct Cut {
    std::int64_t shares;
    std::int64_t pieces_per_share;
    /// Whether the pieces of a share are taken from the last to the first.
    bool backwards;
  };

  Job(std::int64_t count, Cut cut, TenonRangeFunction body, void* state)
      : cut_(cut),
        length_(count / (cut.shares * cut.pieces_per_share)),
        longer_(count % (cut.shares * cut.pieces_per_share)),
        body_(body),
        state_(state),
        shares_(scratch_.make<Share>(cut.shares)) {
    for (Share& share : shares_) share.job = this;
  }

  [[nodiscard]] std::span<Share> shares() const { return shares_; }
  [[nodiscard]] TenonError* error() const { return error_; }

  /// Runs pieces until none is left to claim, and calls `before_piece` ahead of each.
  template <class Hook>
  void work(const Share& own, const Hook& before_piece) noexcept {
    for (std::int64_t i = 0; i < cut_.shares; ++i) {
      const std::int64_t index = (&own - shares_.data() + i) % cut_.shares;
      std::atomic<std::int64_t>& claimed = shares_[index].claimed;
      while (claimed < cut_.pieces_per_share && error_ == nullptr) {
        const std::int64_t turn = claimed++;
        if (turn >= cut_.pieces_per_share) break;
        before_piece();
        run((index * cut_.pieces_per_share) +
            (cut_.backwards ? cut_.pieces_per_share - 1 - turn : turn));
      }
    }
  }

 private:
  void run(std::int64_t piece) {
    const std::int64_t begin = (piece * length_) + std::min(piece, longer_);
    if (TenonError* error = body_(state_, begin, begin + length_ + (piece < longer_ ? 1 : 0))) {
      TenonError* none = nullptr;
      if (!error_.compare_exchange_strong(none, error)) tenon_error_free(error);
    }
  }

  Scratch<1 << 10> scratch_;
  Cut cut_;
  /// The length of a piece. The first `longer_` pieces have one more index.
  std::int64_t length_;
  std::int64_t longer_;
  TenonRangeFunction body_;
  void* state_;
  std::span<Share> shares_;
  std::atomic<TenonError*> error_ = nullptr;
};

}  // namespace tenon::cpu
