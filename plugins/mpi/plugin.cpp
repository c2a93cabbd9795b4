// The mpi plugin: the records of the collective ops.
//
// They have definitions and no kernels. So they run on every device, and make their own outputs: a
// rank that has no memory for one can still tell the others.
#include <tenon/ops/conversion.hpp>
#include <tenon/plugin/registry.hpp>

#include "collective.hpp"
#include "gradients.hpp"
#include "world.hpp"

namespace tenon::mpi {
namespace {

/// `read` takes the op's attributes, of which the last must be "backward".
template <class... Types>
OpBuilder& add_collective(Registry& registry, World& world, Collective collective, const char* doc,
                          Settings (*read)(Types...)) {
  return registry.op(name_of(collective), doc)
      .input("x")
      .effects()
      .shape([&world, collective, read](const Tensor& x, Types... attributes) {
        return make_plan(world.communicator(), collective, x, read(attributes...)).result;
      })
      .define([&world, collective, read](const Tensor& x, Types... attributes) {
        Communicator& ranks = world.communicator();
        return carry_out(ranks, make_plan(ranks, collective, x, read(attributes...)), x);
      });
}

void add_collectives(Registry& registry, World& world) {
  add_collective(
      registry, world, Collective::all_reduce,
      "The sum, min or max over all ranks of each element.",
      +[](std::string_view reduction, bool backward) {
        return Settings{.reduction = reduction, .backward = backward};
      })
      .attribute("reduction", "sum")
      .attribute("backward", false)
      .gradient(all_reduce_gradient)
      .sample({.shapes = {{3, 5}}})
      .sample({.shapes = {{7}}, .attributes = {{"reduction", "max"}}});

  add_collective(
      registry, world, Collective::broadcast, "The root's x, on every rank.",
      +[](std::int64_t root, bool backward) {
        return Settings{.root = root, .backward = backward};
      })
      .attribute("root", 0)
      .attribute("backward", false)
      .gradient(broadcast_gradient)
      .sample({.shapes = {{3, 5}}});

  add_collective(
      registry, world, Collective::all_gather, "Every rank's x, joined along an axis.",
      +[](std::int64_t axis, bool backward) {
        return Settings{.concat_axis = axis, .backward = backward};
      })
      .attribute("axis", 0)
      .attribute("backward", false)
      .gradient(all_gather_gradient)
      .sample({.shapes = {{3, 5}}, .attributes = {{"axis", -1}}});

  add_collective(
      registry, world, Collective::reduce_scatter,
      "This rank's equal part, along an axis, of the sum, min or max over all ranks.",
      +[](std::int64_t axis, std::string_view reduction, bool backward) {
        return Settings{.reduction = reduction, .split_axis = axis, .backward = backward};
      })
      .attribute("axis", 0)
      .attribute("reduction", "sum")
      .attribute("backward", false)
      .gradient(reduce_scatter_gradient)
      .sample({.shapes = {{5, 6}}, .attributes = {{"axis", 1}}});

  add_collective(
      registry, world, Collective::all_to_all,
      "This rank's equal part of every rank's x along one axis, joined along another.",
      +[](std::int64_t split_axis, std::int64_t concat_axis, bool backward) {
        return Settings{.split_axis = split_axis, .concat_axis = concat_axis, .backward = backward};
      })
      .attribute("split_axis", 0)
      .attribute("concat_axis", 0)
      .attribute("backward", false)
      .gradient(all_to_all_gradient)
      .sample({.shapes = {{6, 5}}, .attributes = {{"concat_axis", 1}}});

  registry.op(name_of(Collective::barrier), "Waits until every rank has called it.")
      .effects()
      .shape([] { return std::vector<TensorSpec>(); })
      .define([&world] { world.communicator().run({.collective = Collective::barrier}, {}, {}); })
      .sample({});
}

void add_number(Registry& registry, World& world, const char* name, const char* doc,
                int Membership::* number) {
  registry.op(name, doc)
      .attribute<std::optional<Device>>("device")
      .effects()  // The first use of MPI is collective.
      .shape([] { return TensorSpec{{}, DType::int64}; })
      .define([&world, number](const Context& context) {
        const int value = world.communicator().membership().*number;
        const Tensor result = context.runtime().full({}, value, DType::int64, Cpu{});
        return result.to(context.device());
      })
      .sample({});
}

void initialize(Registry& registry) {
  World& world = registry.own<World>(registry);
  add_collectives(registry, world);
  add_number(registry, world, "mpi.rank", "This process's number, from 0.", &Membership::rank);
  add_number(registry, world, "mpi.size", "The number of ranks.", &Membership::size);
}

}  // namespace
}  // namespace tenon::mpi

TENON_PLUGIN("mpi", TENON_VERSION, registry) { tenon::mpi::initialize(registry); }
