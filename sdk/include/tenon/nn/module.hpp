// Module: a part of a network, which holds parameters and other modules under PyTorch's names.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tenon/detail/capturing.hpp>
#include <tenon/nn/state.hpp>
#include <utility>
#include <vector>

namespace tenon::nn {

/// A pointer to the tensor of a parameter or a buffer. Moving a module replaces the tensor, and
/// every copy of the Parameter, such as an optimizer's, then points to the new one.
class Parameter {
 public:
  /// An absent one, as a bias may be. Its tensor is not `defined`.
  Parameter() = default;
  /// One that belongs to no module, such as a loaded model's.
  explicit Parameter(const NamedTensor& named)
      : slot_(std::make_shared<Slot>(Slot{named.name, named.tensor})) {}
  // A move would leave a null pointer behind.
  Parameter(const Parameter&) = default;
  Parameter& operator=(const Parameter&) = default;
  ~Parameter() = default;

  const Tensor& operator*() const {
    detail::watch(slot_, slot_->moves, true);
    return slot_->tensor;
  }
  const Tensor* operator->() const { return &**this; }
  /// The name under which it was made, from the outermost module: "layer1.0.conv1.weight".
  [[nodiscard]] const std::string& name() const noexcept { return slot_->name; }

  /// Copies in a value of the same shape, from any dtype and device.
  void set(const Tensor& value) const {
    if (value.shape() != slot_->tensor.shape()) {
      throw Error(ErrorCode::shape, "cannot set " + name() + ", of shape " +
                                        to_string(slot_->tensor.shape()) +
                                        ", to a value of shape " + to_string(value.shape()));
    }
    const NoGradScope off;
    copy(**this, value);
  }

 private:
  friend class Module;

  struct Slot {
    std::string name;
    Tensor tensor;
    /// How often the tensor has been replaced.
    std::int64_t moves = 0;
    /// What it was adopted from, for as long as it shares that one's memory.
    Tensor source{};
  };

  std::shared_ptr<Slot> slot_ = std::make_shared<Slot>();
};

/// For an optimizer: `nn::AdamW optimizer(nn::parameters_of(graph.leaves()))`.
inline std::vector<Parameter> parameters_of(const std::vector<NamedTensor>& tensors) {
  return {tensors.begin(), tensors.end()};
}

/// Where a new module goes. A Runtime makes it an outermost one, and `child` a part of another.
class Scope {
 public:
  Scope(const Runtime& runtime) : tree_(std::make_shared<Tree>(Tree{runtime})) {}
  Scope(const Scope&) = default;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

 private:
  friend class Module;

  struct Member {
    std::string name;
    Parameter parameter;
    bool is_buffer;
  };
  /// What an outermost module and all its parts hold, by full names.
  struct Tree {
    Runtime runtime;
    std::vector<Member> members{};
    std::set<std::string> names{};
    std::map<std::string, std::int64_t> is_training{};
  };

  std::shared_ptr<Tree> tree_;
  std::string name_;
  bool starts_training_ = true;
};

/// Derive from it, and make the members with `child`, `parameter` and `buffer`:
///
///     struct Scaled : nn::Module {
///       using Module::Module;
///       const nn::Linear fc{child("fc"), 8, 2};
///       const nn::Parameter gain = parameter("gain", runtime().ones({2}));
///       Tensor operator()(const Tensor& x) const { return fc(x) * *gain; }
///     };
///
/// As with a Tensor, a copy shares everything, and `const` protects the handle alone.
class Module : public Stateful {
 public:
  explicit Module(const Scope& scope) : scope_(scope) {
    const auto [mode, is_new] =
        tree().is_training.emplace(scope.name_, scope.starts_training_ ? 1 : 0);
    if (!is_new) throw taken(scope.name_);
    is_training_ = &mode->second;
  }
  Module(const Module&) = default;
  /// After `net.fc = other`, `net` would compute with one layer, but train and save the old one.
  Module& operator=(const Module&) = delete;
  ~Module() override = default;

  [[nodiscard]] const Runtime& runtime() const { return tree().runtime; }

  /// The place for a part of this module. The name may have dots.
  [[nodiscard]] Scope child(const std::string& name) const {
    Scope inner = scope_;
    inner.name_ = full_name(name);
    inner.starts_training_ = training();
    return inner;
  }
  /// The place for one of a sequence: "layers.2".
  [[nodiscard]] Scope child(const std::string& name, std::int64_t index) const {
    return child(name + "." + std::to_string(index));
  }
  /// Adds a parameter, which starts as a copy of `value` and needs a gradient.
  [[nodiscard]] Parameter parameter(const std::string& name, const Tensor& value) const {
    // Without a copy, two parameters that start from one tensor would be tied.
    const Parameter made = view_of(name, clone(value.detach()));
    made->set_requires_grad(true);
    return add(name, made, false);
  }
  /// Shares a parameter under a second name.
  [[nodiscard]] Parameter parameter(const std::string& name, const Parameter& shared) const {
    return add(name, shared, false);
  }
  /// Adds a tensor that is moved and saved, but not trained. It starts as a copy of `value`.
  [[nodiscard]] Parameter buffer(const std::string& name, const Tensor& value) const {
    return adopt_buffer(name, clone(value.detach()));
  }

  /// Adds a parameter that shares the memory of `value`, or an absent one if that is not `defined`.
  /// It needs a gradient unless it is read-only, as mapped and frozen tensors are, or holds
  /// integers. Adopting one tensor twice ties the two parameters.
  [[nodiscard]] Parameter adopt_parameter(const std::string& name, const Tensor& value) const {
    if (!value.defined()) return {};
    for (const Member& member : tree().members) {
      if (!member.is_buffer && member.parameter.slot_->source.raw() == value.raw())
        return add(name, member.parameter, false);
    }
    const Parameter made = view_of(name, value);
    made->set_requires_grad(!value.is_read_only() && dtypes::inexact.contains(value.dtype()));
    return add(name, made, false);
  }
  /// The same for a buffer.
  [[nodiscard]] Parameter adopt_buffer(const std::string& name, const Tensor& value) const {
    return add(name, view_of(name, value), true);
  }

  /// Those of this module and its parts, in the order they were made. A shared one comes once.
  [[nodiscard]] std::vector<Parameter> parameters() const {
    std::vector<Parameter> result;
    for (const Member& member : distinct_members()) {
      if (!member.is_buffer) result.push_back(member.parameter);
    }
    return result;
  }
  /// Parameters and buffers, as PyTorch's `state_dict`: a shared one comes under each name.
  [[nodiscard]] std::vector<NamedTensor> state() const final {
    const std::vector<Member> all = members();
    std::vector<NamedTensor> result;
    result.reserve(all.size());
    for (const Member& member : all) result.push_back({member.name, *member.parameter});
    return result;
  }

  /// The gradients that the parameters have, under the names of `state`.
  [[nodiscard]] std::vector<NamedTensor> gradients() const {
    std::vector<NamedTensor> result;
    for (const auto& [name, x] : trainable()) {
      if (x.grad().defined()) result.push_back({name, x.grad()});
    }
    return result;
  }
  /// Replaces all gradients, from any dtype and device: a parameter that is not named then has
  /// none. After an error, nothing has changed.
  void set_gradients(const std::vector<NamedTensor>& gradients) const {
    const NoGradScope off;
    const std::vector<NamedTensor> leaves = trainable();
    std::map<const TenonTensor*, Tensor> values;
    for (const auto& [offer, leaf] : detail::match(
             "set_gradients: the list", detail::entries_of(gradients), leaves, {}, false)) {
      const auto& [name, x] = gradients[offer];
      check_runtime(name, x);
      values[leaf.raw()] = asarray(x, {.dtype = leaf.dtype(), .device = leaf.device()});
    }
    for (const NamedTensor& leaf : leaves) leaf.tensor.set_grad(values[leaf.tensor.raw()]);
  }

  /// Moves parameters, gradients and buffers: all, or after an error none.
  void to(const Device& device) const {
    convert([&](const Tensor& x) { return x.to(device); });
  }
  /// Converts the floating ones in the same way.
  void to(DType dtype) const {
    if (!dtypes::floating.contains(dtype)) {
      throw Error(ErrorCode::dtype,
                  "a module converts to a floating dtype only, not to " + to_string(dtype));
    }
    convert([&](const Tensor& x) {
      return x.dtype() != dtype && dtypes::floating.contains(x.dtype()) ? astype(x, dtype) : x;
    });
  }

  /// The mode, on which dropout and batch normalization depend. It starts as true.
  [[nodiscard]] bool training() const {
    detail::watch(scope_.tree_, *is_training_, false);
    return *is_training_ != 0;
  }
  /// Sets the mode of this module and its parts.
  void set_training(bool training) const {
    for (auto& [name, mode] : tree().is_training) {
      if (!detail::is_within(name, scope_.name_)) continue;
      // What a captured function does depends on the mode that it found.
      detail::watch(scope_.tree_, mode, false);
      mode = training ? 1 : 0;
    }
  }

 private:
  using Member = Scope::Member;

  static Error taken(const std::string& name) {
    return {ErrorCode::invalid_argument, "a module has \"" + name + "\" already; use another name"};
  }

  [[nodiscard]] Scope::Tree& tree() const { return *scope_.tree_; }

  [[nodiscard]] std::string full_name(const std::string& name) const {
    if (("." + name + ".").find("..") != std::string::npos) {
      throw Error(ErrorCode::invalid_argument,
                  "\"" + name + "\" cannot be a name in a module: a part of it is empty");
    }
    return detail::join_names(scope_.name_, name);
  }

  void check_runtime(const std::string& name, const Tensor& x) const {
    if (x.runtime() == runtime()) return;
    throw Error(ErrorCode::invalid_argument, name + " is of another runtime than its module");
  }

  [[nodiscard]] Parameter view_of(const std::string& name, const Tensor& value) const {
    const Parameter made;
    *made.slot_ = {.name = full_name(name), .tensor = value.detach(), .source = value};
    return made;
  }

  [[nodiscard]] Parameter add(const std::string& name, const Parameter& parameter,
                              bool is_buffer) const {
    const std::string full = full_name(name);
    check_runtime(full, *parameter);
    if (!tree().names.insert(full).second) throw taken(full);
    // `parameter` may lie in the list, and move as that grows.
    tree().members.push_back({full, parameter, is_buffer});
    return tree().members.back().parameter;
  }

  /// Those in this module, under the names that they have in it.
  [[nodiscard]] std::vector<Member> members() const {
    const std::string prefix = scope_.name_.empty() ? "" : scope_.name_ + ".";
    std::vector<Member> result;
    for (const auto& [name, parameter, is_buffer] : tree().members) {
      if (name.starts_with(prefix)) {
        result.push_back({name.substr(prefix.size()), parameter, is_buffer});
      }
    }
    return result;
  }

  [[nodiscard]] std::vector<Member> distinct_members() const {
    std::vector<Member> result;
    std::set<const TenonTensor*> seen;
    for (const Member& member : members()) {
      if (seen.insert(member.parameter->raw()).second) result.push_back(member);
    }
    return result;
  }

  [[nodiscard]] std::vector<NamedTensor> trainable() const {
    std::vector<NamedTensor> result;
    for (const auto& [name, parameter, is_buffer] : distinct_members()) {
      if (!is_buffer && parameter->requires_grad()) result.push_back({name, *parameter});
    }
    return result;
  }

  /// `function` returns its argument if that is to stay.
  template <class Function>
  void convert(const Function& function) const {
    detail::outside_capture([&] { replace_tensors(function); });
  }
  template <class Function>
  void replace_tensors(const Function& function) const {
    const NoGradScope off;
    std::vector<std::pair<Parameter::Slot*, Tensor>> changes;
    for (const Member& member : distinct_members()) {
      const Tensor& old = *member.parameter;
      const Tensor fresh = function(old);
      if (fresh.raw() == old.raw()) continue;
      fresh.set_requires_grad(old.requires_grad());
      if (old.grad().defined()) fresh.set_grad(function(old.grad()));
      changes.emplace_back(member.parameter.slot_.get(), fresh);
    }
    for (const auto& [slot, fresh] : changes) {
      slot->tensor = fresh;
      slot->source = {};
      ++slot->moves;
    }
  }

  Scope scope_;
  const std::int64_t* is_training_;  // In the tree.
};

}  // namespace tenon::nn
