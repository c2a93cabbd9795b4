// `tenon run`: runs a model on tensors from files, and saves its outputs.
#include <algorithm>
#include <iostream>
#include <set>
#include <tenon/gradient.hpp>

#include "core/escape.hpp"
#include "inputs.hpp"

namespace tenon::cli {
namespace {

/// Whether no part of it, as a path, is empty, hidden, a drive or an archiver's own.
bool is_npz_name(std::string name) {
  std::ranges::replace(name, '\\', '/');
  name.insert(0, "/");
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  return !has("//") && !has("/.") && !has(":/") && !has("__MACOSX/");
}

/// The names under which a file holds the outputs. In a .npz file they are paths, so one that could
/// be taken for more than a file's name gets underscores instead.
std::vector<std::string> stored_names(const std::vector<GraphPort>& ports, FileFormat format) {
  std::set<std::string> taken;
  for (const GraphPort& port : ports) taken.insert(port.name);
  std::set<std::string> seen;
  std::vector<std::string> names;
  for (const GraphPort& port : ports) {
    std::string& name = names.emplace_back(port.name);
    if (format == FileFormat::npz && !is_npz_name(name)) {
      std::ranges::replace_if(
          name, [](char c) { return c == '/' || c == '\\' || c == ':' || c == '.'; }, '_');
    }
    if (name == port.name && seen.insert(name).second) continue;
    while (!taken.insert(name).second) name += '_';
    std::cerr << core::escaped("tenon: the output " + port.name + " is saved as " + name) << '\n';
  }
  return names;
}

class Run final : public Command {
 public:
  Syntax syntax() override {
    return {"run",
            "Run a graph file or another model on tensors from files",
            {{.name = "MODEL", .help = "The model's file", .value = &model_, .required = true},
             inputs_.files(),
             {.name = "-o,--output",
              .help = "The .npz or .safetensors file to write, or for one output a .npy file",
              .value = &output_,
              .value_name = "OUT",
              .required = true}}};
  }

  void run(const CommonOptions& options) const override {
    const FileFormat format = parse_argument(file_format, output_);
    inputs_.check();
    const Started started = start(options);
    const Graph graph =
        Graph::load(started.runtime, model_, {.device = started.device, .trainable = false});
    if (is_one_of(output_, graph.paths()))
      throw UsageError("-o would overwrite the graph " + model_);

    // A file that cannot hold the outputs is found before the work is done.
    const std::vector<GraphPort> ports = graph.outputs();
    const std::vector<std::string> names = stored_names(ports, format);
    std::vector<FileEntry> entries;
    entries.reserve(ports.size());
    for (std::size_t i = 0; i < ports.size(); ++i) entries.push_back({names[i], ports[i].dtype, 0});
    std::ignore = FileWriter(output_, entries);

    const NoGradScope inference;
    NamedTensors outputs = graph.run(inputs_.read(started, graph));
    for (std::size_t i = 0; i < names.size(); ++i) outputs[i].name = names[i];
    save_all(output_, outputs);
  }

 private:
  std::string model_;
  ModelInputs inputs_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_run() { return std::make_unique<Run>(); }

}  // namespace tenon::cli
