// lu_factor, det and slogdet.
#include <numbers>
#include <numeric>

#include "algorithms/range.hpp"
#include "algorithms/triangular.hpp"
#include "kernels/kernels.hpp"

namespace tenon::lapack {
namespace {

/// Factors the matrices `a`, which are copies of those of `x`, and calls `use(index, factors,
/// exchanges)` once for each. The factors lie in `a`, unless they are of the wider type.
template <class T, class Use>
void with_lu_factors(Context context, Library& library, const Tensor& x, const Stack<T>& a,
                     const Use& use) {
  const Shape shape = batch_of(x);
  const Int count = std::min(a.rows(), a.columns());
  const Batch batch(context, library, shape, cost_of<T>(0.7 * a.rows() * a.columns() * count));
  const auto pivots = batch.workspace<Int>(count);
  const std::span is_left(context.scratch<bool>(batch.count()), batch.count());
  batch.run("x", [&](std::int64_t index, int lane, const Team& team) -> Failure {
    const bool is_valid = is_finite(team, a[index]);
    if (is_valid) {
      factor_lu(team, a[index], pivots[lane]);
    } else {
      a[index].fill_with_nan();
    }
    is_left[index] = is_valid && needs_wider_type(team, a[index]);
    if (!is_left[index]) use(index, a[index], std::span(pivots[lane], is_valid ? count : 0));
    return nullptr;
  });
  if (std::ranges::find(is_left, true) == is_left.end()) return;

  const Stack<T> originals(dense_copy(transposed(x), x.dtype(), shape));
  const auto elements = batch.workspace<Wide<T>>(std::int64_t{a.rows()} * a.columns());
  batch.run("x", [&](std::int64_t index, int lane, const Team& /*team*/) -> Failure {
    if (!is_left[index]) return nullptr;
    const Matrix<Wide<T>> wide{elements[lane], a.rows(), a.columns()};
    convert(originals[index], wide);
    plain::factor_lu(wide, pivots[lane]);
    use(index, wide, std::span(pivots[lane], count));
    return nullptr;
  });
}

int parity_of(std::span<const Int> exchanges) {
  int sign = 1;
  for (Int i = 0; i < std::ssize(exchanges); ++i) sign = exchanges[i] == i + 1 ? sign : -sign;
  return sign;
}

template <class T>
void lu_factor(Context context, Library& library, const Tensor& x, const Tensor& lu,
               const Staged& permutation, const Staged& sign) {
  narrow(std::max(x.size(-2), x.size(-1)), "an axis");
  const Staged staged(transposed(lu), transposed(x));
  const Stack<T> a(staged);
  auto* const orders = permutation.data<std::int64_t>();
  auto* const signs = sign.data<std::int64_t>();
  with_lu_factors(
      context, library, x, a,
      [&]<class U>(std::int64_t index, const Matrix<U>& factors, std::span<const Int> exchanges) {
        if constexpr (!std::is_same_v<U, T>) convert(factors, a[index]);
        std::int64_t* const order = orders + (index * a.rows());
        std::iota(order, order + a.rows(), 0);
        for (Int i = 0; i < std::ssize(exchanges); ++i)
          std::swap(order[i], order[exchanges[i] - 1]);
        signs[index] = parity_of(exchanges);
      });
  staged.deliver();
  permutation.deliver();
  sign.deliver();
}

/// A product of any range, as `fraction` times 2 to the `exponent`.
template <class T>
struct Determinant {
  using Real = WideReal<T>;

  template <class U>
  Determinant(const Matrix<U>& factors, int parity) : fraction(static_cast<Real>(parity)) {
    for (Int i = 0; i < factors.rows; ++i) {
      fraction *= static_cast<Wide<T>>(factors(i, i));
      const Real size = largest_part(fraction);
      if (!(size > 0x1p64 || (size > 0 && size < 0x1p-64))) continue;
      const int shift = std::ilogb(size);
      fraction *= std::ldexp(Real(1), -shift);
      exponent += shift;
    }
  }

  [[nodiscard]] T value() const {
    const auto scaled = [&](Real x) { return static_cast<real_of<T>>(std::scalbln(x, exponent)); };
    if constexpr (is_complex<T>) {
      return {scaled(fraction.real()), scaled(fraction.imag())};
    } else {
      return scaled(fraction);
    }
  }
  [[nodiscard]] T sign() const {
    return fraction == Real(0) ? T(0) : static_cast<T>(fraction / std::abs(fraction));
  }
  [[nodiscard]] real_of<T> log_magnitude() const {
    return static_cast<real_of<T>>(std::log(std::abs(fraction)) +
                                   (static_cast<Real>(exponent) * std::numbers::ln2_v<Real>));
  }

  Wide<T> fraction;
  std::int64_t exponent = 0;
};

/// det has one output, and slogdet two. Their definitions would lose a pivot that T cannot hold.
template <class T>
void determinant(Context context, Library& library, const Tensor& x,
                 const std::vector<Tensor>& outputs) {
  const Stack<T> a(dense_copy(transposed(x), x.dtype(), batch_of(x)));
  const std::vector<Staged> staged(outputs.begin(), outputs.end());
  T* const values = staged[0].data<T>();
  auto* const logarithms = staged.size() > 1 ? staged[1].data<real_of<T>>() : nullptr;
  with_lu_factors(context, library, x, a,
                  [&](std::int64_t index, const auto& factors, std::span<const Int> exchanges) {
                    const Determinant<T> result(factors, parity_of(exchanges));
                    values[index] = logarithms != nullptr ? result.sign() : result.value();
                    if (logarithms != nullptr) logarithms[index] = result.log_magnitude();
                  });
  for (const Staged& output : staged) output.deliver();
}

}  // namespace

void register_lu(Registry& registry, LazyLibrary& library) {
  registry.kernel("lu_factor", "cpu",
                  [&library](Context context, const Tensor& x, const Tensor& lu,
                             const Tensor& permutation, const Tensor& sign) {
                    with_type(x.dtype(), [&]<class T>() {
                      lu_factor<T>(context, library.get(), x, lu, Staged(permutation),
                                   Staged(sign));
                    });
                  },
                  {.dtypes = decomposable});
  const auto determinant_kernel = [&library](Context context, const Tensor& x,
                                             const std::vector<Tensor>& outputs) {
    with_type(x.dtype(), [&]<class T>() { determinant<T>(context, library.get(), x, outputs); });
  };
  registry.kernel("det", "cpu", determinant_kernel, {.dtypes = decomposable});
  registry.kernel("slogdet", "cpu", determinant_kernel, {.dtypes = decomposable});
}

}  // namespace tenon::lapack
