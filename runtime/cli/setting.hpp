// Reads `--set KEY=JSON` as the attribute of an op.
#pragma once

#include <string>
#include <tenon/value.hpp>

namespace tenon::cli {

/// Beside JSON it takes what people type for it: a bare word as text, True, False, None, inf, nan.
Attribute parse_setting(const std::string& setting);

}  // namespace tenon::cli
