// A format for tests. Its files are "toy" and a list of steps, each a letter that acts on one
// vector.
#pragma once

#include <atomic>
#include <tenon/plugin.hpp>
#include <tenon/plugin/format.hpp>

namespace tenon::test {

/// It counts how often nodes' functions are called.
class ToyFormat {
 public:
  explicit ToyFormat(const Runtime& runtime) {
    add_plugin(runtime, "toy", [this](Registry& registry) {
      add_format(registry,
                 {.name = "toy",
                  .extension = ".toy",
                  .recognizes = [](std::string_view start) { return start.starts_with("toy"); },
                  .load = [this](const Load& load) { return read(load); }});
    });
  }

  static Graph load(const Runtime& runtime, std::string_view text,
                    const GraphLoadOptions& options = {}) {
    return Graph::load(runtime, std::as_bytes(std::span(text)), options);
  }

  std::atomic<int> calls = 0;
  /// If set, it saves in place of the model.
  std::function<void(const Sink&)> save;

 private:
  using Step = std::function<Tensor(const Tensor&, const Tensor&)>;

  static Step step_for(char letter) {
    switch (letter) {
      case 'w': return [](const Tensor& x, const Tensor& weight) { return x * weight; };
      case 'n':  // Adds its length, which it reads from a computed constant.
        return [](const Tensor& x, const Tensor& /*weight*/) {
          return x +
                 (x.runtime().full({}, 2 * x.size(), DType::int64, Cpu{}) - x.size()).item<int>();
        };
      case 'p': return [](const Tensor& x, const Tensor& /*weight*/) { return x[x > 0]; };
      case 'b':  // Branches on its data.
        return [](const Tensor& x, const Tensor& /*weight*/) {
          return sum(x).item<float>() > 0 ? x : -x;
        };
      case 'e': return [](const Tensor& x, const Tensor& /*weight*/) { return reshape(x, 7); };
      default: throw Error(ErrorCode::format, std::string("there is no step ") + letter);
    }
  }

  Model read(const Load& load) {
    std::string text(load.source.size(), '\0');
    load.source.read(0, text);
    Model model{DynamicGraph(load.runtime, load.device)};
    model.inputs = {{"x", DType::float32, -1, Cpu{}, {"length"}}};
    model.outputs = {{"y", DType::float32, -1}};
    model.metadata = {{"steps", text.substr(3)}};
    model.save = [this, text](const Sink& sink) { save ? save(sink) : sink.write(text); };
    TenonValueId value = model.graph.add_input();

    Tensor weight = load.runtime.full({}, 2.0F, DType::float32, load.device);
    if (load.trainable) {
      weight.set_requires_grad(true);
      model.parameters = {{"weight", weight}};
    }
    const TenonValueId half = model.graph.add_tensor(load.trainable ? weight : freeze(weight));
    const TenonValueId whole =
        add(model, "twice", {half}, [](const Items& in) { return in[0].tensor * 2; });
    for (const char letter : text.substr(3)) {
      value = add(model, {letter}, {value, whole}, [step = step_for(letter)](const Items& in) {
        return step(in[0].tensor, in[1].tensor);
      });
    }
    model.graph.finish({value});
    return model;
  }

  TenonValueId add(Model& model, const std::string& kind, std::vector<TenonValueId> inputs,
                   const std::function<Tensor(const Items&)>& function) {
    return model.graph.add_node({.kind = kind,
                                 .name = "a node",
                                 .inputs = std::move(inputs),
                                 .run = [this, function](const Items& in) {
                                   ++calls;
                                   return Items{function(in)};
                                 }});
  }
};

}  // namespace tenon::test
