// A model's inputs, as a command line gives them.
#include "inputs.hpp"

#include <algorithm>
#include <charconv>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/random.hpp>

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
NamedTensor read_input(const Started& started, const std::string& name, const std::string& path) {
  const FileReader reader(path);
  const std::vector<FileEntry> entries = reader.entries();
  const auto is_array = [](const UnreadableMember& x) { return x.code != ErrorCode::format; };
  const bool has_one = entries.size() == 1 && std::ranges::none_of(reader.unreadable(), is_array);
  return {name, reader.read(started.runtime, has_one ? entries[0].name : name,
                            {.device = started.device})};
}

/// Sizes with a comma or an x between them.
Shape parse_sizes(std::string_view text) {
  Shape shape;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::string_view part = text.substr(start, text.find_first_of(",x", start) - start);
    std::int64_t size = -1;
    if (std::from_chars(part.data(), part.data() + part.size(), size).ptr !=
            part.data() + part.size() ||
        size < 0) {
      throw UsageError("--shape takes sizes such as 1,128, not " + std::string(text));
    }
    shape.push_back(size);
    start += part.size() + 1;
  }
  return shape;
}

Tensor random_input(const Runtime& runtime, const GraphPort& port, const Shape& shape,
                    std::uint64_t seed) {
  const bool is_inexact = dtypes::inexact.contains(port.dtype);
  const RandomOptions options{seed, port.dtype == DType::bool_ ? DType::uint8 : port.dtype,
                              port.device};
  return astype(
      is_inexact ? normal(runtime, shape, 0, 1, options) : integers(runtime, shape, 0, 2, options),
      port.dtype, {.copy = false});
}

}  // namespace

void ModelInputs::check() const {
  for (const std::string& argument : shapes_) {
    if (argument.find('=') == std::string::npos)
      throw UsageError("--shape takes NAME=SIZES, not " + argument);
    parse_sizes(std::string_view(argument).substr(argument.rfind('=') + 1));
  }
}

std::vector<NamedTensor> ModelInputs::read(const Started& started, const Graph& graph) const {
  const std::vector<GraphPort> ports = graph.inputs();
  std::vector<NamedTensor> inputs;
  inputs.reserve(files_.size());
  for (const std::string& argument : files_) {
    const std::size_t sign = split_point(argument, ports);
    if (sign != std::string::npos) {
      inputs.push_back(read_input(started, argument.substr(0, sign), argument.substr(sign + 1)));
    } else if (ports.size() == 1 && FileReader(argument).entries().size() == 1) {
      inputs.push_back(read_input(started, ports[0].name, argument));
    } else {
      std::ranges::copy(load_all(started.runtime, argument, {.device = started.device}).tensors,
                        std::back_inserter(inputs));
    }
  }
  return inputs;
}

std::vector<NamedTensor> ModelInputs::read_or_draw(const Started& started,
                                                   const Graph& graph) const {
  std::vector<NamedTensor> inputs = read(started, graph);
  const std::vector<GraphPort> ports = graph.inputs();
  for (const std::string& argument : shapes_) {
    const std::string name = argument.substr(0, argument.rfind('='));
    const auto port = std::ranges::find(ports, name, &GraphPort::name);
    if (port == ports.end())
      throw UsageError("the model has no input " + name + "; see 'tenon graph'");
    inputs.push_back(
        {name, random_input(started.runtime, *port, parse_sizes(argument.substr(name.size() + 1)),
                            inputs.size())});
  }
  for (GraphPort port : ports) {
    if (std::ranges::count(inputs, port.name, &NamedTensor::name) != 0) continue;
    std::ranges::replace(port.shape, -1, 1);
    inputs.push_back({port.name, random_input(started.runtime, port, port.shape, inputs.size())});
  }
  return inputs;
}

}  // namespace tenon::cli
