// A plain BLAS for the simulated GPU, on which to test how products are put to a vendor's.
#pragma once

#include <string>

#include "backend/driver.hpp"
#include "memory.hpp"

namespace tenon::sim {

/// As in "m=3 n=2 k=4 batch=1 NT", with BLAS's letters for the forms of a and b.
std::string describe(const gpu::Gemm& product);

/// Computes a product in the device's memory. It gives the first rule that it breaks, or nothing.
std::string run_gemm(const gpu::Gemm& product, int device, Memory& memory);

}  // namespace tenon::sim
