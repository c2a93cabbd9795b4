// The workloads on Tenon.
#include <tenon/compile.hpp>
#include <tenon/ops/activations.hpp>
#include <tenon/ops/fourier.hpp>
#include <tenon/ops/linalg.hpp>
#include <tenon/ops/losses.hpp>
#include <tenon/ops/normalization.hpp>
#include <tenon/tenon.hpp>

#include "chain.hpp"
#include "limits.hpp"
#include "narrow.hpp"
#include "runtime.hpp"
#include "workloads/all.hpp"

namespace tenon::bench {
namespace {

struct Library {
  using Tensor = tenon::Tensor;
  /// Tenon records whatever needs a gradient, and has no faster mode to leave.
  struct Recording {};

  static Tensor empty(const Sizes& shape, DType dtype) { return runtime().empty(shape, dtype); }
  static void* data(const Tensor& x) { return x.raw()->data; }
  static Tensor permute(const Tensor& x, const Sizes& axes) { return permute_dims(x, axes); }

  static void matmul(Tensor& out, const Tensor& a, const Tensor& b) {
    tenon::matmul(a, b, {.out = out});
  }
  static void addmm(Tensor& out, const Tensor& addend, const Tensor& a, const Tensor& b) {
    tenon::matmul(a, b, {.addend = addend, .out = out});
  }

  static Tensor adjoint(const Tensor& x) { return conj(permute_dims(x, {0, 2, 1})); }
  static Tensor cholesky(const Tensor& x) { return tenon::cholesky(x); }
  static Tensor solve(const Tensor& a, const Tensor& b) { return tenon::solve(a, b); }
  static EigResult eigh(const Tensor& x) { return tenon::eigh(x); }
  static Tensor svdvals(const Tensor& x) { return tenon::svdvals(x); }

  static Tensor fftn(const Tensor& x, const Sizes& axes) { return tenon::fftn(x, axes); }
  static Tensor rfftn(const Tensor& x, const Sizes& axes) { return tenon::rfftn(x, axes); }

  static auto compile(auto function) { return tenon::compile(function); }

  static void copy(Tensor& out, const Tensor& x) { tenon::copy(out, x); }
  static void add(Tensor& out, const Tensor& a, const Tensor& b) { tenon::add(a, b, {out}); }
  static void subtract(Tensor& out, const Tensor& a, const Tensor& b) {
    tenon::subtract(a, b, {out});
  }
  static void multiply(Tensor& out, const Tensor& a, const Tensor& b) {
    tenon::multiply(a, b, {out});
  }
  static void divide(Tensor& out, const Tensor& a, const Tensor& b) { tenon::divide(a, b, {out}); }
  static void abs(Tensor& out, const Tensor& x) { tenon::abs(x, {out}); }
  static void floor(Tensor& out, const Tensor& x) { tenon::floor(x, {out}); }
  static void sqrt(Tensor& out, const Tensor& x) { tenon::sqrt(x, {out}); }
  static void log(Tensor& out, const Tensor& x) { tenon::log(x, {out}); }
  static void sin(Tensor& out, const Tensor& x) { tenon::sin(x, {out}); }
  static void erf(Tensor& out, const Tensor& x) { tenon::erf(x, {out}); }
  static void sigmoid(Tensor& out, const Tensor& x) { tenon::sigmoid(x, {out}); }
  static void maximum(Tensor& out, const Tensor& a, const Tensor& b) {
    tenon::maximum(a, b, {out});
  }
  static void less(Tensor& out, const Tensor& a, const Tensor& b) { tenon::less(a, b, {out}); }
  static void pow(Tensor& out, const Tensor& a, const Tensor& b) { tenon::pow(a, b, {out}); }
  static void where(Tensor& out, const Tensor& mask, const Tensor& a, const Tensor& b) {
    tenon::where(mask, a, b, {out});
  }
  static void exp(Tensor& out, const Tensor& x) { tenon::exp(x, {out}); }
  static void tanh(Tensor& out, const Tensor& x) { tenon::tanh(x, {out}); }

  static Axes axes(Axis axis) { return axis ? Axes(*axis) : Axes(); }
  static void sum(Tensor& out, const Tensor& x, Axis axis) {
    tenon::sum(x, axes(axis), {.out = out});
  }
  static void mean(Tensor& out, const Tensor& x, Axis axis) {
    tenon::mean(x, axes(axis), {.out = out});
  }
  static void max(Tensor& out, const Tensor& x, Axis axis) {
    tenon::max(x, axes(axis), {.out = out});
  }
  static void argmax(Tensor& out, const Tensor& x, Axis axis) {
    tenon::argmax(x, axis, {.out = out});
  }
  static void var(Tensor& out, const Tensor& x, Axis axis) {
    tenon::var(x, axes(axis), {.out = out});
  }
  static void cumulative_sum(Tensor& out, const Tensor& x, Axis axis) {
    tenon::cumulative_sum(x, axis, {.out = out});
  }

  static void softmax(Tensor& out, const Tensor& x) { tenon::softmax(x, -1, {out}); }
  static void log_softmax(Tensor& out, const Tensor& x) { tenon::log_softmax(x, -1, {out}); }
  static void gelu(Tensor& out, const Tensor& x) { tenon::gelu(x, {.out = out}); }
  static void layer_norm(Tensor& out, const Tensor& x, const Tensor& p) {
    out = tenon::layer_norm(x, p, p);
  }
  static Tensor batch_norm(const Tensor& x, const Tensor& p) {
    return tenon::batch_norm(x, p, p, p, p);
  }
  static Tensor batch_norm_training(const Tensor& x, const Tensor& p, const Tensor& running) {
    return tenon::batch_norm_training(x, running, running, p, p).output;
  }
  static Tensor dropout(const Tensor& x) { return tenon::dropout(x); }
  static Tensor cross_entropy(const Tensor& x, const Tensor& classes) {
    return tenon::cross_entropy(x, classes);
  }
  static Tensor gradient(const Tensor& y, const Tensor& x, const Tensor& of_y) {
    x.set_grad({});
    y.backward({.gradient = of_y});
    return x.grad();
  }

  static void sort(Tensor& values, Tensor& /*indices*/, const Tensor& x) {
    tenon::sort(x, -1, {.out = values});
  }
  static void argsort(Tensor& /*values*/, Tensor& indices, const Tensor& x) {
    tenon::argsort(x, -1, {.out = indices});
  }
  static void top_k(Tensor& values, Tensor& indices, const Tensor& x, std::int64_t k) {
    call_into({values, indices}, "top_k", {x}, {{"k", k}});
  }
  static void take(Tensor& out, const Tensor& x, const Tensor& rows) {
    tenon::take(x, rows, 0, {out});
  }
  static void take_along_axis(Tensor& out, const Tensor& x, const Tensor& indices) {
    tenon::take_along_axis(x, indices, -1, {out});
  }
  static void scatter_add(Tensor& x, const Tensor& indices, const Tensor& updates) {
    scatter(x, indices, updates, -1, {.add = true, .out = x});
  }
  static Tensor nonzero(const Tensor& x) { return tenon::nonzero(x).front(); }
  static Tensor take_masked(const Tensor& x, const Tensor& mask) { return x[mask]; }
};

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  using namespace tenon::bench;
  // The report takes the faster of the two, so that a slow moment cannot flatter Tenon.
  add_limits("before");
  add_workloads<Library>();
  add_chain();
  add_narrow();
  add_limits("after");
  return run_workloads(argc, argv, tenon_thread_count(runtime().raw()));
}
