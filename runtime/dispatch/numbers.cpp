// C++ numbers as operands: how they promote, and how they become 0-d tensors.
#include "dispatch/numbers.hpp"

#include <boost/container/small_vector.hpp>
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

}  // namespace

DType promote_with_number(const core::Settings& settings, DType dtype, Kind number) {
  const Kind kind = core::kind_of(dtype);
  if (number <= kind) return dtype;
  // A complex number keeps a floating tensor's precision.
  if (kind == Kind::floating) return core::promote(dtype, DType::complex64);
  return settings.default_dtype(number);
}

bool is_beyond(const TenonValue& value, DType dtype) {
  if (!dtypes::integer.contains(dtype)) return false;
  if (value.kind == TENON_KIND_UNSIGNED) return value.as.natural > iinfo(dtype).max;
  return value.kind == TENON_KIND_INTEGER && (value.as.integer < iinfo(dtype).min ||
                                              std::cmp_greater(value.as.integer, iinfo(dtype).max));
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
