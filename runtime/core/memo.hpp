// Memo: small answers that are slow to find, by a hash of the question.
#pragma once

#include <cstddef>
#include <unordered_map>

#include "core/fork.hpp"

namespace tenon::core {

/// Any thread may use it. Two questions may share a hash, so an answer must only be a hint.
template <class Answer>
class Memo {
 public:
  /// `find` runs without the lock, so it may use the memo.
  template <class Find>
  Answer get(std::size_t hash, const Find& find) {
    std::unique_lock lock(mutex_);
    if (const auto known = answers_.find(hash); known != answers_.end()) return known->second;
    lock.unlock();
    const Answer answer = find();
    lock.lock();
    if (answers_.size() == most_answers) answers_.clear();
    answers_.emplace(hash, answer);
    return answer;
  }

 private:
  static constexpr std::size_t most_answers = 4096;

  ForkSafeMutex mutex_;
  std::unordered_map<std::size_t, Answer> answers_;
};

}  // namespace tenon::core
