// Compiled functions of rolls, pads, concatenations and updates, which plans keep in pieces.
#include <gtest/gtest.h>

#include <random>
#include <tenon/tenon.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Seeded steps on tensors of one shape. Some write into the arguments.
class RandomStencil {
 public:
  explicit RandomStencil(unsigned seed) : seed_(seed) {}

  Tensors operator()(const Tensors& arguments) {
    random_.seed(seed_);
    pool_ = arguments;
    for (int i = 0; i < 9; ++i) {
      const Tensor x = pick();
      if (below(6) == 0) {
        copy(arguments[static_cast<std::size_t>(below(std::ssize(arguments)))], x);
      } else {
        pool_.push_back(step(x, pick(), below(x.ndim())));
      }
    }
    const Tensor first = pick();
    return {clone(first), sum(std::exchange(pool_, {}).back() * first, 0)};
  }

 private:
  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(random_() % static_cast<unsigned>(count));
  }
  /// Mostly a recent one, so that steps build on each other.
  Tensor pick() {
    const std::int64_t back = below(below(2) == 0 ? 2 : std::ssize(pool_));
    return pool_[pool_.size() - 1 - static_cast<std::size_t>(back)];
  }

  Tensor step(const Tensor& x, const Tensor& y, std::int64_t axis) {
    const std::int64_t size = x.size(axis);
    const std::int64_t shift = below(5) - 2;
    const Slice part{below(3), size - 2};
    switch (below(8)) {
      case 0: return roll(x, shift, axis);
      case 1: return roll(x, shift, axis) - y * 2;
      case 2: return slice_update(x, slice(y, axis, part) * 3 + 1, axis, part, {.add = shift > 0});
      case 3: return slice_update(x, slice(y, axis, part), axis, part);
      case 4: return concat({slice(x, axis, {.start = 2}), -slice(y, axis, {.stop = 2})}, axis);
      case 5: return window(x, shift) + y;
      case 6: return maximum(x, roll(y, 1, 0)) - select(x, 0, 1);
      default: return x + y;
    }
  }

  Tensor window(const Tensor& x, std::int64_t shift) {
    constexpr std::array modes{"constant", "edge", "reflect", "symmetric", "wrap"};
    Tensor padded =
        pad(x, {{2, 2}}, {.mode = modes[static_cast<std::size_t>(below(5))], .constant_values = 3});
    for (std::int64_t axis = 0; axis < x.ndim(); ++axis)
      padded = slice(padded, axis, {2 + shift, 2 + shift + x.size(axis)});
    return padded;
  }

  unsigned seed_;
  std::mt19937 random_;  // NOLINT(cert-msc*): it is seeded for each run
  Tensors pool_;
};

TEST(Joins, GiveEagersResultsAndWrites) {
  const Runtime runtime;
  const std::array<Shape, 4> shapes{{{5, 6}, {3000}, {70, 90}, {24, 25, 26}}};
  for (unsigned seed = 0; seed < 160; ++seed) {
    const Shape& shape = shapes[seed % shapes.size()];
    const auto arguments = [&] {
      const Tensor numbers = counting(runtime, shape, DType::float64);
      const Tensor first = numbers % 7;
      // The last is a third tensor, or the first again, or that backwards.
      const std::array last{numbers % 3, first, flip(first)};
      return Tensors{first, numbers % 5, last[seed / shapes.size() % last.size()]};
    };
    Tensors eager = arguments();
    Tensors planned = arguments();
    std::ranges::copy(RandomStencil(seed)(eager), std::back_inserter(eager));
    std::ranges::copy(compile(RandomStencil(seed))(planned), std::back_inserter(planned));
    for (std::size_t i = 0; i < eager.size(); ++i)
      ASSERT_TRUE(values(planned[i]) == values(eager[i])) << "seed " << seed << ", tensor " << i;
  }
}

TEST(Joins, TakeNoMemoryInAStencil) {
  const Runtime runtime;
  const Tensor u = counting(runtime, {200, 300});
  const Tensor next = zeros_like(u);
  const auto before = runtime.memory_statistics().peak_bytes;
  compile([](const Tensor& to, const Tensor& x) {
    const Tensor padded = pad(x, {{1, 1}}, {.mode = "edge"});
    copy(to,
         roll(x, 1, 0) + roll(x, -1, 1) - slice(slice(padded, 0, {.start = 2}), 1, {.stop = -2}));
    copy(x, slice_update(x, slice(to, 0, {1, -1}) * 2, 0, {1, -1}));
  })(next, u);
  EXPECT_LT(runtime.memory_statistics().peak_bytes - before, 4096);
  EXPECT_EQ(u[1][1].item<float>(), 2 * (1 + 302 - 600));
}

TEST(Joins, NeedNoArenaIfAllIsComputedInItsPlace) {
  const Runtime runtime;
  const Tensor x = runtime.zeros({3});
  compile([](const Tensor& a, const Tensor& b) { copy(a, slice_update(a, b * 2, 0, {2, 3})); })(
      x, runtime.ones({1}));
  EXPECT_EQ(values(x), (Numbers{0, 0, 2}));
}

TEST(Gathers, RunTheChainThatReadsThem) {
  const Runtime runtime;
  const auto gaps = [](const Tensor& x, const Tensor& indices, const Tensor& y) {
    return square(take(x, indices, 0) - y) * 2;
  };
  for (const Shape& shape : {Shape{50}, Shape{50, 3}, Shape{50, 2, 40}}) {
    const Tensor x = counting(runtime, shape);
    const Tensor indices = integers(runtime, {20'001}, -50, 50);
    for (const Tensor& y : {x[1], take(x, flip(indices), 0)})
      EXPECT_TRUE(values(compile(gaps)(x, indices, y)) == values(gaps(x, indices, y))) << shape;
  }
}

TEST(Joins, CountAWriteThatAProgramMakesForThem) {
  const Runtime runtime;
  const Tensor state = runtime.ones({4});
  const Tensor w = variable(runtime, {1, 2, 3, 4});
  const Tensor loss = sum(w * state);
  compile([](const Tensor& x, const Tensor& y) { copy(x, slice_update(x, y * y + 1, 0, {0, 2})); })(
      state, runtime.ones({2}));
  EXPECT_EQ(values(state), (Numbers{2, 2, 1, 1}));
  EXPECT_THROW(loss.backward(), Error);
}

}  // namespace
}  // namespace tenon::test
