// The error of the mathematical functions, against the C library's in long double.
#include <complex>
#include <iomanip>
#include <iostream>

#include "cpu/error_search.hpp"
#include "cpu/fixture.hpp"

namespace tenon::test {
namespace {

constexpr DTypeSet measured = DType::float32 | DType::float64 | dtypes::complex;

/// An op of one input ignores `b`.
Tensor result_of(const ExactFunction& op, const Tensor& a, const Tensor& b) {
  return (op.arity == 1 ? call(op.name, {a}) : call(op.name, {a, b})).front();
}

bool takes(const ExactFunction& op, DType dtype) {
  return op.complex != nullptr || !dtypes::complex.contains(dtype);
}

/// The functions, and some ops of arithmetic, whose exact values are not needed.
std::vector<ExactFunction> functions_and(std::initializer_list<const char*> arithmetic) {
  std::vector<ExactFunction> ops = exact_functions();
  for (const char* name : arithmetic) ops.push_back({name, 2, nullptr, ops.front().complex});
  return ops;
}

class Accuracy : public OnEachTarget {
 protected:
  /// Prints the rows of the table in docs/accuracy.md.
  void expect_within_bounds(std::size_t real_count, std::size_t complex_count) {
    for (const ExactFunction& function : exact_functions()) {
      std::cout << "| `" << function.name << "` |" << std::fixed << std::setprecision(2);
      for_each_type<measured.bits()>([&]<class T>() {
        if (takes(function, dtype_of<T>)) {
          const std::size_t count = std::floating_point<T> ? real_count : complex_count;
          const Finding worst = ErrorSearch<T>(runtime, function).worst(count);
          std::cout << " " << worst.ulps;
          EXPECT_LE(worst.ulps, std::floating_point<T> ? 4 : function.complex_bound)
              << function.name << " of " << dtype_of<T> << std::hexfloat << " "
              << std::complex<double>(worst.a) << " " << std::complex<double>(worst.b);
        }
        std::cout << " |";
      });
      std::cout << '\n';
    }
  }

  /// Those at the start are moderate, and take the fast paths together; the rest do not.
  Tensor mixed_values(HardInputs<float>& inputs, DType dtype) {
    std::vector<std::complex<double>> values(300);
    for (std::complex<double>& value : values) value = inputs.complex();
    std::ranges::partition(values, [](auto z) { return std::abs(std::log(std::abs(z))) < 4; });
    std::ranges::shuffle(values.begin() + 100, values.end(), generator);
    for (std::size_t i = 150; i < values.size(); i += 5) {
      values[i] =
          one_of({0.0, -0.0, 0.5, 2.0, 3.0, -1.0, 1e300, 1e-310, double{INFINITY}, double{NAN}});
    }
    return astype(runtime.asarray(values), dtype);
  }
};

TEST_P(Accuracy, IsWithinItsBounds) { expect_within_bounds(6'000, 3'000); }

TEST_P(Accuracy, DISABLED_IsWithinItsBoundsOnALargeSample) {
  expect_within_bounds(400'000, 100'000);
}

TEST_P(Accuracy, AnElementDoesNotDependOnItsPositionOrNeighbours) {
  HardInputs<float> inputs;
  for (const DType dtype : {DType::float32, DType::float64, DType::complex64, DType::complex128}) {
    const Tensor x = mixed_values(inputs, dtype);
    const Tensor y = mixed_values(inputs, dtype);
    for (const ExactFunction& op : functions_and({"multiply"})) {
      if (!takes(op, dtype)) continue;
      std::vector<std::complex<double>> alone(x.size());
      for (int i = 0; i < x.size(); ++i) {
        alone[i] = result_of(op, x[i], y[i]).item<std::complex<double>>();
      }
      EXPECT_TRUE(holds(result_of(op, x, y), alone)) << op.name << " " << dtype;
      EXPECT_TRUE(holds(flip(result_of(op, flip(x), flip(y))), alone)) << op.name << " " << dtype;
    }
  }
}

TEST_P(Accuracy, HalvesGetTheFloat32ResultRoundedOnce) {
  std::vector<std::uint16_t> bits(65'536 + 5);
  std::iota(bits.begin(), bits.end(), 0);
  const Tensor in_order = runtime.asarray(bits);
  std::ranges::shuffle(bits, generator);
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor a = reinterpret(in_order, dtype);
    const Tensor b = reinterpret(runtime.asarray(bits), dtype);
    for (const ExactFunction& op : functions_and({"add", "subtract", "multiply"})) {
      const Tensor wide = result_of(op, astype(a, DType::float32), astype(b, DType::float32));
      EXPECT_TRUE(holds(result_of(op, a, b), astype(wide, dtype).to_vector<std::complex<double>>()))
          << op.name << " " << dtype;
    }
  }
}

TENON_ON_EACH_TARGET(Accuracy);

}  // namespace
}  // namespace tenon::test
