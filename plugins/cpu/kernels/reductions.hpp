// What the kernels of the reductions, the statistics and the scans share.
#pragma once

#include <tenon/dtype.hpp>

#include "engine/reduction.hpp"
#include "kernels/elements.hpp"
#include "vector/target.hpp"

namespace tenon::cpu {

template <class T>
inline constexpr T one = 1;
template <class T>
inline constexpr Complex<T> one<Complex<T>>{1, 0};

constexpr auto plus(auto a, auto b) { return a + b; }
constexpr Complex<double> plus(Complex<double> a, Complex<double> b) {
  return {a.re + b.re, a.im + b.im};
}

constexpr auto times(auto a, auto b) { return a * b; }
constexpr Complex<double> times(Complex<double> a, Complex<double> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/// The tensors of a call whose first attribute names the axes. Its shape rule has checked them.
Reduction reduction_of(const TenonCall& call, DType operand);

/// Carries out such a call, as a kernel whose state is a `const Target`.
TenonError* run_reducer(void* state, const TenonCall& call, DType operand, const Reducer& reducer);

/// Registers a kernel that ends in `run_reducer`, and so takes a program for its input.
void register_reduction(TenonRegistry* registry, const char* op, Target target,
                        TenonError* (*run)(void* state, TenonCall* call),
                        DTypeSet dtypes = dtypes::all);

/// Adds up elements of `operand`. Its states are the totals, which have 64-bit parts.
Reducer sum_reducer(Target target, DType operand);

/// The reductions that compare: max, min, argmax, argmin, any and all.
void register_extremes(TenonRegistry* registry, Target target);

}  // namespace tenon::cpu
