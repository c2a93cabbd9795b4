// Stateful: named tensors that are saved together, and loaded in place, all or none.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tenon/files.hpp>
#include <tenon/gradient.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/operators.hpp>
#include <tenon/ops/reductions.hpp>
#include <vector>

namespace tenon::nn {

struct StateOptions {
  /// Reads only what is under this name, as "model" in a checkpoint.
  std::string prefix{};
  /// Tensors, or whole modules, that are left out on both sides: `{"fc", "pooler"}`.
  std::vector<std::string> ignore{};
};

}  // namespace tenon::nn

namespace tenon::detail {

inline std::string join_names(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

/// Whether `name` is `outer` or lies in it. "fc.bias" lies in "fc", but "fc2.bias" does not.
inline bool is_within(std::string_view name, std::string_view outer) {
  return outer.empty() ||
         (name.starts_with(outer) && (name.size() == outer.size() || name[outer.size()] == '.'));
}

inline bool is_selected(const std::string& name, const nn::StateOptions& options) {
  return is_within(name, options.prefix) &&
         std::ranges::none_of(options.ignore, [&](const std::string& ignored) {
           return is_within(name, join_names(options.prefix, ignored));
         });
}

/// All that keeps some tensors from being loaded, for one error.
class Misfits {
 public:
  void add(ErrorCode code, const std::string& heading, const std::string& item) {
    if (items_.empty()) code_ = code;
    items_[heading].push_back(shown(item));
  }

  void raise_if_any(const std::string& source) const {
    constexpr std::size_t shown = 8;
    if (items_.empty()) return;
    std::string message = source + " does not fit, so nothing was changed";
    for (const auto& [heading, items] : items_) {
      message += "\n  " + heading + ": " + items[0];
      for (std::size_t i = 1; i < std::min(items.size(), shown); ++i) message += ", " + items[i];
      if (items.size() > shown) message += " and " + std::to_string(items.size() - shown) + " more";
    }
    throw Error(code_, message);
  }

 private:
  std::map<std::string, std::vector<std::string>> items_;
  ErrorCode code_{};
};

inline std::vector<FileEntry> entries_of(const std::vector<NamedTensor>& tensors) {
  std::vector<FileEntry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, x] : tensors) entries.push_back({name, x.dtype(), x.shape()});
  return entries;
}

/// One of the offered tensors, by its position, and where it belongs.
struct Match {
  std::size_t offer;
  Tensor target;
};

/// Pairs offers with the targets of their names and shapes. If `complete`, each target needs one,
/// under any of its names.
inline std::vector<Match> match(const std::string& source, const std::vector<FileEntry>& offers,
                                const std::vector<NamedTensor>& targets,
                                const nn::StateOptions& options, bool complete) {
  std::map<std::string, Tensor> open;
  for (const auto& [name, x] : targets) open.emplace(join_names(options.prefix, name), x);

  Misfits misfits;
  std::vector<Match> matches;
  std::map<const TenonTensor*, bool> is_offered;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    const FileEntry& offer = offers[i];
    if (!is_selected(offer.name, options)) continue;
    const auto found = open.extract(offer.name);
    if (found.empty()) {
      misfits.add(ErrorCode::not_found, "unexpected", offer.name);
      continue;
    }
    const Tensor& target = found.mapped();
    if (offer.shape != target.shape()) {
      misfits.add(ErrorCode::shape, "misshapen",
                  offer.name + " is " + to_string(offer.shape) + " instead of " +
                      to_string(target.shape()));
    }
    if (target.is_read_only()) misfits.add(ErrorCode::invalid_argument, "read-only", offer.name);
    is_offered[target.raw()] = true;
    matches.push_back({i, target});
  }
  for (const auto& [name, x] : open) {
    if (complete && is_selected(name, options) && !is_offered[x.raw()]) {
      misfits.add(ErrorCode::not_found, "missing", name);
    }
  }
  misfits.raise_if_any(source);
  return matches;
}

/// Gives the value that is about to be loaded under a name, or no tensor.
using Incoming = std::function<Tensor(const std::string&)>;

/// Writes into the targets once every offer has been read, and `check(incoming)` has returned.
/// `read(offer, target)` gives a copy that nobody else holds.
template <class Read, class Check>
void assign(const std::string& source, const std::vector<FileEntry>& offers,
            const std::vector<NamedTensor>& targets, const nn::StateOptions& options,
            const Read& read, const Check& check) {
  const NoGradScope off;
  const std::vector<Match> matches = match(source, offers, targets, options, true);
  Misfits misfits;
  std::map<TenonTensor*, NamedTensor> values;
  for (const auto& [offer, target] : matches) {
    const std::string& name = offers[offer].name;
    const Tensor x = read(offer, target);
    if (x.runtime() != target.runtime()) {
      misfits.add(ErrorCode::invalid_argument, "of another runtime", name);
      continue;
    }
    const auto [known, is_new] = values.emplace(target.raw(), NamedTensor{name, x});
    if (is_new) continue;
    const Tensor y = known->second.tensor.to(x.device());
    if (!all((x == y) | (isnan(x) & isnan(y))).template item<bool>()) {
      misfits.add(ErrorCode::invalid_argument, "shared, but given different values",
                  known->second.name + " and " + name);
    }
  }
  misfits.raise_if_any(source);
  check([&](const std::string& name) {
    const std::string whole = join_names(options.prefix, name);
    for (const auto& [target, value] : values) {
      if (value.name == whole) return value.tensor;
    }
    return Tensor();
  });
  for (const auto& [target, value] : values) copy(Tensor::share(target), value.tensor);
}

/// Says whether a tensor of this name is on offer.
using Offered = std::function<bool(const std::string&)>;

inline Offered offered_in(const std::vector<FileEntry>& offers, const std::string& prefix) {
  std::set<std::string> names;
  for (const FileEntry& offer : offers) names.insert(offer.name);
  return [names = std::move(names), prefix](const std::string& name) {
    return names.contains(join_names(prefix, name));
  };
}

/// `targets_for` takes an Offered.
template <class Targets, class Check>
void load_into(const Targets& targets_for, const Check& check, const std::string& path,
               const nn::StateOptions& options) {
  const FileReader file(path);
  Misfits misfits;
  for (const auto& [name, reason, code] : file.unreadable()) {
    if (code == ErrorCode::format || !is_selected(name, options)) continue;
    misfits.add(code, "unreadable", std::string(name).append(" (").append(reason).append(")"));
  }
  misfits.raise_if_any(path);
  const std::vector<FileEntry> offers = file.entries();
  assign(
      path, offers, targets_for(offered_in(offers, options.prefix)), options,
      [&](std::size_t offer, const Tensor& target) {
        // They wait in host memory, so that a device needs no room for a second model.
        return file.read(target.runtime(), offers[offer].name,
                         {.dtype = target.dtype(), .device = Cpu{}});
      },
      check);
}

}  // namespace tenon::detail

namespace tenon::nn {

/// What modules and optimizers have in common. Derive from it to put more into a checkpoint.
class Stateful {
 public:
  virtual ~Stateful() = default;

  /// The tensors themselves, not copies: loading writes into them.
  [[nodiscard]] virtual std::vector<NamedTensor> state() const = 0;
  /// The tensors for a load to fill, if some may be left out or added. `is_offered(name)` says
  /// whether the load has one.
  [[nodiscard]] virtual std::vector<NamedTensor> state_to_load(
      const std::function<bool(const std::string&)>& /*is_offered*/) const {
    return state();
  }
  /// May throw to refuse a load, before anything has changed. `incoming(name)` is the value that a
  /// tensor is to get, or no tensor.
  virtual void check_load(const std::function<Tensor(const std::string&)>& /*incoming*/) const {}

  /// Copies values in by name, from any dtype and device. An error lists what is missing,
  /// unexpected or misshapen, and then nothing has changed.
  void set_state(const std::vector<NamedTensor>& values, const StateOptions& options = {}) const {
    const std::vector<FileEntry> offers = detail::entries_of(values);
    detail::assign(
        "set_state: the list", offers, state_to_load(detail::offered_in(offers, options.prefix)),
        options,
        [&](std::size_t offer, const Tensor& target) {
          return astype(values[offer].tensor, target.dtype());
        },
        [this](const detail::Incoming& incoming) { check_load(incoming); });
  }
  /// The same from a safetensors or .npz file.
  void load(const std::string& path, const StateOptions& options = {}) const {
    detail::load_into([this](const auto& is_offered) { return state_to_load(is_offered); },
                      [this](const detail::Incoming& incoming) { check_load(incoming); }, path,
                      options);
  }
  /// Saves atomically, in the format that the extension names.
  void save(const std::string& path, const SaveOptions& options = {}) const {
    save_all(path, state(), options);
  }
};

}  // namespace tenon::nn
