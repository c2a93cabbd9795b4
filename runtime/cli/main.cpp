// The `tenon` command: parses the command line, runs a subcommand and gives the exit status.
// CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <array>
#include <cstdio>
#include <iostream>
#include <system_error>

#include "command.hpp"
#include "core/escape.hpp"
#include "profiling.hpp"

namespace tenon::cli {
namespace {

constexpr std::array makers{make_info, make_ops,   make_convert, make_op,
                            make_run,  make_bench, make_graph,   make_check};

constexpr int failure_status = 1;
constexpr int usage_status = 2;

CLI::Option* bind(CLI::App& app, const Parameter& parameter, bool* flag) {
  return app.add_flag_callback(parameter.name, [flag] { *flag = true; }, parameter.help);
}

/// A string, or an optional one.
template <class Text>
CLI::Option* bind(CLI::App& app, const Parameter& parameter, Text* text) {
  const auto take = [text](const CLI::results_t& values) {
    *text = values.front();
    return true;
  };
  return app.add_option(parameter.name, CLI::callback_t(take), parameter.help);
}

CLI::Option* bind(CLI::App& app, const Parameter& parameter, std::vector<std::string>* list) {
  const auto take = [list](const CLI::results_t& values) {
    *list = values;
    return true;
  };
  CLI::Option* option = app.add_option(parameter.name, CLI::callback_t(take), parameter.help);
  // An option takes one value each time, or it would swallow the positional arguments after it.
  return option->expected(1, -1)->allow_extra_args(option->get_positional());
}

void declare(CLI::App& app, const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) {
    std::visit([&](auto* value) { return bind(app, parameter, value); }, parameter.value)
        ->type_name(parameter.value_name)
        ->required(parameter.required);
  }
}

void run(int argument_count, char** arguments) {
  CLI::App app(
      "Inspects the Tenon runtime, converts tensor files, runs ops and models, and checks plugins.",
      "tenon");
  app.set_version_flag("--version", std::string("tenon ") + tenon_version());
  app.require_subcommand(0, 1)->fallthrough();
  CommonOptions options;
  std::optional<std::string> trace;
  declare(app, {{"--config", "A JSON config file", &options.config, "FILE"},
                {"--plugin", "One more plugin to load; may be repeated", &options.plugins, "FILE"},
                {"--device", "The device to work on, such as gpu or cuda:0", &options.device, "D"},
                {"--profile", "Print the time of each op, and save a trace for Perfetto", &trace,
                 "TRACE.json"}});

  std::vector<std::pair<std::unique_ptr<Command>, CLI::App*>> commands;
  for (const auto make : makers) {
    auto command = make();
    const Syntax syntax = command->syntax();
    CLI::App* parser = app.add_subcommand(syntax.name, syntax.summary);
    parser->footer("It also takes --config, --plugin, --device and --profile: see 'tenon --help'.");
    declare(*parser, syntax.parameters);
    commands.emplace_back(std::move(command), parser);
  }

  try {
    app.parse(argument_count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  for (const auto& [command, parser] : commands) {
    if (!parser->parsed()) continue;
    std::optional<Profiling> profiling;
    if (trace) options.profiling = &profiling.emplace(*trace, options);
    command->run(options);
    if (profiling) profiling->report();
    return;
  }
  throw UsageError("a subcommand is required");
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  try {
    tenon::cli::run(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    }
    return 0;
  } catch (const tenon::cli::UsageError& error) {
    std::cerr << "tenon: " << tenon::core::escaped(error.what()) << "\nSee 'tenon --help'.\n";
    return tenon::cli::usage_status;
  } catch (const std::exception& error) {
    std::cerr << "tenon: " << tenon::core::escaped(error.what(), tenon::core::indented_newline)
              << '\n';
    return tenon::cli::failure_status;
  }
}
