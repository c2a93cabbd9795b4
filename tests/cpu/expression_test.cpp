// Trees of arithmetic, which the engine computes in registers, against plain C++.
#include <random>

#include "cpu/fixture.hpp"

namespace tenon::test {
namespace {

using Expressions = OnEachTarget;

/// A seeded tree over some leaves, of tensors or of numbers.
template <class Value>
Value random_tree(std::minstd_rand& random, const std::vector<Value>& leaves, int depth) {
  const auto choice = random() % 16;
  if (depth == 0 || choice < 3) return leaves[random() % leaves.size()];
  const Value a = random_tree(random, leaves, depth - 1);
  if (choice == 3) return -a;
  if (choice == 4) return a * a;
  const Value b = random_tree(random, leaves, depth - 1);
  if (choice < 8) return a + b;
  if (choice < 11) return a - b;
  return choice < 15 ? a * b : a / b;
}

template <class T>
void expect_plain_arithmetic(const Runtime& runtime, unsigned seed) {
  const std::int64_t rows = 1 + (seed % 7 * 5);
  const std::int64_t columns = 1 + (seed * 37 % 300);
  const Tensor grid =
      uniform(runtime, {rows + 1, columns + 9}, 0.5, 2, {.seed = seed, .dtype = dtype_of<T>});
  const auto window = [&](const Tensor& x, std::int64_t row, std::int64_t column) {
    return slice(slice(x, 0, {row, row + rows}), 1, {column, column + columns});
  };
  const Tensor around = clone(grid);
  const Tensor target = window(around, 1, seed % 9);
  const std::vector leaves{window(grid, 0, 1),
                           window(grid, 1, 0),
                           clone(window(grid, 0, 3)),
                           target,
                           slice(window(grid, 0, 5), 1, {0, 1}),
                           window(grid, 1, 7)[0],
                           grid[0][0]};
  const auto tree = [&](const auto& values) {
    std::minstd_rand random(seed + 1);
    return random_tree(random, values, 6);
  };
  std::vector<std::vector<T>> elements(leaves.size());
  std::ranges::transform(leaves, elements.begin(), [&](const Tensor& x) {
    return broadcast_to(x, target.shape()).to_vector<T>();
  });
  std::vector<T> expected;
  for (std::size_t i = 0; i < elements.front().size(); ++i) {
    std::vector<T> numbers(leaves.size());
    std::ranges::transform(elements, numbers.begin(),
                           [&](const std::vector<T>& all) { return all[i]; });
    expected.push_back(tree(numbers));
  }
  const Tensor whole = clone(around);
  copy(window(whole, 1, seed % 9), reshape(runtime.asarray(expected), target.shape()));

  compile([&](const std::vector<Tensor>& x) { copy(x[3], tree(x)); })(leaves);
  ASSERT_TRUE(all((around == whole) | (isnan(around) & isnan(whole))).template item<bool>())
      << seed;
}

TEST_P(Expressions, HaveTheBitsOfPlainArithmeticOnAnyRowsEvenInPlace) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    expect_plain_arithmetic<float>(runtime, seed);
    expect_plain_arithmetic<double>(runtime, seed + 60);
  }
}

TENON_ON_EACH_TARGET(Expressions);

}  // namespace
}  // namespace tenon::test
