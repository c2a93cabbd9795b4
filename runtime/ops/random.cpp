// The records of the random ops. All are defined in terms of `random_bits`, so a backend that has
// it gives the same numbers as every other.
#include <cmath>
#include <numbers>

#include "core/layout.hpp"
#include "core/runtime.hpp"
#include "ops/numbers.hpp"

namespace tenon::ops {
namespace {

using MaybeDType = std::optional<DType>;

OpBuilder& seeded(OpBuilder& op) {
  return op.attribute<Bound>("seed")
      .attribute<MaybeDType>("dtype")
      .attribute<std::optional<Device>>("device")
      .effects();
}

DType checked_dtype(const Context& context, MaybeDType asked, DTypeSet allowed, TenonKind kind) {
  const DType dtype = asked.value_or(default_dtype(context, kind));
  if (!allowed.contains(dtype)) {
    fail(ErrorCode::dtype, "does not give {}, only {}", dtype,
         core::join(core::dtype_names(allowed)));
  }
  return dtype;
}

TensorSpec inexact_spec(const Context& context, const Shape& shape, double /*first*/,
                        double /*second*/, Bound /*seed*/, MaybeDType asked) {
  return {shape, checked_dtype(context, asked, dtypes::inexact, TENON_KIND_REAL)};
}

DType integer_dtype(const Context& context, MaybeDType asked) {
  return checked_dtype(context, asked, dtypes::integer, TENON_KIND_INTEGER);
}

/// Uses up one draw of the runtime's sequence, unless there is a seed. No sequence gets as far as
/// the draws of another rank.
Tensor draw_bits(const Context& context, const Shape& shape, DType dtype, Bound seed,
                 bool per_rank = false) {
  using detail::box;
  TenonRuntime* runtime = context.raw()->runtime;
  core::Draw draw = seed ? core::Draw{static_cast<std::uint64_t>(*seed)} : runtime->random().next();
  if (per_rank && !seed) draw.index += runtime->random().rank << 40;
  return detail::create<"random_bits">(runtime,
                                       {{"shape", box(shape)},
                                        {"seed", box(static_cast<std::int64_t>(draw.seed))},
                                        {"draw", box(static_cast<std::int64_t>(draw.index))},
                                        {"dtype", box(dtype)},
                                        {"device", box(context.device())}});
}

/// The real numbers of a floating or complex tensor that is yet to be drawn, in one row.
struct Parts {
  Parts(const Shape& own_shape, DType own_dtype)
      : shape(own_shape),
        dtype(own_dtype),
        count(core::checked_count(core::extents(shape), size_of(dtype)) *
              (is_complex(dtype) ? 2 : 1)),
        working(result_type(real_dtype(dtype), DType::float32)) {}

  /// Numbers from [0, 1) in the working dtype, with as many random digits as that has.
  [[nodiscard]] Tensor fractions(const Context& context, const Shape& extent, Bound seed,
                                 bool per_rank = false) const {
    const bool wide = working == DType::float64;
    const Tensor bits =
        draw_bits(context, extent, wide ? DType::uint64 : DType::uint32, seed, per_rank);
    bits >>= wide ? 11 : 8;
    // Signed integers convert faster.
    return reinterpret(bits, wide ? DType::int64 : DType::int32) *
           context.runtime().full({}, wide ? 0x1p-53 : 0x1p-24, working, Cpu{});
  }

  [[nodiscard]] Tensor rounded(const Tensor& numbers) const {
    return astype(numbers, real_dtype(dtype), {.copy = false});
  }
  [[nodiscard]] Tensor whole(const Tensor& parts) const {
    return reshape(reinterpret(parts, dtype), shape);
  }

  Shape shape;
  DType dtype;
  std::int64_t count;
  DType working;
};

/// The least number of a floating dtype that is not below `bound`, on the host.
Tensor at_least(const Context& context, double bound, DType dtype) {
  const Tensor nearest = context.runtime().full({}, bound, dtype, Cpu{});
  return nearest.item<double>() >= bound ? nearest : nextafter(nearest, HUGE_VAL);
}

Tensor uniform(const Context& context, const Shape& shape, double low, double high, Bound seed,
               MaybeDType asked) {
  const Parts parts(shape, checked_dtype(context, asked, dtypes::inexact, TENON_KIND_REAL));
  const DType dtype = real_dtype(parts.dtype);
  if (!(low <= high) || std::max(-low, high) > finfo(dtype).max ||
      high - low > finfo(parts.working).max) {
    fail(ErrorCode::invalid_argument, "{} to {} is not a range that {} can span", low, high, dtype);
  }
  if (low == 0 && high == 1 && dtype == parts.working) {
    return parts.whole(parts.fractions(context, parts.count, seed));
  }
  const Tensor least = at_least(context, low, dtype);
  if (low < high && least.item<double>() >= high) {
    fail(ErrorCode::invalid_argument, "{} has no number from {} up to {}", dtype, low, high);
  }
  const Tensor exact = (parts.fractions(context, parts.count, seed) *= high - low) += low;
  Tensor numbers = parts.rounded(exact);
  // Rounding down gives each of the few 16-bit numbers its fair share.
  if (dtype != parts.working)
    numbers = where(numbers > exact, nextafter(numbers, -HUGE_VAL), numbers);
  if (low < high) {
    // Rounding may have passed an end.
    clip(numbers, least, nextafter(at_least(context, high, dtype), -HUGE_VAL), {.out = numbers});
  }
  return parts.whole(numbers);
}

/// Box and Muller's method, in which two fractions give two numbers.
Tensor normal(const Context& context, const Shape& shape, double mean, double deviation, Bound seed,
              MaybeDType asked) {
  const Parts parts(shape, checked_dtype(context, asked, dtypes::inexact, TENON_KIND_REAL));
  if (!(deviation >= 0))
    fail(ErrorCode::invalid_argument, "\"std\" is {}, but must be 0 or more", deviation);
  const std::int64_t pairs = (parts.count + 1) / 2;
  const Tensor fractions = parts.fractions(context, {2, pairs}, seed);
  const Tensor first = fractions[0];
  const Tensor second = fractions[1];

  const Tensor radius = 1 - first;
  log(radius, {.out = radius});
  sqrt(radius *= is_complex(parts.dtype) ? -1 : -2, {.out = radius});
  if (deviation != 1) radius *= deviation;
  second *= 2 * std::numbers::pi;
  cos(second, {.out = first});
  sin(second, {.out = second});
  fractions *= radius;

  const Tensor numbers = reshape(fractions, {2 * pairs})[{.stop = parts.count}];
  if (mean != 0) numbers[{.step = is_complex(parts.dtype) ? 2 : 1}] += mean;
  return parts.whole(parts.rounded(numbers));
}

/// Multiplies the range by a random fraction, 32 digits at a time, and keeps the whole part. With
/// 32 digits more than the range has, no number is likelier than another by more than 2^-32.
Tensor integers(const Context& context, const Shape& shape, Scalar from, Scalar to, Bound seed,
                MaybeDType asked) {
  const DType dtype = integer_dtype(context, asked);
  if (std::max(from.raw().kind, to.raw().kind) > TENON_KIND_UNSIGNED) {
    fail(ErrorCode::invalid_argument, "\"low\" and \"high\" must be integers");
  }
  const auto low = value_of<Wide>(from);
  const auto high = value_of<Wide>(to);
  if (low >= high || high - low > UINT64_MAX) {
    fail(ErrorCode::invalid_argument, "{} up to {} must hold from 1 to 2^64 - 1 numbers", low,
         high);
  }
  check_fits(low, dtype);
  check_fits(high - 1, dtype);
  const auto range = static_cast<std::uint64_t>(high - low);
  const bool wide = range > UINT32_MAX;
  const std::int64_t count = core::checked_count(core::extents(shape), sizeof(std::uint64_t));
  const Tensor digits = draw_bits(context, {wide ? 3 : 2, count}, DType::uint32, seed);
  const Tensor low_half = context.runtime().full({}, range & UINT32_MAX, DType::uint64, Cpu{});
  const Tensor high_half = context.runtime().full({}, range >> 32, DType::uint64, Cpu{});
  Tensor whole;
  for (const Tensor& digit : unstack(digits)) {
    const Tensor next = digit * low_half;
    if (whole.defined()) next += wide ? whole & UINT32_MAX : whole;
    next >>= 32;
    if (wide) next += digit * high_half;
    if (wide && whole.defined()) next += whole >>= 32;
    whole = next;
  }
  if (low != 0) whole += static_cast<std::uint64_t>(low);
  const Tensor numbers = reinterpret(whole, dtype == DType::uint64 ? dtype : DType::int64);
  return reshape(astype(numbers, dtype, {.copy = false}), shape);
}

Tensor permutation(const Context& context, std::int64_t n, Bound seed, MaybeDType asked) {
  const DType dtype = integer_dtype(context, asked);
  if (n < 0 || std::cmp_greater(n - 1, iinfo(dtype).max)) {
    fail(ErrorCode::invalid_argument, "\"n\" is {}, which is negative or does not fit {}", n,
         dtype);
  }
  return astype(argsort(draw_bits(context, n, DType::uint64, seed)), dtype, {.copy = false});
}

/// The first index at which the running total passes a random share of the whole.
Tensor categorical(const Context& context, const Tensor& probabilities, Bound seed) {
  const Tensor totals = cumulative_sum(astype(probabilities, DType::float64), -1);
  const Tensor whole = slice(totals, -1, {.start = -1});
  const Parts parts(whole.shape(), DType::float64);
  const Tensor mark = parts.whole(parts.fractions(context, parts.count, seed)) * whole;
  const Tensor is_sound = all(probabilities >= 0, -1) & squeeze(isfinite(whole) & (whole > 0), -1);
  return where(is_sound, astype(sum((totals <= mark) & (totals < whole), -1), DType::int64), -1);
}

TensorSpec categorical_spec(const TensorSpec& probabilities) {
  const Shape& shape = probabilities.shape;
  if (shape.empty() || shape[-1] == 0) {
    fail(ErrorCode::shape, "the probabilities are {}, but need a last axis to choose from", shape);
  }
  return {std::span(shape.data(), shape.size() - 1), DType::int64};
}

}  // namespace

void register_random(Registry& registry) {
  // The bytes of the result are the blocks of Philox 4x32-10, in order. The seed is the key, and a
  // block's counter is its own number, then the draw; each of the three has its low word first.
  registry.op("random_bits", "The uint32 or uint64 words that Philox gives for a seed and a draw.")
      .attribute<Shape>("shape")
      .attribute<std::int64_t>("seed")
      .attribute("draw", 0)
      .attribute("dtype", DType::uint32)
      .attribute<std::optional<Device>>("device")
      .dtypes(DType::uint32 | DType::uint64)
      .shape([](const Context& context, const Shape& shape, std::int64_t /*seed*/,
                std::int64_t /*draw*/, DType dtype) {
        return TensorSpec{shape, checked_dtype(context, dtype, DType::uint32 | DType::uint64,
                                               TENON_KIND_INTEGER)};
      })
      .sample({.attributes = {{"shape", {3, 1001}}, {"seed", -5}, {"draw", 1LL << 40}}})
      .sample({.attributes = {{"shape", {3, 1001}}, {"seed", 7}, {"dtype", DType::uint64}}});

  seeded(registry.op("uniform", "Random numbers spread evenly from low up to high.")
             .attribute<Shape>("shape")
             .attribute("low", 0.0)
             .attribute("high", 1.0))
      .dtypes(dtypes::inexact)
      .shape(inexact_spec)
      .define(uniform)
      .sample({.attributes = {{"shape", {3, 5}}, {"low", -1.0}}});

  registry.op("dropout_draws", "uniform in float32; without a seed, each rank has its own numbers.")
      .attribute<Shape>("shape")
      .attribute<Bound>("seed")
      .attribute<std::optional<Device>>("device")
      .effects()
      .dtypes(DType::float32)
      .shape([](const Shape& shape) { return TensorSpec{shape, DType::float32}; })
      .define([](const Context& context, const Shape& shape, Bound seed) {
        const Parts parts(shape, DType::float32);
        return parts.whole(parts.fractions(context, parts.count, seed, true));
      })
      .sample({.attributes = {{"shape", {3, 5}}}});

  seeded(registry.op("normal", "Normally distributed random numbers.")
             .attribute<Shape>("shape")
             .attribute("mean", 0.0)
             .attribute("std", 1.0))
      .dtypes(dtypes::inexact)
      .shape(inexact_spec)
      .define(normal)
      .sample({.attributes = {{"shape", {3, 5}}, {"mean", 2.0}}});

  seeded(registry.op("integers", "Random integers spread evenly from low up to high.")
             .attribute<Shape>("shape")
             .attribute("low", Scalar(0))
             .attribute<Scalar>("high"))
      .dtypes(dtypes::integer)
      .shape([](const Context& context, const Shape& shape, Scalar /*low*/, Scalar /*high*/,
                Bound /*seed*/,
                MaybeDType asked) { return TensorSpec{shape, integer_dtype(context, asked)}; })
      .define(integers)
      .sample({.attributes = {{"shape", {3, 5}}, {"high", 10}}});

  registry.op("categorical", "For each row of weights, an index that is drawn with them; or -1.")
      .input("probabilities")
      .attribute<Bound>("seed")
      .effects()
      .dtypes(dtypes::floating)
      .shape(categorical_spec)
      .define(categorical)
      .sample({.shapes = {{3, 5}}, .low = 0});

  seeded(registry.op("permutation", "The integers from 0 up to n, shuffled.")
             .attribute<std::int64_t>("n"))
      .dtypes(dtypes::integer)
      .shape([](const Context& context, std::int64_t n, Bound /*seed*/, MaybeDType asked) {
        return TensorSpec{{n}, integer_dtype(context, asked)};
      })
      .define(permutation)
      .sample({.attributes = {{"n", 10}}});
}

}  // namespace tenon::ops
