// Says what images show: the five likeliest of ImageNet's classes, by ResNet-18.
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <tenon/tenon.hpp>

#include "image.hpp"
#include "resnet.hpp"

namespace classify {
namespace {

constexpr const char* usage =
    R"(usage: classify [--config FILE] [--save FILE.npz] MODEL_FOLDER IMAGE...

Prints the five likeliest classes of each JPEG or PNG. --save keeps the inputs and the logits.
The folder needs the model, and the names of the classes from another one's config. To get them:

  pip install huggingface_hub
  hf download timm/resnet18.a1_in1k config.json model.safetensors --local-dir resnet18
  hf download microsoft/resnet-50 config.json --local-dir resnet18/labels
)";

std::string model_file(const std::string& folder, const char* name) {
  std::string path = folder + "/" + name;
  if (!std::filesystem::exists(path))
    throw std::runtime_error("there is no " + path + "\n\n" + usage);
  return path;
}

/// What `read` makes of a JSON file, whose errors name it.
auto read_json(const std::string& path, const auto& read) try {
  return read(nlohmann::json::parse(std::ifstream(path)));
} catch (const std::exception& error) {
  throw std::runtime_error(path + ": " + error.what());
}

Preprocessing preprocessing_in(const nlohmann::json& config) {
  const nlohmann::json& data = config.at("pretrained_cfg");
  if (config.at("architecture") != "resnet18" || data.at("interpolation") != "bicubic" ||
      data.at("crop_mode") != "center") {
    throw std::runtime_error("this example runs only a resnet18 with a bicubic center crop");
  }
  Preprocessing how{data.at("input_size").at(2), data.at("crop_pct"), data.at("mean"),
                    data.at("std")};
  if (how.size < 1 || how.size > 4096 || how.crop < 0.1 || how.crop > 1) {
    throw std::runtime_error("input_size must be from 1 to 4096, and crop_pct from 0.1 to 1");
  }
  if (how.mean.size() != 3 || how.deviation.size() != 3) {
    throw std::runtime_error("mean and std must each have three numbers");
  }
  return how;
}

std::vector<std::string> labels_in(const nlohmann::json& config) {
  const nlohmann::json& by_number = config.at("id2label");
  std::vector<std::string> labels(by_number.size());
  for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = by_number.at(std::to_string(i));
  return labels;
}

void print_likeliest(const Tensor& logits, const std::vector<std::string>& labels) {
  if (logits.size() != std::ssize(labels)) {
    throw std::runtime_error("the model has " + std::to_string(logits.size()) +
                             " classes, but there are " + std::to_string(labels.size()) +
                             " labels");
  }
  const auto [values, indices] = top_k(softmax(logits), 5);
  for (int i = 0; i < 5; ++i) {
    std::cout << std::fixed << std::setprecision(1) << std::setw(7) << 100 * values[i].item<float>()
              << "%  " << labels[indices[i].item<std::int64_t>()] << '\n';
  }
}

void run(const tenon::Runtime& runtime, const std::string& folder,
         const std::vector<std::string>& images, const char* save) {
  const Preprocessing how = read_json(model_file(folder, "config.json"), preprocessing_in);
  const auto labels = read_json(model_file(folder, "labels/config.json"), labels_in);
  const bool is_sharded = std::filesystem::exists(folder + "/model.safetensors.index.json");
  const std::string weights = is_sharded ? folder : model_file(folder, "model.safetensors");
  const Network network = resnet18(load_all(runtime, weights, {.frozen = true}).tensors);
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  for (const std::string& path : images) {
    const Tensor input = expand_dims(read_image(runtime, path, how), 0);
    const Tensor logits = network(input);
    std::cout << path << '\n';
    print_likeliest(logits[0], labels);
    if (save == nullptr) continue;
    inputs.push_back(input);
    outputs.push_back(logits);
  }
  if (save != nullptr)
    tenon::save_all(save, {{"inputs", concat(inputs)}, {"logits", concat(outputs)}});
  if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
}

}  // namespace
}  // namespace classify

int main(int argc, char** argv) try {
  const char* config = nullptr;
  const char* save = nullptr;
  bool is_wrong = false;
  std::vector<std::string> paths;
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    if (argument == "--config" && i + 1 < argc) {
      config = argv[++i];
    } else if (argument == "--save" && i + 1 < argc) {
      save = argv[++i];
    } else {
      is_wrong = is_wrong || argument.starts_with("--");
      paths.push_back(argument);
    }
  }
  if (is_wrong || paths.size() < 2) {
    std::cerr << classify::usage;
    return 2;
  }
  classify::run(config != nullptr ? tenon::Runtime::from_file(config) : tenon::Runtime(),
                paths.front(), {paths.begin() + 1, paths.end()}, save);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
