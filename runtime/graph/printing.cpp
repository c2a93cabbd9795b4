// Graphs as text for people, and as drawings for Graphviz. Both are written from one listing.
#include "graph/printing.hpp"

#include <tenon/detail/box.hpp>

#include "core/error.hpp"
#include "io/text.hpp"

namespace tenon::graph {
namespace {

using namespace core;

/// How a value is shown.
struct Term {
  std::string text;
  /// The line that defines it. A number has none.
  std::optional<std::size_t> line{};
};

struct Line {
  enum class Role : std::uint8_t { input, parameter, constant, call, output, open, close };

  Role role;
  std::string statement{};
  /// The forms of what it defines, and any remark.
  std::string forms{};
  /// The lines whose values it reads.
  std::vector<std::size_t> sources{};
};

using Role = Line::Role;

/// Whatever could be taken for a number or for more than a name is in quotes.
std::string shown(const std::string& name) {
  constexpr std::array<std::string_view, 5> values{"none", "true", "false", "inf", "nan"};
  const bool is_plain = is_identifier(name, ".") && name.find_first_of("0123456789.") != 0 &&
                        std::ranges::count(values, name) == 0;
  return is_plain ? name : io::json_string(name);
}

std::string with_point(const std::string& digits) {
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string number_text(const Tensor& scalar) {
  const TenonValue number = number_in(scalar);
  if (number.kind != TENON_KIND_REAL) return dispatch::to_text(number);
  if (scalar.dtype() == DType::float64) return real_text(number.as.real);
  // A float has fewer digits than the double that equals it.
  return with_point(text("{}", static_cast<float>(number.as.real)));
}

std::string attribute_text(const TenonValue& value) {
  return value.kind == TENON_KIND_TEXT ? io::quote(value.as.text) : dispatch::to_text(value);
}

std::string form_text(const Value& value) {
  const std::string form = text("{} {}", value.dtype, Shape(value.shape()));
  return value.device->is_host() ? form : text("{} on {}", form, value.device->name());
}

class Listing {
 public:
  Listing(const Graph& graph, const Naming& names) {
    Terms terms(graph.values.size());
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      const bool is_input = i < names.inputs.size();
      const std::string name =
          shown(is_input ? names.inputs[i] : names.parameters[i - names.inputs.size()]);
      terms[graph.inputs[i]] = {name, lines_.size()};
      lines_.push_back({is_input ? Role::input : Role::parameter,
                        (is_input ? "input " : "parameter ") + name,
                        form_text(graph.values[graph.inputs[i]])});
    }
    for (const Node& node : graph.nodes) {
      if (node.body != nullptr) {
        add_fused(graph, node, terms);
      } else if (node.is_copy() && node.writes()) {
        terms[node.outputs.front()] = term_for(graph, node.inputs.front(), terms);
      } else {
        add_call(graph, node, terms);
      }
      add_writes(graph, node, terms);
    }
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      Line line{Role::output};
      line.statement = text("output {} = {}", shown(names.outputs[i]),
                            read(graph, graph.outputs[i], terms, line));
      lines_.push_back(std::move(line));
    }
  }

  [[nodiscard]] const std::vector<Line>& lines() const noexcept { return lines_; }

 private:
  using Terms = std::vector<Term>;

  Term new_term() { return {"%" + std::to_string(defined_++), lines_.size()}; }

  /// A constant is listed where it is first read.
  const Term& term_for(const Graph& graph, ValueId id, Terms& terms) {
    const Value& value = graph.values[id];
    if (!terms[id].text.empty()) return terms[id];
    if (value.sizes.empty()) return terms[id] = {number_text(value.constant)};
    terms[id] = new_term();
    lines_.push_back({Role::constant, terms[id].text + " = constant", form_text(value)});
    return terms[id];
  }

  std::string read(const Graph& graph, ValueId id, Terms& terms, Line& reader) {
    if (id == absent) return "none";
    const Term& term = term_for(graph, id, terms);
    if (term.line) reader.sources.push_back(*term.line);
    return term.text;
  }

  void add_call(const Graph& graph, const Node& node, Terms& terms) {
    Line line{Role::call};
    Names arguments;
    std::span<const ValueId> inputs(node.inputs.data(), node.inputs.size());
    while (!inputs.empty() && inputs.back() == absent) inputs = inputs.first(inputs.size() - 1);
    for (const ValueId input : inputs) arguments.push_back(read(graph, input, terms, line));
    for (std::size_t i = 0; const TenonValue& value : node.attribute_values()) {
      const TenonParameter& declared = node.op->attributes[i++];
      const std::string given = attribute_text(value);
      // The results' forms tell the device.
      if (declared.kind == TENON_KIND_DEVICE || given == attribute_text(declared.default_value)) {
        continue;
      }
      arguments.push_back(text("{}={}", declared.name, given));
    }
    Names results;
    Names forms;
    for (const ValueId output : node.outputs) {
      terms[output] = new_term();
      results.push_back(terms[output].text);
      forms.push_back(form_text(graph.values[output]));
    }
    line.statement = text("{} = {}({})", join(results), node.is_copy() ? "copy" : node.op->name,
                          join(arguments));
    line.forms = join(forms);
    lines_.push_back(std::move(line));
  }

  void add_writes(const Graph& graph, const Node& node, Terms& terms) {
    for (std::size_t i = 0; i < node.targets.size(); ++i) {
      if (node.targets[i] == absent) continue;
      Line line{Role::call};
      const std::string target = read(graph, node.targets[i], terms, line);
      line.statement = text("write {} = {}", target, read(graph, node.outputs[i], terms, line));
      lines_.push_back(std::move(line));
    }
  }

  /// The body reads and defines the values of the graph around it, under their names there.
  void add_fused(const Graph& graph, const Node& node, Terms& terms) {
    const Graph& body = *node.body;
    Terms inner(body.values.size());
    for (std::size_t i = 0; i < body.inputs.size(); ++i) {
      inner[body.inputs[i]] = term_for(graph, node.inputs[i], terms);
    }
    lines_.push_back({Role::open});
    for (const Node& step : body.nodes) add_call(body, step, inner);
    lines_.push_back({Role::close});
    for (std::size_t i = 0; i < body.outputs.size(); ++i) {
      terms[node.outputs[i]] = term_for(body, body.outputs[i], inner);
    }
  }

  std::vector<Line> lines_;
  std::size_t defined_ = 0;
};

/// For between the quotes of a label, where Graphviz also reads escapes and HTML's entities.
std::string label_text(std::string_view line) {
  // Graphviz refuses a string of over 16 KiB, and a node wider than 65,535 points.
  std::size_t length = std::min<std::size_t>(line.size(), 300);
  while (length < line.size() && (line[length] & 0xC0) == 0x80) --length;
  std::string result;
  for (const char c : line.substr(0, length)) {
    if (c == '"' || c == '\\') result += '\\';
    result += c;
    if (c == '&') result += "amp;";
  }
  return length < line.size() ? result + "..." : result;
}

const char* look_of(Role role) {
  switch (role) {
    case Role::input:
    case Role::output: return ", style=\"rounded,bold\"";
    case Role::parameter:
    case Role::constant: return ", style=rounded";
    default: return "";
  }
}

}  // namespace

TenonValue number_in(const Tensor& scalar) {
  using detail::box;
  switch (kind_of(scalar.dtype())) {
    case Kind::boolean: return box(scalar.item<bool>());
    case Kind::integer:
      return scalar.dtype() == DType::uint64 ? box(scalar.item<std::uint64_t>())
                                             : box(scalar.item<std::int64_t>());
    case Kind::floating: return box(scalar.item<double>());
    default: return box(scalar.item<std::complex<double>>());
  }
}

std::string real_text(double number) { return with_point(text("{}", number)); }

std::string to_text(const Graph& graph, const Naming& names) {
  const Listing listing(graph, names);
  std::string result;
  const char* indent = "";
  for (const Line& line : listing.lines()) {
    if (line.role == Role::open || line.role == Role::close) {
      result += line.role == Role::open ? "fused {\n" : "}\n";
      indent = line.role == Role::open ? "  " : "";
    } else {
      result +=
          text("{}{}{}{}\n", indent, line.statement, line.forms.empty() ? "" : ": ", line.forms);
    }
  }
  return result;
}

std::string to_dot(const Graph& graph, const Naming& names) {
  const Listing listing(graph, names);
  std::string nodes = "digraph {\nnode [shape=box];\n";
  // They come last, as an edge inside a cluster would draw both its ends into it.
  std::string edges;
  for (std::size_t i = 0; i < listing.lines().size(); ++i) {
    const Line& line = listing.lines()[i];
    if (line.role == Role::open) {
      nodes += text("subgraph cluster{} {{\nlabel=\"fused\";\n", i);
    } else if (line.role == Role::close) {
      nodes += "}\n";
    } else {
      nodes += text("n{} [label=\"{}\\n{}\"{}];\n", i, label_text(line.statement),
                    label_text(line.forms), look_of(line.role));
    }
    for (const std::size_t source : line.sources) edges += text("n{} -> n{};\n", source, i);
  }
  return nodes + edges + "}\n";
}

}  // namespace tenon::graph
