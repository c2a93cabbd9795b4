// A quicksort of integers in vectors. words.cpp includes it once for each full target.
//
// Highway's vqsort does not serve: its oldest supported release offers no public call but through a
// library that takes milliseconds to load, and none offers the partition that threads share.
#include "sort/network.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class Word>
class Quicksort {
  using D = hn::ScalableTag<Word>;
  using Vector = hn::Vec<D>;
  static constexpr std::size_t lanes = hn::MaxLanes(D());
  /// The vectors of the largest network, and those that a partition reads at once.
  static constexpr std::size_t most_rows = 16;
  static constexpr std::size_t block_rows = 4;
  static constexpr std::size_t block = block_rows * lanes;

 public:
  static void sort(Word* words, std::size_t count) {
    Quicksort(words, count).sort_range(words, count, 2 * std::bit_width(count));
  }

  /// Moves the words up to `pivot` to the front, and returns their number. There must be more than
  /// the largest network takes.
  static std::size_t partition(Word* words, std::size_t count, Word pivot) {
    // With a block from each end set aside, there is a gap to write into on both sides.
    HWY_ALIGN Word aside[3 * block];
    std::copy_n(words, block, aside);
    std::copy_n(words + count - block, block, aside + block);
    Ends ends{words, words + count};
    const Vector pivots = hn::Set(D(), pivot);
    Word* unread = words + block;
    Word* unread_end = words + count - block;
    while (unread_end - unread >= std::ptrdiff_t{block}) {
      const Word* source = unread;
      if (unread - ends.low > std::ptrdiff_t{block}) {
        source = unread_end -= block;
      } else {
        unread += block;
      }
      Vector v[block_rows];
#pragma GCC unroll 4
      for (std::size_t i = 0; i < block_rows; ++i) v[i] = hn::LoadU(D(), source + (i * lanes));
#pragma GCC unroll 4
      for (const Vector row : v) ends.add(row, pivots);
    }

    // This reads past the unread words, but not past the block that was set aside.
    std::copy_n(unread, block, aside + (2 * block));
    auto rest = (2 * block) + static_cast<std::size_t>(unread_end - unread);
    while (rest % lanes != 0) ends.add(aside[--rest], pivot);
    for (std::size_t i = 0; i < rest; i += lanes) ends.add(hn::Load(D(), aside + i), pivots);
    return static_cast<std::size_t>(ends.low - words);
  }

 private:
  /// Where the two sides grow towards each other. What lies between is free or unread.
  struct Ends {
    Word* low;
    Word* high;

    HWY_INLINE void add(Word word, Word pivot) {
      *low = high[-1] = word;
      const std::ptrdiff_t is_high = word > pivot ? 1 : 0;
      low += 1 - is_high;
      high -= is_high;
    }

    /// It may write a whole vector on each side.
    HWY_INLINE void add(Vector v, Vector pivots) {
      const auto is_high = hn::Gt(v, pivots);
      const std::size_t highs = hn::CountTrue(D(), is_high);
      if constexpr (hn::CompressIsPartition<Word>::value != 0) {
        const Vector parted = hn::CompressNot(v, is_high);
        hn::StoreU(parted, D(), low);
        hn::StoreU(parted, D(), high - lanes);
      } else {
        hn::StoreU(hn::CompressNot(v, is_high), D(), low);
        hn::BlendedStore(hn::Compress(v, is_high), hn::FirstN(D(), highs), D(), high - highs);
      }
      low += lanes - highs;
      high -= highs;
    }
  };

  Quicksort(Word* words, std::size_t count) : all_(words, count) {}

  void sort_range(Word* words, std::size_t count, std::size_t depth) {
    while (count > most_rows * lanes) {
      // Input that is made to defeat the pivots takes no more than n log n either.
      if (depth-- == 0) return std::sort(words, words + count);
      const std::array samples = sorted_samples(words, count);
      const Word pivot = samples[(lanes - 1) / 2];
      if (samples.front() == samples.back() && are_all(words, count, pivot)) return;
      const std::size_t low = partition(words, count, pivot);
      if (low < count) {
        sort_range(words, low, depth);
        words += low;
        count -= low;
      } else {
        // The pivot is the largest, and not the only value. Its copies are in place once they come
        // last.
        count = partition(words, count, pivot - 1);
      }
    }
    if (count > 1) sort_short<2>(words, count);
  }

  /// The network also takes neighbours, which is harmless: they are all on the right side already.
  template <std::size_t rows>
  void sort_short(Word* words, std::size_t count) {
    using Sorter = Network<D, rows>;
    if constexpr (rows < most_rows) {
      if (count > Sorter::size) return sort_short<2 * rows>(words, count);
    }
    if (all_.size() >= Sorter::size) {
      return Sorter::sort(std::min(words, all_.last(Sorter::size).data()));
    }
    std::array<Word, Sorter::size> padded;
    padded.fill(std::numeric_limits<Word>::max());
    std::copy_n(words, count, padded.begin());
    Sorter::sort(padded.data());
    std::copy_n(padded.begin(), count, words);
  }

  static HWY_INLINE Vector median(Vector a, Vector b, Vector c) {
    return hn::Max(hn::Min(a, b), hn::Min(hn::Max(a, b), c));
  }

  /// In each lane, the median of samples from three parts of the range.
  template <int levels>
  HWY_INLINE Vector sample(const Word* words, std::size_t count) {
    if constexpr (levels == 0) {
      random_ = (random_ * 0x5851'F42D'4C95'7F2D) + 1;
      return hn::LoadU(D(), words + (((random_ >> 48) * (count - lanes)) >> 16));
    } else {
      const std::size_t third = count / 3;
      const Vector first = sample<levels - 1>(words, third);
      const Vector second = sample<levels - 1>(words + third, third);
      return median(first, second, sample<levels - 1>(words + (2 * third), third));
    }
  }

  std::array<Word, lanes> sorted_samples(const Word* words, std::size_t count) {
    std::array<Word, lanes> medians;
    const bool is_long = count > 4 * most_rows * lanes;
    hn::StoreU(is_long ? sample<2>(words, count) : sample<1>(words, count), D(), medians.data());
    Network<D, 1>::sort(medians.data());
    return medians;
  }

  static bool are_all(const Word* words, std::size_t count, Word value) {
    for (std::size_t i = 0; i < count; i += lanes) {
      const Vector v = hn::LoadU(D(), words + std::min(i, count - lanes));
      if (!hn::AllTrue(D(), hn::Eq(v, hn::Set(D(), value)))) return false;
    }
    return true;
  }

  std::span<Word> all_;
  std::uint64_t random_ = 0x9E37'79B9'7F4A'7C15;
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
