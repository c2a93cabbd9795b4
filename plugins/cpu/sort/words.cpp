// Sorts very short ranges by insertion and others by quicksort, and shares long ones among threads.
#include "sort/words.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <vector>

#include "engine/queue.hpp"

#define HWY_TARGET_INCLUDE "sort/words.cpp"
#include "vector/each_target.hpp"

#if TENON_IS_FULL_TARGET
#include "sort/quicksort.hpp"
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Word>
void quicksort(Word* words, std::size_t count) {
#if TENON_IS_FULL_TARGET
  Quicksort<Word>::sort(words, count);
#else
  std::sort(words, words + count);
#endif
}

/// Moves the words up to `pivot` to the front of a long range, and returns their number.
template <class Word>
std::size_t partition(Word* words, std::size_t count, Word pivot) {
#if TENON_IS_FULL_TARGET
  return Quicksort<Word>::partition(words, count, pivot);
#else
  return std::partition(words, words + count, [=](Word word) { return word <= pivot; }) - words;
#endif
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

/// Up to this many words, the smallest network is slower than insertion.
constexpr std::size_t few_words = 10;
/// From this many, a range is worth splitting between threads.
constexpr std::size_t many_words = 32 << 10;

/// It has no branch that depends on the words.
template <class Word>
void insertion_sort(std::span<Word> words) {
  for (std::size_t end = 1; end < words.size(); ++end) {
    Word largest = words[end];
    for (Word& word : words.first(end)) {
      const Word other = word;
      word = std::min(other, largest);
      largest = std::max(other, largest);
    }
    words[end] = largest;
  }
}

/// Splits a range near its median. What is left to sort stays in `low`, or is returned.
template <class Word>
std::span<Word> split(Target target, std::span<Word>& low) {
  std::array<Word, 255> samples;
  for (std::size_t i = 0; i < samples.size(); ++i) samples[i] = low[low.size() / 255 * i];
  TENON_FOR_TARGET(target, quicksort<Word>)(samples.data(), samples.size());
  const Word pivot = samples[samples.size() / 2];

  const auto partition = TENON_FOR_TARGET(target, partition<Word>);
  const std::span<Word> high = low.subspan(partition(low.data(), low.size(), pivot));
  low = low.first(low.size() - high.size());
  // Where the pivot is very common, its copies are set aside, as they are in place.
  if (pivot == samples[samples.size() * 5 / 8] && low.size() >= many_words / 2) {
    const bool is_least = pivot == std::numeric_limits<Word>::min();
    low = low.first(is_least ? 0 : partition(low.data(), low.size(), pivot - 1));
  }
  return high;
}

template <class Word>
void sort_any(const Processor& processor, std::span<Word> words) {
  if (words.size() <= few_words) return insertion_sort(words);
  const auto quicksort = TENON_FOR_TARGET(processor.target, quicksort<Word>);
  const int threads = words.size() < many_words ? 1 : tenon_thread_count(processor.runtime);
  if (threads == 1) return quicksort(words.data(), words.size());

  // These are the first levels of a quicksort, so no work is lost to sharing it.
  std::vector<std::span<Word>> parts{words};
  while (std::ssize(parts) < 8 * threads) {
    const std::size_t count = parts.size();
    parts.resize(2 * count);
    Queue(processor.runtime, std::ssize(parts) / 2).run([&](int /*worker*/, std::int64_t i) {
      if (parts[i].size() >= many_words) parts[count + i] = split(processor.target, parts[i]);
    });
    std::ranges::sort(parts, std::greater(), &std::span<Word>::size);
    if (parts.front().size() < many_words) break;
  }
  Queue(processor.runtime, std::ssize(parts)).run([&](int /*worker*/, std::int64_t i) {
    if (!parts[i].empty()) quicksort(parts[i].data(), parts[i].size());
  });
}

}  // namespace

void sort_words(const Processor& processor, std::span<std::int32_t> words) {
  sort_any(processor, words);
}

void sort_words(const Processor& processor, std::span<std::int64_t> words) {
  sort_any(processor, words);
}

}  // namespace tenon::cpu
#endif
