// The Hermitian eigenproblem in its three steps, so that a team can share them: reduce the matrix
// to a real tridiagonal one, solve that, and transform the vectors back.
#pragma once

#include <cmath>

#include "algorithms/range.hpp"
#include "algorithms/tridiagonal.hpp"

namespace tenon::lapack {

template <class T>
class HermitianSolver {
 public:
  using Real = real_of<T>;

  /// How many elements, real numbers and integers the solver works in.
  struct Needs {
    std::int64_t elements;
    std::int64_t reals;
    std::int64_t integers;
  };

  static Needs needs(std::int64_t size, bool has_vectors) {
    const std::int64_t reflectors = std::min<std::int64_t>(size, block);
    return {size * (1 + (2 * reflectors)), (3 * size) + (has_vectors ? squares(size) : 0),
            (6 * size) + 3};
  }

  /// The reals that stedc works in.
  static std::int64_t tridiagonal_work(std::int64_t size) { return 1 + (size * (size + 4)); }

  /// Takes the upper triangle of `a`, which must be finite, and destroys it.
  HermitianSolver(const Team& team, const Matrix<T>& a, T* elements, Real* reals, Int* integers)
      : team_(team),
        call_(team.routines<T>()),
        a_(a),
        size_(a.rows),
        tau_(elements),
        work_(elements + size_),
        diagonal_(reals),
        beside_(reals + size_),
        reals_(reals + (2 * std::int64_t{size_})),
        integers_(integers) {}

  /// Gives the lowest `values`, and as many `vectors` or none. Returns whether they converged.
  bool solve(std::span<Real> values, const Matrix<T>& vectors) {
    // Near 1, the elements' squares are safe.
    const int exponent = scale_down(a_, exponent_of(a_, Part::upper), Part::upper);
    TridiagonalReduction<T>(team_, a_, {diagonal_, beside_, tau_}, work_).run();
    if (vectors.columns == 0) {
      if (call_.sterf(size_, diagonal_, beside_) != 0) return false;
    } else {
      if (!solve_tridiagonal(vectors)) return false;
      transform_back(vectors);
    }
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::ldexp(diagonal_[i], exponent);
    return true;
  }

 private:
  /// How many reflectors are applied at once.
  static constexpr Int block = 64;
  static_assert(2 * block >= TridiagonalReduction<T>::work_columns);

  static std::int64_t squares(std::int64_t size) { return (size * size) + tridiagonal_work(size); }

  /// Leaves the values in `diagonal_`.
  bool solve_tridiagonal(const Matrix<T>& vectors) {
    const Int count = vectors.columns;
    Matrix<Real> z{reals_ + size_, size_, size_};
    Real* const work = z.at(0, size_);
    if constexpr (!is_complex<T>) {
      if (count == size_) z = vectors;
    }
    // Inverse iteration is faster for a few, but can fail where divide and conquer does not.
    Int found = 0;
    if (count <= size_ / 12 &&
        call_.stevx('V', 'I', size_, diagonal_, beside_, 0, 0, 1, count, 0, &found, reals_, z.data,
                    z.stride, work, integers_ + size_, integers_) == 0 &&
        found == count) {
      std::copy_n(reals_, count, diagonal_);
    } else if (call_.stedc('I', size_, diagonal_, beside_, z.data, z.stride, work,
                           static_cast<Int>(tridiagonal_work(size_)), integers_,
                           (5 * size_) + 3) != 0) {
      return false;
    }
    if (static_cast<void*>(z.data) != vectors.data) {
      for_each_column(team_, vectors,
                      [&](Int j) { std::copy_n(z.at(0, j), size_, vectors.at(0, j)); });
    }
    return true;
  }

  /// As unmtr, which several threads cannot share, because it writes in the reflectors.
  void transform_back(const Matrix<T>& vectors) {
    if (size_ <= block) {
      call_.unmtr('L', 'U', 'N', size_, vectors.columns, a_.data, a_.stride, tau_, vectors.data,
                  vectors.stride, work_, vectors.columns);
      return;
    }
    // Reflector i is the first i + 1 elements of column i + 1.
    const Int count = size_ - 1;
    const Matrix<T> factors{work_, block, size_};
    team_.for_each_block(count, block, [&](Int i, Int width) {
      call_.larft('B', 'C', i + width, width, a_.at(0, i + 1), a_.stride, tau_ + i,
                  factors.at(0, i), factors.stride);
    });
    team_.for_each_block(vectors.columns, team_.share_of(vectors.columns), [&](Int j, Int columns) {
      for (Int i = 0; i < count; i += block) {
        const Int width = std::min(block, count - i);
        call_.larfb('L', 'N', 'B', 'C', i + width, columns, width, a_.at(0, i + 1), a_.stride,
                    factors.at(0, i), factors.stride, vectors.at(0, j), vectors.stride,
                    factors.at(0, size_ + j), columns);
      }
    });
  }

  const Team& team_;
  const Routines<T>& call_;
  Matrix<T> a_;
  Int size_;
  T* tau_;
  T* work_;
  Real* diagonal_;
  Real* beside_;
  Real* reals_;
  Int* integers_;
};

}  // namespace tenon::lapack
