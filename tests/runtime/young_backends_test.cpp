// What a backend needs while it has few kernels: handles, steps of its own, and a short way to the
// CPU.
#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <tenon/plugin.hpp>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

/// The device "keyed", whose handles are the numbers 1, 2, 3 and so on. Its engine takes one
/// negation.
struct Keyed {
  static Keyed& of(void* state) { return *static_cast<Keyed*>(state); }

  void* new_block(std::size_t bytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is no address.
    void* const handle = reinterpret_cast<void*>(++last_key);
    blocks[handle].resize(bytes);
    return handle;
  }
  float* elements(const TenonBlock& block) {
    return reinterpret_cast<float*>(&blocks.at(block.handle).at(block.offset));
  }
  void* elements(const TenonTensor* x) {
    if (Device(x->device) == Cpu{}) return x->data;
    return elements(detail::result_of<tenon_tensor_block>(x));
  }

  void add_to(Registry& registry) {
    auto backend = detail::sized<TenonBackend>();
    backend.device_type = "keyed";
    backend.device_count = 1;
    backend.state = this;
    backend.memory_is_handles = 1;
    backend.allocate = [](void* state, std::int32_t, std::size_t bytes, void** result) {
      return guard([&] { *result = of(state).new_block(bytes); });
    };
    backend.deallocate = [](void* state, std::int32_t, void* handle, std::size_t) {
      EXPECT_EQ(of(state).blocks.erase(handle), 1);
    };
    backend.run_program = negate;
    check(tenon_register_backend(registry.raw(), &backend));
    const auto move = [](void* state, const TenonTensor* to, const TenonTensor* from, void*) {
      return guard([&] {
        std::memcpy(of(state).elements(to), of(state).elements(from),
                    from->count * tenon_dtype_size(from->dtype));
      });
    };
    for (const auto& [from, to] : {std::pair("cpu", "keyed"), {"keyed", "cpu"}}) {
      const TenonCopyHandler handler{sizeof handler,   from, to,  0, 0, 0,
                                     TENON_COPY_BYTES, this, move};
      check(tenon_register_copy(registry.raw(), &handler));
    }
    for (const char* op : {"negative", "add"})
      registry.source(op, "keyed", op, {.dtypes = DType::float32});
  }

  static TenonError* negate(void* state, const TenonProgram* program) {
    const TenonKernel* const kernel = program->steps[0].kernel;
    if (program->step_count != 1 || kernel == nullptr ||
        std::strcmp(kernel->source, "negative") != 0) {
      return tenon_error_new(TENON_ERROR_DECLINED, "declined");
    }
    const auto* x = static_cast<float*>(of(state).elements(program->inputs[0]));
    std::transform(x, x + program->inputs[0]->count,
                   static_cast<float*>(of(state).elements(program->outputs[0])), std::negate());
    ++of(state).negations;
    return nullptr;
  }

  std::map<void*, std::vector<std::byte>> blocks;
  std::uintptr_t last_key = 0;
  int negations = 0;
};

class YoungBackend : public testing::Test {
 protected:
  YoungBackend() {
    add_plugin(runtime, "keyed", [&](Registry& registry) { keyed.add_to(registry); });
  }

  /// By the names of the calls that have run on the CPU in the device's place, how often.
  [[nodiscard]] std::map<std::string, int> fallbacks_of(const std::function<void()>& work) const {
    const Profile profile(runtime);
    work();
    std::map<std::string, int> counts;
    const auto table = nlohmann::json::parse(profile.json());
    for (const auto& row : table.at("rows")) {
      if (row.at("fallbacks") != 0) counts[row.at("name")] = row.at("fallbacks");
    }
    return counts;
  }

  Keyed keyed;
  std::vector<std::string> log;
  const Runtime runtime = Runtime::from_json(
      R"({"fallback": "allow"})", {.log = [this](const char* text) { log.emplace_back(text); }});
  const Device device{"keyed"};
};

TEST_F(YoungBackend, FindsViewsAndPartsOfBlocksByHandleAndOffset) {
  const Tensor x = counting(runtime, {4, 3}, DType::float32, device);
  EXPECT_EQ(block_of(x[2]).handle, block_of(x).handle);
  EXPECT_EQ(block_of(x[2]).offset, 24);
  EXPECT_EQ(block_of(x[{0, 0}]).handle, nullptr);
  EXPECT_EQ(values(-x[2]), Numbers({-6, -7, -8}));

  std::ignore = runtime.empty({8 << 20}, DType::uint8, device);
  const Tensor first = runtime.empty({4 << 20}, DType::uint8, device);
  const Tensor second = runtime.empty({4 << 20}, DType::uint8, device);
  EXPECT_EQ(block_of(second).handle, block_of(first).handle);
  EXPECT_EQ(block_of(second).offset, 4 << 20);
  EXPECT_ERROR(runtime.empty({std::int64_t{1} << 40}, DType::uint8, device), out_of_memory,
               "1 TiB");

  const Tensor on_host = runtime.ones({2});
  EXPECT_EQ(block_of(on_host).handle, on_host.data<const float>());
}

TEST_F(YoungBackend, GetsEveryHandleBack) {
  std::ignore = values(-counting(runtime, {1 << 20}, DType::float32, device));
  runtime.trim_memory(device);
  EXPECT_TRUE(keyed.blocks.empty());
}

TEST_F(YoungBackend, TakesTheHostsOwnHandlesAndKnowsWhenTheyAreOne) {
  void* const handle = keyed.new_block(16);
  const Tensor x = runtime.wrap(handle, DType::float32, {4}, {.device = device});
  const Tensor again = runtime.wrap(handle, DType::float32, {4}, {.device = device});
  copy(x, counting(runtime, {4}));
  negative(x[{0, 3}], {.out = again[{1, 4}]});
  EXPECT_EQ(values(x), Numbers({0, 0, -1, -2}));
  EXPECT_ERROR(runtime.wrap(handle, DType::float32, {4}, {.strides = {-1}, .device = device}),
               invalid_argument, "handles");
}

TEST_F(YoungBackend, FindsScratchMemoryInsideAndOutsideAPlan) {
  add_plugin(runtime, "acme", [&](Registry& registry) {
    registry.op("acme.first", "")
        .input("x")
        .shape([](TensorSpec x) { return x; })
        .kernel<float>("keyed", [&](Context context, Tensor x, Tensor y) {
          float* const scratch = keyed.elements(context.block_of(context.scratch<float>(1)));
          *scratch = *keyed.elements(block_of(x));
          std::fill_n(keyed.elements(block_of(y)), y.size(), *scratch);
        });
  });
  const auto function = [](Tensor x) { return -call("acme.first", {-x})[0]; };
  const auto planned = compile(function);
  const Tensor x = runtime.asarray({7.F, 1.F}, {}, device);
  for (const Tensor& y : {function(x), planned(x), planned(x)})
    EXPECT_EQ(values(y), Numbers({7, 7}));
}

TEST_F(YoungBackend, HasTheProgramsThatItDeclinesRunOpByOp) {
  const Tensor x = counting(runtime, {3}, DType::float32, device);
  EXPECT_EQ(values(x + x), Numbers({0, 2, 4}));
  const auto step = compile([](Tensor y) {
    const Tensor before = astype(-y, DType::float16);
    copy(y, y + 1);
    return before;
  });
  EXPECT_EQ(values(step(x)), Numbers({0, -1, -2}));
  EXPECT_EQ(values(x), Numbers({1, 2, 3}));
  EXPECT_EQ(keyed.negations, 1);
}

TEST_F(YoungBackend, SendsAnOpToTheCpuWholeAndNotInPieces) {
  using Counts = std::map<std::string, int>;
  const Tensor on_host = counting(runtime, {2, 3});
  const Tensor x = on_host.to(device);
  for (const auto& function : std::initializer_list<Tensor (*)(Tensor)>{
           [](Tensor y) { return gelu(y); }, [](Tensor y) { return softmax(y, -1); },
           [](Tensor y) { return concat({y, y}, 1); },
           [](Tensor y) { return y.runtime().linspace(0, 1, 3, {.device = y.device()}); }}) {
    Tensor result;
    const Counts eager = fallbacks_of([&] { result = function(x); });
    ASSERT_EQ(eager.size(), 1) << result;
    EXPECT_EQ(eager.begin()->second, 1);
    EXPECT_EQ(result.device(), device);
    EXPECT_EQ(values(result), values(function(on_host)));
    EXPECT_EQ(fallbacks_of([&] { compile(function)(x); }), eager);
  }
}

TEST_F(YoungBackend, KeepsItsOwnKernelsAndTheGradientsOfDefinitions) {
  add_plugin(runtime, "acme", [](Registry& registry) {
    registry.op("acme.once", "").input("x").define([](Tensor x) { return -exp(-x); });
    registry.op("acme.often", "").input("x").define([](Tensor x) {
      return -tenon::log(exp(x * 3));
    });
    registry.op("acme.own", "")
        .input("x")
        .shape([](TensorSpec x) { return x; })
        .kernel<float>("keyed", [](Tensor x, Tensor y) { copy(y, x); });
    registry.op("acme.bound", "").input("x").define([](Tensor x) {
      return call("acme.own", {exp(exp(x))})[0];
    });
  });
  Tensor x = runtime.zeros({2}, DType::float32, device);
  using Counts = std::map<std::string, int>;
  EXPECT_EQ(fallbacks_of([&] { call("acme.once", {x}); }), Counts({{"exp", 1}}));
  EXPECT_EQ(fallbacks_of([&] { call("acme.bound", {x}); }), Counts({{"exp", 2}}));
  x.set_requires_grad(true);
  Tensor y = call("acme.often", {x})[0];
  EXPECT_EQ(fallbacks_of([&] { y = call("acme.often", {x})[0]; }), Counts({{"acme.often", 1}}));
  sum(y).backward();
  EXPECT_EQ(x.grad().device(), device);
  EXPECT_EQ(values(x.grad()), Numbers({-3, -3}));
}

TEST_F(YoungBackend, KeepsADefinitionThatIsTiedToIt) {
  const Tensor x = runtime.zeros({2}, DType::float32, device);
  add_plugin(runtime, "acme", [&](Registry& registry) {
    const Tensor kept = keep_in_plugin(runtime.ones({2}, DType::float32, device));
    registry.op("acme.kept", "").input("x").define([kept](Tensor y) { return exp(y) * kept; });
    registry.op("acme.update", "").input("x").define([](Tensor y) {
      copy(y[0], exp(y[1]) * 2);
      return y;
    });
  });
  EXPECT_EQ(values(call("acme.kept", {x})[0]), Numbers({1, 1}));
  call("acme.update", {x});
  EXPECT_EQ(values(x), Numbers({2, 0}));
}

TEST_F(YoungBackend, LeavesTheMeaningOfAPluginsDefinition) {
  Tensor table;
  add_plugin(runtime, "acme", [&](Registry& registry) {
    registry.op("acme.named", "").input("x").define([this](Tensor y) {
      return exp(tanh(y)) + y.runtime().ones({2}, y.dtype(), device);
    });
    registry.op("acme.leaves", "").input("x").define([](Tensor y) {
      return exp(tanh(y)).to(Cpu{});
    });
    registry.op("acme.lazy", "").input("x").define([&](Tensor y) {
      if (!table.defined()) table = exp(tanh(y));
      return exp(tanh(y)) + table;
    });
    registry.op("acme.view", "").input("x").define([](Tensor y) {
      return std::vector{y[0], exp(tanh(y))};
    });
  });
  for (int round = 0; round < 3; ++round) {
    const Tensor x = runtime.zeros({2}, DType::float32, device);
    EXPECT_EQ(values(call("acme.named", {x})[0]), Numbers({2, 2}));
    EXPECT_EQ(call("acme.leaves", {x})[0].device(), Device(Cpu{}));
    EXPECT_EQ(values(call("acme.lazy", {x})[0]), Numbers({2, 2}));
    copy(call("acme.view", {x})[0], runtime.ones({}));
    EXPECT_EQ(values(x), Numbers({1, 0}));
  }
}

TEST_F(YoungBackend, RunsADefinitionThatFillsItsResultInParts) {
  const Tensor x = runtime.ones({2}, DType::complex64, device);
  EXPECT_EQ(values(abs(acos(x))), Numbers({0, 0}));
}

struct Registration {
  const char* op;
  const char* device_type;
  bool is_source;
  DTypeSet dtypes;
  const char* reason;
};

void add_step(const Runtime& runtime, const Registration& step, std::uint32_t abi_version) {
  const auto initialize = [](void* state, TenonRegistry* registry) {
    const auto& own = *static_cast<const Registration*>(state);
    auto kernel = detail::kernel_record(own.op, own.device_type, {.dtypes = own.dtypes});
    if (own.is_source) {
      kernel.source = "text";
    } else {
      kernel.tile = [](void*, const void* const*, void*, std::size_t,
                       const TenonValue*) -> TenonError* { return nullptr; };
    }
    return tenon_register_kernel(registry, &kernel);
  };
  const std::string name = std::string("for_") + step.op;
  const TenonPlugin plugin{
      sizeof plugin, abi_version, name.c_str(), "", initialize, const_cast<Registration*>(&step),
      nullptr};
  check(tenon_runtime_add_plugin(runtime.raw(), &plugin));
}

TEST_F(YoungBackend, IsToldOfAKernelThatCanNeverBeUsed) {
  add_mock_backend(runtime);
  for (const Registration& step : std::initializer_list<Registration>{
           {"exp", "cpu", true, DType::float32, "takes no step with `source`"},
           {"sin", "keyed", false, DType::float32, "takes no step with `tile`"},
           {"cos", "gpu", false, DType::float32, "takes no step with `tile`"},
           {"tanh", "mock", true, DType::float32, "no `run_program`"},
           {"matmul", "keyed", true, DType::float32, "not elementwise"},
           {"bitwise_and", "keyed", true, DType::float32, "none of its dtypes"},
           {"multipy", "keyed", true, DType::float32, "did you mean \"multiply\""}}) {
    EXPECT_ERROR(add_step(runtime, step, TENON_ABI_VERSION), plugin, "can never be used",
                 step.reason);
    log.clear();
    add_step(runtime, step, 1);
    ASSERT_EQ(log.size(), 1) << step.op;
    EXPECT_NE(log[0].find(step.reason), std::string::npos) << log[0];
  }
}

TEST_F(YoungBackend, ThatComesLaterBringsAWarningForAnEarlierKernel) {
  add_step(runtime, {"exp", "mock", true, DType::float32, ""}, TENON_ABI_VERSION);
  EXPECT_TRUE(log.empty());
  add_mock_backend(runtime);
  ASSERT_EQ(log.size(), 1);
  EXPECT_TRUE(log[0].starts_with("for_exp: its kernel for exp on mock can never be used"))
      << log[0];
}

}  // namespace
}  // namespace tenon::test
