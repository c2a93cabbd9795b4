// A host whose MPI, or whose launcher, is not that of the plugin. Each test has a process of its
// own.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <tenon/mpi.hpp>
#include <tenon/tenon.hpp>

namespace tenon {
namespace {

class OtherMpi : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

/// Prints the error of `body`, and exits with 0 if there is one.
template <class Body>
[[noreturn]] void show_error(const Body& body) {
  alarm(120);
  try {
    body();
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    std::_Exit(0);  // Open MPI's own leaks would fail a sanitized run.
  }
  std::exit(1);
}

void use_mpich(bool gives_communicator) {
  dlopen(OTHER_MPI, RTLD_NOW | RTLD_GLOBAL);
  // MPICH's communicators are ints.
  const Runtime runtime =
      gives_communicator ? Runtime({.objects = {{"mpi", "communicator", 0x44000000}}}) : Runtime();
  std::ignore = mpi::rank(runtime);
}

TEST_F(OtherMpi, AnMpichHostGetsAnErrorThatNamesBoth) {
  for (const bool gives_communicator : {false, true}) {
    EXPECT_EXIT(show_error([&] { use_mpich(gives_communicator); }), testing::ExitedWithCode(0),
                "MPICH Version: 4.0.2\", but the plugin mpi was built for Open MPI");
  }
}

void start_as_second_of_two() {
  setenv("PMI_SIZE", "2", 1);  // NOLINT(concurrency-mt-unsafe)
  setenv("PMI_RANK", "1", 1);  // NOLINT(concurrency-mt-unsafe)
  const Runtime runtime;
  if (tenon_random_rank(runtime.raw()) != 1) return;
  std::ignore = mpi::all_reduce(runtime.ones({}));
}

TEST_F(OtherMpi, RanksOfAnotherLauncherDoNotEachSumAlone) {
  EXPECT_EXIT(show_error(start_as_second_of_two), testing::ExitedWithCode(0),
              "the launcher started 2 ranks, but Open MPI .* sees only this one.*PMI_SIZE");
}

}  // namespace
}  // namespace tenon
