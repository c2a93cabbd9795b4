// An item of a file's metadata as a C++ value.
#pragma once

#include <tenon/c/files.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <tenon/error.hpp>
#include <type_traits>

namespace tenon::detail {

[[noreturn]] inline void fail_metadata(const std::string& key, const char* wanted) {
  throw Error(ErrorCode::format, "the metadata \"" + shown(key) + "\" is not " + wanted);
}

template <class T>
T metadata_member(const TenonMetadataValue& item, std::size_t i, const std::string& key) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (item.kind != TENON_KIND_TEXT) fail_metadata(key, "text");
    return {item.texts[i].data, item.texts[i].bytes};
  } else if constexpr (std::is_same_v<T, bool>) {
    if (item.kind != TENON_KIND_BOOL) fail_metadata(key, "true or false");
    return item.integers[i] != 0;
  } else if constexpr (std::is_same_v<T, double>) {
    if (item.kind == TENON_KIND_INTEGER) return static_cast<double>(item.integers[i]);
    if (item.kind != TENON_KIND_REAL) fail_metadata(key, "a number");
    return item.reals[i];
  } else {
    static_assert(std::is_same_v<T, std::int64_t>,
                  "metadata is bool, std::int64_t, double or std::string");
    if (item.kind != TENON_KIND_INTEGER) fail_metadata(key, "an integer that int64 holds");
    return item.integers[i];
  }
}

template <class T>
T metadata_as(const TenonMetadataValue& item, const std::string& key) {
  constexpr bool is_list = std::is_class_v<T> && !std::is_same_v<T, std::string>;
  if ((item.is_list != 0) != is_list)
    fail_metadata(key, is_list ? "a list" : "one value, but a list");
  if constexpr (is_list) {
    T list(item.count);
    for (std::size_t i = 0; i < item.count; ++i)
      list[i] = metadata_member<typename T::value_type>(item, i, key);
    return list;
  } else {
    return metadata_member<T>(item, 0, key);
  }
}

}  // namespace tenon::detail
