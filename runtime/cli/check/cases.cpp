// The calls on which an op is tried: its samples, and variations of their shapes and values.
#include "cases.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace tenon::cli {
namespace {

/// Primes, so that no vector or tile divides them.
constexpr std::int64_t medium_size = 67;
constexpr std::int64_t large_size = 8209;
constexpr std::int64_t most_elements = 70'000;

bool has_matrices(const OpSample& sample) {
  return !sample.inputs.empty() && (sample.diagonal != 0 || sample.hermitian);
}

Case make_case(const Op& op, Case::Kind kind, std::size_t index, const OpSample& sample,
               DType dtype, std::uint64_t draw = 0) {
  Case made{kind, index, {}, sample.attributes};
  for (const OpSample::Input& input : sample.inputs) {
    made.inputs.push_back(random_values(input.dtype.value_or(dtype), input.shape, input.low,
                                        input.high,
                                        (draw << 32) + (index * 64) + made.inputs.size()));
  }
  if (has_matrices(sample)) {
    made.inputs.front() = as_matrices(made.inputs.front(), sample.diagonal, sample.hermitian);
  }
  if (!op.dtype_attribute.empty() &&
      std::ranges::count(made.attributes, op.dtype_attribute, &Attribute::name) == 0) {
    made.attributes.emplace_back(op.dtype_attribute, dtype);
  }
  return made;
}

/// Sizes that are equal in a sample change together, which keeps most calls valid.
std::vector<OpSample> resizings(const OpSample& sample, bool with_large) {
  std::set<std::int64_t> sizes;
  for (const auto& input : sample.inputs) sizes.insert(input.shape.begin(), input.shape.end());
  std::vector<OpSample> results;
  for (const std::int64_t size : sizes) {
    for (const std::int64_t other : {std::int64_t{0}, std::int64_t{1}, medium_size, large_size}) {
      if (size < 2 || (other == large_size && !with_large)) continue;
      OpSample resized = sample;
      bool fits = true;
      for (auto& input : resized.inputs) {
        std::ranges::replace(input.shape, size, other);
        double count = 1;
        for (const std::int64_t length : input.shape) count *= static_cast<double>(length);
        fits = fits && count <= most_elements;
      }
      if (fits) results.push_back(resized);
    }
  }
  if (!sizes.empty()) {
    for (auto& input : results.emplace_back(sample).inputs) input.shape = {};
  }
  return results;
}

/// Neighbouring inputs meet in every pair of the pool's values.
Case every_pair(Case varied, Case::Kind kind, const Values& pool) {
  varied.kind = kind;
  const Shape shape{varied.inputs.size() > 1 ? pool.count() : 2, pool.count()};
  for (std::size_t i = 0; i < varied.inputs.size(); ++i) {
    Values& input = varied.inputs[i];
    input = input.dtype == pool.dtype ? cycled(pool, shape, i % 2 == 0 ? 1 : pool.count())
                                      : cycled(input, shape);
  }
  return varied;
}

/// One element of each input is the pool's. More would soon make every result NaN.
Case one_in_each(Case varied, Case::Kind kind, const Values& pool, std::size_t member) {
  varied.kind = kind;
  for (Values& input : varied.inputs) {
    if (input.dtype != pool.dtype || input.count() == 0) continue;
    std::copy_n(pool.at(member), size_of(pool.dtype), input.at(member % input.count()));
  }
  return varied;
}

void add_other_values(std::vector<Case>& cases, const Op& op, const Case& declared, DType dtype) {
  // A batch may repeat its matrices, but a matrix that repeats its rows is singular.
  if (!has_matrices(op.samples[declared.sample]) || declared.inputs.front().shape.size() > 2) {
    Case& repeated = cases.emplace_back(declared);
    repeated.kind = Case::equal_rows;
    for (Values& input : repeated.inputs) input = with_equal_rows(input);
  }

  const Values specials = special_values(dtype);
  const Values edges = edge_values(dtype);
  if (op.elementwise) {
    cases.push_back(every_pair(declared, Case::special, specials));
    cases.push_back(every_pair(declared, Case::edge, edges));
    return;
  }
  // Which of a transform's results an infinity or a NaN reaches depends on the library's algorithm.
  const bool is_transform = std::ranges::any_of(
      std::array{"dft", "fft", "fftn"}, [&](const char* end) { return op.name.ends_with(end); });
  for (std::size_t i = 0; i < specials.count() && !is_transform; ++i) {
    cases.push_back(one_in_each(declared, Case::special, specials, i));
  }
  // Whether huge floating numbers overflow depends on the order of the arithmetic, which is free.
  if (dtypes::inexact.contains(dtype)) return;
  Case& whole = cases.emplace_back(declared);
  whole.kind = Case::edge;
  for (Values& input : whole.inputs) {
    if (input.dtype == dtype) input = cycled(edges, input.shape);
  }
}

}  // namespace

std::string Case::text() const {
  constexpr const char* kinds[] = {"", " resized", " with equal rows", " with special values",
                                   " with edge values"};
  std::string result = "sample " + std::to_string(sample) + kinds[kind];
  for (const Values& input : inputs) {
    result += (&input == inputs.data() ? ", " : " and ") + to_string(input.shape);
  }
  return result;
}

Case declared_case(const Op& op, std::size_t sample, DType dtype) {
  return make_case(op, Case::declared, sample, op.samples[sample], dtype);
}

std::vector<Case> ordinary_cases(const Op& op, DType dtype, std::uint64_t draw) {
  std::vector<Case> cases;
  cases.reserve(op.samples.size());
  for (std::size_t i = 0; i < op.samples.size(); ++i) {
    cases.push_back(make_case(op, Case::declared, i, op.samples[i], dtype, draw));
  }
  for (std::size_t i = 0; i < op.samples.size(); ++i) {
    for (const OpSample& resized : resizings(op.samples[i], i == 0)) {
      cases.push_back(make_case(op, Case::resized, i, resized, dtype, draw));
    }
  }
  return cases;
}

std::vector<Case> cases_of(const Op& op, DType dtype) {
  std::vector<Case> cases = ordinary_cases(op, dtype);
  for (std::size_t i = 0; i < op.samples.size(); ++i) {
    if (!op.samples[i].inputs.empty())
      add_other_values(cases, op, declared_case(op, i, dtype), dtype);
  }
  return cases;
}

}  // namespace tenon::cli
