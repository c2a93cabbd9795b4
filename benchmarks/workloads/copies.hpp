// Large copies into an existing tensor: casts, permutations, and both at once.
#pragma once

#include <array>
#include <complex>
#include <string>
#include <tenon/cast.hpp>

#include "harness.hpp"
#include "workloads/permutations.hpp"

namespace tenon::bench {

/// Where the source has the element for one of the result.
inline std::int64_t source_index(const Permutation& permutation, std::int64_t index) {
  const auto& [shape, axes] = permutation;
  Sizes position(shape.size());
  for (std::size_t i = axes.size(); i-- > 0;) {
    position[axes[i]] = index % shape[axes[i]];
    index /= shape[axes[i]];
  }
  for (std::size_t i = 0; i < shape.size(); ++i) index = index * shape[i] + position[i];
  return index;
}

template <class Library>
Work copy_work(const Permutation& permutation, DType from, DType to) {
  const auto stored = random_tensor<Library>(permutation.shape, from);
  const auto source = Library::permute(stored, permutation.axes);
  Sizes shape;
  for (const std::int64_t axis : permutation.axes) shape.push_back(permutation.shape[axis]);
  auto out = Library::empty(shape, to);
  const std::int64_t count = product(shape);
  const auto expected = [=](std::int64_t index) {
    const auto value = element_at(Library::data(stored), from, source_index(permutation, index));
    // Tenon saturates here, and libtorch wraps.
    if (dtypes::unsigned_integer.contains(to) && value.real() <= -1) {
      return element_at(Library::data(out), to, index);
    }
    // Through memory, because GCC 12 drops a complex number's round trip through float.
    std::complex<double> result;
    for_each_type([&]<class T>() {
      const T element = cast<T>(value);
      if (to == dtype_of<T>) result = element_at(&element, to, 0);
    });
    return result;
  };
  // libtorch rounds twice on the way to 16 bits.
  const double tolerance = to != from && element_size(to) == 2 ? 5e-3 : 0;
  return {.run = [=]() mutable { Library::copy(out, source); },
          .check = [=] { return matches(Library::data(out), to, count, tolerance, expected); },
          .bytes = count * (element_size(from) + element_size(to))};
}

inline std::string joined(const Sizes& sizes, const char* separator) {
  std::string text;
  for (const std::int64_t size : sizes) {
    text.append(text.empty() ? "" : separator).append(std::to_string(size));
  }
  return text;
}

template <class Library>
void add_copies() {
  // libtorch's side does not link libtenon, which knows the names.
  const std::array<std::string, all_dtypes.size()> names{
      "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
      "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  const auto pair_name = [&](DType from, DType to) {
    return names[static_cast<std::size_t>(from)] + "/" + names[static_cast<std::size_t>(to)];
  };
  const auto add = [](const std::string& name, const Permutation& permutation, DType from,
                      DType to) {
    add_workload(name, [=] { return copy_work<Library>(permutation, from, to); });
  };
  const auto add_permuted = [&](const std::string& group, const Permutation& permutation,
                                DType from = DType::float32, DType to = DType::float32) {
    const std::string layout = joined(permutation.shape, "x") + "/" + joined(permutation.axes, "");
    add("permute/" + group + "/" + layout + "/" + pair_name(from, to), permutation, from, to);
  };

  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      const std::int64_t count = (128 << 20) / (element_size(from) + element_size(to));
      add("cast/" + pair_name(from, to), {{count}, {0}}, from, to);
    }
  }
  for (const Permutation& permutation : listed_permutations()) add_permuted("listed", permutation);
  for (const Permutation& permutation : random_permutations(12))
    add_permuted("random", permutation);
  add_permuted("narrowing", {{4096, 4096}, {1, 0}}, DType::float32, DType::bfloat16);
  add_permuted("planes", {{256, 224, 224, 3}, {0, 3, 1, 2}}, DType::uint8, DType::float32);
  add_permuted("pixels", {{256, 3, 224, 224}, {0, 2, 3, 1}}, DType::float32, DType::uint8);
  add_permuted("sizes", {{8191, 8209}, {1, 0}}, DType::uint8, DType::uint8);
  add_permuted("sizes", {{5791, 5801}, {1, 0}}, DType::float16, DType::float16);
  add_permuted("sizes", {{2897, 2903}, {1, 0}}, DType::float64, DType::float64);
  add_permuted("sizes", {{2053, 2063}, {1, 0}}, DType::complex128, DType::complex128);
}

}  // namespace tenon::bench
