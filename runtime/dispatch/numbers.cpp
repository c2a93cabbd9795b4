// C++ numbers as operands: how they promote, and how they become 0-d tensors.
#include "dispatch/numbers.hpp"

#include <array>
#include <boost/container/small_vector.hpp>
#include <cfloat>
#include <cmath>
#include <functional>
#include <numeric>
#include <tenon/cast.hpp>
#include <tenon/detail/unbox.hpp>
#include <tenon/dtype_info.hpp>

#include "core/error.hpp"

namespace tenon::dispatch {
namespace {

using core::Kind;

template <class T, class Integer>
T from_integer(Integer value) {
  if constexpr (dtypes::integer.contains(dtype_of<T>)) {
    if (!std::in_range<T>(value)) {
      core::fail(ErrorCode::out_of_range, "the number {} does not fit {}", value, dtype_of<T>);
    }
  }
  return cast<T>(value);
}

template <class T>
T from_number(const TenonValue& number) {
  switch (number.kind) {
    case TENON_KIND_BOOL: return cast<T>(number.as.integer != 0);
    case TENON_KIND_INTEGER: return from_integer<T>(number.as.integer);
    case TENON_KIND_UNSIGNED: return from_integer<T>(number.as.natural);
    case TENON_KIND_REAL: return cast<T>(number.as.real);
    default: return cast<T>(std::complex(number.as.parts[0], number.as.parts[1]));
  }
}

/// A long double holds every 64-bit integer.
std::array<long double, 2> parts_of(const TenonValue& number) {
  switch (number.kind) {
    case TENON_KIND_UNSIGNED: return {static_cast<long double>(number.as.natural), 0};
    case TENON_KIND_REAL: return {number.as.real, 0};
    case TENON_KIND_COMPLEX: return {number.as.parts[0], number.as.parts[1]};
    default: return {static_cast<long double>(number.as.integer), 0};
  }
}

/// Whether `holds(part, rounded)` for both parts of a number in a floating or complex dtype.
template <class Test>
bool when_rounded(const TenonValue& number, DType dtype, const Test& holds) {
  return std::ranges::all_of(parts_of(number), [&](long double part) {
    double rounded = 0;
    visit_type<dtypes::floating.bits()>(real_dtype(dtype), [&]<class T>() {
      rounded = cast<double>(cast<T>(static_cast<double>(part)));
    });
    return !std::isfinite(part) || holds(part, rounded);
  });
}

bool is_exact(const TenonValue& number, DType dtype) {
  return when_rounded(number, dtype, std::equal_to<long double>());
}

/// Whether a comparison may take a number in this dtype. So that `x == 0.1` finds the tensor's 0.1,
/// a fraction is rounded, but not to an infinity or zero.
bool is_comparable(const TenonValue& number, DType dtype) {
  if (dtypes::integer.contains(dtype)) {
    const long double whole = parts_of(number)[0];
    return whole >= iinfo(dtype).min && whole <= iinfo(dtype).max;
  }
  if (dtype == DType::bool_) return true;
  if (core::kind_of(number.kind) == Kind::integer) return is_exact(number, dtype);
  return when_rounded(number, dtype, [](long double part, double rounded) {
    return std::isfinite(rounded) && (rounded != 0 || part == 0);
  });
}

/// From here on, it can cancel the leading digits of an integer that float64 lacks.
bool is_vast(const TenonValue& number) { return std::abs(parts_of(number)[0]) >= 0x1p52L; }

/// What kinds of input a call has.
struct Mixture {
  explicit Mixture(std::span<const TenonValue> inputs) {
    for (const TenonValue& input : inputs) {
      if (input.kind == TENON_KIND_NONE) continue;
      const bool is_tensor = input.kind == TENON_KIND_TENSOR;
      const DType dtype = is_tensor ? DType{input.as.tensor->dtype} : own_dtype(input);
      (dtypes::complex.contains(dtype) ? has_complex : has_real) = true;
      if (!is_tensor) continue;
      has_inexact_tensor = has_inexact_tensor || dtypes::inexact.contains(dtype);
      if (dtypes::integer.contains(dtype)) integer_size = std::max(integer_size, size_of(dtype));
    }
  }

  bool has_complex = false;
  bool has_real = false;
  bool has_inexact_tensor = false;
  /// Of the widest integer tensor, or 0.
  std::size_t integer_size = 0;
};

template <class Test>
bool any_number(std::span<const TenonValue> inputs, const Test& test) {
  return std::ranges::any_of(
      inputs, [&](const TenonValue& input) { return core::is_number(input.kind) && test(input); });
}

/// The narrowest dtype from `dtype` on that holds every integer of this size, or else the widest.
DType holding_integers(DType dtype, std::size_t size) {
  if (size < size_of(real_dtype(dtype))) return dtype;
  return core::promote(dtype, size < 4 ? DType::float32 : DType::float64);
}

/// `dtype`, or the next wider ones until `accepts(number, dtype)` for all numbers.
template <class Test>
DType holding_numbers(DType dtype, std::span<const TenonValue> inputs, const Test& accepts) {
  for (const DType wider : {DType::float32, DType::float64}) {
    if (!any_number(inputs, [&](const TenonValue& x) { return !accepts(x, dtype); })) break;
    dtype = core::promote(dtype, wider);
  }
  return dtype;
}

Precision for_comparison(const TenonOp& op, std::span<const TenonValue> inputs,
                         const Mixture& mixture, DType promoted) {
  const auto is_changed = [&](const TenonValue& x) { return !is_comparable(x, promoted); };
  const bool is_whole = !dtypes::inexact.contains(promoted);
  if (is_whole && !any_number(inputs, is_changed)) return {promoted};
  // Any predicate has an answer for an integer that its dtype cannot hold.
  if ((op.flags & TENON_OP_KEEPS_NUMBERS) == 0) {
    return {is_whole && promoted != DType::int64 ? DType::float64 : promoted};
  }
  const DType inexact = std::max(promoted, DType::float16);
  const DType dtype = holding_numbers(holding_integers(inexact, mixture.integer_size), inputs,
                                      mixture.has_inexact_tensor ? is_comparable : is_exact);
  const auto is_lost = [&](const TenonValue& x) {
    return mixture.integer_size == 8 ? is_vast(x) : !is_exact(x, DType::float64);
  };
  // An integer tensor of fewer bits is far from any number that float64 rounds.
  const bool is_enough = mixture.has_inexact_tensor
                             ? mixture.integer_size < 8 && !any_number(inputs, is_lost)
                             : mixture.integer_size < 8 || !any_number(inputs, is_lost);
  return {dtype, is_enough ? nullptr : &op.integer_with_floating};
}

Precision for_arithmetic(const TenonOp& op, std::span<const TenonValue> inputs,
                         const Mixture& mixture, DType promoted) {
  if (!any_number(inputs, [](const TenonValue&) { return true; })) return {promoted};
  if (mixture.has_inexact_tensor || mixture.integer_size == 0) {
    return {holding_numbers(promoted, inputs, suits)};
  }
  const bool is_enough = mixture.integer_size < 8 || ((op.flags & TENON_OP_NEEDS_ALL_DIGITS) == 0 &&
                                                      !any_number(inputs, is_vast));
  return {holding_numbers(holding_integers(promoted, mixture.integer_size), inputs, is_exact),
          is_enough ? nullptr : &op.integer_with_floating};
}

}  // namespace

DType promote_with_number(const core::Settings& settings, DType dtype, Kind number) {
  const Kind kind = core::kind_of(dtype);
  if (number <= kind) return dtype;
  // A complex number keeps a floating tensor's precision.
  if (kind == Kind::floating) return core::promote(dtype, DType::complex64);
  return settings.default_dtype(number);
}

bool suits(const TenonValue& number, DType dtype) noexcept {
  const DType part = real_dtype(dtype);
  if (part == DType::float64 || !dtypes::floating.contains(part)) return true;
  if (part != DType::float32) return is_exact(number, part);
  const auto is_in_range = [](double x) {
    return (std::abs(x) >= FLT_MIN && std::abs(x) <= FLT_MAX) || x == 0 || !std::isfinite(x);
  };
  if (number.kind == TENON_KIND_COMPLEX) return std::ranges::all_of(number.as.parts, is_in_range);
  return number.kind != TENON_KIND_REAL || is_in_range(number.as.real);
}

Precision precision_for(const TenonOp& op, std::span<const TenonValue> inputs, DType promoted) {
  const Mixture mixture(inputs);
  Precision precision{promoted};
  if ((op.flags & TENON_OP_PREDICATE) != 0) {
    precision = for_comparison(op, inputs, mixture, promoted);
  } else if ((op.flags & TENON_OP_KEEPS_NUMBERS) != 0 && dtypes::inexact.contains(promoted)) {
    precision = for_arithmetic(op, inputs, mixture, promoted);
  }
  if (!DTypeSet(op.dtypes).contains(precision.dtype)) precision.dtype = promoted;
  if (precision.definition == nullptr && mixture.has_complex && mixture.has_real) {
    precision.definition = &op.complex_with_real;
  }
  if (precision.definition != nullptr && precision.definition->function == nullptr) {
    precision.definition = nullptr;
  }
  return precision;
}

DType own_dtype(const TenonValue& number) noexcept {
  constexpr DType by_kind[] = {DType::bool_, DType::int64, DType::uint64, DType::float64,
                               DType::complex128};
  return by_kind[number.kind - TENON_KIND_BOOL];
}

DType dtype_for_search(const TenonValue& number, DType dtype, DType promoted) {
  const bool keeps_both = dtypes::inexact.contains(dtype)
                              ? is_comparable(number, promoted)
                              : core::kind_of(number.kind) <= Kind::integer;
  return keeps_both ? promoted : own_dtype(number);
}

DType result_type(std::span<const TenonValue> values) {
  const core::Settings defaults;
  const core::Settings* settings = &defaults;
  boost::container::small_vector<DType, 4> given;
  Kind number = Kind::boolean;
  for (const TenonValue& value : values) {
    if (core::is_number(value.kind)) {
      number = std::max(number, core::kind_of(value.kind));
    } else if (value.kind == TENON_KIND_DTYPE) {
      given.push_back(core::checked_dtype(value.as.dtype));
    } else if (value.kind == TENON_KIND_TENSOR) {
      const core::TensorState& tensor = core::checked_tensor(value.as.tensor, "a tensor");
      given.push_back(tensor.type());
      settings = &tensor.runtime->settings();
    } else {
      core::fail(ErrorCode::invalid_argument, "it takes dtypes, tensors and numbers, not {}",
                 detail::describe_kind(value.kind));
    }
  }
  if (given.empty()) core::fail(ErrorCode::invalid_argument, "it needs a dtype or a tensor");
  // Starting from the highest dtype makes the result independent of their order.
  const DType promoted =
      std::accumulate(given.begin(), given.end(), std::ranges::max(given), core::promote);
  return promote_with_number(*settings, promoted, number);
}

Tensor number_tensor(TenonRuntime& runtime, const TenonValue& number, DType dtype) {
  Tensor result = core::allocate(runtime, runtime.host(), dtype, {});
  visit_type(dtype, [&]<class T>() { new (result.raw()->data) T(from_number<T>(number)); });
  return result;
}

}  // namespace tenon::dispatch
