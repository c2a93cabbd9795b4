// The tile kernels on every dtype, and on the values where arithmetic goes wrong.
#include <complex>
#include <limits>

#include "cpu/fixture.hpp"

namespace tenon::test {
namespace {

using Arithmetic = OnEachTarget;
using Complex = std::complex<double>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

TEST_P(Arithmetic, WorksOnEveryNumericDtype) {
  for (const DType dtype : all_dtypes) {
    if (dtype == DType::bool_) continue;
    SCOPED_TRACE(dtype);
    const Tensor a = runtime.full({77}, 6, dtype);
    const Tensor b = runtime.full({77}, 4, dtype);
    const auto all_of = [](double value) { return std::vector<Complex>(77, value); };
    EXPECT_TRUE(holds(a + b, all_of(10)));
    EXPECT_TRUE(holds(a - b, all_of(2)));
    EXPECT_TRUE(holds(a * b, all_of(24)));
    EXPECT_TRUE(holds(a / b, all_of(1.5)));
    EXPECT_TRUE(holds(-(b - a) + b, all_of(6)));
  }
}

TEST_P(Arithmetic, IntegersWrap) {
  for_each_type<dtypes::integer.bits()>([&]<class T>() {
    using Limits = std::numeric_limits<T>;
    const Tensor highest = runtime.asarray(std::vector<T>(70, Limits::max()));
    const Tensor lowest = runtime.asarray(std::vector<T>(70, Limits::min()));
    EXPECT_EQ((highest + 1).to_vector<T>(), lowest.to_vector<T>());
    EXPECT_EQ((lowest - 1).to_vector<T>(), highest.to_vector<T>());
    EXPECT_EQ((-lowest).to_vector<T>(), lowest.to_vector<T>());
    EXPECT_EQ((highest * highest).to_vector<T>(), std::vector<T>(70, 1));
  });
}

TEST_P(Arithmetic, AnyNonzeroByteIsTrue) {
  const Tensor a = reinterpret(of<std::uint8_t>({0, 0, 2, 128, 1}), DType::bool_);
  const Tensor b = reinterpret(of<std::uint8_t>({0, 7, 0, 128, 2}), DType::bool_);
  EXPECT_TRUE(holds(reinterpret(a + b, DType::uint8), {0, 1, 1, 1, 1}));
  EXPECT_TRUE(holds(reinterpret(a * b, DType::uint8), {0, 0, 0, 1, 1}));
  EXPECT_TRUE(holds(isclose(a, b), {1, 0, 0, 1, 1}));
}

TEST_P(Arithmetic, RealFunctionsHaveTheStandardsSpecialValues) {
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    SCOPED_TRACE(dtype);
    const Tensor x = runtime.asarray({nan, 0.0, -0.0, inf, -inf, 800.0, -800.0}, dtype);
    EXPECT_TRUE(holds(exp(x), {nan, 1, 1, inf, 0, inf, 0}));
    EXPECT_TRUE(holds(tanh(x), {nan, 0, -0.0, 1, -1, 1, -1}));
    EXPECT_TRUE(holds(-x, {nan, -0.0, 0, -inf, inf, -800, 800}));
    EXPECT_TRUE(holds(x / 0.0, {nan, nan, nan, inf, -inf, inf, -inf}));
  }
}

TEST_P(Arithmetic, ExpReachesBothEndsOfTheRange) {
  EXPECT_TRUE(holds(exp(of({-103.9F, -104.0F, 88.73F})), {0x1p-149, 0, inf}));
  EXPECT_TRUE(holds(exp(of({-745.1, -745.2, 709.79})), {0x1p-1074, 0, inf}));
  EXPECT_FLOAT_EQ(exp(of({88.72F})).item<float>(), std::exp(88.72F));
  EXPECT_DOUBLE_EQ(exp(of({709.78})).item<double>(), std::exp(709.78));
}

TEST_P(Arithmetic, ComplexFunctionsHaveTheStandardsSpecialValues) {
  for (const DType dtype : {DType::complex64, DType::complex128}) {
    SCOPED_TRACE(dtype);
    const Tensor z = runtime.asarray<Complex>(
        {{0, 0}, {0, -0.0}, {inf, 0}, {-inf, 1}, {nan, 0}, {1, inf}}, dtype);
    EXPECT_TRUE(holds(exp(z), {{1, 0}, {1, -0.0}, {inf, 0}, {0, 0}, {nan, 0}, {nan, nan}}));
    EXPECT_TRUE(holds(tanh(z), {{0, 0}, {0, -0.0}, {1, 0}, {-1, 0}, {nan, 0}, {nan, nan}}));
    EXPECT_TRUE(
        holds(conj(z), {{0, -0.0}, {0, 0}, {inf, -0.0}, {-inf, -1}, {nan, -0.0}, {1, -inf}}));
  }
}

TEST_P(Arithmetic, ComplexDivisionDoesNotOverflowOrUnderflowEarly) {
  for (const auto& [dtype, huge] :
       {std::pair(DType::complex64, 0x1p126), {DType::complex128, 0x1p1022}}) {
    SCOPED_TRACE(dtype);
    const double tiny = 1 / huge;
    const Tensor a = runtime.asarray<Complex>(
        {0, {huge, huge}, {tiny, 3 * tiny}, {1, 1}, {1, 1}, {-5, 10}}, dtype);
    const Tensor b =
        runtime.asarray<Complex>({1e-36, {huge, -huge}, {tiny, tiny}, 0, inf, {1, 2}}, dtype);
    EXPECT_TRUE(holds(a / b, {0, {0, 1}, {2, 1}, {inf, inf}, 0, {3, 4}}));
  }
}

TEST_P(Arithmetic, ANumberTimesItsConjugateIsReal) {
  for (const DType dtype : {DType::complex64, DType::complex128}) {
    const Tensor z = runtime.full({37}, Complex(0.1, 0.7), dtype);
    EXPECT_TRUE(holds(imag(z * conj(z)), std::vector<Complex>(37)));
  }
}

TEST_P(Arithmetic, ClosenessIsRelativeToTheSecondInput) {
  for (const DType dtype : all_dtypes) {
    if (dtype == DType::bool_) continue;
    const Tensor a = runtime.asarray({4, 8, 1, 100}, dtype);
    const Tensor b = runtime.asarray({8, 4, 0, 100}, dtype);
    EXPECT_TRUE(holds(isclose(a, b, {.rtol = 0.5, .atol = 0}), {1, 0, 0, 1})) << dtype;
    EXPECT_TRUE(holds(isclose(a, b, {.rtol = 0, .atol = 1}), {0, 0, 1, 1})) << dtype;
  }
}

TEST_P(Arithmetic, ClosenessHoldsAtTheExtremes) {
  for (const DType dtype : {DType::float32, DType::float64, DType::complex64, DType::complex128}) {
    const Tensor a = runtime.asarray({inf, inf, 1.0, nan, nan}, dtype);
    const Tensor b = runtime.asarray({inf, -inf, inf, nan, 1.0}, dtype);
    EXPECT_TRUE(holds(isclose(a, b, {.rtol = 1}), {1, 0, 0, 0, 0})) << dtype;
    EXPECT_TRUE(holds(isclose(a, b, {.equal_nan = true}), {1, 0, 0, 1, 0})) << dtype;
  }
  EXPECT_TRUE(holds(isclose(of({INT64_MAX, INT64_MIN}), of({INT64_MAX - 1, INT64_MAX})), {0, 0}));
  EXPECT_FALSE(allclose(of<Complex>({1}), of<Complex>({{1.5e308, 1.5e308}})));
}

TENON_ON_EACH_TARGET(Arithmetic);

}  // namespace
}  // namespace tenon::test
