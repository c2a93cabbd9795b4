// What must hold for any file of tensors.
#pragma once

#include <string_view>

namespace tenon::fuzz {

/// It is refused cheaply, or else it reads, maps and converts alike, and survives saving.
void check_tensor_file(std::string_view content);

}  // namespace tenon::fuzz
