// Checks the copies between two devices, for every pair of dtypes and layouts, against tenon::cast.
#include <fmt/format.h>

#include "checks.hpp"

namespace tenon::cli {
namespace {

class Copies {
 public:
  Copies(Row& row, Place source, Place target, DType target_dtype)
      : row_(row), source_(std::move(source)), target_(std::move(target)), dtype_(target_dtype) {}

  /// Contiguous targets go first: there an overrun meets guard bytes, and not a temporary's end.
  void every_layout(const Values& values) {
    const Values expected = converted(values, dtype_);
    for (const Layout to : writable_layouts) {
      for (const Layout from : writable_layouts) run(values, expected, from, to);
      run(with_equal_rows(values), with_equal_rows(expected), Layout::broadcast, to);
    }
  }

  void plain_and_transposed(const Values& values) {
    const Values expected = converted(values, dtype_);
    for (const Layout from : {Layout::contiguous, Layout::transposed}) {
      run(values, expected, from, Layout::contiguous);
    }
  }

 private:
  void run(const Values& values, const Values& expected, Layout from, Layout to) {
    ++row_.cases;
    within(fmt::format("{}, {} to {}", to_string(values.shape), name_of(from), name_of(to)), [&] {
      const Guarded source(source_, values, from);
      const Guarded target(target_, dtype_, values.shape, to, Guarded::Fill::target);
      copy(target.tensor(), source.tensor());
      const Values actual = target.read("the target");
      source.expect_unchanged("the source");
      if (const auto at = first_difference(actual, expected)) {
        throw Fault(fmt::format("element {} is {}, but {} converts to {}", actual.index_text(*at),
                                actual.element_text(*at), values.element_text(*at),
                                expected.element_text(*at)));
      }
    });
  }

  Row& row_;
  Place source_;
  Place target_;
  DType dtype_;
};

}  // namespace

void check_copy_service(Row& row, const Subject& subject, const Device& source,
                        const Device& target) {
  const auto copy_all_pairs = [&] {
    for (const DType from : subject.enabled(dtypes::all)) {
      for (const DType to : subject.enabled(dtypes::all)) {
        Copies(row, {subject.runtime, source}, {subject.runtime, target}, to)
            .plain_and_transposed(Values(from, {67, 131}));
      }
    }
  };
  const auto is_its_row = [&](const ProfileRow& own) {
    return own.name == "copy" && own.source == source && own.device == target;
  };
  if (subject.count_served(copy_all_pairs, is_its_row) == 0) {
    throw Fault("the plugin has a handler for these copies, but served none of them");
  }
}

void check_copies(Row& row, const Subject& subject, const Device& source, const Device& target) {
  const auto check_pair = [&](DType from, DType to) {
    // The first shape holds every edge value, and the last two span tiles and threads.
    const Values edges = edge_values(from);
    row.group(to_string(from) + " to " + to_string(to), [&] {
      Copies copies(row, {subject.runtime, source}, {subject.runtime, target}, to);
      copies.every_layout(cycled(edges, {3, 4, 19}));
      copies.plain_and_transposed(random_values(from, {}, 1, 100, 0));
      copies.plain_and_transposed(Values(from, {3, 0}));
      copies.plain_and_transposed(cycled(edges, {67, 131}));
      if (from != to) return;
      copies.plain_and_transposed(cycled(random_values(from, {1009}, -100, 100, 0), {521, 523}));
    });
  };
  // Casts may go through temporaries without guard bytes, so plain copies must pass first.
  const std::vector<DType> enabled = subject.enabled(dtypes::all);
  for (const DType dtype : enabled) check_pair(dtype, dtype);
  if (!row.faults.empty()) return;
  for (const DType from : enabled) {
    for (const DType to : enabled) {
      if (from != to) check_pair(from, to);
    }
  }
}

}  // namespace tenon::cli
