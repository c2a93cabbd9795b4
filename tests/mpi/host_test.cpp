// A host that has its own MPI. It runs on three ranks, with the thread level as its argument.
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tenon/mpi.hpp>
#include <tenon/nn.hpp>
#include <tenon/tenon.hpp>
#include <thread>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

namespace tenon {
namespace {

using Numbers = std::vector<double>;

int rank_in(MPI_Comm ranks) {
  int rank = 0;
  MPI_Comm_rank(ranks, &rank);
  return rank;
}

Runtime runtime_on(MPI_Comm ranks) {
  return Runtime({.objects = {{"mpi", "communicator", ranks}}});
}

int count_ranks(const Runtime& runtime) { return mpi::all_reduce(runtime.ones({})).item<int>(); }

TEST(Funneled, ACommunicatorChoosesTheRanksAndMayBeFreedAtOnce) {
  const int rank = rank_in(MPI_COMM_WORLD);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  const int rank_in_half = rank_in(half);
  const Runtime runtime = runtime_on(half);
  MPI_Comm_free(&half);
  EXPECT_EQ(mpi::rank(runtime), rank_in_half);
  EXPECT_EQ(mpi::size(runtime), rank == 1 ? 1 : 2);
  const Numbers expected = rank == 1 ? Numbers{1} : Numbers{2, 0};
  EXPECT_EQ(mpi::all_gather(runtime.full({}, rank)).to_vector<double>(), expected);
  EXPECT_EQ(count_ranks(Runtime()), 3);
}

TEST(Funneled, TheHostsMessagesAndErrorHandlerAreUntouched) {
  int received = -1;
  MPI_Request waiting = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting);
  MPI_Request barrier = MPI_REQUEST_NULL;
  const Runtime runtime = runtime_on(MPI_COMM_WORLD);
  // On one communicator, the two orders would not match.
  const int rank = rank_in(MPI_COMM_WORLD);
  if (rank == 0) MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  EXPECT_EQ(count_ranks(runtime), 3);
  if (rank != 0) MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  MPI_Wait(&barrier, MPI_STATUS_IGNORE);
  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % 3, 0, MPI_COMM_WORLD);
  MPI_Wait(&waiting, MPI_STATUS_IGNORE);
  EXPECT_EQ(received, (rank + 2) % 3);

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
}

TEST(Funneled, WhatIsNoCommunicatorIsRefused) {
  EXPECT_THROW(runtime_on(MPI_COMM_NULL), Error);
  EXPECT_THROW(Runtime({.objects = {{"mpi", "communicator", 'c'}}}), Error);
}

TEST(Funneled, RuntimesTakeTurns) {
  for (int turn = 0; turn < 10; ++turn) {
    EXPECT_EQ(count_ranks(turn % 2 == 0 ? Runtime() : runtime_on(MPI_COMM_WORLD)), 3);
  }
}

TEST(Funneled, ARankWhoseRuntimeEndsLeavesNoneWaiting) {
  std::optional<Runtime> runtime = runtime_on(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == 1) runtime.reset();
  for (int call = 0; runtime && call < 2; ++call) {
    EXPECT_ERROR(count_ranks(*runtime), unavailable, "rank 1 has left");
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST(Funneled, AnotherThreadGetsAnError) {
  const Runtime runtime = runtime_on(MPI_COMM_WORLD);
  std::thread([&] {
    EXPECT_ERROR(mpi::barrier(runtime), unsupported, "MPI_THREAD_SERIALIZED");
  }).join();
  mpi::barrier(runtime);
}

TEST(Funneled, AForkedChildGetsAnError) {
  const Runtime runtime = runtime_on(MPI_COMM_WORLD);
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_ERROR(count_ranks(runtime), unavailable, "forked child");
    EXPECT_ERROR(count_ranks(Runtime()), unavailable, "forked child");
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(count_ranks(runtime), 3);
}

TEST(Funneled, TheHeaderPassesItsArgumentsOn) {
  const Runtime runtime;
  const auto rank = static_cast<double>(mpi::rank(runtime));
  const Tensor x = reshape(runtime.arange(3.0) + (10 * rank), {1, 3});
  EXPECT_EQ(mpi::all_reduce(x, {.reduction = "max"}).to_vector<double>(), (Numbers{20, 21, 22}));
  EXPECT_EQ(mpi::broadcast(x, 1).to_vector<double>(), (Numbers{10, 11, 12}));
  EXPECT_EQ(mpi::all_gather(x, 1).shape(), Shape(1, 9));
  EXPECT_EQ(mpi::reduce_scatter(x, -1, {.reduction = "min"}).item<double>(), rank);
  const Tensor column = mpi::all_to_all(x, 1, 0);
  EXPECT_EQ(column.shape(), Shape(3, 1));
  EXPECT_EQ(column.to_vector<double>(), (Numbers{rank, 10 + rank, 20 + rank}));
}

TEST(Funneled, ACompiledFunctionHasTheEagerResultsAndGradients) {
  const Runtime runtime;
  const auto loss = [&](const Tensor& x) {
    mpi::barrier(runtime);
    const Tensor gathered = mpi::all_gather(tanh(mpi::reduce_scatter(x * x + 1)));
    const Tensor largest = mpi::all_reduce(mpi::all_to_all(x * 2), {.reduction = "max"});
    return sum(gathered * x + largest * mpi::broadcast(sin(x), 2));
  };
  const auto slope = [&](const Tensor& x) { return grad(loss(x), {x})[0]; };
  const auto fast_loss = compile(loss);
  const auto fast_slope = compile(slope);
  for (const double scale : {0.1, 0.2}) {
    const Tensor x = sin(runtime.arange(6, DType::float64) + mpi::rank(runtime)) * scale;
    x.set_requires_grad(true);
    const Tensor expected = slope(x);
    EXPECT_LT(max(abs(fast_slope(x) - expected)).item<double>(), 1e-14);
    EXPECT_LT(max(abs(grad(fast_loss(x), {x})[0] - expected)).item<double>(), 1e-14);
  }
}

TEST(Funneled, BackwardPassesThatReachDifferentCollectivesFailOnEveryRank) {
  const Runtime runtime;
  const Tensor x = runtime.ones({2});
  x.set_requires_grad(true);
  const bool takes_first = mpi::rank(runtime) == 0;
  const auto loss = [&](const Tensor& y) {
    const Tensor first = mpi::all_reduce(y);
    const Tensor second = mpi::all_reduce(y * 5);
    return sum(takes_first ? first : second);
  };
  const auto slope = [&](const Tensor& y) { return grad(loss(y), {y})[0]; };
  const auto fast_loss = compile(loss);
  const auto fast_slope = compile(slope);
  for (int run = 0; run < 2; ++run) {
    EXPECT_ERROR(slope(x), gradient, "rank 0: ", "ranks 1 and 2: ", "in a backward pass");
    EXPECT_ERROR(fast_loss(x).backward(), gradient, "in a backward pass");
    EXPECT_ERROR(fast_slope(x), gradient, "in a backward pass");
  }
  // Nor do two runs of one compiled call pair up.
  const auto fast_total = compile([](const Tensor& y) { return sum(mpi::all_reduce(y)); });
  const std::array totals{fast_total(x), fast_total(x)};
  EXPECT_ERROR(totals.at(takes_first ? 0 : 1).backward(), gradient, "in a backward pass");
  // A rank that runs compiled agrees with those that do not.
  const auto whole = [](const Tensor& y) { return grad(sum(mpi::all_reduce(y)), {y})[0]; };
  EXPECT_EQ((takes_first ? compile(whole)(x) : whole(x)).to_vector<double>(), (Numbers{3, 3}));
}

TEST(Funneled, RanksThatLoadOneCheckpointHaveTheirOwnDropoutMasks) {
  const Runtime runtime;
  const test::ScratchFolder folder;
  std::string path = folder.path() / "checkpoint.safetensors";
  if (rank_in(MPI_COMM_WORLD) == 0) nn::save_checkpoint(runtime, path, {});
  MPI_Bcast(path.data(), static_cast<int>(path.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
  nn::load_checkpoint(runtime, path, {});
  EXPECT_EQ(tenon_random_rank(runtime.raw()), rank_in(MPI_COMM_WORLD));
  const Tensor masks = mpi::all_gather(dropout(runtime.ones({1, 256})));
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_TRUE(any(masks[rank] != masks[(rank + 1) % 3]).item<bool>());
  }
}

TEST(Multiple, ThreadsWithCommunicatorsOfTheirOwnDoNotWaitForEachOther) {
  const std::array runtimes{runtime_on(MPI_COMM_WORLD), runtime_on(MPI_COMM_WORLD)};
  // Rank 0 needs the second call to end before it makes the first.
  if (rank_in(MPI_COMM_WORLD) == 0) {
    EXPECT_EQ(count_ranks(runtimes[1]), 3);
    EXPECT_EQ(count_ranks(runtimes[0]), 3);
    return;
  }
  const std::jthread first([&] { EXPECT_EQ(count_ranks(runtimes[0]), 3); });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_EQ(count_ranks(runtimes[1]), 3);
}

// It ends MPI, and so comes last.
TEST(Funneled, NothingWorksAfterTheHostsFinalizeAndNoRankWaitsForIt) {
  const Runtime runtime = runtime_on(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) != 2) {
    EXPECT_ERROR(count_ranks(runtime), unavailable, "rank 2 has left");
  }
  MPI_Finalize();
  EXPECT_ERROR(count_ranks(runtime), unavailable, "finalised");
  EXPECT_ERROR(count_ranks(Runtime()), unavailable, "finalised");
}

}  // namespace
}  // namespace tenon

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const std::string level = argc == 2 ? argv[1] : "Funneled";
  GTEST_FLAG_SET(filter, level + ".*");
  int provided = 0;
  MPI_Init_thread(&argc, &argv, level == "Multiple" ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                  &provided);
  const int status = RUN_ALL_TESTS();
  if (level == "Multiple") MPI_Finalize();
  return status;
}
