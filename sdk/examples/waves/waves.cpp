// Sends waves through a hidden body, and recovers its map of velocities from what reaches the
// edges. The time loop runs on the host's own arrays, and its gradient improves the map.
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <string_view>
#include <tenon/nn.hpp>

#include "picture.hpp"

namespace {

using tenon::Tensor;
using Tensors = std::vector<Tensor>;

// Lengths are in cells, and times in steps.
constexpr std::int64_t side = 64;
constexpr std::int64_t shots = 4;
constexpr std::int64_t stretch_steps = 20;
constexpr std::int64_t stretches = 9;
constexpr float background = 0.45F;
/// The sources and the receivers stand this far from the edge.
constexpr std::int64_t rim = 4;

/// One step of the wave equation, for each shot. Beyond the edge, the field is zero.
Tensor advance(const Tensor& before, const Tensor& now, const Tensor& squares) {
  const Tensor padded = tenon::pad(now, {{0, 0}, {1, 1}, {1, 1}});
  const auto moved = [&](std::int64_t down, std::int64_t right) {
    return slice(slice(padded, 1, {1 + down, 1 + down + side}), 2, {1 + right, 1 + right + side});
  };
  const Tensor laplacian = moved(-1, 0) + moved(1, 0) + moved(0, -1) + moved(0, 1) - 4 * now;
  return 2 * now - before + squares * laplacian;
}

/// The field along four lines near the edges.
Tensor listen(const Tensor& field) {
  return tenon::concat({select(field, 1, rim), select(field, 1, -1 - rim), select(field, 2, rim),
                        select(field, 2, -1 - rim)},
                       1);
}

/// Takes the two latest fields and the velocities. Gives the two some steps later, and what was
/// heard.
Tensors run_stretch(Tensor before, Tensor now, const Tensor& velocities) {
  const Tensor squares = square(velocities);
  Tensors heard;
  for (std::int64_t step = 1; step <= stretch_steps; ++step) {
    before = std::exchange(now, advance(before, now, squares));
    if (step % 4 == 0) heard.push_back(listen(now));
  }
  return {before, now, tenon::stack(heard)};
}

std::vector<float> filled(std::int64_t count, const auto& value_at) {
  std::vector<float> values;
  values.reserve(static_cast<std::size_t>(count * side * side));
  for (std::int64_t i = 0; i < count * side * side; ++i)
    values.push_back(value_at(i / (side * side), static_cast<float>(i / side % side),
                              static_cast<float>(i % side)));
  return values;
}

float bump(float down, float right, float radius) {
  return std::exp(-((down * down) + (right * right)) / (radius * radius));
}

/// A fast patch and a slow one.
float hidden_body(std::int64_t /*shot*/, float row, float column) {
  return background + (0.05F * bump(row - 24, column - 26, 8)) -
         (0.05F * bump(row - 41, column - 39, 7));
}

/// Each shot starts as a bump in the middle of one side.
float first_field(std::int64_t shot, float row, float column) {
  const float angle = static_cast<float>(shot) * std::numbers::pi_v<float> / 2;
  const float middle = (side - 1) / 2.0F;
  const float reach = middle - (2 * rim);
  return bump(row - middle - (reach * std::sin(angle)), column - middle - (reach * std::cos(angle)),
              3);
}

void invert(const char* picture) {
  std::ofstream file(picture);
  if (!file) throw std::runtime_error(std::string("cannot write ") + picture);
  const auto runtime = tenon::Runtime::from_json(R"({"devices": ["cpu"]})");
  std::vector<float> truth = filled(1, hidden_body);
  std::vector<float> start = filled(shots, first_field);
  std::vector<float> guess(truth.size(), background);

  // A backward pass keeps the fields between stretches, and computes those within them again.
  const auto stretch = tenon::recompute(run_stretch);
  const auto record = [&](const Tensor& velocities) {
    const Tensor field = runtime.wrap(start.data(), {shots, side, side});
    Tensors state{field, field};
    Tensors heard;
    for (std::int64_t i = 0; i < stretches; ++i) {
      state = stretch(state[0], state[1], velocities);
      heard.push_back(state[2]);
    }
    return tenon::concat(heard);
  };
  const Tensor body = runtime.wrap(truth.data(), {side, side});
  const Tensor measured = record(body);

  // The optimizer writes straight into `guess`.
  const tenon::nn::Module model(runtime);
  const auto map = model.adopt_parameter("velocities", runtime.wrap(guess.data(), {side, side}));
  tenon::nn::AdamW optimizer(model.parameters(), {.lr = 0.002, .eps = 1e-3, .weight_decay = 0});
  const auto size_of_body = vector_norm(body - background).item<double>();
  std::cout << "step  misfit    error of the map\n" << std::fixed;
  for (int step = 0; step <= 100; ++step) {
    optimizer.zero_grad();
    const Tensor misfit = sum(square(record(*map) - measured));
    if (step % 20 == 0) {
      std::cout << std::setw(4) << step << "  " << std::setprecision(5) << misfit.item<double>()
                << "  " << std::setprecision(2)
                << vector_norm(map->detach() - body).item<double>() / size_of_body << '\n';
    }
    misfit.backward();
    optimizer.step();
  }

  waves::draw(file, side, background, {{"Hidden", truth}, {"Recovered", guess}});
  if (!file.flush()) throw std::runtime_error(std::string("cannot write ") + picture);
  std::cout << "Drew both maps in " << picture << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 1 && (argc != 3 || std::string_view(argv[1]) != "--svg")) {
    std::cerr << "usage: waves [--svg FILE]\n";
    return 2;
  }
  invert(argc == 3 ? argv[2] : "waves.svg");
} catch (const std::exception& error) {
  std::cerr << "waves: " << error.what() << '\n';
  return 1;
}
