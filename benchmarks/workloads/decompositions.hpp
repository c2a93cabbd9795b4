// Matrix decompositions, into new tensors, and how they get along with the ops around them.
#pragma once

#include <cmath>
#include <memory>
#include <string>

#include "harness.hpp"

namespace tenon::bench {

struct MatrixCase {
  std::int64_t size;
  DType dtype = DType::float64;
  std::int64_t batch = 1;
};

/// Random Hermitian matrices, whose diagonals make them positive definite.
template <class Library>
auto definite_matrices(const MatrixCase& c) {
  const std::int64_t n = c.size;
  auto x = random_tensor<Library>({c.batch, n, n}, c.dtype);
  const auto make = [&]<class T>(T* a) {
    for (std::int64_t row = 0; row < c.batch * n; ++row) {
      const std::int64_t i = row % n;
      for (std::int64_t j = 0; j < i; ++j) {
        T& mirrored = a[((row - i + j) * n) + i];
        mirrored = a[(row * n) + j];
        if constexpr (!std::is_floating_point_v<T>) mirrored = std::conj(mirrored);
      }
      a[(row * n) + i] = static_cast<real_of<T>>(3 * n);
    }
  };
  if (c.dtype == DType::float32) make(static_cast<float*>(Library::data(x)));
  if (c.dtype == DType::float64) make(static_cast<double*>(Library::data(x)));
  if (c.dtype == DType::complex128) make(static_cast<std::complex<double>*>(Library::data(x)));
  return x;
}

/// Times `compute(x)`. Its result is right if `is_right(x, result)`.
template <class Library, class Compute, class Check>
Work decomposition_work(const MatrixCase& c, const Compute& compute, const Check& is_right) {
  const auto x = definite_matrices<Library>(c);
  const auto result = std::make_shared<decltype(compute(x))>();
  return {.run =
              [=] {
                *result = decltype(compute(x))();
                *result = compute(x);
              },
          .check = [=] { return is_right(x, *result); }};
}

/// Whether a @ b is `expected`, which has that shape. The factors may have any layout.
template <class Library, class Tensor>
bool product_is(const MatrixCase& c, const Tensor& a, const Tensor& b, const Tensor& expected,
                std::int64_t columns) {
  auto found = Library::empty({c.batch, c.size, columns}, c.dtype);
  auto wanted = Library::empty({c.batch, c.size, columns}, c.dtype);
  Library::matmul(found, a, b);
  Library::copy(wanted, expected);
  return matches(Library::data(found), c.dtype, c.batch * c.size * columns, 1e-2,
                 [&](std::int64_t i) { return element_at(Library::data(wanted), c.dtype, i); });
}

template <class Library>
Work cholesky_work(const MatrixCase& c) {
  return decomposition_work<Library>(c, Library::cholesky, [=](const auto& x, const auto& lower) {
    return product_is<Library>(c, lower, Library::adjoint(lower), x, c.size);
  });
}

template <class Library>
Work solve_work(const MatrixCase& c, std::int64_t columns) {
  const auto sides = random_tensor<Library>({c.batch, c.size, columns}, c.dtype);
  return decomposition_work<Library>(
      c, [=](const auto& x) { return Library::solve(x, sides); },
      [=](const auto& x, const auto& y) { return product_is<Library>(c, x, y, sides, columns); });
}

template <class Library>
Work eigh_work(const MatrixCase& c) {
  return decomposition_work<Library>(c, Library::eigh, [=](const auto& x, const auto& found) {
    const auto& [values, vectors] = found;
    auto row = Library::empty({1, c.batch, c.size}, c.dtype);
    auto scaled = Library::empty({c.batch, c.size, c.size}, c.dtype);
    Library::copy(row, values);
    Library::multiply(scaled, vectors, Library::permute(row, {1, 0, 2}));
    return product_is<Library>(c, x, vectors, scaled, c.size);
  });
}

/// The singular values of a definite matrix add up to its trace.
template <class Library>
Work svdvals_work(const MatrixCase& c) {
  return decomposition_work<Library>(c, Library::svdvals, [=](const auto& /*x*/, const auto& s) {
    double sum = 0;
    for (std::int64_t i = 0; i < c.size; ++i)
      sum += element_at(Library::data(s), c.dtype, i).real();
    return std::abs((sum / 3 / static_cast<double>(c.size * c.size)) - 1) < 1e-9;
  });
}

/// Many brief elementwise ops and products, each of which needs all threads at once.
template <class Library>
Work brief_ops_work() {
  constexpr std::int64_t size = 384;
  const auto x = random_tensor<Library>({size, size});
  auto y = Library::empty({size, size}, DType::float32);
  const auto run = [=]() mutable {
    for (int round = 0; round < 20; ++round) {
      Library::matmul(y, x, x);
      for (int step = 0; step < 10; ++step) Library::exp(y, x);
    }
  };
  const auto expected = [=](std::int64_t i) {
    return std::exp(element_at(Library::data(x), DType::float32, i));
  };
  return {.run = run, .check = [=] {
            return matches(Library::data(y), DType::float32, size * size, 1e-5, expected);
          }};
}

/// `timed`, each run of which comes straight after one of `other`.
inline Work after(const Work& other, const Work& timed) {
  const auto check = [=] {
    const bool is_right = timed.check();
    other.run();
    return is_right;
  };
  return {.run = timed.run, .check = check, .settle = other.run};
}

template <class Library>
void add_decompositions() {
  const auto add = [](const std::string& name, const MatrixCase& c) {
    add_workload("cholesky/" + name, [=] { return cholesky_work<Library>(c); });
    add_workload("solve/" + name, [=] { return solve_work<Library>(c, 1); });
    add_workload("eigh/" + name, [=] { return eigh_work<Library>(c); });
  };
  add("large/float32", {1000, DType::float32});
  add("large/float64", {1000, DType::float64});
  add("large/complex128", {1000, DType::complex128});
  add_workload("solve/large/square", [] { return solve_work<Library>({1000}, 1000); });
  for (const std::int64_t size : {4, 32}) {
    add("batched/" + std::to_string(size), {.size = size, .batch = 4096 / size});
  }

  // Threads that spin after one kind of work would slow the other.
  const auto ops = brief_ops_work<Library>;
  const auto eigh = [] { return eigh_work<Library>({500}); };
  const auto svdvals = [] { return svdvals_work<Library>({800}); };
  add_workload("pools/ops/alone", ops);
  add_workload("pools/eigh/alone", eigh);
  add_workload("pools/ops/after_eigh", [=] { return after(eigh(), ops()); });
  add_workload("pools/eigh/after_ops", [=] { return after(ops(), eigh()); });
  add_workload("pools/svdvals/alone", svdvals);
  add_workload("pools/ops/after_svdvals", [=] { return after(svdvals(), ops()); });
  add_workload("pools/svdvals/after_ops", [=] { return after(ops(), svdvals()); });
}

}  // namespace tenon::bench
