// Checks a model of the user's with the plugin against the same on the CPU without it.
#include <tenon/gradient.hpp>

#include "checks.hpp"
#include "functions.hpp"

namespace tenon::cli {
namespace {

Outputs results_of(const Graph& graph, const std::vector<NamedTensor>& inputs) {
  Outputs outputs;
  for (const NamedTensor& output : graph.run(inputs)) outputs.push_back(read_values(output.tensor));
  return outputs;
}

}  // namespace

void check_model(Row& row, const Subject& subject, const std::string& path,
                 const ModelInputs& inputs) {
  // Rounding adds up over a network's layers.
  constexpr double layers = 100;
  if (!subject.reference) throw Fault("without the plugin there is no CPU to compare with");
  const NoGradScope inference;
  const Place host{*subject.reference, Cpu{}};
  const Graph reference = Graph::load(host.runtime, path, {.device = host.device});
  std::vector<NamedTensor> given = inputs.read_or_draw({host.runtime, host.device}, reference);
  const Outputs expected = results_of(reference, given);

  const bool has_chosen = subject.chosen_device != Cpu{} || subject.own_devices.empty();
  const Place place{subject.runtime,
                    has_chosen ? subject.chosen_device : subject.own_devices.front()};
  const Graph graph = Graph::load(place.runtime, path, {.device = place.device});
  for (NamedTensor& input : given) {
    input.tensor = Guarded(place, read_values(input.tensor), Layout::contiguous).tensor();
  }
  const auto run = [&] {
    ++row.cases;
    const Outputs actual = results_of(graph, given);
    for (std::size_t k = 0; k < expected.size(); ++k) {
      const double share = std::min(layers * default_tolerance(expected[k].dtype).rtol, 0.05);
      within(graph.outputs()[k].name, [&] {
        expect_alike({}, {}, {actual[k]}, {expected[k]}, "the CPU without the plugin",
                     {Tolerance{0, share * magnitude(expected[k])}});
      });
    }
  };
  run();
  if (subject.count_served(run, [](const ProfileRow& own) { return own.name != "copy"; }) == 0) {
    throw Fault("the plugin served none of its ops");
  }
}

}  // namespace tenon::cli
