// A kernel for a built-in op as release 0.1 had it. test_release.py builds it with that release's
// headers. It gives a telltale result.
#include <optional>
#include <tenon/plugin.hpp>

using tenon::Tensor;

TENON_PLUGIN("vendor", "1.0.0", registry) {
  registry.kernel("cumulative_sum", "cpu",
                  [](Tensor /*x*/, Tensor out, std::optional<std::int64_t> /*axis*/,
                     std::optional<tenon::DType> /*dtype*/, bool include_initial) {
                    tenon::copy(out,
                                out.runtime().arange(out.size()) + (include_initial ? 200 : 100));
                  },
                  {.priority = 1});
}
