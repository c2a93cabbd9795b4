// `tenon run`: runs a saved graph on tensors from files, and saves its outputs.
#include <algorithm>
#include <tenon/gradient.hpp>
#include <tenon/graph.hpp>

#include "startup.hpp"

namespace tenon::cli {
namespace {

/// Both a name and a path may have an equals sign, so the longest name that fits decides.
std::size_t split_point(const std::string& argument, const std::vector<GraphPort>& ports) {
  std::size_t sign = argument.find('=');
  for (const GraphPort& port : ports) {
    if (argument.starts_with(port.name + '=')) sign = std::max(sign, port.name.size());
  }
  return sign;
}

/// The file's only tensor, or else the one that has the input's name.
NamedTensor read_input(const Runtime& runtime, const std::string& name, const std::string& path,
                       const std::optional<Device>& device) {
  const FileReader reader(path);
  const std::vector<FileEntry> entries = reader.entries();
  const auto is_array = [](const UnreadableMember& x) { return x.code != ErrorCode::format; };
  const bool has_one = entries.size() == 1 && std::ranges::none_of(reader.unreadable(), is_array);
  return {name, reader.read(runtime, has_one ? entries[0].name : name, {.device = device})};
}

class Run final : public Command {
 public:
  Syntax syntax() override {
    return {"run",
            "Run a saved graph on tensors from files",
            {{.name = "GRAPH", .help = "The graph's file", .value = &graph_, .required = true},
             {"--input", "The file with an input, for each one", &inputs_, "NAME=FILE"},
             {.name = "-o,--output",
              .help = "The .npz or .safetensors file to write, or for one output a .npy file",
              .value = &output_,
              .value_name = "OUT",
              .required = true}}};
  }

  void run(const CommonOptions& options) const override {
    parse_argument(file_format, output_);
    for (const std::string& argument : inputs_) {
      if (argument.find('=') == std::string::npos) {
        throw UsageError("--input takes NAME=FILE, not " + argument);
      }
    }
    if (is_one_of(output_, FileReader(graph_).paths())) {
      throw UsageError("-o would overwrite the graph " + graph_);
    }
    const auto [runtime, device] = start(options);
    const Graph graph = Graph::load(runtime, graph_, {.device = device});

    // A file that cannot hold the outputs is found before the work is done.
    std::vector<FileEntry> entries;
    for (const GraphPort& port : graph.outputs()) {
      entries.push_back({port.name, port.dtype, port.shape});
    }
    FileWriter writer(output_, entries);

    const std::vector<GraphPort> ports = graph.inputs();
    std::vector<NamedTensor> inputs;
    inputs.reserve(inputs_.size());
    for (const std::string& argument : inputs_) {
      const std::size_t sign = split_point(argument, ports);
      inputs.push_back(
          read_input(runtime, argument.substr(0, sign), argument.substr(sign + 1), device));
    }
    const NoGradScope inference;
    for (const auto& [name, tensor] : graph.run(inputs)) writer.write(name, tensor);
    writer.commit();
  }

 private:
  std::string graph_;
  std::vector<std::string> inputs_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_run() { return std::make_unique<Run>(); }

}  // namespace tenon::cli
