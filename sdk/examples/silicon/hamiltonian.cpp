// The plane waves and the potential of the diamond lattice.
#include "hamiltonian.hpp"

#include <complex>
#include <numbers>
#include <tenon/tenon.hpp>
#include <utility>

using tenon::DType;
using tenon::Tensor;

namespace silicon {
namespace {

constexpr double lattice_constant = 5.43 / 0.529177211;  // In bohrs.
constexpr double wave_unit = 2 * std::numbers::pi / lattice_constant;
constexpr double cutoff = 20;
/// Along each axis the plane waves span 10 steps, and V moves them by up to 2. So on this grid,
/// nothing that wraps around lands on one of them.
constexpr std::int64_t side = 15;

/// The potential's Fourier coefficient for each vector G in the last axis.
Tensor coefficients(const Tensor& form_factors, const Tensor& g) {
  const Tensor shell = round(vecdot(g, g));
  const Tensor strength = where(shell == 3, form_factors[0], 0) +
                          where(shell == 8, form_factors[1], 0) +
                          where(shell == 11, form_factors[2], 0);
  // The atoms lie at -tau and tau = a (1, 1, 1) / 8. With the origin moved to one, H is complex.
  const Tensor g_tau = sum(g, -1) * (std::numbers::pi / 4);
  return strength * cos(g_tau) * exp(g_tau * std::complex(0.0, -1.0));
}

Tensor reciprocal_lattice(const tenon::Runtime& runtime) {
  const Tensor steps = round(fftfreq(runtime, side, {.dtype = DType::float64}) * side);
  const Tensor grid = stack(tenon::meshgrid({steps, steps, steps}, {.indexing = "ij"}), -1);
  // The basis vectors are (-1, 1, 1), (1, -1, 1) and (1, 1, -1).
  const Tensor basis = 1 - (2 * runtime.eye(3, {.dtype = DType::float64}));
  return matmul(reshape(grid, {-1, 3}), basis);
}

}  // namespace

Crystal::Crystal(const Tensor& strengths)
    : form_factors(strengths), lattice(reciprocal_lattice(strengths.runtime())) {
  const Tensor spectrum = reshape(coefficients(form_factors, lattice), {side, side, side});
  potential = real(ifftn(spectrum, {}, {.norm = "forward"}));
}

Hamiltonian::Hamiltonian(Crystal crystal, const WaveVector& k) : crystal_(std::move(crystal)) {
  const Tensor waves = (crystal_.lattice + crystal_.lattice.runtime().asarray(k)) * wave_unit;
  const Tensor energies = vecdot(waves, waves);
  places_ =
      slice(argsort(energies), 0, {0, count_nonzero(energies <= cutoff).item<std::int64_t>()});
  kinetic_ = expand_dims(energies[places_], 1);
}

Tensor Hamiltonian::apply(const Tensor& states) const {
  const std::int64_t count = states.size(1);
  const Tensor empty = states.runtime().zeros({count, side * side * side}, states.dtype());
  const Tensor spectra = scatter(empty, expand_dims(places_, 0), matrix_transpose(states));
  const Tensor waves = ifftn(reshape(spectra, {count, side, side, side}), {1, 2, 3});
  const Tensor scattered = reshape(fftn(waves * crystal_.potential, {1, 2, 3}), {count, -1});
  return (kinetic_ * states) + matrix_transpose(take(scattered, places_, 1));
}

Tensor Hamiltonian::matrix(std::int64_t count) const {
  const tenon::Slice first{.stop = count};
  const Tensor g = crystal_.lattice[places_[first]];
  const Tensor identity = g.runtime().eye(count, {.dtype = g.dtype()});
  return (kinetic_[first] * identity) + coefficients(crystal_.form_factors, expand_dims(g, 1) - g);
}

}  // namespace silicon
