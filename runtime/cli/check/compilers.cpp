// Checks a graph compiler: on each op alone, and on what it takes with an op before or after that.
#include <future>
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
    for (std::size_t i = 0; i < op.samples.size(); ++i)
      cases.push_back(declared_case(op, i, dtype));
    if (dtype == subject_.runtime.default_dtype()) cases = ordinary_cases(op, dtype);
    for (const bool has_constants : {false, true}) {
      const auto is_taken = [&](const Case& call) {
        return (!has_constants || call.inputs.size() > 1) &&
               ops_taken(network_of(op, call, has_constants)) != 0;
      };
      const auto first = std::ranges::find_if(cases, is_taken);
      if (first == cases.end()) continue;
      for (const Case& call : cases_of(op, dtype)) {
        if (is_taken(call))
          within(title_of(call, has_constants), [&] { check_alone(op, call, has_constants); });
      }
      within(title_of(*first, has_constants), [&] { check_company(op, *first, has_constants); });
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

  /// Each elementwise op follows it, with numbers or the result itself as its other operands.
  void check_company(const Op& op, const Case& call, bool has_constants) {
    for (const Op& next : subject_.all_ops) {
      if (!next.elementwise || next.effects || next.samples.empty()) continue;
      for (const bool has_numbers : {true, false}) {
        const OpSample& sample = next.samples.front();
        const auto follow = [&](const Tensor& y) {
          Tensors operands{y};
          while (operands.size() < sample.inputs.size()) {
            const double number = (static_cast<double>(operands.size()) - 1.5) / 2;
            operands.push_back(has_numbers ? y.runtime().asarray({number}, y.dtype(), Cpu{})[0]
                                           : y);
          }
          return tenon::call(next.name, operands, sample.attributes).front();
        };
        if (!has_numbers && sample.inputs.size() == 1) continue;
        within("followed by " + next.name, [&] { check_pair(op, call, has_constants, follow); });
      }
    }
  }

  /// The second op may magnify the rounding of the first, so its reference starts from the
  /// compiler's own result of that.
  void check_pair(const Op& op, const Case& call, bool has_constants,
                  const std::function<Tensor(const Tensor&)>& follow) {
    const Network alone = network_of(op, call, has_constants);
    Network both = alone;
    both.function = [&](const Tensors& inputs) {
      const Tensor y = alone.function(inputs).front();
      return Tensors{y, follow(y)};
    };
    if (ops_taken(both) < 2) return;
    Network last = alone;
    last.function = [&](const Tensors& inputs) { return Tensors{both.function(inputs).back()}; };
    const auto compare = [&](const Values& actual, const Values& expected, const char* source) {
      expect_alike(op, call, {actual}, {expected}, source, {rounding_of(op, call, {expected})});
    };
    counting([&] {
      const Outputs two = outputs_of(compile(both.on(place_)), place_, both.arguments());
      compare(two[0], outputs_of(alone.on(host_), host_, alone.arguments())[0], "the CPU op by op");
      const auto second = [&](const Tensors& y) { return Tensors{follow(y[0])}; };
      within("the second op", [&] {
        compare(two[1], outputs_of(second, host_, std::span(two).first(1))[0], "the CPU op by op");
        compare(outputs_of(compile(last.on(place_)), place_, last.arguments())[0], two[1],
                "the part with both results as outputs");
      });
    });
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
