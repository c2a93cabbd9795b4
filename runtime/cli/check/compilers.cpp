// Checks a graph compiler: on each op alone, and in small networks with others.
#include <future>
#include <numeric>
#include <tenon/compile.hpp>
#include <tenon/graph.hpp>
#include <tenon/ops.hpp>

#include "../report.hpp"
#include "checks.hpp"
#include "functions.hpp"

namespace tenon::cli {
namespace {

/// A function whose inputs from `variables` on are constants.
struct Network {
  [[nodiscard]] std::span<const Values> arguments() const {
    return std::span(inputs).first(variables);
  }
  [[nodiscard]] Function on(const Place& place) const {
    Tensors constants;
    for (const Values& values : std::span(inputs).subspan(variables))
      constants.push_back(frozen(place, values));
    return [body = function, constants](Tensors given) {
      given.insert(given.end(), constants.begin(), constants.end());
      return body(given);
    };
  }

  Function function;
  std::vector<Values> inputs;
  std::size_t variables;
};

/// One call of a network, on its first input and on the results of the stages before it.
struct Stage {
  std::string name;
  /// It also gets all the network's inputs.
  std::function<Tensor(const Tensors& values, const Tensors& inputs)> run;
};
using Stages = std::vector<Stage>;

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

/// The op under test, on one of the values. If that has other sizes than its sample's first input,
/// then those sizes change in its other inputs too, which lets most layers follow themselves.
Stage layer(const Op& op, const Case& call, std::size_t operand) {
  const auto run = [function = call_of(op, call), operand](const Tensors& values, Tensors inputs) {
    const Shape before = inputs.front().shape();
    inputs.front() = values[operand];
    const Shape after = inputs.front().shape();
    for (Tensor& x : std::span(inputs).subspan(1)) {
      if (!x.defined() || x.size() == 0 || before == after || before.size() != after.size())
        continue;
      Shape shape = x.shape();
      for (std::int64_t& size : shape) {
        for (std::size_t axis = before.size(); axis-- > 0;) {
          if (before[axis] != size || after[axis] == size) continue;
          size = after[axis];
          break;
        }
      }
      const Tensor pool = tile(reshape(x, {-1}), {1 + (element_count(shape) / x.size())});
      x = reshape(pool[{0, element_count(shape)}], shape);
    }
    return function(inputs).front();
  };
  return {op.name, run};
}

/// An elementwise op on some of the values, with numbers for the operands that remain.
Stage step(const Op& op, const std::vector<std::size_t>& operands) {
  const auto run = [&op, operands](const Tensors& values, const Tensors&) {
    const OpSample& sample = op.samples.front();
    Tensors inputs;
    inputs.reserve(sample.inputs.size());
    for (const std::size_t i : operands) inputs.push_back(values[i]);
    const Tensor first = inputs.front();
    while (inputs.size() < sample.inputs.size()) {
      const double number = (static_cast<double>(inputs.size()) - 1.5) / 2;
      inputs.push_back(first.runtime().asarray({number}, first.dtype(), Cpu{})[0]);
    }
    return tenon::call(op.name, inputs, sample.attributes).front();
  };
  return {op.name, run};
}

class CompilerCheck {
 public:
  CompilerCheck(Row& row, const Subject& subject, const Device& device)
      : row_(row),
        subject_(subject),
        place_{subject.runtime, device},
        host_{subject.runtime, Cpu{}} {}

  void check_op(const Op& op, DType dtype) {
    // Finding out what it claims takes a capture, so only one dtype is tried in other sizes.
    std::vector<Case> cases;
    cases.reserve(op.samples.size());
    for (std::size_t i = 0; i < op.samples.size(); ++i)
      cases.push_back(declared_case(op, i, dtype));
    if (dtype == subject_.runtime.default_dtype()) cases = ordinary_cases(op, dtype);
    for (const bool has_constants : {false, true}) {
      const auto is_taken = [&](const Case& call) {
        return (!has_constants || call.inputs.size() > 1) &&
               ops_taken(network_of(op, call, has_constants)) != 0;
      };
      const auto first = std::ranges::find_if(cases, is_taken);
      if (first == cases.end()) {
        // A compiler may want a layer only with the op after it.
        if (!op.elementwise && dtype == subject_.runtime.default_dtype() && !cases.empty() &&
            has_constants == (cases.front().inputs.size() > 1)) {
          within(title_of(cases.front(), has_constants),
                 [&] { check_company(op, cases.front(), has_constants, false); });
        }
        continue;
      }
      for (const Case& call : cases_of(op, dtype)) {
        if (is_taken(call))
          within(title_of(call, has_constants), [&] { check_alone(op, call, has_constants); });
      }
      within(title_of(*first, has_constants),
             [&] { check_company(op, *first, has_constants, true); });
    }
  }

  std::uint64_t served = 0;

 private:
  static std::string title_of(const Case& call, bool has_constants) {
    return call.text() + (has_constants ? ", all but the first constant" : "");
  }

  static Network network_of(const Op& op, const Case& call, bool has_constants) {
    return {call_of(op, call), call.inputs, has_constants ? 1 : call.inputs.size()};
  }

  /// How many calls the listing of its plan shows in the compiler's parts.
  [[nodiscard]] std::size_t ops_taken(const Network& network) const {
    std::string listing;
    try {
      Tensors arguments;
      for (const Values& x : network.arguments())
        arguments.push_back(place_.runtime.empty(x.shape, x.dtype, place_.device));
      listing = to_string(capture(network.on(place_), {}, arguments), {.optimized = true});
    } catch (const Error&) {
      return 0;
    }
    const std::string title = "compiled by " + subject_.name + " {";
    std::size_t calls = 0;
    for (std::size_t at = listing.find(title); at != std::string::npos;
         at = listing.find(title, at + 1)) {
      const std::string_view part =
          std::string_view(listing).substr(at, listing.find("\n}", at) - at);
      for (std::size_t end = part.find("): "); end != std::string::npos;
           end = part.find("): ", end + 1))
        ++calls;
    }
    return calls;
  }

  void counting(const std::function<void()>& work) {
    ++row_.cases;
    served += subject_.count_served(
        work, [&](const ProfileRow& own) { return own.name.starts_with(subject_.name + "("); });
  }

  /// One plan runs in several layouts, on new values, and then on two threads at once.
  void check_alone(const Op& op, const Case& call, bool has_constants) {
    Network network = network_of(op, call, has_constants);
    const Function compiled = compile(network.on(place_));
    const auto run = [&](const Network& own, Layout layout) {
      const auto expected = try_outputs_of(own.on(host_), host_, own.arguments());
      if (!expected) return;
      within(std::string(name_of(layout)) + " inputs", [&] {
        expect_alike(op, call, outputs_of(compiled, place_, own.arguments(), layout), *expected,
                     "the CPU op by op", {rounding_of(op, call, *expected)});
      });
    };
    for (const Layout layout : writable_layouts) counting([&] { run(network, layout); });
    Network other = network;
    other.inputs.front() = cycled(call.inputs.front(), call.inputs.front().shape, 2);
    within("with new values", [&] { counting([&] { run(other, Layout::contiguous); }); });
    if (call.kind > Case::resized) return;
    const auto repeat = [&](const Network& own) {
      for (int i = 0; i < 4; ++i) run(own, Layout::contiguous);
    };
    within("on two threads", [&] {
      std::future<void> beside = std::async(std::launch::async, repeat, other);
      repeat(network);
      beside.get();
    });
  }

  /// The op with each elementwise op after it and before it. Those that are taken after it also
  /// join it in chains and diamonds.
  void check_company(const Op& op, const Case& call, bool has_constants, bool is_taken_alone) {
    const Network alone = network_of(op, call, has_constants);
    const auto check = [&](const Stages& stages) { return check_stages(op, call, alone, stages); };
    const Stage first = layer(op, call, 0);
    if (is_taken_alone) check({first, layer(op, call, 1)});
    const Op* previous = nullptr;
    for (const Op& next : subject_.all_ops) {
      if (!next.elementwise || next.effects || next.samples.empty()) continue;
      const bool takes_two = next.samples.front().inputs.size() > 1;
      bool follows = check({first, step(next, {1})});
      if (takes_two) follows = check({first, step(next, {1, 1})}) || follows;
      if (!follows) continue;
      check({step(next, {0}), layer(op, call, 1)});
      check({first, step(next, {1}), layer(op, call, 2), step(next, {3})});
      const Stage between = step(previous != nullptr ? *previous : next, {1});
      check({first, between, step(next, {2})});
      if (takes_two) {
        check({first, between, step(next, {1, 2})});
        check({first, between, step(next, {2, 1})});
        check({first, step(next, {1, 0})});
      }
      previous = &next;
    }
  }

  /// Returns whether the compiler takes two calls or more. A call may magnify the rounding of those
  /// before it, so its reference starts from the compiler's own results of them.
  bool check_stages(const Op& op, const Case& call, const Network& alone, const Stages& stages) {
    Network all = alone;
    all.function = [&](const Tensors& inputs) {
      Tensors values{inputs.front()};
      for (const Stage& stage : stages) values.push_back(stage.run(values, inputs));
      return Tensors(values.begin() + 1, values.end());
    };
    Network last = alone;
    last.function = [&](const Tensors& inputs) { return Tensors{all.function(inputs).back()}; };
    if (ops_taken(last) < 2) return false;
    std::string title;
    for (const Stage& stage : stages) title += (title.empty() ? "" : " then ") + stage.name;
    const auto compare = [&](const Values& actual, const Values& expected, const char* source) {
      expect_alike(op, call, {actual}, {expected}, source, {rounding_of(op, call, {expected})});
    };
    const auto work = [&] {
      const Outputs results = outputs_of(compile(all.on(place_)), place_, all.arguments());
      for (std::size_t k = 0; k < stages.size(); ++k) {
        Network one = alone;
        one.function = [&](const Tensors& inputs) {
          Tensors values{inputs.front()};
          for (const Values& x : std::span(results).first(k)) values.push_back(frozen(host_, x));
          return Tensors{stages[k].run(values, inputs)};
        };
        within("call " + std::to_string(k + 1), [&] {
          compare(results[k], outputs_of(one.on(host_), host_, one.arguments())[0],
                  "the CPU op by op");
        });
      }
      compare(outputs_of(compile(last.on(place_)), place_, last.arguments())[0], results.back(),
              "the part with all results as outputs");
    };
    within(title, [&] { counting(work); });
    return true;
  }

  Row& row_;
  const Subject& subject_;
  Place place_;
  Place host_;
};

bool has_failed(const Subject& subject) {
  const Json info = Json::parse(subject.runtime.info());
  return std::ranges::any_of(info.at("compilers"), [&](const Json& compiler) {
    return compiler.at("plugin") == subject.name && compiler.at("failed");
  });
}

}  // namespace

void check_compiler(Row& row, const Subject& subject, const std::vector<Op>& ops,
                    const Device& device) {
  CompilerCheck check(row, subject, device);
  for (const Op& op : ops) {
    if (op.effects || op.samples.empty() || op.samples.front().inputs.empty()) continue;
    for (const DType dtype : subject.enabled(op.dtypes)) {
      row.group(op.name + ", " + to_string(dtype), [&] { check.check_op(op, dtype); });
    }
  }
  if (has_failed(subject)) throw Fault("it failed on nodes that it was offered: see the warning");
  if (check.served == 0 && row.faults.empty()) {
    throw Fault("it served none of the graphs: it claimed no op's sample, or declined them all");
  }
}

}  // namespace tenon::cli
