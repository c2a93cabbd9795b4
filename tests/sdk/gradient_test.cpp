// Reverse-mode gradients: their values, what they save, and what they refuse.
#include <gtest/gtest.h>
#include <pthread.h>

#include <tenon/plugin.hpp>
#include <thread>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using Complex = std::complex<double>;

TEST(Backward, AccumulatesInLeavesUntilCleared) {
  const Runtime runtime;
  const Tensor w = variable(runtime, {1, 2});
  EXPECT_FALSE(w.grad().defined());
  sum(w * w).backward();
  const Tensor first = w.grad();
  sum(w).backward();
  sum(w).backward();
  EXPECT_EQ(values(first), (Numbers{2, 4}));
  EXPECT_EQ(values(w.grad()), (Numbers{4, 6}));
  w.set_grad({});
  (w * 3).backward({.gradient = runtime.asarray({1, 10})});
  EXPECT_EQ(values(w.grad()), (Numbers{3, 30}));
}

TEST(Backward, GivesEachLeafAGradientOfItsOwn) {
  const Runtime runtime;
  const Tensor a = variable(runtime, {1, 2});
  const Tensor b = variable(runtime, {3, 4});
  const Tensor seed = runtime.asarray({1.0, 1.0});
  (a + b).backward({.gradient = seed});
  a.grad() *= 5;
  EXPECT_EQ(values(b.grad()), (Numbers{1, 1}));
  EXPECT_EQ(values(seed), (Numbers{1, 1}));
}

TEST(Backward, SumsWithoutChangingAGradientThatOthersHold) {
  const Runtime runtime;
  const Tensor a = variable(runtime, {1, 2});
  const Tensor b = variable(runtime, {3, 4});
  const Tensor seed = runtime.asarray({1.0, 10.0});
  // Sums pass the seed itself on to both leaves, and the reshape a view of it.
  ((a * a) + (reshape(a, {2}) + b) + a).backward({.gradient = seed});
  EXPECT_EQ(values(a.grad()), (Numbers{4, 60}));
  EXPECT_EQ(values(b.grad()), (Numbers{1, 10}));
  EXPECT_EQ(values(seed), (Numbers{1, 10}));
}

TEST(Grad, TouchesNoLeafAndReachesAnyTensor) {
  const Runtime runtime;
  const Tensor w = variable(runtime, {3});
  const Tensor unrelated = variable(runtime, {1, 1});
  const Tensor square = w * w;
  const auto gradients = grad(square * w, {w, square, unrelated, w});
  EXPECT_EQ(values(concat(gradients)), (Numbers{27, 3, 0, 0, 27}));
  EXPECT_FALSE(w.grad().defined());
  EXPECT_ERROR(square.grad(), gradient, "no leaf", "multiply", "tenon::grad");
}

TEST(Grad, GoesToAnyOrder) {
  const Tensor x = variable(Runtime(), {0.5});
  Tensor derivative = exp(x * 2)[0];
  for (int order = 1; order <= 4; ++order) {
    derivative = grad(derivative, {x}, {.create_graph = true})[0];
    EXPECT_DOUBLE_EQ(derivative.item<double>(), std::exp(1.0) * (1 << order));
  }
  EXPECT_ERROR(derivative.backward({.create_graph = true}), gradient, "use grad");
}

TEST(Gradients, OfComplexNumbersAreByRealPlusImaginaryPart) {
  const Runtime runtime;
  const Tensor z = runtime.asarray({Complex(0, 1)});
  z.set_requires_grad(true);
  const auto of = [&](const Tensor& loss) { return grad(loss, {z})[0].item<Complex>(); };
  EXPECT_NEAR(of(real(exp(z))).real(), 0.5403, 1e-4);
  EXPECT_NEAR(of(real(exp(z))).imag(), -0.8415, 1e-4);
  EXPECT_EQ(of(imag(z)), Complex(0, 1));
  EXPECT_EQ(of(imag(z) * INFINITY), Complex(0, INFINITY));
  EXPECT_EQ(of(real(z * conj(z))), Complex(0, 2));
  EXPECT_EQ(of(reinterpret(z, DType::float64)[1]), Complex(0, 1));

  const Tensor x = variable(runtime, {2});
  EXPECT_EQ(values(grad(imag(x * Complex(5, 3)), {x})[0]), Numbers{3});
  EXPECT_ERROR(exp(z).backward(), gradient, "complex128", "one real number");
}

TEST(Gradients, FlowThroughBroadcastsViewsCastsAndDevices) {
  const Runtime runtime = Runtime::from_json(R"({"fallback": "allow"})");
  add_mock_backend(runtime);
  const Tensor w = variable(runtime, {1, 2, 3});
  const Tensor wide =
      astype(flip(w)[{.stop = 2}], DType::float16).to("mock") * runtime.ones({4, 1}, {}, "mock");
  sum(transposed(wide)[0] * w[0]).backward();
  EXPECT_EQ(w.grad().dtype(), DType::float64);
  EXPECT_EQ(w.grad().device(), Cpu{});
  EXPECT_EQ(values(w.grad()), (Numbers{12, 0, 4}));
}

TEST(Gradients, AreRecordedForEmptyTensorsAndUnusedOutputs) {
  const Tensor w = variable(Runtime(), {1, 2, 3});
  EXPECT_EQ(values(grad(sum(exp(w[Slice(0, 0)])), {w})[0]), (Numbers{0, 0, 0}));
  EXPECT_EQ(values(grad(sum(split(w, {1, 2})[1]), {w})[0]), (Numbers{0, 1, 1}));
}

TEST(Recording, StopsAtDetachIntegersAndANoGradScopeOfThisThread) {
  const Runtime runtime;
  const Tensor w = variable(runtime, {3});
  EXPECT_EQ(values(grad(w * w.detach(), {w})[0]), Numbers{3});
  EXPECT_FALSE(astype(w, DType::int32).requires_grad());
  {
    const NoGradScope scope;
    EXPECT_FALSE((w * w).requires_grad());
    std::thread([&] { EXPECT_TRUE((w * w).requires_grad()); }).join();
    EXPECT_ERROR((w * w).backward(), gradient, "set_requires_grad");
    EXPECT_FALSE(grad_enabled());
    const GradScope again;
    EXPECT_TRUE(grad_enabled() && (w * w).requires_grad());
  }
  EXPECT_TRUE((w * w).requires_grad());
  EXPECT_ERROR(runtime.full({}, 1).set_requires_grad(true), dtype, "int64");
  EXPECT_ERROR((w * w).set_requires_grad(false), gradient, "detach");
  w.set_requires_grad(false);
  EXPECT_FALSE((w * w).requires_grad());
}

TEST(Writes, ThatInvolveGradientsNameTheFunctionalForm) {
  const Runtime runtime;
  const Tensor w = variable(runtime, {1});
  const Tensor plain = runtime.zeros({1}, DType::float64);
  EXPECT_ERROR(copy(plain, w), gradient, "source", "astype");
  EXPECT_ERROR(copy(w, plain), gradient, "target", "slice_update");
  EXPECT_ERROR(w += 1, gradient, "the form of add that returns");
  EXPECT_ERROR(exp(w, {.out = plain}), gradient, "the form of exp that returns");
  EXPECT_ERROR((w * 2).data<double>(), gradient, "recorded result", "slice_update");
  const NoGradScope scope;
  w -= 0.5;
  EXPECT_EQ(w.item<double>(), 0.5);
}

TEST(Versions, MakeAnOverwrittenValueAnErrorOnlyIfItIsNeeded) {
  const Runtime runtime;
  const Tensor w = variable(runtime, {1, 2});
  using Write = void (*)(const Tensor&);
  const Write writes[] = {[](const Tensor& x) { x[0] += 1; },
                          [](const Tensor& x) { copy(x.storage(), x.runtime().ones({})); },
                          [](const Tensor& x) { std::ignore = x.accessor<double, 1>(); }};
  for (const Write write : writes) {
    const Tensor factor = runtime.asarray({3.0, 4.0});
    const Tensor product = sum(w * factor);
    const Tensor total = sum(w + factor);
    const Tensor power = exp(w);
    write(factor);
    write(power.detach());
    EXPECT_ERROR((product + total).backward(), gradient, "multiply",
                 R"(input "x2" was overwritten)");
    EXPECT_ERROR(sum(power).backward(), gradient, "exp", "output was overwritten");
    EXPECT_FALSE(w.grad().defined());
    EXPECT_EQ(values(grad(total, {w})[0]), (Numbers{1, 1}));
  }
  const Tensor loss = sum(w * w);
  std::ignore = w.accessor<const double, 1>();
  loss.backward();
}

TEST(SavedValues, AreOnlyThoseNeededAndAreFreedByThePass) {
  const Runtime runtime;
  const Tensor w = runtime.ones({1 << 18});
  w.set_requires_grad(true);
  const auto tensors_held = [&] { return runtime.memory_statistics().used_bytes >> 20; };
  const Tensor linear = sum(reshape(((w + w) * 2) - w, {2, -1})[1]);
  EXPECT_EQ(tensors_held(), 1);
  const Tensor loss = sum(tanh(tanh(tanh(w))));
  EXPECT_EQ(tensors_held(), 4);
  std::ignore = grad(loss, {w}, {.retain_graph = true});
  EXPECT_EQ(tensors_held(), 4);
  std::ignore = grad(loss, {w});
  EXPECT_EQ(tensors_held(), 1);
  EXPECT_ERROR(loss.backward(), gradient, "tanh", "retain_graph");
}

TEST(SavedValues, AreFreedAsThePassGoes) {
  const Runtime runtime;
  std::uint64_t held = 0;
  add_plugin(runtime, "acme", [&](Registry& registry) {
    registry.op("acme.probe", "")
        .input("x")
        .define([](Tensor x) { return x; })
        .gradient([&](Tensor grad) {
          held = grad.runtime().memory_statistics().used_bytes >> 20;
          return grad;
        });
  });
  const Tensor w = runtime.ones({1 << 18});
  w.set_requires_grad(true);
  Tensor y = call("acme.probe", {w})[0];
  for (int i = 0; i < 10; ++i) y = tanh(y);
  y = sum(y);
  y.backward();
  EXPECT_EQ(held, 2);  // The leaf and the gradient.
}

TEST(Rules, AreDerivedFromADefinitionOrMissedByName) {
  const Runtime runtime;
  add_plugin(runtime, "acme", [](Registry& registry) {
    const auto cube = [](double x) { return x * x * x; };
    registry.op("acme.defined", "").input("x").scalar(cube).define([](Tensor x) {
      return x * x * x;
    });
    registry.op("acme.opaque", "").input("x").scalar(cube);
    registry.op("acme.wrong", "").input("x").scalar(cube).gradient([](Tensor grad) {
      return std::pair(grad, grad);
    });
  });
  const Tensor w = variable(runtime, {2});
  const Tensor other = variable(runtime, {5});
  EXPECT_EQ(values(grad(call("acme.defined", {w})[0], {w})[0]), Numbers{12});
  const Tensor loss = call("acme.opaque", {w})[0] * other;
  EXPECT_EQ(values(grad(loss, {other}, {.retain_graph = true})[0]), Numbers{8});
  EXPECT_ERROR(loss.backward(), gradient, "acme.opaque", R"(no gradient for its input "x")");
  EXPECT_ERROR(call("acme.wrong", {w})[0].backward(), plugin, "acme.wrong", "2 gradients for 1");
}

TEST(Rules, SeePromotedInputsAndAreMissedIfADefinitionBypassesTheGraph) {
  const Runtime runtime;
  add_plugin(runtime, "acme", [](Registry& registry) {
    registry.op("acme.scale", "")
        .input("x")
        .input("k")
        .promotes_to_floating()
        .define([](Tensor& x, Tensor& k) { return x * (k * k); })
        .gradient("x", [](Tensor grad, Unused, Tensor k) { return grad * (k * k); });
    registry.op("acme.raw", "").input("x").define([](Tensor x) {
      return x.runtime().asarray(x.to_vector<double>());
    });
  });
  const Tensor w = variable(runtime, {1});
  const Tensor k = runtime.full({}, 20, DType::uint8);
  EXPECT_EQ(values(grad(call("acme.scale", {w, k})[0], {w})[0]), Numbers{400});
  EXPECT_ERROR((w + call("acme.raw", {w})[0]).backward(), gradient, "acme.raw", "no gradient");
}

TEST(Recording, IsAsOnTheCallingThreadInsideAParallelFor) {
  const Runtime runtime;
  const Tensor w = variable(runtime, {1});
  const NoGradScope scope;
  detail::parallel_for(runtime.raw(), 20000, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) ASSERT_FALSE((w * w).requires_grad());
  });
}

void* differentiate_long_chains(void* /*unused*/) {
#if defined(__SANITIZE_ADDRESS__)
  constexpr int length = 20000;
#else
  constexpr int length = 1000000;
#endif
  const Runtime runtime;
  const Tensor w = variable(runtime, {1});
  for (const bool differentiate : {true, false}) {
    Tensor y = w;
    for (int i = 0; i < length; ++i) y = y * w;
    if (!differentiate) continue;  // Then it is freed with its saved values in place.
    EXPECT_EQ(grad(y, {w}, {.retain_graph = true})[0].item<int>(), length + 1);
    y.backward();
  }
  EXPECT_EQ(w.grad().item<int>(), length + 1);
  EXPECT_EQ(runtime.memory_statistics().used_bytes, 128);
  return nullptr;
}

TEST(Backward, DifferentiatesAndFreesAMillionOpsOnASmallStack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, differentiate_long_chains, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace tenon::test
