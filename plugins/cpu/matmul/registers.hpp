// A run of real or complex elements in vector registers. tile.hpp includes it once for each
// target.
//
// Complex elements stay interleaved. A sum of their products is kept as two real sums, one for each
// part of one factor, so the inner loops move no lanes and know nothing of conjugation.

#ifndef TENON_UNROLL
// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define TENON_UNROLL _Pragma("GCC unroll 8")
// And only if every function of them is inlined, which in a debug build just slows the compiler.
#ifdef __OPTIMIZE__
#define TENON_INLINE HWY_INLINE
#else
#define TENON_INLINE inline
#endif
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Elsewhere, Highway's masked operations touch the whole vector's memory.
#undef TENON_HAS_MASKED_MEMORY
#define TENON_HAS_MASKED_MEMORY (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

/// The first `count` lanes, and zeros.
template <class D>
TENON_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* source, std::size_t count) {
#if TENON_HAS_MASKED_MEMORY
  return hn::MaskedLoad(hn::FirstN(d, count), d, source);
#else
  hn::TFromD<D> lanes[hn::MaxLanes(D())] = {};
  std::copy_n(source, std::min(count, std::size(lanes)), lanes);
  return hn::LoadU(d, lanes);
#endif
}

template <class D>
TENON_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* target, std::size_t count) {
#if TENON_HAS_MASKED_MEMORY
  hn::BlendedStore(v, hn::FirstN(d, count), d, target);
#else
  hn::TFromD<D> lanes[hn::MaxLanes(D())];
  hn::StoreU(v, d, lanes);
  std::copy_n(lanes, std::min(count, std::size(lanes)), target);
#endif
}

/// `count` vectors. If it is `partial`, only the first `last` lanes of the last one are in memory.
/// With single lanes, a complex element spans two vectors.
template <class D, int count, bool partial = false>
struct Run {
  using Lane = hn::TFromD<D>;
  using Vector = hn::Vec<D>;
  static constexpr std::size_t lanes = hn::MaxLanes(D());
  static constexpr bool is_partial = partial;

  Vector v[count];

  /// Every lane is `even`, or in the place of an imaginary part, `odd`.
  static TENON_INLINE Run of(Lane even, Lane odd) {
    Run run;
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      if constexpr (lanes == 1) {
        run.v[i] = hn::Set(D(), i % 2 == 0 ? even : odd);
      } else {
        run.v[i] = hn::OddEven(hn::Set(D(), odd), hn::Set(D(), even));
      }
    }
    return run;
  }

  static TENON_INLINE Run of(Lane value) {
    Run run;
    TENON_UNROLL for (int i = 0; i < count; ++i) run.v[i] = hn::Set(D(), value);
    return run;
  }

  static TENON_INLINE Run load(const std::byte* source, std::size_t last = lanes) {
    Run run;
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      const Lane* first = reinterpret_cast<const Lane*>(source) + (i * lanes);
      run.v[i] = partial && i == count - 1 ? load_first(D(), first, last) : hn::LoadU(D(), first);
    }
    return run;
  }

  /// Whole vectors, from Highway's float16 or bfloat16.
  template <class Narrow>
  static TENON_INLINE Run widen(const std::byte* source) {
    const hn::Rebind<std::uint16_t, D> bits;
    Run run;
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      const auto own =
          hn::LoadU(bits, reinterpret_cast<const std::uint16_t*>(source) + (i * lanes));
      run.v[i] = hn::PromoteTo(D(), hn::BitCast(hn::Rebind<Narrow, D>(), own));
    }
    return run;
  }

  /// The first `length` lanes of the whole run, and zeros.
  static TENON_INLINE Run load_start(const std::byte* source, std::size_t length) {
    Run run = of(0);
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      if (length <= i * lanes) break;
      const Lane* first = reinterpret_cast<const Lane*>(source) + (i * lanes);
      run.v[i] = load_first(D(), first, length - (i * lanes));
    }
    return run;
  }

  TENON_INLINE void store(std::byte* target, std::size_t last = lanes) const {
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      Lane* first = reinterpret_cast<Lane*>(target) + (i * lanes);
      if (partial && i == count - 1) {
        store_first(v[i], D(), first, last);
      } else {
        hn::StoreU(v[i], D(), first);
      }
    }
  }

  TENON_INLINE void add_product(const Run& a, const Run& b) {
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      if constexpr (std::is_integral_v<Lane>) {
        v[i] = hn::Add(hn::Mul(a.v[i], b.v[i]), v[i]);
      } else {
        v[i] = hn::MulAdd(a.v[i], b.v[i], v[i]);
      }
    }
  }

  [[nodiscard]] TENON_INLINE Run times(const Run& other) const {
    Run run;
    TENON_UNROLL for (int i = 0; i < count; ++i) run.v[i] = hn::Mul(v[i], other.v[i]);
    return run;
  }

  [[nodiscard]] TENON_INLINE Run plus(const Run& other) const {
    Run run;
    TENON_UNROLL for (int i = 0; i < count; ++i) run.v[i] = hn::Add(v[i], other.v[i]);
    return run;
  }

  /// The real and imaginary parts change places.
  [[nodiscard]] TENON_INLINE Run exchanged() const {
    Run run;
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      if constexpr (lanes == 1) {
        run.v[i] = v[i ^ 1];
      } else {
        run.v[i] = Reverse2(D(), v[i]);
      }
    }
    return run;
  }

  /// One of an element's `parts` in all its lanes.
  template <int parts>
  [[nodiscard]] TENON_INLINE Run spread(int part) const {
    Run run;
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      if constexpr (parts == 1 || lanes == 1) {
        run.v[i] = v[i - (i % parts) + part];
      } else {
        run.v[i] = part == 0 ? DupEven(v[i]) : DupOdd(v[i]);
      }
    }
    return run;
  }

  /// The sum of the elements.
  template <int parts>
  [[nodiscard]] TENON_INLINE auto total() const {
    using Single = hn::CappedTag<Lane, 1>;
    Run<Single, parts> sum;
    TENON_UNROLL for (int part = 0; part < parts; ++part) {
      constexpr int step = lanes == 1 ? parts : 1;
      Vector all = v[part % step];
      TENON_UNROLL for (int i = (part % step) + step; i < count; i += step) {
        all = hn::Add(all, v[i]);
      }
      if constexpr (parts > step) {
        all = part == 0 ? hn::OddEven(hn::Zero(D()), all) : hn::OddEven(all, hn::Zero(D()));
      }
      sum.v[part] = hn::Set(Single(), hn::GetLane(hn::SumOfLanes(D(), all)));
    }
    return sum;
  }
};

/// Sums of products `split * whole`: one for each part of `split`, times all of `whole`.
template <class R, int parts>
struct Sums {
  using Lane = typename R::Lane;

  R by_part[parts];

  TENON_INLINE void clear() {
    TENON_UNROLL for (int part = 0; part < parts; ++part) by_part[part] = R::of(0);
  }

  TENON_INLINE void add(const R& split, const R& whole) {
    TENON_UNROLL for (int part = 0; part < parts; ++part) {
      by_part[part].add_product(split.template spread<parts>(part), whole);
    }
  }

  /// The same for a single element of `split`, in memory.
  TENON_INLINE void add(const std::byte* split, const R& whole) {
    TENON_UNROLL for (int part = 0; part < parts; ++part) {
      by_part[part].add_product(R::of(reinterpret_cast<const Lane*>(split)[part]), whole);
    }
  }

  [[nodiscard]] TENON_INLINE R joined(bool conjugate_split, bool conjugate_whole) const {
    if constexpr (parts == 1) {
      return by_part[0];
    } else {
      const Lane split_sign = conjugate_split ? -1 : 1;
      const Lane whole_sign = conjugate_whole ? -1 : 1;
      R sum = by_part[0].times(R::of(1, whole_sign));
      sum.add_product(by_part[1].exchanged(), R::of(-split_sign * whole_sign, split_sign));
      return sum;
    }
  }
};

/// Stores alpha * sum + beta * addend. The addend may be null.
template <int parts, class Lane>
class Scaling {
 public:
  TENON_INLINE Scaling(const std::byte* alpha, const std::byte* beta) {
    std::memcpy(alpha_, alpha, sizeof(alpha_));
    std::memcpy(beta_, beta, sizeof(beta_));
  }

  template <class R>
  TENON_INLINE void store(const R& sum, std::byte* result, const std::byte* addend,
                          std::size_t last = R::lanes) const {
    R scaled = sum.times(R::of(alpha_[0]));
    add_imaginary(scaled, sum, alpha_);
    if (addend != nullptr) {
      const R term = R::load(addend, last);
      scaled.add_product(term, R::of(beta_[0]));
      add_imaginary(scaled, term, beta_);
    }
    scaled.store(result, last);
  }

 private:
  /// A real coefficient must not turn an infinite part into NaN by way of its zero.
  template <class R>
  static TENON_INLINE void add_imaginary(R& total, const R& term, const Lane* coefficient) {
    if constexpr (parts == 2) {
      if (coefficient[1] == 0) return;
      total.add_product(term.exchanged(), R::of(-coefficient[1], coefficient[1]));
    }
  }

  Lane alpha_[parts];
  Lane beta_[parts];
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
