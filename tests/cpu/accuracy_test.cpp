// The error of the mathematical functions, against the C library's in long double.
#include <bit>
#include <complex>
#include <iostream>
#include <limits>

#include "cpu/fixture.hpp"

namespace tenon::test {
namespace {

using Exact = std::complex<long double>;

/// The distance in units of T's last place at `scale`.
template <class T>
double ulps(T actual, long double exact, long double scale) {
  using Limits = std::numeric_limits<T>;
  if (!std::isfinite(actual)) return identical(actual, static_cast<T>(exact)) ? 0 : INFINITY;
  const int exponent = std::max(std::ilogb(scale), Limits::min_exponent - 1);
  const long double error = std::scalbn(std::abs(actual - exact), Limits::digits - 1 - exponent);
  return std::isnan(error) ? INFINITY : static_cast<double>(error);
}

/// An op of one input ignores `b`.
Tensor result_of(const std::string& op, const Tensor& a, const Tensor& b) {
  return (op == "exp" || op == "tanh" ? call(op, {a}) : call(op, {a, b})).front();
}

class Accuracy : public OnEachTarget {
 protected:
  /// A third each from all finite numbers, from where exp is neither 0 nor infinite, and near 0.
  template <class T>
  T draw() {
    using Limits = std::numeric_limits<T>;
    const T unit = std::uniform_real_distribution<T>(-1, 1)(generator);
    switch (below(3)) {
      case 0: return std::ldexp(unit, Limits::max_exponent - below(2 * Limits::max_exponent + 50));
      case 1: return unit * static_cast<T>(Limits::max_exponent + Limits::digits) * T{0.7};
      default: return std::ldexp(unit, 4 - below(8));
    }
  }

  template <class T>
  std::vector<T> draws(std::size_t count) {
    std::vector<T> values(count);
    for (T& value : values) {
      if constexpr (std::floating_point<T>) {
        value = draw<T>();
      } else {
        value = T{draw<real_of<T>>(), draw<real_of<T>>()};
      }
    }
    return values;
  }

  /// Each part is measured in its own last place; a quotient's in that of the larger part.
  template <class T>
  double worst_error(const std::string& op, std::size_t count) {
    using Wide = std::conditional_t<std::floating_point<T>, long double, Exact>;
    const bool divides = op == "divide";
    const std::vector<T> a = draws<T>(count);
    const std::vector<T> b = draws<T>(divides ? count : 0);
    const Tensor result = result_of(op, runtime.asarray(a), runtime.asarray(b));
    const std::vector<T> actual = result.to_vector<T>();
    double worst = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const Wide input(a[i]);
      Exact exact = op == "exp" ? std::exp(input) : std::tanh(input);
      if (divides) exact = input / Wide(b[i]);
      const long double larger = std::max(std::abs(exact.real()), std::abs(exact.imag()));
      worst = std::max({worst,
                        ulps(std::real(actual[i]), exact.real(), divides ? larger : exact.real()),
                        ulps(std::imag(actual[i]), exact.imag(), divides ? larger : exact.imag())});
    }
    return worst;
  }

  void expect_within_4_ulp(std::size_t count) {
    for (const std::string op : {"exp", "tanh", "divide"}) {
      for_each_type<(DType::float32 | DType::float64 | dtypes::complex).bits()>([&]<class T>() {
        const double error = worst_error<T>(op, count);
        std::cout << op << " " << dtype_of<T> << " " << GetParam() << ": " << error << " ULP\n";
        EXPECT_LE(error, 4) << op << " " << dtype_of<T>;
      });
    }
  }
};

TEST_P(Accuracy, IsWithin4Ulp) { expect_within_4_ulp(5'000); }

// The figures in docs/performance.md.
TEST_P(Accuracy, DISABLED_IsWithin4UlpOnALargeSample) { expect_within_4_ulp(2'000'000); }

TEST_P(Accuracy, AnElementDoesNotDependOnItsPositionOrNeighbours) {
  for_each_type<(DType::float32 | DType::float64 | dtypes::complex).bits()>([&]<class T>() {
    for (const std::string op : {"multiply", "divide", "exp", "tanh"}) {
      // Moderate numbers take the fast paths together; among extreme ones, they do not.
      std::vector<T> values = draws<T>(300);
      std::ranges::partition(values.begin(), values.begin() + 290,
                             [](T value) { return std::abs(std::log(std::abs(value))) < 4; });
      const Tensor x = runtime.asarray(values);
      const Tensor y = runtime.asarray(std::vector<T>(values.size(), values[1]));
      std::vector<std::complex<double>> alone(values.size());
      for (int i = 0; i < x.size(); ++i) {
        alone[i] = result_of(op, x[i], y[i]).template item<std::complex<double>>();
      }
      EXPECT_TRUE(holds(result_of(op, x, y), alone)) << op << " " << dtype_of<T>;
      EXPECT_TRUE(holds(flip(result_of(op, flip(x), y[0])), alone)) << op << " " << dtype_of<T>;
    }
  });
}

TEST_P(Accuracy, HalvesGetTheFloat32ResultRoundedOnce) {
  std::vector<std::uint16_t> bits(65'536 + 5);
  std::iota(bits.begin(), bits.end(), 0);
  const Tensor in_order = runtime.asarray(bits);
  std::ranges::shuffle(bits, generator);
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor a = reinterpret(in_order, dtype);
    const Tensor b = reinterpret(runtime.asarray(bits), dtype);
    for (const std::string op : {"add", "subtract", "multiply", "divide", "exp", "tanh"}) {
      const Tensor wide = result_of(op, astype(a, DType::float32), astype(b, DType::float32));
      EXPECT_TRUE(holds(result_of(op, a, b), astype(wide, dtype).to_vector<std::complex<double>>()))
          << op << " " << dtype;
    }
  }
}

TENON_ON_EACH_TARGET(Accuracy);

}  // namespace
}  // namespace tenon::test
