// The Compiler for AMD's GPUs.
#pragma once

#include <memory>

#include "backend/driver.hpp"
#include "backend/library.hpp"

namespace tenon::rocm {

/// Opens hiprtc.
std::unique_ptr<gpu::Compiler> make_compiler(const gpu::LibraryOption& option);

}  // namespace tenon::rocm
