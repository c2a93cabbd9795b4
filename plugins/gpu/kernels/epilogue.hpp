// Gives a call's epilogue to the kernel that stores its result, or else runs it afterwards.
#pragma once

#include <span>

#include "kernels/whole_call.hpp"

namespace tenon::gpu {

/// As WholeCall::run, for a function whose last template argument and last parameter are an
/// Epilogue. Unless it `stores_result`, that does nothing.
void run_with_epilogue(const WholeCall& call, const KernelName& kernel, Grid grid,
                       std::span<const std::byte> parameters, bool stores_result);

/// For a result that a library has stored.
void run_epilogue(const WholeCall& call);

/// Whether the call has one, which is the built-in relu and no more.
bool is_epilogue_relu(const WholeCall& call);

}  // namespace tenon::gpu
