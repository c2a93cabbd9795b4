// Indexing in C++, and writes through an index that gives a copy.
#include <gtest/gtest.h>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

static_assert(std::is_same_v<decltype(Tensor()[Tensor()]), Tensor>);

TEST(Index, TakesSeveralAxesAtOnce) {
  const Runtime runtime;
  const Tensor x = counting(runtime, {2, 3, 4});
  const Tensor view = x.index({1, new_axis, ellipsis, Slice{.step = -2}});
  EXPECT_EQ(view.shape(), Shape({1, 3, 2}));
  EXPECT_EQ(values(view), Numbers({15, 13, 19, 17, 23, 21}));
  view += 100;
  EXPECT_EQ(x.index({-1, -1, -1}).item<int>(), 123);
  const std::vector<IndexItem> items{0, runtime.asarray({2, 0}), runtime.asarray({1, -1})};
  EXPECT_EQ(values(x.index(items)), Numbers({9, 3}));
  EXPECT_ERROR(x.index({0, 0, 0, 0}), shape, "4 axes", "(2, 3, 4)");
  EXPECT_ERROR(x.index({ellipsis, ellipsis}), invalid_argument, "ellipsis");
  EXPECT_ERROR(x.index({SIZE_MAX}), out_of_range, "index");
  EXPECT_ERROR(x[x], dtype, "float32");
}

TEST(Index, WritesThroughIndicesAndMasks) {
  const Runtime runtime;
  const Tensor f = runtime.zeros({4});
  const Tensor indices = runtime.asarray({3, 0, 3});
  f[indices] += 1;
  EXPECT_EQ(values(f), Numbers({1, 0, 0, 1}));
  f[f == 0] -= f[f != 0] * 2;
  EXPECT_EQ(values(f), Numbers({1, -2, -2, 1}));
  copy(f[f > 0], 0);
  copy(f[runtime.asarray({1})], runtime.asarray({7}));
  EXPECT_EQ(values(f), Numbers({0, 7, -2, 0}));

  const Tensor x = counting(runtime, {2, 3});
  transposed(x).index({indices[{1, 2}], ellipsis}) *= 10;
  copy(x.index({Slice{}, runtime.asarray({false, false, true})}), -1);
  EXPECT_EQ(values(x), Numbers({0, 1, -1, 30, 4, -1}));
  EXPECT_ERROR(broadcast_to(f[0], {4})[indices] += 1, invalid_argument, "overlaps itself");
}

TEST(Index, LeavesANamedResultACopy) {
  const Runtime runtime;
  const Tensor f = runtime.zeros({3});
  const Tensor indices = runtime.asarray({0, 2});
  Tensor named = f[indices];
  named += 1;
  copy(named, 5);
  std::move(named) += 1;
  [](const Tensor& parameter) { parameter += 1; }(f[indices]);
  [](const Tensor& parameter) { (parameter -= 1) /= 2; }(f[indices]);
  [](const Tensor& parameter) { copy(contiguous(parameter), 1); }(f[indices]);
  EXPECT_EQ(values(f), Numbers({0, 0, 0}));
  (f[indices] += 1) *= 3;
  EXPECT_EQ(values(f), Numbers({3, 0, 3}));
}

TEST(Index, IsRecordedAndCaptured) {
  const Runtime runtime;
  const Tensor x = variable(runtime, {1, 2, 3, 4, 5, 6});
  const auto corners = [](const Tensor& all, const Tensor& ends) {
    return transposed(reshape(all, {2, 3})).index({ends, ends});
  };
  const Tensor ends = runtime.asarray({0, -1, -1});
  for (const Tensor& y : {corners(x, ends), compile(corners)(x, ends)}) {
    EXPECT_EQ(values(y), Numbers({1, 6, 6}));
    EXPECT_EQ(values(grad(sum(y), {x})[0]), Numbers({1, 0, 0, 0, 0, 2}));
  }
  EXPECT_ERROR(x[ends] += 1, gradient, "not recorded");
  const NoGradScope off;
  x[ends] += 1;
  EXPECT_EQ(values(x), Numbers({2, 2, 3, 4, 5, 7}));
}

TEST(Targets, MayInterleaveButNotOverlap) {
  const Runtime runtime;
  const Tensor x = runtime.asarray<std::int64_t>({5, 9, 7});
  const Tensor both = runtime.zeros({4}, DType::int64);
  call_into({both[{.step = 2}], both[{.start = 1, .step = 2}]}, "top_k", {x}, {{"k", 2}});
  EXPECT_EQ(values(both), Numbers({9, 1, 7, 2}));
  for (const Slice second : {Slice{1, 3}, Slice{2, 0, -1}, Slice{1, 4, 2}}) {
    EXPECT_ERROR(call_into({both[{0, 2}], both[second]}, "top_k", {x}, {{"k", 2}}),
                 invalid_argument, "overlap");
  }
  EXPECT_EQ(values(both), Numbers({9, 1, 7, 2}));
}

}  // namespace
}  // namespace tenon::test
