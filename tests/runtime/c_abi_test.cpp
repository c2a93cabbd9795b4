// What only callers of the C ABI can get wrong, or rely on.
#include <gtest/gtest.h>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TenonErrorCode code_of(TenonError* error) {
  const TenonErrorCode code = tenon_error_code(error);
  tenon_error_free(error);
  return code;
}

TEST(CAbi, TakesNullAsAnErrorNotACrash) {
  const Runtime runtime;
  const Tensor x = runtime.ones({1});
  TenonTensor* tensor = nullptr;
  char* text = nullptr;
  for (TenonError* error :
       {tenon_runtime_new(nullptr, nullptr), tenon_runtime_load_plugin(runtime.raw(), nullptr),
        tenon_runtime_info(nullptr, &text),
        tenon_tensor_empty(nullptr, TENON_INT8, 0, nullptr, nullptr, &tensor),
        tenon_tensor_empty(runtime.raw(), TENON_INT8, 1, nullptr, nullptr, &tensor),
        tenon_tensor_wrap(runtime.raw(), nullptr, nullptr, &tensor),
        tenon_tensor_read(x.raw(), TENON_INT8, nullptr), tenon_copy(x.raw(), nullptr),
        tenon_call(nullptr, &tensor), tenon_backward(nullptr), tenon_stream_synchronize(nullptr),
        tenon_register_op(nullptr, nullptr), tenon_op_id(nullptr, nullptr)}) {
    EXPECT_EQ(code_of(error), TENON_ERROR_INVALID_ARGUMENT);
  }
  EXPECT_EQ(tensor, nullptr);
}

TEST(CAbi, ReadsStructsOfEarlierAndLaterReleases) {
  const Runtime runtime;
  const Tensor x = runtime.ones({2});
  const TenonValue input = detail::box(x);
  struct {
    TenonArguments known;
    std::int64_t later = -1;
  } arguments{detail::arguments(nullptr, detail::op_id<"sum">(), {&input, 1}, {})};
  const auto sum_with_size = [&](std::size_t size) {
    arguments.known.size = size;
    return Tensor::adopt(detail::result_of<tenon_call>(&arguments.known)).item<int>();
  };
  EXPECT_EQ(sum_with_size(sizeof(arguments)), 2);
  arguments.known.attribute_count = 99;  // Past the earlier struct's end, so never read.
  EXPECT_EQ(sum_with_size(offsetof(TenonArguments, attributes)), 2);
  EXPECT_ERROR(sum_with_size(0), invalid_argument, "size");
}

TEST(CAbi, WritesNoMoreOfAStructThanItsSizeSays) {
  const Runtime runtime;
  const Tensor x = runtime.empty({16});
  TenonMemoryStatistics statistics{};
  statistics.size = offsetof(TenonMemoryStatistics, peak_bytes);
  check(tenon_memory_statistics(runtime.raw(), nullptr, &statistics));
  EXPECT_EQ(statistics.used_bytes, 64);
  EXPECT_EQ(statistics.peak_bytes, 0);
}

}  // namespace
}  // namespace tenon::test
