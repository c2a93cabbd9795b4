// The op "test.launch", which runs any source text, so that tests can write kernels in Python,
// and elementwise ops with steps of their own.
#include <array>
#include <tenon/plugin/registry.hpp>

using tenon::Tensor;

TENON_PLUGIN("text", "1", registry) {
  registry.op("test.launch", "Runs `void run(const int* x, int* y, long count)` into a y like x.")
      .input("x")
      .attribute("source", std::string())
      .attribute("blocks", 1)
      .attribute("threads", 64)
      .attribute("leak_host_pointer", false)
      .shape([](const tenon::TensorSpec& x) { return x; })
      .kernel("gpu", [](tenon::Context context, Tensor x, Tensor y, std::string source,
                        std::int64_t blocks, std::int64_t threads, bool leak) {
        static const std::array<int, 64> on_host{};
        const void* input = leak ? on_host.data() : x.raw()->data;
        context.launch(
            {.source = std::move(source), .function = "run", .blocks = blocks, .threads = threads},
            input, y.raw()->data, x.size());
      });

  registry.op("test.step", "x * scale + shift, or its negative.")
      .input("x")
      .attribute("negate", false)
      .attribute("scale", 1.0)
      .attribute("shift", 0)
      .gpu_source(R"(
        template <class T>
        TENON_DEVICE auto apply(T x, bool negate, double scale, int64 shift) {
          return (negate ? -1 : 1) * (x * scale + shift);
        })",
                  {.dtypes = tenon::DType::float32});

  registry.op("test.labelled_step", "Has an attribute that source text cannot take.")
      .input("x")
      .attribute("label", std::string())
      .gpu_source("template <class T> TENON_DEVICE T apply(T x) { return x; }");
}
