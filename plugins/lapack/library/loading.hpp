// Opens a LAPACK without disturbing the host.
#pragma once

#include "support/library.hpp"

namespace tenon::lapack {

/// The library that `option` names, or else OpenBLAS. One with 64-bit integers is an error.
support::Library load_library(const support::LibraryOption& option);

}  // namespace tenon::lapack
