// An op gains arguments, and the kernels that were written before them keep working.
#include <gtest/gtest.h>

#include <tenon/plugin.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"
#include "support/with_ops.hpp"

namespace tenon::test {
namespace {

/// acme.tag(x, extra=none, *, first=0, later="usual"), which gained `later` and then `extra`. Its
/// definition gives -1, and each test's kernels give a number of their own.
Runtime with_grown_op(bool is_defined = true) {
  return with_ops([=](Registry& registry) {
    OpBuilder& op = registry.op("acme.tag", "")
                        .input("x")
                        .attribute("first", 0)
                        .added_later()
                        .attribute("later", std::string("usual"))
                        .optional_input("extra")
                        .shape([](const TensorSpec& x) { return x; });
    if (is_defined) op.define([](Context, Tensor x) { return full_like(x, -1); });
  });
}

void add_tagger(const Runtime& runtime, const auto& kernel, std::size_t argument_count = 0) {
  add_plugin(runtime, "vendor" + std::to_string(argument_count), [&](Registry& registry) {
    registry.kernel("acme.tag", "cpu", kernel, {.argument_count = argument_count});
  });
}

void first_kernel(Tensor /*x*/, Tensor out, int first) { copy(out, 100 + first); }

/// It gives the same eager and compiled.
double tag_of(const Runtime& runtime, const Attributes& attributes, bool gives_extra = false) {
  const auto tag = [=](Tensor x) {
    return call("acme.tag", {x, gives_extra ? x : Tensor()}, attributes)[0] * 1;
  };
  const auto eager = tag(runtime.zeros({})).item<double>();
  EXPECT_EQ(compile(tag)(runtime.zeros({})).item<double>(), eager);
  return eager;
}

TEST(Additions, AnOlderKernelServesUntilALaterArgumentLeavesItsDefault) {
  const Runtime runtime = with_grown_op();
  add_tagger(runtime, first_kernel);
  EXPECT_EQ(tag_of(runtime, {{"first", 5}}), 105);
  EXPECT_EQ(tag_of(runtime, {{"later", "usual"}}), 100);
  EXPECT_EQ(tag_of(runtime, {{"later", "other"}}), -1);
  EXPECT_EQ(tag_of(runtime, {}, true), -1);
}

TEST(Additions, AKernelSeesAsManyArgumentsAsItStates) {
  const Runtime runtime = with_grown_op();
  const auto count = [](Context context) {
    const TenonCall& call = *context.raw();
    EXPECT_EQ(call.input_count, call.op->input_count);
    EXPECT_EQ(call.attribute_count, call.op->attribute_count);
    copy(Tensor::share(call.outputs[0]), (10 * call.input_count) + call.attribute_count);
  };
  add_tagger(runtime, count, 4);
  add_tagger(runtime, count, 3);
  add_tagger(runtime, count, 2);
  EXPECT_EQ(tag_of(runtime, {}), 11);
  EXPECT_EQ(tag_of(runtime, {{"later", "other"}}), 12);
  EXPECT_EQ(tag_of(runtime, {}, true), 22);
}

TEST(Additions, AKernelForAVersionThatTheOpNeverHadIsNotUsed) {
  const Runtime runtime = with_grown_op();
  EXPECT_ERROR(add_tagger(runtime, first_kernel, 1), plugin, "never had 1 arguments");
  add_tagger(runtime, first_kernel, 5);
  EXPECT_EQ(tag_of(runtime, {}), -1);
}

TEST(Additions, WithoutADefinitionTheErrorBlamesTheKernelsAge) {
  const Runtime runtime = with_grown_op(false);
  add_tagger(runtime, first_kernel);
  EXPECT_ERROR(call("acme.tag", {runtime.zeros({})}, {{"later", "other"}}), unsupported,
               "older than an argument", "later=");
}

TEST(Additions, AStepIsPassedOverAlsoInAFusedChainAndTheOpsOwnSeesAll) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.op("acme.shift", "")
        .input("x")
        .added_later()
        .attribute("by", 0.0)
        .scalar([](float x, double by) { return x + by; });
  });
  add_plugin(runtime, "vendor", [](Registry& registry) {
    TenonKernel kernel = detail::kernel_record("acme.shift", "cpu", {.dtypes = DType::float32});
    kernel.tile = [](void*, const void* const*, void* output, std::size_t count,
                     const TenonValue*) -> TenonError* {
      std::fill_n(static_cast<float*>(output), count, 100.0F);
      return nullptr;
    };
    check(tenon_register_kernel(registry.raw(), &kernel));
  });
  for (const auto& [by, expected] : {std::pair(0.0, 200), {3.0, 8}}) {
    const auto chain = [shift = by](Tensor x) {
      return call("acme.shift", {x + 1}, {{"by", shift}})[0] * 2;
    };
    EXPECT_EQ(chain(runtime.zeros({})).item<double>(), expected);
    EXPECT_EQ(compile(chain)(runtime.zeros({})).item<double>(), expected);
  }
}

TEST(Additions, MustBeOptionalAndNoInputOfAnElementwiseOp) {
  using Build = void (*)(OpBuilder&);
  for (const Build build : std::initializer_list<Build>{
           [](OpBuilder& op) { op.added_later().input("y"); },
           [](OpBuilder& op) { op.added_later().attribute<int>("y"); },
           [](OpBuilder& op) { op.elementwise().added_later().optional_input("y", 0); }}) {
    EXPECT_ERROR(
        with_ops([&](Registry& registry) { build(registry.op("acme.op", "").input("x")); }), plugin,
        R"("y" cannot be added later)");
  }
}

}  // namespace
}  // namespace tenon::test
