// `nn_trace OPTIMIZER` trains a network of all layers on data.npz, and saves its state at each
// step. trace_pytorch.py does the same, from the same start.
#include <tenon/nn.hpp>

namespace {

namespace nn = tenon::nn;
using tenon::Tensor;

struct Net : nn::Module {
  using Module::Module;

  Tensor operator()(const Tensor& ids) const {
    Tensor x = tanh(line(norm(words(ids))));
    x = plane(reshape(line_norm(x), {x.size(0), 2, 3, -1}));
    return head(fc(reshape(drop(relu(plane_norm(x))), {x.size(0), -1})));
  }

  const nn::Embedding words{child("words"), 7, 8, {.padding_idx = 2}};
  const nn::LayerNorm norm{child("norm"), {4, 8}, {.eps = 1e-3}};
  const nn::Conv1d line{child("body", 0), 4, 6, 3, {.padding = 1, .dilation = 2, .groups = 2}};
  const nn::BatchNorm line_norm{child("body", 1), 6, {.affine = false}};
  const nn::Conv2d plane{child("body", 2), 2, 3, {2, 3}, {.stride = {1, 2}, .bias = false}};
  const nn::BatchNorm plane_norm{child("body", 3), 3, {.momentum = 0.3, .eps = 1e-2}};
  const nn::Dropout drop{child("drop"), 0};
  const nn::Linear fc{child("fc"), 12, 8};
  const nn::Linear head{child("head"), words.weight};
};

nn::Optimizer make_optimizer(const std::string& name, const std::vector<nn::Parameter>& all) {
  if (name == "sgd") return nn::Sgd(all);
  if (name == "momentum") return nn::Sgd(all, {.lr = 0.1, .momentum = 0.9});
  if (name == "nesterov") {
    return nn::Sgd(all, {.lr = 0.1, .momentum = 0.8, .weight_decay = 0.05, .nesterov = true});
  }
  if (name == "adamw") return nn::AdamW(all);
  return nn::AdamW(all, {.lr = 0.05, .beta1 = 0.7, .beta2 = 0.9, .eps = 1e-3, .weight_decay = 0.3});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto runtime = tenon::Runtime::from_json(R"({"dtypes": {"floating": "float64"}})");
  const tenon::FileContents data = load_all(runtime, "data.npz");
  const Tensor ids = data.tensors.at("ids");
  const Net net(runtime);
  net.save("start.npz");
  nn::Optimizer optimizer = make_optimizer(argv[1], net.parameters());
  for (std::int64_t step = 0; step < ids.size(0); ++step) {
    net.fc.bias->set_requires_grad(step % 3 != 0);
    optimizer.zero_grad();
    cross_entropy(net(ids[step]), data.tensors.at("labels")[step]).backward();
    optimizer.step();
    optimizer.set_lr(optimizer.lr() * 0.9);
    net.save("tenon" + std::to_string(step) + ".npz");
  }
  net.set_training(false);
  save("tenon.npy", net(ids[0]));
}
