// The C++ functions of the Fourier transforms, and each of the fftw plugin's paths once.
#include <gtest/gtest.h>

#include <tenon/ops/fourier.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

double distance(const Tensor& a, const Tensor& b) { return max(abs(a - b)).item<double>(); }

TEST(Fourier, FunctionsPassTheirOptionsOn) {
  const Runtime runtime;
  const Tensor x = counting(runtime, {4}, DType::float64);
  EXPECT_EQ(values(imag(fft(x))), (Numbers{0, 2, 0, -2}));
  EXPECT_EQ(values(real(rfft(x, 0, {.n = 2, .norm = "forward"}))), (Numbers{0.5, -0.5}));
  EXPECT_EQ(values(hfft(ihfft(x))), values(x));
  EXPECT_EQ(values(fftshift(fftfreq(runtime, 4, {.d = 0.25}))), (Numbers{-2, -1, 0, 1}));
  EXPECT_EQ(values(ifftshift(rfftfreq(runtime, 4, {.d = 0.25}))), (Numbers{1, 2, 0}));

  const Tensor target = runtime.empty({2}, DType::complex64);
  ifftn(x, 0, {.s = Shape{2}, .out = target});
  EXPECT_EQ(values(target), (Numbers{0.5, -0.5}));
  EXPECT_ERROR(ifft(x, 0, {.norm = "none"}), invalid_argument, "ifft", "ortho");
}

TEST(Fourier, InversesUndoTransformsOfAnyLayout) {
  const Runtime runtime;
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const Shape& shape : {Shape{1, 1, 1}, Shape{30, 21, 24}, Shape{3, 263, 17}}) {
      const Tensor rows = uniform(runtime, shape, -1, 1, {.seed = 0, .dtype = dtype});
      for (const Tensor& x : {rows, flip(permute_dims(rows, {2, 0, 1}))}) {
        const double tolerance = 20 * finfo(dtype).eps;
        EXPECT_LT(distance(ifftn(fftn(x)), x), tolerance);
        EXPECT_LT(distance(irfftn(rfftn(x), {}, {.s = x.shape()}), x), tolerance);
        EXPECT_LT(distance(irfft(rfft(x, 1), 1, {.n = x.size(1)}), x), tolerance);
      }
    }
  }
}

TEST(Fourier, PlansThatLeftTheCacheAreMadeAgain) {
  const Runtime runtime;
  for (int i = 0; i < 200; ++i) {
    const int n = (i % 100) + 1;
    EXPECT_NEAR(fft(runtime.ones({n}))[0].item<double>(), n, 1e-3);
  }
}

TEST(Fourier, ATensorInAGlobalOutlivesTheLibrary) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto host = [] {
    static Tensor spectrum;
    spectrum = fft(Runtime().ones({300}));
    std::exit(spectrum[0].item<int>() == 300 ? 0 : 1);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(host(), testing::ExitedWithCode(0), "");
}

// Under LeakSanitizer, a lost plan changes the exit status.
TEST(Fourier, ARuntimeInAGlobalLosesNoPlan) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto host = [] {
    static const Runtime runtime;
    for (int n = 290; n <= 300; ++n) std::ignore = fft(runtime.ones({n}));
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(host(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tenon::test
