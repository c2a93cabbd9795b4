// The plugin under test: what it has registered, as the runtime's reports tell.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tenon/runtime.hpp>
#include <vector>

#include "../command.hpp"

namespace tenon::cli {

struct OpSample {
  struct Input {
    Shape shape;
    double low;
    double high;
    /// None for the dtype under test.
    std::optional<DType> dtype;
  };

  std::vector<Input> inputs;
  Attributes attributes;
  /// These shape the matrices of the first input, as in Sample.
  double diagonal = 0;
  bool hermitian = false;
};

struct OpKernel {
  std::string device_type;
  DTypeSet dtypes;
  bool is_own;  ///< Whether the plugin under test registered it.
  /// It stands for one registration with each of these.
  std::vector<DTypeSet> dtype_groups{};
  bool is_step = false;
  bool takes_program = false;
  bool takes_epilogue = false;
};

struct Op {
  /// The dtypes of its kernels on a device that have a property.
  [[nodiscard]] DTypeSet dtypes_of(const Device& device, bool OpKernel::* property) const;

  std::string name;
  bool is_own = false;
  bool elementwise = false;
  bool effects = false;
  bool defined = false;
  bool has_gradient = false;
  DTypeSet dtypes{};
  /// For an op without inputs: the attributes that choose its output's dtype and device, if any.
  std::string dtype_attribute{};
  std::string device_attribute{};
  std::vector<OpKernel> kernels{};
  std::vector<OpSample> samples{};
};

struct ProfileRow {
  std::string name;
  Device device;
  /// That of a copy, or else the device.
  Device source;
};

struct Subject {
  /// The usable devices of one type, or of those only the one that --device names.
  [[nodiscard]] std::vector<Device> devices_of(const std::string& type) const;
  /// The members of a set that the config has not disabled.
  [[nodiscard]] std::vector<DType> enabled(DTypeSet set) const;
  /// Runs `work`, and counts the calls that the plugin's own code has carried out, in those rows of
  /// the profile that are `wanted`.
  [[nodiscard]] std::uint64_t count_served(
      const std::function<void()>& work,
      const std::function<bool(const ProfileRow&)>& wanted) const;
  /// Whether a call failed only for want of a kernel that a runtime or device need not have.
  [[nodiscard]] bool lacks_optional_kernel(const Error& error) const;

  Runtime runtime;
  std::string name{};
  /// The same without the plugin, if that leaves a CPU.
  std::optional<Runtime> reference{};
  std::vector<Device> usable_devices{};
  /// Where definitions and gradients run: on the device that --device names, or else the CPU.
  Device chosen_device = Cpu{};
  DTypeSet disabled_dtypes{};

  /// Those of the usable devices that it supplies.
  std::vector<Device> own_devices{};
  /// The types of device, source first, between which it has copy handlers.
  std::vector<std::pair<std::string, std::string>> copies{};
  /// Its own, and those for which it has kernels.
  std::vector<Op> ops{};
  std::vector<Op> all_ops{};
  /// The types of device for which it has graph compilers, and whether the config uses those.
  std::vector<std::string> compilers{};
  bool compilers_are_used = false;
  /// All the runtime's ops whose records leave their kernels to another plugin.
  std::vector<std::string> optional_ops{};
};

inline constexpr const char* without_optional_kernel = "it needs an optional kernel, absent here";

/// `plugin` is a file if it has a slash or ends in ".so", and else the name of one that is found.
Subject find_subject(const std::string& plugin, CommonOptions options,
                     RuntimeOptions runtime_options);

}  // namespace tenon::cli
