// What the files of kernels share.
#pragma once

#include <cmath>
#include <complex>
#include <tenon/plugin/registry.hpp>

#include "kernels/batch.hpp"
#include "kernels/stacks.hpp"

namespace tenon::lapack {

inline constexpr DTypeSet decomposable = DType::float32 | DType::float64 | dtypes::complex;

/// Calls `body.template operator()<T>()` for the C++ type of `dtype`.
template <class Body>
void with_type(DType dtype, const Body& body) {
  visit_type<decomposable.bits()>(dtype, body);
}

/// The size of a workspace, as `query(T* answer)` has LAPACK say it.
template <class T, class Query>
Int workspace_size(const Query& query) {
  T answer = 1;
  query(&answer);
  // It comes as a floating-point number, which may have been rounded down.
  const double margin = 1 + double{std::numeric_limits<real_of<T>>::epsilon()};
  return narrow(static_cast<std::int64_t>(std::clamp(std::real(answer) * margin, 1.0, 1e18)));
}

/// LAPACK's blocked algorithms take up to this many rows or columns of workspace. Its own sums
/// overflow silently, so a kernel checks such a bound before it asks.
inline constexpr std::int64_t widest_panel = 160;

void register_factors(Registry& registry, LazyLibrary& library);
void register_hermitian(Registry& registry, LazyLibrary& library);
void register_lu(Registry& registry, LazyLibrary& library);
void register_spectra(Registry& registry, LazyLibrary& library);
void register_systems(Registry& registry, LazyLibrary& library);

}  // namespace tenon::lapack
