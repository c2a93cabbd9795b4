// `tenon ops`: every op, with its signature, its gradient and where it has kernels.
#include <fmt/format.h>

#include <algorithm>

#include "report.hpp"
#include "startup.hpp"

namespace tenon::cli {
namespace {

void keep_kernels_of(const Runtime& runtime, const Device& device, Json& ops) {
  const Json info = Json::parse(runtime.info());
  const bool is_gpu = std::ranges::any_of(info.at("devices"), [&](const Json& known) {
    return text_of(known, "name") == to_string(device) && known.at("gpu").get<bool>();
  });
  for (Json& op : ops) {
    std::erase_if(op.at("kernels").get_ref<Json::array_t&>(), [&](const Json& kernel) {
      const std::string type = text_of(kernel, "device_type");
      return type != device.type() && !(is_gpu && type == "gpu");
    });
  }
}

void print_op(const Json& op) {
  const auto row = [](const char* key, const std::string& value) {
    fmt::print("  {:<10}{}\n", key, value);
  };
  fmt::print("{}\n  {}\n", text_of(op, "signature"), text_of(op, "doc"));
  row("gradient", text_of(op, "gradient"));
  for (const Json& kernel : op.at("kernels")) {
    const Json& dtypes = kernel.at("dtypes");
    row("kernel",
        fmt::format("{} (plugin {}): {}", text_of(kernel, "device_type"), text_of(kernel, "plugin"),
                    dtypes.size() == all_dtypes.size() ? "every dtype" : joined(dtypes)));
  }
  if (op.at("defined").get<bool>()) {
    row("defined", "for every device, without a kernel of its own");
  } else if (op.at("kernels").empty()) {
    row("kernel", "none");
  }
}

class Ops final : public Command {
 public:
  Syntax syntax() override {
    return {"ops",
            "List every op: its signature, its gradient and where it has kernels",
            {{"--json", "Print JSON", &json_}}};
  }

  void run(const CommonOptions& options) const override {
    const auto [runtime, device] = start(options);
    Json ops = Json::parse(runtime.ops());
    if (device) keep_kernels_of(runtime, *device, ops);
    if (json_) {
      print_json(ops);
      return;
    }
    for (const Json& op : ops) {
      if (&op != &ops.front()) fmt::print("\n");
      print_op(op);
    }
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_ops() { return std::make_unique<Ops>(); }

}  // namespace tenon::cli
