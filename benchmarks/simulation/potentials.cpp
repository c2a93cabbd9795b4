// The energies of atoms, with their forces and second derivatives, in float64.
#include <memory>
#include <numbers>
#include <tenon/nn.hpp>

#include "simulation.hpp"

namespace tenon::bench {
namespace {

/// A cubic lattice of spacing 1, shaken a little.
Tensor lattice(const Runtime& runtime, std::int64_t side) {
  const Tensor atoms = runtime.arange(0, side * side * side, 1, DType::int64);
  const Tensor places =
      stack({floor_divide(atoms, side * side), floor_divide(atoms, side) % side, atoms % side}, 1);
  return places + 0.1 * scattered(runtime, places.shape(), 1);
}

/// Each of 1,000 atoms gets a message from 26 others, by a filter of their distance.
class NeuralPotential {
 public:
  explicit NeuralPotential(const Runtime& runtime)
      : centres_(runtime.linspace(0, 3, basis, {.dtype = DType::float64})) {
    const Tensor pairs = runtime.arange(0, atoms * neighbours, 1, DType::int64);
    first_ = floor_divide(pairs, neighbours);
    second_ = (first_ + 1 + (pairs % neighbours) * 7) % atoms;
    for (const Shape& shape :
         {Shape{width, basis}, Shape{width, width}, Shape{width, width}, Shape{1, width}})
      weights.push_back(0.2 * scattered(runtime, shape, static_cast<double>(weights.size())));
  }

  [[nodiscard]] Tensor forces(const Tensor& given, bool is_trained) const {
    const Tensor places = given.detach();
    places.set_requires_grad(true);
    const Tensor distances = sqrt(
        sum(square(take(places, first_, 0) - take(places, second_, 0)), -1, {.keepdims = true}));
    const Tensor radial =
        exp(-square(distances - centres_)) * (cos(distances * (std::numbers::pi / 20)) + 1);
    const Tensor messages = linear(silu(linear(radial, weights[0])), weights[1]);
    const Tensor zeros = places.runtime().zeros({atoms, width}, DType::float64);
    const Tensor totals = scatter(zeros, expand_dims(first_, 1), messages, 0, {.add = true});
    const Tensor energy = sum(linear(silu(linear(totals, weights[2])), weights[3]));
    return -grad(energy, {places}, {.create_graph = is_trained})[0];
  }

  std::vector<Tensor> weights;

 private:
  static constexpr std::int64_t atoms = 1000;
  static constexpr std::int64_t neighbours = 26;
  static constexpr std::int64_t basis = 16;
  static constexpr std::int64_t width = 32;

  Tensor centres_;
  Tensor first_;
  Tensor second_;
};

Tensor lennard_jones(const Tensor& places) {
  const Tensor self = places.runtime().eye(places.size(0), {.dtype = DType::float64});
  const Tensor squares = sum(square(expand_dims(places, 0) - expand_dims(places, 1)), -1) + self;
  const Tensor sixth = 1 / (squares * squares * squares);
  return sum((sixth * sixth - sixth) * (1 - self));
}

Simulation norm_of(std::function<Tensor()> compute) {
  const auto last = std::make_shared<Tensor>();
  return {[last, compute = std::move(compute)] { *last = compute(); },
          [last] { return vector_norm(*last).item<double>(); }};
}

}  // namespace

void add_potentials(Simulations& all) {
  all["potential/forces"] = [](const Runtime& runtime) {
    const auto forces =
        compile([net = NeuralPotential(runtime)](const Tensor& r) { return net.forces(r, false); });
    return norm_of([=, places = lattice(runtime, 10)] { return forces(places); });
  };
  all["potential/training"] = [](const Runtime& runtime) {
    const NeuralPotential net(runtime);
    for (const Tensor& weight : net.weights) weight.set_requires_grad(true);
    const auto slopes = compile(
        [net](const Tensor& r) { return grad(mean(square(net.forces(r, true))), net.weights); });
    return norm_of([=, places = lattice(runtime, 10)] { return slopes(places).front(); });
  };
  all["hessian/64"] = [](const Runtime& runtime) {
    return norm_of([places = lattice(runtime, 4)] { return hessian(lennard_jones, places); });
  };
}

}  // namespace tenon::bench
