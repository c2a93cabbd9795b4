// Dtypes, devices and their traits; promotion; numbers as operands.
#include <gtest/gtest.h>

#include <tuple>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

struct HostHalf {
  std::uint16_t bits;
};
struct HostComplex {
  double re;
  double im;
};
struct HostGpu {};

}  // namespace
}  // namespace tenon::test

template <>
struct tenon::DTypeOf<tenon::test::HostHalf> {
  static constexpr DType value = DType::float16;
};
template <>
struct tenon::DTypeOf<tenon::test::HostComplex> {
  static constexpr DType value = DType::complex128;
};
template <>
struct tenon::DeviceOf<tenon::test::HostGpu> {
  static constexpr const char* value = "cuda";
};

namespace tenon::test {
namespace {

using enum DType;

static_assert(dtype_of<const float> == float32 && dtype_of<long long> == int64);
static_assert(dtype_of<unsigned char> == uint8 && dtype_of<std::complex<float>> == complex64);
static_assert(std::is_same_v<type_of<uint16>, std::uint16_t>);
static_assert(std::is_same_v<real_of<std::complex<double>>, double>);
static_assert(std::is_same_v<real_of<HostComplex>, double> && std::is_same_v<real_of<int>, int>);
static_assert(!Element<long double> && !Element<std::string>);
static_assert(Device(HostGpu{}, 1) == Device(Cuda{}, 1) && !Device(Rocm{}).is<Cpu>());

TEST(DTypes, RoundTripThroughNamesAndTypes) {
  for (const DType dtype : all_dtypes) {
    EXPECT_EQ(parse_dtype(to_string(dtype)), dtype);
    visit_type(dtype, [&]<class T>() {
      EXPECT_EQ(dtype_of<T>, dtype);
      EXPECT_EQ(sizeof(T), size_of(dtype));
    });
  }
}

TEST(DTypes, AreReadInAnyCaseAndByAlias) {
  const std::pair<const char*, DType> cases[] = {{"BFloat16", DType::bfloat16},
                                                 {"DOUBLE", float64},
                                                 {"fp16", DType::float16},
                                                 {"F16", DType::float16},
                                                 {"bf16", DType::bfloat16},
                                                 {"f32", float32},
                                                 {"fp32", float32},
                                                 {"f64", float64},
                                                 {"fp64", float64},
                                                 {"i32", DType::int32},
                                                 {"u16", DType::uint16},
                                                 {"c64", DType::complex64},
                                                 {"float", float32},
                                                 {"half", DType::float16},
                                                 {"Long", int64},
                                                 {"int", int32},
                                                 {"short", int16},
                                                 {"char", int8},
                                                 {"byte", uint8},
                                                 {"complex", complex64},
                                                 {"complex_double", complex128}};
  for (const auto& [name, dtype] : cases) EXPECT_EQ(parse_dtype(name), dtype) << name;
  EXPECT_ERROR(parse_dtype("i8"), dtype, "ambiguous", "int8 or int64");
  for (const char* name : {"", "f8", "c16"}) EXPECT_ERROR(parse_dtype(name), dtype, "unknown");
  EXPECT_ERROR(parse_dtype("flaot32"), dtype, R"("flaot32"; did you mean "float32"?)");
}

TEST(DTypes, Promote) {
  const std::tuple<DType, DType, DType> cases[] = {{int8, uint8, int16},
                                                   {int32, uint16, int32},
                                                   {int8, uint32, int64},
                                                   {uint8, uint64, uint64},
                                                   {bool_, uint8, uint8},
                                                   {int64, float32, float32},
                                                   {uint64, DType::float16, DType::float16},
                                                   {DType::float16, DType::bfloat16, float32},
                                                   {DType::bfloat16, float64, float64},
                                                   {float64, complex64, complex128},
                                                   {int64, complex64, complex64},
                                                   {DType::float16, complex64, complex64}};
  for (const auto& [a, b, result] : cases) {
    EXPECT_EQ(result_type(a, b), result);
    EXPECT_EQ(result_type(b, a), result);
  }
  EXPECT_ERROR(result_type(uint64, int8), dtype, "uint64", "int8");
  const auto one = [runtime = Runtime()](DType dtype) { return runtime.ones({1}, dtype); };
  EXPECT_EQ(concat({one(int64), one(uint64), one(float32)}).dtype(), float32);
}

TEST(Numbers, NeverWidenATensorOfTheirKind) {
  const Runtime runtime;
  EXPECT_EQ((runtime.ones({2}, DType::float16) * 2.0).dtype(), DType::float16);
  EXPECT_EQ((std::int64_t{2} + runtime.ones({2}, int8)).dtype(), int8);
  EXPECT_EQ((runtime.ones({2}, complex64) * std::complex(0.0, 1.0)).dtype(), complex64);
  EXPECT_EQ((runtime.ones({2}, float64) * std::complex(0.F, 1.F)).dtype(), complex128);
  EXPECT_EQ((runtime.ones({2}, int64) * 0.5).dtype(), float32);
  EXPECT_EQ((runtime.ones({2}, bool_) + 1).dtype(), int64);
  EXPECT_EQ((runtime.ones({2}, bool_) + true).dtype(), bool_);
}

TEST(Numbers, MustFitAnIntegerTensor) {
  const Runtime runtime;
  EXPECT_ERROR(runtime.ones({2}, int8) + 200, out_of_range, "add", "200", "int8");
  EXPECT_ERROR(runtime.full({2}, -1, uint8), out_of_range, "-1", "uint8");
  EXPECT_EQ((runtime.zeros({}, uint64) + UINT64_MAX).item<std::uint64_t>(), UINT64_MAX);
  EXPECT_EQ(values(runtime.ones({1}, int8) / 1000), Numbers{0.001F});
}

TEST(Devices, AreReadAndWritten) {
  EXPECT_EQ(to_string(Device("CUDA")), "cuda:0");
  EXPECT_EQ(to_string(Device("rocm:12")), "rocm:12");
  EXPECT_EQ(to_string(Device("cpu:0")), "cpu");
  for (const char* name :
       {"", ":0", "cuda:", "cuda:-1", "cuda:1x", "cuda 0", "twelve_chars", "cuda:9999999999"}) {
    EXPECT_ERROR(Device(name), invalid_argument, "is not a device") << name;
  }
}

TEST(Traits, LetAHostUseItsOwnTypes) {
  const Runtime runtime;
  HostComplex numbers[] = {{1, 2}, {3, 4}};
  EXPECT_EQ(values(imag(runtime.wrap(numbers, {2}))), (Numbers{2, 4}));
  EXPECT_EQ(runtime.ones({}).item<HostHalf>().bits, 0x3C00);
  EXPECT_EQ((runtime.ones({}) * HostComplex{0, 2}).item<HostComplex>().im, 2);
}

TEST(Allclose, UsesTheToleranceOfTheLessPreciseDType) {
  const Runtime runtime;
  const auto one = [&](double value, DType dtype) { return runtime.full({2}, value, dtype); };
  EXPECT_TRUE(allclose(one(1.000001, float32), one(1, float32)));
  EXPECT_FALSE(allclose(one(1.000001, float64), one(1, float64)));
  EXPECT_TRUE(allclose(one(1.01, float64), one(1, DType::bfloat16)));
  EXPECT_FALSE(allclose(runtime.full({}, (1L << 60) + 1), runtime.full({}, 1L << 60)));
  EXPECT_TRUE(allclose(one(1.5, float64), one(1, float64), {.atol = 0.5}));
  EXPECT_FALSE(allclose(one(NAN, float32), one(NAN, float32)));
  EXPECT_TRUE(allclose(one(NAN, float32), one(NAN, float32), {.equal_nan = true}));
}

}  // namespace
}  // namespace tenon::test
