// Attributes: matching what a call gives to what an op declares, and keeping them for later.
#include "dispatch/attributes.hpp"

#include <tenon/detail/unbox.hpp>

#include "core/backend.hpp"
#include "core/dtype.hpp"
#include "core/error.hpp"

namespace tenon::dispatch {
namespace {

using core::fail;
using detail::box;

/// Checks what a value of the right kind holds.
TenonValue checked(const TenonValue& value) {
  switch (value.kind) {
    case TENON_KIND_TEXT: core::required(value.as.text, "the text"); break;
    case TENON_KIND_INTEGERS:
      core::required_array(value.as.integers.data, value.as.integers.count, "the list");
      break;
    case TENON_KIND_REALS:
      core::required_array(value.as.reals.data, value.as.reals.count, "the list");
      break;
    case TENON_KIND_DTYPE: core::checked_dtype(value.as.dtype); break;
    case TENON_KIND_DEVICE: return box(core::checked_device(value.as.device));
    default: break;
  }
  return value;
}

std::optional<double> as_real(const TenonValue& value) {
  switch (value.kind) {
    case TENON_KIND_INTEGER: return static_cast<double>(value.as.integer);
    case TENON_KIND_UNSIGNED: return static_cast<double>(value.as.natural);
    case TENON_KIND_REAL: return value.as.real;
    default: return {};
  }
}

/// The conversions that a caller would take for granted, or none.
TenonValue widen(const TenonValue& given, TenonKind kind, ValueStore& store) {
  const std::optional<double> real = as_real(given);
  if (real && kind == TENON_KIND_REAL) return box(*real);
  if (real && kind == TENON_KIND_COMPLEX) return box(std::complex(*real));
  if (real && kind == TENON_KIND_REALS) return store.keep(box(std::vector{*real}));
  if (kind == TENON_KIND_INTEGERS && given.kind == TENON_KIND_INTEGER) {
    return box(std::span(&given.as.integer, 1));
  }
  if (kind == TENON_KIND_INTEGERS && given.kind == TENON_KIND_REALS && given.as.reals.count == 0) {
    return box(std::span<const std::int64_t>());
  }
  if (kind == TENON_KIND_REALS && given.kind == TENON_KIND_INTEGERS) {
    const auto [data, count] = given.as.integers;
    return store.keep(box(std::vector<double>(data, data + count)));
  }
  if (given.kind == TENON_KIND_TEXT) {
    if (kind == TENON_KIND_DTYPE) return box(core::dtype_named(given.as.text));
    if (kind == TENON_KIND_DEVICE) return box(core::device_named(given.as.text));
  }
  return {};
}

[[noreturn]] void fail_unknown(std::span<const TenonParameter> declared, const char* name) {
  core::Names names;
  for (const TenonParameter& parameter : declared) names.emplace_back(parameter.name);
  fail(ErrorCode::invalid_argument, "unknown attribute {}{}", core::quote(name),
       names.empty() ? "; it has none" : core::suggest(name, names));
}

/// Whether a value is a number that `convert` would leave as it is.
bool is_plain(const TenonValue& given, const TenonParameter& declared) {
  return core::is_number(given.kind) &&
         (given.kind == declared.kind || declared.kind == TENON_KIND_SCALAR);
}

}  // namespace

template <class T>
const T* ValueStore::keep(const T* data, std::size_t count) {
  const auto bytes = std::as_bytes(std::span(data, count));
  return reinterpret_cast<const T*>(buffers_.emplace_back(bytes.begin(), bytes.end()).data());
}

const char* ValueStore::keep(const char* text) { return keep(text, std::strlen(text) + 1); }

TenonValue ValueStore::keep(TenonValue value) {
  if (value.kind == TENON_KIND_TEXT) {
    value.as.text = keep(value.as.text);
  } else if (value.kind == TENON_KIND_INTEGERS) {
    value.as.integers.data = keep(value.as.integers.data, value.as.integers.count);
  } else if (value.kind == TENON_KIND_REALS) {
    value.as.reals.data = keep(value.as.reals.data, value.as.reals.count);
  }
  return value;
}

std::span<const std::byte> bytes_of(const TenonValue& value) noexcept {
  const auto bytes = [](const auto* first, std::size_t count = 1) {
    return std::as_bytes(std::span(first, count));
  };
  switch (value.kind) {
    case TENON_KIND_NONE: return {};
    case TENON_KIND_COMPLEX: return bytes(&value.as.parts);
    case TENON_KIND_TEXT: return bytes(value.as.text, std::strlen(value.as.text));
    case TENON_KIND_INTEGERS: return bytes(value.as.integers.data, value.as.integers.count);
    case TENON_KIND_REALS: return bytes(value.as.reals.data, value.as.reals.count);
    case TENON_KIND_DTYPE: return bytes(&value.as.dtype);
    case TENON_KIND_DEVICE: return bytes(&value.as.device);
    default: return bytes(&value.as.integer);
  }
}

TenonValue convert(const TenonValue& given, const TenonParameter& declared, ValueStore& store) {
  const TenonValue valid = checked(given);
  if (declared.kind == TENON_KIND_SCALAR ? core::is_number(given.kind)
                                         : given.kind == declared.kind) {
    return valid;
  }
  const TenonValue widened = widen(given, declared.kind, store);
  if (widened.kind == TENON_KIND_NONE) {
    fail(ErrorCode::invalid_argument, "the attribute \"{}\" must be {}, not {}", declared.name,
         detail::describe_kind(declared.kind), detail::describe_kind(given.kind));
  }
  return widened;
}

void bind_attributes(std::span<const TenonParameter> declared,
                     std::span<const TenonAttribute> given, Values& bound, ValueStore& store) {
  // The SDK's functions give every attribute, in order, and many ops have only numbers.
  const auto is_ready = [](const TenonAttribute& attribute, const TenonParameter& parameter) {
    return is_plain(attribute.value, parameter) && attribute.name != nullptr &&
           std::strcmp(attribute.name, parameter.name) == 0;
  };
  if (std::ranges::equal(given, declared, is_ready)) {
    for (const TenonAttribute& attribute : given) bound.push_back(attribute.value);
    return;
  }
  boost::container::small_vector<const TenonValue*, 8> found(declared.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const char* name = &core::required(given[i].name, "an attribute's name");
    // Callers mostly keep the declared order, so the search starts where that would put it.
    std::size_t index = i;
    if (index >= declared.size() || std::strcmp(declared[index].name, name) != 0) {
      index = 0;
      while (index < declared.size() && std::strcmp(declared[index].name, name) != 0) ++index;
      if (index == declared.size()) fail_unknown(declared, name);
    }
    if (std::exchange(found[index], &given[i].value) != nullptr) {
      fail(ErrorCode::invalid_argument, "the attribute \"{}\" is given twice", name);
    }
  }
  for (std::size_t i = 0; i < declared.size(); ++i) {
    // None is only accepted where the op says so, lest it be taken for another default.
    const bool none_by_default = declared[i].default_value.kind == TENON_KIND_NONE;
    const bool is_none = found[i] != nullptr && found[i]->kind == TENON_KIND_NONE;
    if (is_none && (declared[i].flags & TENON_PARAMETER_NULLABLE) != 0) {
      bound.push_back({});
    } else if (found[i] != nullptr && !(is_none && none_by_default)) {
      bound.push_back(convert(*found[i], declared[i], store));
    } else if ((declared[i].flags & TENON_PARAMETER_OPTIONAL) != 0) {
      bound.push_back(declared[i].default_value);
    } else {
      fail(ErrorCode::invalid_argument, "the attribute \"{}\" ({}) is missing", declared[i].name,
           detail::describe_kind(declared[i].kind));
    }
  }
}

}  // namespace tenon::dispatch
