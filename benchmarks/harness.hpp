// What a workload is, and the helpers for its data.
//
// A workload is written once, as a template over a library. tenon.cpp and libtorch.cpp each make a
// program of them all, and report.py pairs the results by name.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tenon/traits.hpp>
#include <vector>

namespace tenon::bench {

using Sizes = std::vector<std::int64_t>;

/// A workload whose data is ready.
struct Work {
  /// What is timed.
  std::function<void()> run;
  /// Whether the result of one run is right.
  std::function<bool()> check;
  /// Read plus written by one run, if it is compared with memcpy.
  std::int64_t bytes = 0;
  /// Those of one run, if it is compared with their limit.
  std::int64_t multiply_adds = 0;
  /// The time of one run is reported for each of this many ops.
  std::int64_t ops = 1;
  /// What follows each run without being timed, if anything.
  std::function<void()> settle{};
};

/// `prepare` runs only if the name is selected. Its data is freed before the next one's is made.
void add_workload(const std::string& name, const std::function<Work()>& prepare);

/// Runs the workloads as Google Benchmark's flags say. With `--take_turns`, it stops itself before
/// each one, and needs a SIGCONT. Returns the exit status.
int run_workloads(int argc, char** argv, int thread_count);

std::int64_t product(const Sizes& sizes);

/// `size_of` for a program that does not link libtenon.
std::int64_t element_size(DType dtype);

/// Fills `count` elements with seeded random numbers: from 1/2 to 2 in magnitude if they are
/// floating, and from 0 to 100 if not.
void fill_random(void* elements, DType dtype, std::int64_t count);

/// One element, converted.
std::complex<double> element_at(const void* elements, DType dtype, std::int64_t index);

/// Whether a seeded sample of `count` elements, with the first and the last, is as `expected` says
/// for each index, within `tolerance` times (1 + its magnitude).
bool matches(const void* elements, DType dtype, std::int64_t count, double tolerance,
             const std::function<std::complex<double>(std::int64_t)>& expected);

/// A row-major tensor of random numbers.
template <class Library>
typename Library::Tensor random_tensor(const Sizes& shape, DType dtype = DType::float32) {
  auto tensor = Library::empty(shape, dtype);
  fill_random(Library::data(tensor), dtype, product(shape));
  return tensor;
}

}  // namespace tenon::bench
