// The LAPACK plugin's entry point and its config key.
#include "kernels/kernels.hpp"

TENON_PLUGIN("lapack", TENON_VERSION, registry) {
  using namespace tenon::lapack;
  auto& library =
      registry.own<LazyLibrary>(tenon::support::LibraryOption(registry, "lapack", "library"));
  register_factors(registry, library);
  register_hermitian(registry, library);
  register_lu(registry, library);
  register_spectra(registry, library);
  register_systems(registry, library);
}
