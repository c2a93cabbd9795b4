// An encoding by its name, for the ops and kernels that take encoded weights.
#pragma once

#include <string>
#include <string_view>
#include <tenon/encodings.hpp>

namespace tenon::encodings {

inline constexpr std::string_view interleaved_suffix = "x16";

struct Choice {
  /// Any name but those of `all`, with or without the suffix, is an error.
  explicit Choice(std::string_view name) : is_interleaved(name.ends_with(interleaved_suffix)) {
    const std::string_view plain =
        name.substr(0, name.size() - (is_interleaved ? interleaved_suffix.size() : 0));
    while (index < count && plain != all[index].name) ++index;
    if (index < count) return;
    std::string known;
    for (const Encoding& encoding : all) (known += known.empty() ? "" : ", ") += encoding.name;
    throw Error(ErrorCode::invalid_argument,
                "there is no encoding \"" + std::string(name) + "\"; there are " + known);
  }

  /// With the blocks that its form has.
  [[nodiscard]] Encoding encoding() const {
    return is_interleaved ? in_blocks(all[index]) : all[index];
  }

  bool is_interleaved;
  int index = 0;
};

}  // namespace tenon::encodings
