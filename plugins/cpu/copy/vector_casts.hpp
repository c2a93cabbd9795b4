// tenon::cast on vectors, bit for bit. casts.cpp includes it once for each full target.
//
// A cast loads its source as integers, floats or doubles, converts those, and stores them. It takes
// as many at once as fill a register in the wider type, and joins narrower results into a full one.

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class T>
constexpr bool is_half = std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;
template <class T>
constexpr bool is_complex = dtypes::complex.contains(dtype_of<T>);
template <class T>
constexpr int digits = std::numeric_limits<T>::digits;

/// The lanes in which elements of type T, or their parts, are computed.
template <class T>
using LaneFor =
    std::conditional_t<is_half<T>, float,
                       std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, real_of<T>>>;

/// The tag of a vector with as many lanes as V, of type T.
template <class T, class V>
constexpr hn::Rebind<T, hn::DFromV<V>> tag{};

template <class T, class V>
HWY_INLINE auto bits_as(V v) {
  return hn::BitCast(tag<T, V>, v);
}

/// Integer to integer, wrapping.
template <class To, class V>
HWY_INLINE auto resize(V v) {
  using From = hn::TFromV<V>;
  if constexpr (sizeof(To) == sizeof(From)) {
    return bits_as<To>(v);
  } else if constexpr (sizeof(To) < sizeof(From)) {
    const auto bits = bits_as<std::make_unsigned_t<From>>(v);
    return bits_as<To>(hn::TruncateTo(tag<std::make_unsigned_t<To>, V>, bits));
  } else {
    constexpr std::size_t size = sizeof(To) == 8 && sizeof(From) < 4 ? 4 : sizeof(To);
    using Wider = std::conditional_t<std::is_signed_v<From>, hwy::SignedFromSize<size>,
                                     hwy::UnsignedFromSize<size>>;
    return resize<To>(hn::PromoteTo(tag<Wider, V>, v));
  }
}

/// Clears the lowest `count` bits, and sets the next one if any of them was set. A value rounded
/// "to odd" like this can be rounded again, by two bits or more, as if it were still exact.
template <int count, class V>
HWY_INLINE V round_to_odd(V v) {
  using Bits = hwy::MakeUnsigned<hn::TFromV<V>>;
  const auto bits = bits_as<Bits>(v);
  const auto low = hn::Set(tag<Bits, V>, (Bits{1} << count) - 1);
  return bits_as<hn::TFromV<V>>(hn::AndNot(low, hn::Or(bits, hn::Add(hn::And(bits, low), low))));
}

/// From integers to the floating type of their size, rounding to odd what it cannot hold.
template <class V>
HWY_INLINE auto to_odd_floating(V v) {
  using From = hn::TFromV<V>;
  using To = hwy::MakeFloat<From>;
  constexpr int width = 8 * sizeof(From);
  const V sign = std::is_signed_v<From> ? hn::ShiftRight<width - 1>(v) : hn::Zero(tag<From, V>);
  const auto fits = hn::Eq(hn::ShiftRight<digits<To>>(v), sign);
  return hn::ConvertTo(tag<To, V>, hn::IfThenElse(fits, v, round_to_odd<width - digits<To>>(v)));
}

/// To float or double, rounding once.
template <class To, class V>
HWY_INLINE auto to_floating(V v) {
  using From = hn::TFromV<V>;
  constexpr auto d = tag<To, V>;
  if constexpr (std::is_same_v<To, From>) {
    return v;
  } else if constexpr (std::is_same_v<From, double>) {
    return hn::DemoteTo(d, v);
  } else if constexpr (std::is_same_v<From, float>) {
    return hn::PromoteTo(d, v);
  } else if constexpr (sizeof(From) == sizeof(To)) {
    return hn::ConvertTo(d, v);
  } else if constexpr (sizeof(From) == 8) {
    return hn::DemoteTo(d, to_odd_floating(v));
  } else if constexpr (std::is_same_v<From, std::uint32_t>) {
    return hn::ConvertTo(d, resize<std::int64_t>(v));
  } else if constexpr (std::is_same_v<To, double>) {
    return hn::PromoteTo(d, resize<std::int32_t>(v));
  } else {
    return hn::ConvertTo(d, resize<std::int32_t>(v));
  }
}

/// Floats that round to the 16-bit type To as `v` would.
template <class To, class V>
HWY_INLINE auto to_odd_float(V v) {
  using From = hn::TFromV<V>;
  if constexpr (std::is_same_v<From, double>) {
    // That leaves 13 digits: two more than float16 has, and so few that even a subnormal float
    // holds them, wherever bfloat16 does not round to zero.
    return to_floating<float>(round_to_odd<40>(v));
  } else if constexpr (digits<From> <= digits<float>) {
    return to_floating<float>(v);
  } else if constexpr (std::is_same_v<To, float16>) {
    // Whatever gets rounded on the way overflows.
    using Floating = hwy::MakeFloat<From>;
    return to_floating<float>(to_floating<Floating>(v));
  } else {
    return to_odd_float<To>(to_odd_floating(v));
  }
}

/// For whole numbers far below 2^digits: bits that end in their two's complement. The sum's last
/// bit is worth 1.
template <class V>
HWY_INLINE auto low_bits_of(V whole) {
  using From = hn::TFromV<V>;
  using Bits = hwy::MakeUnsigned<From>;
  const V offset = hn::Set(tag<From, V>, static_cast<From>(Bits{3} << (digits<From> - 2)));
  return bits_as<Bits>(hn::Add(whole, offset));
}

/// Turns NaN into 0, and raises what is less than any To.
template <class To, class V>
HWY_INLINE V limit_below(V v) {
  const V least = hn::Set(hn::DFromV<V>(), std::numeric_limits<To>::min());
  if constexpr (std::is_signed_v<To>) return hn::Max(hn::IfThenZeroElse(hn::IsNaN(v), v), least);
  return hn::IfThenElseZero(hn::Gt(v, least), v);
}

/// From floats or doubles, truncating and saturating.
template <class To, class V>
HWY_INLINE auto to_integer(V v) {
  using From = hn::TFromV<V>;
  constexpr auto d = tag<From, V>;
  constexpr To most = std::numeric_limits<To>::max();
  if constexpr (sizeof(To) > sizeof(From)) {
    return to_integer<To>(to_floating<double>(v));
  } else if constexpr (sizeof(To) < sizeof(From)) {
    return resize<To>(low_bits_of(hn::Trunc(hn::Min(limit_below<To>(v), hn::Set(d, most)))));
  } else if constexpr (std::is_same_v<To, std::int32_t>) {
    return hn::ConvertTo(tag<To, V>, limit_below<To>(v));
  } else {
    // No From holds the largest To, but it does hold each half of it.
    constexpr int half = 4 * sizeof(To);
    constexpr To base = To{1} << half;
    const V whole = hn::Trunc(limit_below<To>(v));
    const V high =
        hn::Min(hn::Floor(hn::Mul(whole, hn::Set(d, From{1} / base))), hn::Set(d, most >> half));
    const V low = hn::Min(hn::NegMulAdd(high, hn::Set(d, base), whole), hn::Set(d, base - 1));
    const auto low_bits =
        hn::And(low_bits_of(low), hn::Set(tag<std::make_unsigned_t<To>, V>, base - 1));
    return bits_as<To>(hn::Or(hn::ShiftLeft<half>(low_bits_of(high)), low_bits));
  }
}

/// Bytes that are 1 where `v` is not zero.
template <class V>
HWY_INLINE auto to_bool(V v) {
  constexpr auto d = tag<hwy::MakeUnsigned<hn::TFromV<V>>, V>;
  const auto is_zero = hn::RebindMask(d, hn::Eq(v, hn::Zero(hn::DFromV<V>())));
  return resize<std::uint8_t>(hn::IfThenZeroElse(is_zero, hn::Set(d, 1)));
}

/// Rounds floats that came from lanes of type From to nearest even, in their upper 16 bits.
template <class From, class V>
HWY_INLINE auto round_to_bfloat16(V v) {
  constexpr auto d = tag<std::uint32_t, V>;
  const auto bits = bits_as<std::uint32_t>(v);
  auto rounded = bits;
  if constexpr (digits<From> > 8) {
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(d, 1));
    rounded = hn::Add(hn::Add(bits, hn::Set(d, 0x7FFF)), odd);
  }
  if constexpr (std::is_floating_point_v<From>) {
    const auto quiet = hn::Or(bits, hn::Set(d, 0x400000));
    rounded = hn::IfThenElse(hn::RebindMask(d, hn::IsNaN(v)), quiet, rounded);
  }
  return rounded;
}

/// Loads elements, or their real parts, on their way to becoming To.
template <class To, class D, class From>
HWY_INLINE auto load_as_lanes(D d, const From* from) {
  if constexpr (is_half<From>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), &from->bits);
    const auto wide = resize<std::uint32_t>(bits);
    if constexpr (std::is_same_v<From, bfloat16>) {
      return hn::BitCast(d, hn::ShiftLeft<16>(wide));
    } else {
      const auto v = hn::PromoteTo(d, bits_as<hwy::float16_t>(bits));
      if constexpr (!std::is_same_v<real_of<To>, float>) return v;
      // The instruction makes a signalling NaN quiet, and tenon::cast does not.
      const auto added =
          hn::AndNot(hn::ShiftLeft<13>(wide), hn::Set(hn::RebindToUnsigned<D>(), 0x400000));
      return hn::AndNot(hn::IfThenElseZero(hn::IsNaN(v), hn::BitCast(d, added)), v);
    }
  } else if constexpr (is_complex<From>) {
    hn::Vec<D> real;
    hn::Vec<D> imaginary;
    hn::LoadInterleaved2(d, reinterpret_cast<const LaneFor<From>*>(from), real, imaginary);
    // The bits of both parts together are a zero only if both parts are.
    return std::is_same_v<To, bool> ? hn::Or(real, imaginary) : real;
  } else if constexpr (std::is_same_v<From, bool>) {
    return to_bool(hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(from)));
  } else {
    return hn::LoadU(d, from);
  }
}

/// Casts `count` elements to the lanes of To. For a 16-bit float, the last rounding is yet to come.
template <class To, std::size_t count, class From>
HWY_INLINE auto cast_lanes(const From* from) {
  using Lane = LaneFor<From>;
  if constexpr (count * sizeof(Lane) > HWY_MAX_BYTES) {
    return hn::Combine(hn::FixedTag<LaneFor<To>, count>(),
                       cast_lanes<To, count / 2>(from + (count / 2)),
                       cast_lanes<To, count / 2>(from));
  } else {
    const auto v = load_as_lanes<To>(hn::FixedTag<Lane, count>(), from);
    if constexpr (std::is_same_v<To, bool>) {
      return to_bool(v);
    } else if constexpr (is_half<To>) {
      return to_odd_float<To>(v);
    } else if constexpr (std::is_floating_point_v<LaneFor<To>>) {
      return to_floating<LaneFor<To>>(v);
    } else if constexpr (std::is_floating_point_v<Lane>) {
      return to_integer<To>(v);
    } else {
      return resize<To>(v);
    }
  }
}

/// How many elements, or parts of them, fill a register.
template <class T>
constexpr std::size_t per_vector = HWY_MAX_BYTES / sizeof(real_of<T>);

/// With `streaming`, the address must be aligned.
template <bool streaming, class V>
HWY_INLINE void store_vector(V v, void* target) {
  const hn::ScalableTag<std::uint8_t> bytes;
  if constexpr (streaming) {
    hn::Stream(hn::BitCast(bytes, v), bytes, static_cast<std::uint8_t*>(target));
  } else {
    hn::StoreU(hn::BitCast(bytes, v), bytes, static_cast<std::uint8_t*>(target));
  }
}

/// Casts `per_vector<To>` elements. They are not complex on both sides.
template <bool streaming, class To, class From>
HWY_INLINE void cast_vector(To* to, const From* from) {
  constexpr std::size_t count = per_vector<To>;
  if constexpr (is_half<To>) {
    const auto low = cast_lanes<To, count / 2>(from);
    const auto high = cast_lanes<To, count / 2>(from + (count / 2));
    const hn::ScalableTag<std::uint16_t> d;
    if constexpr (std::is_same_v<To, float16>) {
      const hn::FixedTag<hwy::float16_t, count / 2> halves;
      store_vector<streaming>(hn::Combine(d, bits_as<std::uint16_t>(hn::DemoteTo(halves, high)),
                                          bits_as<std::uint16_t>(hn::DemoteTo(halves, low))),
                              to);
    } else {
      store_vector<streaming>(
          hn::ConcatOdd(d, hn::BitCast(d, round_to_bfloat16<LaneFor<From>>(high)),
                        hn::BitCast(d, round_to_bfloat16<LaneFor<From>>(low))),
          to);
    }
  } else if constexpr (is_complex<To>) {
    const hn::ScalableTag<LaneFor<To>> d;
    HWY_ALIGN LaneFor<To> parts[2 * count];
    hn::StoreInterleaved2(cast_lanes<To, count>(from), hn::Zero(d), d, parts);
    store_vector<streaming>(hn::Load(d, parts), to);
    store_vector<streaming>(hn::Load(d, parts + count), to + (count / 2));
  } else {
    store_vector<streaming>(cast_lanes<To, count>(from), to);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
