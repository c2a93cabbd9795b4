// Gathers and scatters words of `n` elements. A scatter goes through its indices sorted by place,
// where the updates of one place stand together and in their order, so one thread can own the
// place.
#pragma once

#include "kernels/indexing_parameters.cuh"
#include "kernels/keys.cuh"

namespace tenon::gpu {

/// An index out of range gives zeros.
template <class T, int n, class Index>
TENON_DEVICE void gather_words(const Gather<Index>& gather) {
  using Word = Vector<T, n>;
  constexpr int tile = index_threads * gather_items;
  const Index count = gather.walk.count;
  for (int64 start = block_index() * tile; start < count; start += block_count() * tile) {
    // Each stage starts all its reads before the next needs one. Spare items repeat the last word.
    const auto item = [&](int i) {
      return static_cast<Index>(start) + i * index_threads + thread_index();
    };
    Offsets<3, Index> offsets[gather_items];
    uint64 indices[gather_items];
    Word words[gather_items] = {};
    TENON_UNROLL
    for (int i = 0; i < gather_items; ++i) {
      offsets[i] = gather.walk.template offsets<Word>(item(i) < count ? item(i) : count - 1);
      indices[i] = gather.encoding.read(gather.indices + offsets[i][2]);
    }
    TENON_UNROLL
    for (int i = 0; i < gather_items; ++i) {
      const int64 place = place_of(gather.encoding, indices[i], gather.axis);
      if (place == gather.axis.size) continue;
      words[i] = at<Word>(gather.x, offsets[i][1] + place * gather.step);
    }
    TENON_UNROLL
    for (int i = 0; i < gather_items; ++i) {
      if (item(i) < count) at<Word>(gather.result, offsets[i][0]) = words[i];
    }
  }
}

/// One word of one update, among the sorted updates of its row.
template <class Word, class Index>
struct SortedUpdate {
  const Index* places;
  const Index* positions;
  const char* updates;
  char* result;
  Index rank;

  static TENON_DEVICE SortedUpdate of(const Scatter<Index>& scatter, int64 word) {
    const auto offsets = scatter.walk.template offsets<Word>(static_cast<Index>(word));
    return {static_cast<const Index*>(scatter.sorted.keys) + offsets[2],
            static_cast<const Index*>(scatter.sorted.positions) + offsets[2],
            scatter.updates + offsets[1], scatter.result + offsets[0], offsets[3]};
  }

  /// Whether the update `distance` ranks away has the same place.
  TENON_DEVICE bool meets(const Scatter<Index>& scatter, Index distance) const {
    return distance >= -rank && distance < scatter.length - rank &&
           places[rank + distance] == places[rank];
  }
  TENON_DEVICE bool is_in_range(const Scatter<Index>& scatter) const {
    return places[rank] != scatter.axis_size;
  }
  TENON_DEVICE Word& target(const Scatter<Index>& scatter) const {
    return at<Word>(result, places[rank] * scatter.result_step);
  }
  TENON_DEVICE Word term(const Scatter<Index>& scatter, Index distance) const {
    return at<Word>(updates, positions[rank + distance] * scatter.updates_step);
  }

  /// The updates from this one on that have its place. It takes logarithmic time.
  TENON_DEVICE Index term_count(const Scatter<Index>& scatter) const {
    Index last = 0;
    while (last < scatter.length / 2 && meets(scatter, 2 * last + 1)) last = 2 * last + 1;
    for (Index step = (last + 1) / 2; step > 0; step /= 2) {
      if (step < scatter.length - last && meets(scatter, last + step)) last += step;
    }
    return last + 1;
  }
};

template <class T, int n, class Index>
TENON_DEVICE void scatter_words(const Scatter<Index>& scatter) {
  for (int64 word = block_index() * index_threads + thread_index(); word < scatter.walk.count;
       word += block_count() * index_threads) {
    const auto update = SortedUpdate<Vector<T, n>, Index>::of(scatter, word);
    if (update.is_in_range(scatter) && !update.meets(scatter, 1)) {
      update.target(scatter) = update.term(scatter, 0);
    }
  }
}

/// A word's running sum. T is bool, floating or unsigned.
template <class T, int n>
class WordSum {
 public:
  TENON_DEVICE explicit WordSum(const Vector<T, n> first) {
    TENON_UNROLL
    for (int i = 0; i < n; ++i) sums_[i] = cast<Computed<T>>(first[i]);
  }

  TENON_DEVICE void add(const Vector<T, n>& term) {
    TENON_UNROLL
    for (int i = 0; i < n; ++i) {
      sums_[i] = static_cast<Computed<T>>(sums_[i] + cast<Computed<T>>(term[i]));
    }
  }

  TENON_DEVICE Vector<T, n> word() const {
    Vector<T, n> word;
    TENON_UNROLL
    for (int i = 0; i < n; ++i) word[i] = cast<T>(sums_[i]);
    return word;
  }

 private:
  Computed<T> sums_[n];
};

/// The terms that a thread reads before it adds any.
constexpr int terms_ahead = 4;

template <class T, int n, class Index>
TENON_DEVICE void add_alone(const Scatter<Index>& scatter,
                            const SortedUpdate<Vector<T, n>, Index>& first, Index count) {
  WordSum<T, n> sum(first.target(scatter));
  Index done = 0;
  for (; count - done >= terms_ahead; done += terms_ahead) {
    Vector<T, n> terms[terms_ahead];
    TENON_UNROLL
    for (int i = 0; i < terms_ahead; ++i) terms[i] = first.term(scatter, done + i);
    TENON_UNROLL
    for (const auto& term : terms) sum.add(term);
  }
  TENON_NO_UNROLL
  for (; done < count; ++done) sum.add(first.term(scatter, done));
  first.target(scatter) = sum.word();
}

/// The additions must follow one another, but a whole warp can wait for memory at once. Only the
/// sum of the lane that `owns` the place counts.
template <class T, int n, class Index>
TENON_DEVICE void add_together(const Scatter<Index>& scatter,
                               const SortedUpdate<Vector<T, n>, Index>& first, Index count,
                               bool owns) {
  WordSum<T, n> sum(owns ? first.target(scatter) : Vector<T, n>{});
  for (Index done = 0; done < count; done += terms_ahead * warp_size) {
    Vector<T, n> terms[terms_ahead];
    TENON_UNROLL
    for (int i = 0; i < terms_ahead; ++i) {
      const Index distance = done + i * warp_size + lane_index();
      terms[i] = first.term(scatter, distance < count ? distance : 0);
    }
    TENON_UNROLL
    for (int i = 0; i < terms_ahead; ++i) {
      const Index rest = count - done - i * warp_size;
      const Index lanes = rest < warp_size ? rest : warp_size;
      for (int lane = 0; lane < lanes; ++lane) sum.add(shuffle(terms[i], lane));
    }
  }
  if (owns) first.target(scatter) = sum.word();
}

template <class T, int n, class Index>
TENON_DEVICE void scatter_sums(const Scatter<Index>& scatter) {
  using Update = SortedUpdate<Vector<T, n>, Index>;
  for (int64 start = block_index() * index_threads; start < scatter.walk.count;
       start += block_count() * index_threads) {
    const int64 word = start + thread_index();
    Index count = 0;
    bool is_long = false;
    if (word < scatter.walk.count) {
      const Update update = Update::of(scatter, word);
      if (update.is_in_range(scatter) && !update.meets(scatter, -1)) {
        count = update.term_count(scatter);
        is_long = scatter.shares_long_sums != 0 && count > warp_size;
        if (!is_long) add_alone(scatter, update, count);
      }
    }
    if (scatter.shares_long_sums == 0) continue;
    uint64 waiting = ballot(is_long);
    for (int lane = 0; waiting != 0; ++lane, waiting >>= 1) {
      if ((waiting & 1) == 0) continue;
      add_together(scatter, Update::of(scatter, word - lane_index() + lane), shuffle(count, lane),
                   lane == lane_index());
    }
  }
}

}  // namespace tenon::gpu
