// The plugin under test: what it has registered, as the runtime's reports tell.
#include "subject.hpp"

#include <filesystem>
#include <set>
#include <tenon/profile.hpp>

#include "../report.hpp"
#include "../startup.hpp"

namespace tenon::cli {
namespace {

DTypeSet read_dtypes(const Json& names) {
  DTypeSet set;
  for (const Json& name : names) set = set | parse_dtype(name);
  return set;
}

/// Text, dtypes and devices all stay text, which the runtime reads as the op declares.
Value read_value(const Json& json, const std::string& kind) {
  if (kind == "integers") return json.get<std::vector<std::int64_t>>();
  if (kind == "reals") return json.get<std::vector<double>>();
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned()) return json.get<std::uint64_t>();
  if (json.is_number()) return json.get<std::int64_t>();
  if (!json.contains("imag")) return std::stod(text_of(json, "real"));
  return std::complex(json.at("real").get<double>(), json.at("imag").get<double>());
}

OpSample read_sample(const Json& json, const Json& declared) {
  OpSample sample;
  sample.diagonal = json.at("diagonal");
  sample.hermitian = json.at("hermitian");
  for (const Json& input : json.at("inputs")) {
    const std::string dtype = text_of(input, "dtype");
    sample.inputs.push_back({input.at("shape").get<std::vector<std::int64_t>>(), input.at("low"),
                             input.at("high"),
                             dtype.empty() ? std::nullopt : std::optional(parse_dtype(dtype))});
  }
  for (const Json& attribute : declared) {
    const std::string name = text_of(attribute, "name");
    const Json& value = json.at("attributes").at(name);
    if (!value.is_null()) {
      sample.attributes.emplace_back(name, read_value(value, attribute["kind"]));
    } else if (!attribute["default"].is_null()) {
      sample.attributes.emplace_back(name, std::nullopt);
    }
  }
  return sample;
}

Op read_op(const Json& json, const std::string& plugin) {
  Op op{.name = json.at("name"),
        .is_own = json.at("plugin") == plugin,
        .elementwise = json.at("elementwise"),
        .effects = json.at("effects"),
        .defined = json.at("defined"),
        .has_gradient = json.at("gradient") != "none",
        .dtypes = read_dtypes(json.at("dtypes"))};
  for (const Json& attribute : json.at("attributes")) {
    if (!json.at("inputs").empty()) break;
    if (attribute.at("kind") == "dtype") op.dtype_attribute = attribute.at("name");
    if (attribute.at("kind") == "device") op.device_attribute = attribute.at("name");
  }
  for (const Json& kernel : json.at("kernels")) {
    OpKernel& own =
        op.kernels.emplace_back(OpKernel{.device_type = kernel.at("device_type"),
                                         .dtypes = read_dtypes(kernel.at("dtypes")),
                                         .is_own = kernel.at("plugin") == plugin,
                                         .is_step = kernel.at("step"),
                                         .takes_program = kernel.at("takes_program"),
                                         .takes_epilogue = kernel.at("takes_epilogue")});
    std::ranges::transform(kernel.at("dtype_groups"), std::back_inserter(own.dtype_groups),
                           read_dtypes);
  }
  for (const Json& sample : json.at("samples")) {
    op.samples.push_back(read_sample(sample, json.at("attributes")));
  }
  return op;
}

/// Lists a kernel for "gpu" under each type of GPU instead, if there is one.
void resolve_gpus(Op& op, const Json& info) {
  std::set<std::string> types;
  for (const Json& device : info.at("devices")) {
    if (device.at("gpu")) types.emplace(Device(text_of(device, "name")).type());
  }
  if (types.empty()) return;
  for (const OpKernel& kernel : std::exchange(op.kernels, {})) {
    for (const std::string& type :
         kernel.device_type == "gpu" ? types : std::set{kernel.device_type}) {
      op.kernels.emplace_back(kernel).device_type = type;
    }
  }
}

/// A runtime with the same default dtypes and the same other plugins, in their default settings.
Runtime start_without(const std::string& name, const Json& info) {
  Json config{{"dtypes", info.at("dtypes")},
              {"fallback", "allow"},
              {"compilers", Json::array()},
              {"plugins", Json::object()}};
  config["dtypes"].erase("disabled");
  RuntimeOptions options;
  for (const Json& plugin : info.at("plugins")) {
    if (plugin.at("status") == "loaded" && plugin.at("name") != name) {
      options.plugins.push_back(plugin.at("path"));
    }
  }
  for (const Json& plugin : info.at("plugins")) {
    if (plugin.at("status") == "disabled" || plugin.at("name") == name) {
      config["plugins"][text_of(plugin, "name")]["enabled"] = false;
    }
  }
  return Runtime::from_json(config.dump(), options);
}

/// The report of the loaded plugin that has this name, or this file.
const Json& find_report(const Json& info, const std::string& plugin, bool is_file) {
  Json names = Json::array({"tenon"});
  std::string problem;
  for (const Json& report : info.at("plugins")) {
    std::error_code missing;
    const bool matches = is_file
                             ? std::filesystem::equivalent(text_of(report, "path"), plugin, missing)
                             : report.at("name") == plugin;
    const bool loaded = report.at("status") == "loaded";
    if (matches && loaded) return report;
    if (matches) problem = text_of(report, "status") + ": " + text_of(report, "reason");
    if (loaded) names.push_back(report.at("name"));
  }
  throw Error(ErrorCode::not_found,
              plugin + ": " +
                  (problem.empty() ? "it is neither a file nor one of the plugins " + joined(names)
                                   : problem));
}

}  // namespace

DTypeSet Op::dtypes_of(const Device& device, bool OpKernel::* property) const {
  DTypeSet set;
  for (const OpKernel& kernel : kernels) {
    if (kernel.device_type != device.type() || !(kernel.*property)) continue;
    set = set | kernel.dtypes;
    // An engine serves the 16-bit floats with a float32 step.
    if (kernel.is_step && kernel.dtypes.contains(DType::float32)) {
      set = set | DType::float16 | DType::bfloat16;
    }
  }
  return DTypeSet(set.bits() & dtypes.bits());
}

std::uint64_t Subject::count_served(const std::function<void()>& work,
                                    const std::function<bool(const ProfileRow&)>& wanted) const {
  const Profile profile(runtime, {.trace_limit = 1});
  work();
  const Json table = Json::parse(profile.json());
  std::uint64_t calls = 0;
  for (const Json& row : table.at("rows")) {
    const Device device(text_of(row, "device"));
    const Device source = row.at("source").is_null() ? device : Device(text_of(row, "source"));
    if (wanted({row.at("name"), device, source})) calls += row.at("served_by").value(name, 0U);
  }
  return calls;
}

std::vector<Device> Subject::devices_of(const std::string& type) const {
  std::vector<Device> devices = usable_devices;
  std::erase_if(devices, [&](const Device& device) { return device.type() != type; });
  return devices;
}

std::vector<DType> Subject::enabled(DTypeSet set) const {
  std::vector<DType> members;
  for (const DType dtype : all_dtypes) {
    if (set.contains(dtype) && !disabled_dtypes.contains(dtype)) members.push_back(dtype);
  }
  return members;
}

bool Subject::lacks_optional_kernel(const Error& error) const {
  const std::string message = std::string(" ") + error.what();
  return error.code() == ErrorCode::unsupported &&
         std::ranges::any_of(optional_ops, [&](const std::string& op) {
           return message.find(" " + op + ": no kernel for") != std::string::npos;
         });
}

Subject find_subject(const std::string& plugin, CommonOptions options,
                     RuntimeOptions runtime_options) {
  const bool is_file = plugin.find('/') != std::string::npos || plugin.ends_with(".so");
  if (is_file) options.plugins.push_back(plugin);
  const auto [runtime, chosen] = start(options, std::move(runtime_options));
  const Json info = Json::parse(runtime.info());

  Subject subject{.runtime = runtime, .name = plugin};
  if (chosen) subject.chosen_device = *chosen;
  subject.disabled_dtypes = read_dtypes(info.at("dtypes").at("disabled"));
  for (const Json& entry : info.at("devices")) {
    const Device device(text_of(entry, "name"));
    const bool passed_over = chosen && chosen->type() == device.type() && *chosen != device;
    if (entry.at("usable") && !passed_over) subject.usable_devices.push_back(device);
  }
  if (plugin != "tenon") {
    const Json& report = find_report(info, plugin, is_file);
    subject.name = report.at("name");
    for (const Device& device : subject.usable_devices) {
      const Json& own = report.at("devices");
      if (std::count(own.begin(), own.end(), to_string(device)) != 0)
        subject.own_devices.push_back(device);
    }
    for (const Json& route : report.at("copies")) subject.copies.emplace_back(route[0], route[1]);
    subject.compilers = report.at("compilers");
    subject.compilers_are_used = std::ranges::any_of(
        info.at("compilers"),
        [&](const Json& compiler) { return compiler.at("plugin") == subject.name; });
    if (std::ranges::count(subject.own_devices, Device(Cpu{})) == 0) {
      subject.reference = start_without(subject.name, info);
    }
  }
  for (const Json& json : Json::parse(runtime.ops())) {
    if (!json.at("kernels_from").is_null()) subject.optional_ops.push_back(json.at("name"));
    Op& op = subject.all_ops.emplace_back(read_op(json, subject.name));
    resolve_gpus(op, info);
    if (op.is_own || std::ranges::any_of(op.kernels, &OpKernel::is_own)) subject.ops.push_back(op);
  }
  return subject;
}

}  // namespace tenon::cli
