// The Compiler for AMD's GPUs.
#pragma once

#include <memory>

#include "backend/driver.hpp"
#include "support/library.hpp"

namespace tenon::rocm {

/// Opens the hiprtc that goes with this HIP runtime.
std::unique_ptr<gpu::Compiler> make_compiler(const support::LibraryOption& option,
                                             const support::Library& hip, int hip_major);

}  // namespace tenon::rocm
