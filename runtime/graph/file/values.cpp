// Attributes and numbers as JSON, which gives back every bit of them.
#include "graph/file/values.hpp"

#include <charconv>
#include <cmath>
#include <tenon/detail/box.hpp>

#include "config/document.hpp"
#include "core/error.hpp"
#include "graph/printing/graphs.hpp"
#include "io/text.hpp"

namespace tenon::graph::file {
namespace {

using config::Place;
using detail::box;

constexpr std::uint64_t usual_nan = 0x7FF8'0000'0000'0000;
/// Any other NaN is this, and then its bits in hexadecimal.
constexpr std::string_view nan_prefix = "nan:";

std::string real_to_json(double number) {
  if (std::isfinite(number)) return real_text(number);
  if (std::isinf(number)) return number > 0 ? R"("inf")" : R"("-inf")";
  const auto bits = std::bit_cast<std::uint64_t>(number);
  return bits == usual_nan ? R"("nan")" : core::text(R"("{}{:x}")", nan_prefix, bits);
}

double real_from_json(const Place& place) {
  if (place.value().is_number()) return place.value().get<double>();
  const std::string_view word = place.value().is_string() ? place.text() : std::string_view();
  if (word == "inf" || word == "-inf") return word == "inf" ? HUGE_VAL : -HUGE_VAL;
  std::uint64_t bits = word == "nan" ? usual_nan : 0;
  if (word.starts_with(nan_prefix)) {
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data() + nan_prefix.size(), end, bits, 16).ptr != end) bits = 0;
  }
  if (!std::isnan(std::bit_cast<double>(bits))) place.expected("a number");
  return std::bit_cast<double>(bits);
}

std::int64_t integer_from_json(const Place& place) {
  const nlohmann::json& value = place.value();
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX)) {
    place.expected("an integer of 64 bits");
  }
  return value.get<std::int64_t>();
}

template <class T, class Write>
std::string list_to_json(const T* data, std::size_t count, const Write& write) {
  core::Names members(count);
  std::transform(data, data + count, members.begin(), write);
  return "[" + core::join(members, ",") + "]";
}

template <class T>
std::vector<T> list_from_json(const Place& place, T (*read)(const Place&)) {
  const std::vector<Place> members = place.elements();
  std::vector<T> result(members.size());
  std::ranges::transform(members, result.begin(), read);
  return result;
}

}  // namespace

std::string to_json(const TenonValue& value) {
  switch (value.kind) {
    case TENON_KIND_NONE: return "null";
    case TENON_KIND_REAL: return real_to_json(value.as.real);
    case TENON_KIND_COMPLEX: return list_to_json(value.as.parts, 2, real_to_json);
    case TENON_KIND_TEXT: return io::json_string(value.as.text);
    case TENON_KIND_INTEGERS:
      return list_to_json(value.as.integers.data, value.as.integers.count,
                          [](std::int64_t number) { return std::to_string(number); });
    case TENON_KIND_REALS:
      return list_to_json(value.as.reals.data, value.as.reals.count, real_to_json);
    case TENON_KIND_DTYPE: return '"' + dispatch::to_text(value) + '"';
    default: return dispatch::to_text(value);
  }
}

TenonValue from_json(const Place& place, TenonKind declared, dispatch::ValueStore& store) {
  const nlohmann::json& value = place.value();
  if (value.is_null()) return {};
  if (value.is_boolean()) return box(place.boolean());
  if (value.is_number_unsigned()) return box(value.get<std::uint64_t>());
  if (value.is_number_integer()) return box(value.get<std::int64_t>());
  if (declared == TENON_KIND_TEXT || declared == TENON_KIND_DTYPE) return box(place.text());
  if (declared == TENON_KIND_INTEGERS) {
    return store.keep(box(list_from_json(place, integer_from_json)));
  }
  if (!value.is_array()) return box(real_from_json(place));
  const std::vector<double> reals = list_from_json(place, real_from_json);
  if (declared == TENON_KIND_REALS || reals.size() != 2) return store.keep(box(reals));
  return box(std::complex(reals[0], reals[1]));
}

}  // namespace tenon::graph::file
