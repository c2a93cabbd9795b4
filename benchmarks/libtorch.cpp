// The workloads on libtorch, in InferenceMode unless gradients are their subject.
#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/_log_softmax.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/abs.h>
#include <ATen/ops/add.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/amax.h>
#include <ATen/ops/argmax.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/cumsum.h>
#include <ATen/ops/div.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/erf.h>
#include <ATen/ops/exp.h>
#include <ATen/ops/fft_fftn.h>
#include <ATen/ops/fft_rfftn.h>
#include <ATen/ops/floor.h>
#include <ATen/ops/gather.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/index_select.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/log.h>
#include <ATen/ops/lt.h>
#include <ATen/ops/matmul.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/mean.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/sin.h>
#include <ATen/ops/sort.h>
#include <ATen/ops/sqrt.h>
#include <ATen/ops/sub.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/tanh.h>
#include <ATen/ops/topk.h>
#include <ATen/ops/var.h>
#include <ATen/ops/where.h>
#include <c10/core/InferenceMode.h>

#include <array>

#include "workloads/all.hpp"

namespace tenon::bench {
namespace {

/// In the order of Tenon's dtypes.
constexpr std::array scalar_types{at::kBool,   at::kChar,         at::kShort,        at::kInt,
                                  at::kLong,   at::kByte,         at::kUInt16,       at::kUInt32,
                                  at::kUInt64, at::kHalf,         at::kBFloat16,     at::kFloat,
                                  at::kDouble, at::kComplexFloat, at::kComplexDouble};

struct Library {
  using Tensor = at::Tensor;
  struct Recording {
    c10::InferenceMode off{false};
  };

  static Tensor empty(const Sizes& shape, DType dtype) {
    return at::empty(shape, scalar_types.at(static_cast<std::size_t>(dtype)));
  }
  static void* data(const Tensor& x) { return x.data_ptr(); }
  static Tensor permute(const Tensor& x, const Sizes& axes) { return x.permute(axes); }

  static void matmul(Tensor& out, const Tensor& a, const Tensor& b) { at::matmul_out(out, a, b); }
  static void addmm(Tensor& out, const Tensor& addend, const Tensor& a, const Tensor& b) {
    at::addmm_out(out, addend, a, b);
  }

  static Tensor adjoint(const Tensor& x) { return x.mH(); }
  static Tensor cholesky(const Tensor& x) { return at::linalg_cholesky(x); }
  static Tensor solve(const Tensor& a, const Tensor& b) { return at::linalg_solve(a, b); }
  static std::tuple<Tensor, Tensor> eigh(const Tensor& x) { return at::linalg_eigh(x); }
  static Tensor svdvals(const Tensor& x) { return at::linalg_svdvals(x); }

  static Tensor fftn(const Tensor& x, const Sizes& axes) { return at::fft_fftn(x, {}, axes); }
  static Tensor rfftn(const Tensor& x, const Sizes& axes) { return at::fft_rfftn(x, {}, axes); }

  /// Its C++ API has no compiler.
  static auto compile(auto function) { return function; }

  static void copy(Tensor& out, const Tensor& x) { out.copy_(x); }
  static void add(Tensor& out, const Tensor& a, const Tensor& b) { at::add_out(out, a, b); }
  static void subtract(Tensor& out, const Tensor& a, const Tensor& b) { at::sub_out(out, a, b); }
  static void multiply(Tensor& out, const Tensor& a, const Tensor& b) { at::mul_out(out, a, b); }
  static void divide(Tensor& out, const Tensor& a, const Tensor& b) { at::div_out(out, a, b); }
  static void abs(Tensor& out, const Tensor& x) { at::abs_out(out, x); }
  static void floor(Tensor& out, const Tensor& x) { at::floor_out(out, x); }
  static void sqrt(Tensor& out, const Tensor& x) { at::sqrt_out(out, x); }
  static void log(Tensor& out, const Tensor& x) { at::log_out(out, x); }
  static void sin(Tensor& out, const Tensor& x) { at::sin_out(out, x); }
  static void erf(Tensor& out, const Tensor& x) { at::erf_out(out, x); }
  static void sigmoid(Tensor& out, const Tensor& x) { at::sigmoid_out(out, x); }
  static void maximum(Tensor& out, const Tensor& a, const Tensor& b) { at::maximum_out(out, a, b); }
  static void less(Tensor& out, const Tensor& a, const Tensor& b) { at::lt_out(out, a, b); }
  static void pow(Tensor& out, const Tensor& a, const Tensor& b) { at::pow_out(out, a, b); }
  static void where(Tensor& out, const Tensor& mask, const Tensor& a, const Tensor& b) {
    at::where_out(out, mask, a, b);
  }
  static void exp(Tensor& out, const Tensor& x) { at::exp_out(out, x); }
  static void tanh(Tensor& out, const Tensor& x) { at::tanh_out(out, x); }

  /// No axes stand for all.
  static at::IntArrayRef axes(const Axis& axis) {
    return axis ? at::IntArrayRef(*axis) : at::IntArrayRef();
  }
  static void sum(Tensor& out, const Tensor& x, Axis axis) { at::sum_out(out, x, axes(axis)); }
  static void mean(Tensor& out, const Tensor& x, Axis axis) { at::mean_out(out, x, axes(axis)); }
  static void max(Tensor& out, const Tensor& x, Axis axis) { at::amax_out(out, x, axes(axis)); }
  static void argmax(Tensor& out, const Tensor& x, Axis axis) { at::argmax_out(out, x, axis); }
  static void var(Tensor& out, const Tensor& x, Axis axis) {
    at::var_out(out, x, axes(axis), false);
  }
  static void cumulative_sum(Tensor& out, const Tensor& x, Axis axis) {
    at::cumsum_out(out, x, *axis);
  }

  static void softmax(Tensor& out, const Tensor& x) { at::_softmax_out(out, x, -1, false); }
  static void log_softmax(Tensor& out, const Tensor& x) { at::_log_softmax_out(out, x, -1, false); }
  static void gelu(Tensor& out, const Tensor& x) { at::gelu_out(out, x); }
  /// Its form with a target only copies a fresh result there.
  static void layer_norm(Tensor& out, const Tensor& x, const Tensor& p) {
    out = at::layer_norm(x, p.sizes(), p, p);
  }
  static Tensor batch_norm(const Tensor& x, const Tensor& p) {
    return at::batch_norm(x, p, p, p, p, false, 0.1, 1e-5, false);
  }
  static Tensor batch_norm_training(const Tensor& x, const Tensor& p, const Tensor& running) {
    return at::batch_norm(x, p, p, running, running, true, 0.1, 1e-5, false);
  }
  static Tensor dropout(const Tensor& x) { return at::dropout(x, 0.5, true); }
  static Tensor cross_entropy(const Tensor& x, const Tensor& classes) {
    return at::cross_entropy_loss(x, classes);
  }
  static Tensor gradient(const Tensor& y, const Tensor& x, const Tensor& of_y) {
    x.mutable_grad().reset();
    y.backward(of_y);
    return x.grad();
  }

  /// Its one sort always gives both values and indices.
  static void sort(Tensor& values, Tensor& indices, const Tensor& x) {
    at::sort_out(values, indices, x, std::optional(true), -1, false);
  }
  static void argsort(Tensor& values, Tensor& indices, const Tensor& x) {
    sort(values, indices, x);
  }
  static void top_k(Tensor& values, Tensor& indices, const Tensor& x, std::int64_t k) {
    at::topk_out(values, indices, x, k);
  }
  static void take(Tensor& out, const Tensor& x, const Tensor& rows) {
    at::index_select_out(out, x, 0, rows);
  }
  static void take_along_axis(Tensor& out, const Tensor& x, const Tensor& indices) {
    at::gather_out(out, x, -1, indices);
  }
  static void scatter_add(Tensor& x, const Tensor& indices, const Tensor& updates) {
    x.scatter_add_(-1, indices, updates);
  }
  static Tensor nonzero(const Tensor& x) { return x.nonzero(); }
  static Tensor take_masked(const Tensor& x, const Tensor& mask) { return x.masked_select(mask); }
};

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  using namespace tenon::bench;
  const c10::InferenceMode inference;
  add_workloads<Library>();
  return run_workloads(argc, argv, at::get_num_threads());
}
