// Under mpirun: all_reduce in turns with a bare MPI_Allreduce. Prints "SIDE WORKLOAD SECONDS"
// lines.
#include <mpi.h>

#include <algorithm>
#include <iostream>
#include <tenon/mpi.hpp>
#include <tenon/ops/operators.hpp>
#include <tenon/ops/random.hpp>
#include <tenon/ops/reductions.hpp>

namespace {

using tenon::Tensor;

/// For one call, on the slowest rank.
template <class Work>
double seconds_of(const Work& work, int calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int call = 0; call < calls; ++call) work();
  double seconds = (MPI_Wtime() - start) / calls;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

void measure(const tenon::Runtime& runtime, const char* name, int count, int calls) {
  const auto rank = static_cast<std::uint64_t>(tenon::mpi::rank(runtime));
  const Tensor x = uniform(runtime, {count}, 0, 1, {.seed = rank});
  const Tensor bare_sum = runtime.empty({count});
  const auto* input = x.data<const float>();
  auto* output = bare_sum.data<float>();
  const auto bare = [&] {
    MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  };
  const auto own = [&] { return tenon::mpi::all_reduce(x); };
  bare();
  if (max(abs(own() - bare_sum)).item<double>() > 1e-5) {
    throw std::runtime_error(std::string(name) + ": the sums differ");
  }
  double best_own = 1e9;
  double best_bare = 1e9;
  for (int repetition = 0; repetition < 5; ++repetition) {
    best_own = std::min(best_own, seconds_of(own, calls));
    best_bare = std::min(best_bare, seconds_of(bare, calls));
  }
  if (rank != 0) return;
  std::cout << "tenon " << name << ' ' << best_own << "\nmpi " << name << ' ' << best_bare << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const auto runtime = tenon::Runtime::from_json(R"({"plugins": {"mpi": {"share_node": true}}})");
  measure(runtime, "all_reduce/large", 32 << 20, 1);
  measure(runtime, "all_reduce/medium", 256 << 10, 10);
  measure(runtime, "all_reduce/small", 1, 100);
  MPI_Finalize();
}
