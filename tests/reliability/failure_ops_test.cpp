// Failures in ops, gradients, compiled functions and training.
#include <gtest/gtest.h>

#include <tenon/nn.hpp>

#include "reliability/failure_sweep.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

Tensor noise(const Runtime& runtime, const Shape& shape) {
  return sin(counting(runtime, shape) * 0.7 + 1);
}

/// Sweeps a function of one tensor.
void sweep_on(const Shape& shape, Results (*function)(const Tensor&),
              bool needs_new_world = false) {
  sweep([&](World& world) {
    return Scenario{.run = std::bind_front(function, noise(world.runtime(), shape)),
                    .needs_new_world = needs_new_world};
  });
}

Tensor leaf(const Tensor& x) {
  Tensor result = x.detach();
  result.set_requires_grad(true);
  return result;
}

TEST(Failure, InElementwiseOpsAndViews) {
  sweep_on({4, 6}, [](const Tensor& x) {
    const Tensor y = where(x > 0, astype(x, DType::float16) * x[0], pow(x, 2));
    y += flip(y, 1);
    // Past four axes a tensor needs an allocation of its own, and past six a shape does.
    const Tensor deep = reshape(transposed(y), {1, 2, 1, 3, 1, 2, 2, 1, 1});
    return Results{y, exp(deep) + sum(deep, 3, {.keepdims = true}), concat({x, y}), roll(x, {2}),
                   bytes_of(x.runtime(), to_string(y))};
  });
}

TEST(Failure, InReductionsSortingAndIndexing) {
  sweep_on({6, 300}, [](const Tensor& x) {
    const Tensor order = argsort(x);
    return Results{var(x, 0),
                   argmax(x, 1),
                   cumulative_sum(x, 1),
                   sort(x, 0),
                   top_k(x, 3).values,
                   take_along_axis(x, order),
                   x[x > 0],
                   unique_counts(order).counts,
                   scatter(x, order, 1.0, 1),
                   normal(x.runtime(), {9}, 0, 1, {.seed = 1})};
  });
}

TEST(Failure, InProducts) {
  sweep_on({3, 40, 40}, [](const Tensor& x) {
    const Tensor half = astype(x, DType::bfloat16);
    return Results{matmul(x, x[0]), matmul(half, half),
                   einsum("bij,jk,bkl->il", {x, x[1], matrix_transpose(x)})};
  });
}

TEST(Failure, InNetworkOps) {
  sweep_on({16, 16, 8, 8}, [](const Tensor& x) {
    const Tensor filters = slice(slice(x, 2, {.stop = 3}), 3, {.stop = 3});
    return Results{conv2d(x, filters, {}, {.padding = 1}), conv2d(x, filters, {}, {.stride = 2}),
                   max_pool2d(x, {2, 2}), layer_norm(x), scaled_dot_product_attention(x, x, x)};
  });
}

TEST(Failure, InDecompositions) {
  sweep_on(
      {2, 5, 5},
      [](const Tensor& x) {
        const Tensor definite = matmul(x, matrix_transpose(x)) + x.runtime().eye(5);
        return Results{cholesky(definite), solve(definite, x), qr(x).q,
                       svd(definite).s,    eigvalsh(definite), eigvals(definite)};
      },
      true);
}

TEST(Failure, InFourierTransformsAndTheirPlans) {
  sweep_on({6, 10}, [](const Tensor& x) { return Results{fftn(x), irfft(rfft(x, 0), 0)}; }, true);
}

TEST(Failure, WhileThePoolStartsAndOnItsThreads) {
  sweep_on(
      {768, 768},
      [](const Tensor& x) {
        const Tensor part = x[{.stop = 128}];
        return Results{sum(exp(x) + transposed(x), 0), matmul(part, transposed(part)),
                       argsort(part)[0], softmax(part)[0]};
      },
      true);
}

TEST(Failure, InAProductIntoItsOwnOperandLeavesItUntouched) {
  sweep([](World& world) {
    const Tensor x = counting(world.runtime(), {6, 6}, DType::float64);
    const Numbers before = values(x);
    const auto after = [=](bool succeeded) {
      EXPECT_EQ(values(x) != before, succeeded);
      copy(x, counting(x.runtime(), {6, 6}));
    };
    return Scenario{[=] {
                      matmul(x, transposed(x), {.out = x});
                      return Results{};
                    },
                    after};
  });
}

TEST(Failure, InGradientsOfAnyOrderAcrossDevices) {
  sweep_on({3, 3}, [](const Tensor& x) {
    const Tensor w = leaf(x);
    const Tensor loss = sum(tanh(matmul((-w.to("mock")).to("cpu"), w)) * logsumexp(w, 0));
    const Tensor first = grad(loss, {w}, {.create_graph = true})[0];
    return Results{first, grad(sum(first * first), {w})[0]};
  });
}

// Only rules fail here: the last sums, which may fail halfway, reuse the blocks of earlier ones.
TEST(Failure, InABackwardPassChangesNoLeaf) {
  sweep([](World& world) {
    const Results leaves{variable(world.runtime(), {1, 2}), variable(world.runtime(), {3, 4}),
                         variable(world.runtime(), {5, 6})};
    const auto reset = [=] {
      for (const Tensor& x : leaves) x.set_grad(zeros_like(x));
    };
    reset();
    const auto run = [=] {
      sum(leaves[0] * leaves[1] + leaves[2]).backward();
      return Results{};
    };
    const auto after = [=](bool succeeded) {
      for (const Tensor& x : leaves) EXPECT_EQ(any(x.grad() != 0).item<bool>(), succeeded);
      reset();
    };
    return Scenario{run, after};
  });
}

TEST(Failure, WhileAChainIsRecordedAndFreed) {
  sweep_on({2}, [](const Tensor& x) {
    Tensor y = leaf(x);
    for (int i = 0; i < 20; ++i) y = sin(y) * y;
    return Results{y.detach()};
  });
}

TEST(Failure, InACompiledFunctionAndItsCache) {
  sweep([](World& world) {
    const Tensor x = noise(world.runtime(), {4, 3});
    const auto function =
        compile([x](const Tensor& a) { return sum(softmax(a * x[0] + tanh(a)) * a, 0); },
                {.cache_size = 1});
    // Each of the two forms drives the other out of the cache.
    return Scenario{[=] {
      const Tensor w = leaf(x);
      return Results{grad(sum(function(w)), {w})[0], function(x[{.stop = 2}])};
    }};
  });
}

struct Net : nn::Module {
  explicit Net(const nn::Scope& scope) : Module(scope) {}

  Tensor operator()(const Tensor& x) const {
    return head(reshape(relu(norm(convolution(x))), {2, 8}));
  }

  const nn::Conv2d convolution{child("convolution"), 1, 2, {3, 3}};
  const nn::BatchNorm norm{child("norm"), 2};
  const nn::Linear head{child("head"), 8, 3};
};

TEST(Failure, InATrainingStep) {
  sweep_on({2, 1, 4, 4}, [](const Tensor& x) {
    set_random_state(x.runtime(), {.seed = 1});
    const Net net(x.runtime());
    nn::AdamW optimizer(net.parameters());
    cross_entropy(net(x), x.runtime().arange(2)).backward();
    optimizer.step();
    return Results{*net.convolution.weight, *net.head.bias};
  });
}

TEST(Failure, WhileACheckpointIsLoadedChangesNothing) {
  const ScratchFolder folder;
  const std::string path = folder.path() / "run.safetensors";
  sweep([&](World& world) {
    const Runtime runtime = world.runtime();
    const Net net(runtime);
    const auto fill = [=](int number) {
      const NoGradScope off;
      for (const auto& [name, x] : net.state()) copy(x, number);
    };
    fill(1);
    nn::save_checkpoint(runtime, path, {{"model", net}});
    fill(0);
    const auto after = [=](bool succeeded) {
      for (const auto& [name, x] : net.state()) {
        EXPECT_TRUE(all(x == (succeeded ? 1 : 0)).item<bool>()) << name;
      }
      fill(0);
    };
    const auto run = [=] {
      nn::load_checkpoint(runtime, path, {{"model", net}});
      return Results{};
    };
    return Scenario{run, after};
  });
}

}  // namespace
}  // namespace tenon::test
