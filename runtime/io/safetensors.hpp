// The safetensors format: the size of a JSON header, that header, and the tensors' bytes.
#pragma once

#include <array>
#include <string_view>
#include <tenon/dtype.hpp>

#include "io/little_endian.hpp"

namespace tenon::io::safetensors {

/// What the file starts with.
using HeaderSize = U64;

inline constexpr std::string_view metadata_key = "__metadata__";

/// The format's names, by the number of the dtype. It has no complex128.
inline constexpr std::array<std::string_view, all_dtypes.size()> type_names{
    "BOOL", "I8",  "I16",  "I32", "I64", "U8",  "U16", "U32",
    "U64",  "F16", "BF16", "F32", "F64", "C64", ""};

}  // namespace tenon::io::safetensors
