// The op "test.launch", which runs any source text, so that tests can write kernels in Python.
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
        context.launch({.source = source, .function = "run", .blocks = blocks, .threads = threads},
                       input, y.raw()->data, x.size());
      });
}
