// A sorting network for a few vectors of integers. quicksort.hpp includes it once for each target.
//
// It is a bitonic sort in which the lowest bits of a word's place choose its vector, and the others
// its lane. Most steps then compare whole vectors, and move no lanes.

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// `D` is the tag of one of the `rows` vectors, whose number is a power of two.
template <class D, std::size_t rows>
class Network {
  using Word = hn::TFromD<D>;
  using Vector = hn::Vec<D>;
  static constexpr std::size_t lanes = hn::MaxLanes(D());

 public:
  static constexpr std::size_t size = rows * lanes;

  static HWY_NOINLINE void sort(Word* words) {
    Vector v[rows];
#pragma GCC unroll 16
    for (std::size_t i = 0; i < rows; ++i) v[i] = hn::LoadU(D(), words + (i * lanes));
    merge_runs<2>(v);
    if constexpr (rows > 1) transpose<lanes>(v);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < rows; ++i) hn::StoreU(v[i], D(), words + (i * lanes));
  }

 private:
  /// Sorts each run of `length` places from its sorted halves, and then the longer runs.
  template <std::size_t length>
  static HWY_INLINE void merge_runs(Vector (&v)[rows]) {
    if constexpr (length <= size) {
      compare<length - 1>(v);
      halve<length / 4>(v);
      merge_runs<2 * length>(v);
    }
  }

  template <std::size_t distance>
  static HWY_INLINE void halve(Vector (&v)[rows]) {
    if constexpr (distance > 0) {
      compare<distance>(v);
      halve<distance / 2>(v);
    }
  }

  /// Puts each place in order with the one that differs from it by the bits of `flip`.
  template <std::size_t flip>
  static HWY_INLINE void compare(Vector (&v)[rows]) {
    constexpr std::size_t lane_flip = flip / rows;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < rows; ++i) {
      const std::size_t j = i ^ (flip % rows);
      if (j < i) continue;
      const Vector other = flipped<lane_flip>(v[j]);
      const auto [low, high] = in_order(v[i], other);
      v[j] = flipped<lane_flip>(by_lane<lane_flip>(high, low));
      v[i] = by_lane<lane_flip>(low, high);
    }
  }

  struct Ordered {
    Vector low;
    Vector high;
  };

  static HWY_INLINE Ordered in_order(Vector a, Vector b) {
    const Vector low = hn::Min(a, b);
    // Only AVX-512 has an instruction for the larger of two long words.
    constexpr bool has_max = sizeof(Word) < 8 || HWY_TARGET == HWY_AVX3;
    return {low, has_max ? hn::Max(a, b) : hn::Xor(hn::Xor(a, b), low)};
  }

  /// Each lane gets that whose number differs by the bits of `flip`.
  template <std::size_t flip>
  static HWY_INLINE Vector flipped(Vector x) {
    if constexpr (flip == 0) {
      return x;
    } else if constexpr (flip == 1) {
      return hn::Reverse2(D(), x);
    } else if constexpr (flip == 3) {
      return hn::Reverse4(D(), x);
    } else {
      static constexpr auto sources = table_of([](std::size_t lane) { return lane ^ flip; });
      return hn::TableLookupLanes(x, hn::SetTableIndices(D(), sources.data()));
    }
  }

  /// Of each two lanes that `flip` exchanges, the first is taken from `first`.
  template <std::size_t flip>
  static HWY_INLINE Vector by_lane(Vector first, Vector second) {
    if constexpr (flip == 0) {
      return first;
    } else if constexpr (flip == 1) {
      return hn::OddEven(second, first);
    } else {
      static constexpr auto is_second =
          table_of([](std::size_t lane) { return (lane ^ flip) < lane ? -1 : 0; });
      return hn::IfVecThenElse(hn::LoadU(D(), is_second.data()), second, first);
    }
  }

  static constexpr std::array<Word, lanes> table_of(auto entry) {
    std::array<Word, lanes> table{};
    for (std::size_t lane = 0; lane < lanes; ++lane) table[lane] = static_cast<Word>(entry(lane));
    return table;
  }

  /// Each round rotates the bits of every word's address by one, until they are its place.
  template <std::size_t remaining>
  static HWY_INLINE void transpose(Vector (&v)[rows]) {
    if constexpr (remaining > 1) {
      Vector dealt[rows];
#pragma GCC unroll 16
      for (std::size_t i = 0; i < rows / 2; ++i) {
        dealt[i] = hn::ConcatEven(D(), v[(2 * i) + 1], v[2 * i]);
        dealt[(rows / 2) + i] = hn::ConcatOdd(D(), v[(2 * i) + 1], v[2 * i]);
      }
#pragma GCC unroll 16
      for (std::size_t i = 0; i < rows; ++i) v[i] = dealt[i];
      transpose<remaining / 2>(v);
    }
  }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
