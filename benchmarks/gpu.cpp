// Tenon's side of the GPU benchmarks: runs the cases of gpu_cases.py, given as JSON, on a device.
#include <iostream>
#include <nlohmann/json.hpp>
#include <tenon/tenon.hpp>

#include "classify/resnet.hpp"
#include "embed/model.hpp"
#include "harness.hpp"
#include "random_decoder.hpp"
#include "workloads/minilm.hpp"
#include "workloads/resnet.hpp"

namespace tenon::bench {
namespace {

using Json = nlohmann::json;

std::int64_t bytes_of(const Tensor& x) {
  return x.size() * static_cast<std::int64_t>(size_of(x.dtype()));
}

/// The same random inputs on the CPU and on the device.
struct Operands {
  std::vector<Tensor> on_cpu;
  std::vector<Tensor> on_device;
  std::int64_t bytes = 0;

  Operands(const Runtime& runtime, const Device& device, const Json& inputs) {
    for (const Json& input : inputs) {
      const Sizes axes = input.at("axes");
      const Tensor x =
          runtime.empty(input.at("shape").get<Sizes>(), parse_dtype(input.at("dtype")), Cpu{});
      fill_random(x.raw()->data, x.dtype(), x.size());
      if (input.at("definite")) {
        const std::int64_t n = x.size(-1);
        const Tensor identity = runtime.eye(n, {.dtype = x.dtype(), .device = Cpu{}});
        x += conj(matrix_transpose(x)) + identity * (8 * n);
      }
      on_cpu.push_back(permute_dims(x, axes));
      on_device.push_back(permute_dims(x.to(device), axes));
      bytes += bytes_of(x);
    }
  }
};

Attributes attributes_of(const Json& spec) {
  Attributes attributes;
  for (const auto& [name, value] : spec.at("attributes").items()) {
    attributes.push_back(
        {name, value.is_boolean() ? Value(value.get<bool>()) : Value(value.get<std::int64_t>())});
  }
  return attributes;
}

using Model = std::function<Tensor(const Tensor&)>;

constexpr std::int64_t cache_length = 1024;

/// It takes as many tokens as its input has elements, which fill the end of its cache.
Model model_of(const generate::Decoder& decoder) {
  return [decoder](const Tensor& ids) {
    return decoder(generate::Tokens(ids.size(), 7), cache_length - ids.size());
  };
}

/// The same random weights on the CPU and on the device. Both are null for a case that is an op.
struct Models {
  Model on_cpu;
  Model on_device;

  Models(const Runtime& runtime, const Device& device, const std::string& name) {
    if (name == "decoder") {
      if (runtime.default_device() != device) {
        throw std::runtime_error("the decoder needs a config whose default device is DEVICE");
      }
      const auto decoders =
          random_decoders({Runtime::from_json(R"({"devices": ["cpu"]})"), runtime}, cache_length);
      on_cpu = model_of(decoders[0]);
      on_device = model_of(decoders[1]);
      return;
    }
    NamedTensors weights;
    const auto add = [&](const std::string& key, const auto& weight) {
      const Tensor values = runtime.asarray(weight.values, {}, Cpu{});
      weights.push_back({key, reshape(values, weight.shape)});
    };
    const auto make = [&]() -> Model {
      if (name == "resnet18") return classify::resnet18(weights);
      return [model = embed::minilm(weights)](const Tensor& ids) { return model(ids, ids >= 0); };
    };
    if (name == "minilm") {
      for (const MiniLmWeight& weight : random_minilm_weights()) add(weight.name, weight);
    } else if (name == "resnet18") {
      for (const auto& [key, weight] : random_resnet_weights()) add(key, weight);
    } else {
      return;
    }
    on_cpu = make();
    for (auto& [key, weight] : weights) weight = freeze(weight.to(device));
    on_device = make();
  }
};

/// What the CPU backend gives.
Tensor expected_of(const Json& spec, const Model& model, const std::vector<Tensor>& x) {
  const std::string op = spec.at("op");
  if (op == "copy") return astype(x[0], parse_dtype(spec.at("to")));
  return clone(model ? model(x[0]) : call(op, x, attributes_of(spec)).front());
}

/// Queues the op once. What is timed on the host is written as a host would write it.
std::function<void()> call_of(const Json& spec, const Model& model, const std::vector<Tensor>& x,
                              const std::shared_ptr<Tensor>& out) {
  const std::string op = spec.at("op");
  const Attributes attributes = attributes_of(spec);
  if (model) return [=] { *out = model(x[0]); };
  if (op == "copy") return [=] { copy(*out, x[0]); };
  if (op == "add" && spec.at("fresh")) return [=] { *out = x[0] + x[1]; };
  if (op == "add") return [=] { add(x[0], x[1], {*out}); };
  if (spec.at("fresh")) return [=] { *out = call(op, x, attributes).front(); };
  return [=] { call_into({*out}, op, x, attributes); };
}

Work work_of(const Runtime& runtime, const Device& device, const Json& spec) {
  const Operands operands(runtime, device, spec.at("inputs"));
  const Models models(runtime, device, spec.at("op"));
  const Tensor expected = expected_of(spec, models.on_cpu, operands.on_cpu);
  const DType dtype = expected.dtype();
  const auto out = std::make_shared<Tensor>(runtime.zeros(expected.shape(), dtype, device));
  const Stream stream = Stream::current(runtime, device);
  const std::int64_t calls = spec.at("calls");
  const bool host_only = spec.at("host_only");

  const auto run = [=, queue = call_of(spec, models.on_device, operands.on_device, out)] {
    for (std::int64_t i = 0; i < calls; ++i) queue();
    if (!host_only) stream.synchronize();
  };
  const auto check = [=, tolerance = spec.at("tolerance").get<double>()] {
    const Tensor result = contiguous(out->to(Cpu{}));
    return matches(result.raw()->data, dtype, result.size(), tolerance,
                   [&](std::int64_t i) { return element_at(expected.raw()->data, dtype, i); });
  };
  Work work{.run = run, .check = check, .bytes = operands.bytes + bytes_of(expected), .ops = calls};
  if (host_only) work.settle = [=] { stream.synchronize(); };
  return work;
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) try {
  using namespace tenon::bench;
  if (argc < 4) {
    std::cerr << "usage: bench_gpu CONFIG DEVICE CASES_JSON [GOOGLE_BENCHMARK_FLAGS]\n";
    return 2;
  }
  const auto runtime = tenon::Runtime::from_file(argv[1]);
  const tenon::Device device(argv[2]);
  for (const Json& spec : Json::parse(argv[3])) {
    add_workload(spec.at("name"), [=] { return work_of(runtime, device, spec); });
  }
  argv[3] = argv[0];
  return run_workloads(argc - 3, argv + 3, tenon_thread_count(runtime.raw()));
} catch (const std::exception& error) {
  std::cerr << "bench_gpu: " << error.what() << '\n';
  return 1;
}
