// Elements in plain host memory, made, converted and compared without the code under test.
#pragma once

#include <cstddef>
#include <tenon/ops/comparison.hpp>
#include <vector>

namespace tenon::cli {

std::int64_t count_of(const Shape& shape);

/// The elements of a tensor, in row-major order.
struct Values {
  /// Zeros.
  Values(DType element_dtype, const Shape& sizes);

  [[nodiscard]] std::size_t count() const { return bytes.size() / size_of(dtype); }
  [[nodiscard]] std::byte* at(std::size_t i) { return bytes.data() + (i * size_of(dtype)); }
  [[nodiscard]] const std::byte* at(std::size_t i) const {
    return bytes.data() + (i * size_of(dtype));
  }
  [[nodiscard]] bool has_bytes_of(const Values& other) const;
  /// As in "(0, 2)".
  [[nodiscard]] std::string index_text(std::size_t i) const;
  [[nodiscard]] std::string element_text(std::size_t i) const;

  DType dtype;
  Shape shape;
  std::vector<std::byte> bytes;
};

/// Each element through tenon::cast.
Values converted(const Values& values, DType dtype);

/// Numbers from `low` to `high`, as far as the dtype has them. A seed always gives the same.
Values random_values(DType dtype, const Shape& shape, double low, double high, std::uint64_t seed);

/// Zeros, ones, infinities and NaN: what every width of a kind holds alike.
Values special_values(DType dtype);
/// Those, and the limits, ties and subnormals of every dtype, as far as this one holds them.
Values edge_values(DType dtype);

/// Fills a shape with `pool`, over and over, staying on each element for `run` places.
Values cycled(const Values& pool, const Shape& shape, std::size_t run = 1);

/// The same first row in every row, as a broadcast view can show it.
Values with_equal_rows(Values values);

/// Adds `diagonal` to that of each matrix, and makes square ones `hermitian` from their lower
/// triangles.
Values as_matrices(const Values& values, double diagonal, bool hermitian);

/// The largest finite magnitude.
double magnitude(const Values& values);

struct Likeness {
  /// Without one, elements must be identical, but for the bits of a NaN or of a true bool.
  std::optional<Tolerance> tolerance{};
  /// Whether, within a tolerance, 0 still differs from -0.
  bool signed_zeros = false;
};

/// The first element at which values of one dtype and shape differ.
std::optional<std::size_t> first_difference(const Values& actual, const Values& expected,
                                            const Likeness& likeness = {});

}  // namespace tenon::cli
