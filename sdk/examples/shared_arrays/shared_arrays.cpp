// A host that shares its own arrays with Tenon, in both directions, without a copy.
#include <iostream>
#include <memory>
#include <tenon/tenon.hpp>
#include <vector>

using tenon::Tensor;

namespace {

// Strides describe the host's layout, whatever it is. Here each record is a position and a speed.
void advance_particles(const tenon::Runtime& runtime) {
  std::vector<double> records = {0, 10, 1, 20, 2, 30};
  const Tensor positions = runtime.wrap(records.data(), {3}, {.strides = {2}});
  const Tensor speeds = runtime.wrap(records.data() + 1, {3}, {.strides = {2}});

  positions += speeds * 0.5;
  std::cout << "The host's last particle moved to " << records[4] << ".\n";
}

// Const elements give a tensor that nothing can write to.
void protect_table(const tenon::Runtime& runtime) {
  static constexpr float table[] = {1, 2, 4, 8};
  const Tensor weights = runtime.wrap(table, {4});

  std::cout << "The table adds up to " << tenon::sum(weights).item<float>() << ".\n";
  try {
    weights *= 2;
  } catch (const tenon::Error& error) {
    std::cout << "Writing to it is refused: " << error.what() << '\n';
  }
}

// The deleter keeps the host's buffer alive for as long as any view of it is.
Tensor last_row_of_grid(const tenon::Runtime& runtime) {
  auto grid = std::make_shared<std::vector<int>>(std::vector{1, 2, 3, 4, 5, 6});
  const auto release = [grid] { std::cout << "Tenon let go of " << grid->size() << " cells.\n"; };
  return runtime.wrap(grid->data(), {2, 3}, {.deleter = release})[-1];
}

}  // namespace

int main() try {
  const tenon::Runtime runtime;
  advance_particles(runtime);
  protect_table(runtime);

  // In the other direction, an accessor lets the host's own loops index a tensor.
  const Tensor row = last_row_of_grid(runtime);
  const auto cells = row.accessor<const int, 1>();
  std::cout << "The row runs from " << cells(0) << " to " << cells(2) << ".\n";
} catch (const tenon::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
