// `tenon op`: calls one op on tensors from files, and saves its results.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <tenon/files.hpp>

#include "report.hpp"
#include "setting.hpp"
#include "startup.hpp"

namespace tenon::cli {
namespace {

bool has(const Attributes& attributes, const std::string& name) {
  return std::ranges::find(attributes, name, &Attribute::name) != attributes.end();
}

Attributes parse_settings(const std::vector<std::string>& settings) {
  Attributes attributes;
  for (const std::string& setting : settings) {
    Attribute attribute = parse_setting(setting);
    if (has(attributes, attribute.name)) {
      throw UsageError("--set gives " + attribute.name + " twice");
    }
    attributes.push_back(std::move(attribute));
  }
  return attributes;
}

/// The file that a save would write, which need not exist. The save reports a path that is wrong.
std::filesystem::path destination(std::filesystem::path path) {
  constexpr int most_links = 40;
  std::error_code error;
  for (int links = 0; links < most_links && std::filesystem::is_symlink(path, error); ++links) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  return error ? path : resolved;
}

/// Finds a wrong output before the work is done.
void check_outputs(const std::vector<std::string>& paths) {
  std::vector<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    parse_argument(file_format, path);
    auto file = destination(path);
    if (std::ranges::find(seen, file) != seen.end()) {
      throw UsageError("-o gives " + path + " twice");
    }
    seen.push_back(std::move(file));
  }
}

bool takes_device(const Runtime& runtime, const std::string& name) {
  for (const Json& op : Json::parse(runtime.ops())) {
    if (text_of(op, "name") != name) continue;
    return std::ranges::any_of(op.at("attributes"), [](const Json& attribute) {
      return text_of(attribute, "name") == "device";
    });
  }
  return false;
}

/// No file is put in place until all are written.
void save_results(const std::vector<std::string>& paths, const std::vector<Tensor>& results) {
  std::vector<FileWriter> writers;
  writers.reserve(paths.size());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const FileEntry entry{std::filesystem::path(paths[i]).stem(), results[i].dtype(),
                          results[i].shape()};
    writers.emplace_back(paths[i], std::vector{entry}).write(entry.name, results[i]);
  }
  for (FileWriter& writer : writers) writer.commit();
}

class Op final : public Command {
 public:
  Syntax syntax() override {
    return {"op",
            "Call one op on tensors from files",
            {{.name = "NAME", .help = "An op of 'tenon ops'", .value = &name_, .required = true},
             {"IN", "A file with one tensor, for each input", &inputs_},
             {"--set", "An attribute, such as axis=[0,1] or dtype=float32; may be repeated",
              &settings_, "KEY=JSON"},
             {.name = "-o,--output",
              .help = "The file to write, for each result",
              .value = &outputs_,
              .value_name = "OUT",
              .required = true}}};
  }

  void run(const CommonOptions& options) const override {
    Attributes attributes = parse_settings(settings_);
    check_outputs(outputs_);
    const auto [runtime, device] = start(options);

    std::vector<Tensor> inputs;
    inputs.reserve(inputs_.size());
    for (const std::string& path : inputs_)
      inputs.push_back(load(runtime, path, {.device = device}));
    // An op runs where its inputs are. One without any is told by an attribute.
    if (device && inputs.empty() && !has(attributes, "device") && takes_device(runtime, name_)) {
      attributes.emplace_back("device", *device);
    }

    const std::vector<Tensor> results = runtime.call(name_, inputs, attributes);
    if (results.size() != outputs_.size()) {
      throw UsageError(fmt::format("{} needs one -o for each result: {}, not {}", name_,
                                   results.size(), outputs_.size()));
    }
    save_results(outputs_, results);
  }

 private:
  std::string name_;
  std::vector<std::string> inputs_;
  std::vector<std::string> settings_;
  std::vector<std::string> outputs_;
};

}  // namespace

std::unique_ptr<Command> make_op() { return std::make_unique<Op>(); }

}  // namespace tenon::cli
