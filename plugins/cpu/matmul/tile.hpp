// The register tile of matrix products and of convolutions. It is included once for each target,
// after vector/each_target.hpp.
#include "matmul/registers.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Six real rows of sums, a row of the right side and a left element fill 15 of 16 registers, or 29
/// of 32.
constexpr int real_tile_rows = 6;
constexpr int tile_vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// Sums of outer products. Each row is a Run.
template <class R, int rows, int parts = 1>
struct RegisterTile {
  Sums<R, parts> sums[rows];

  TENON_INLINE void clear() { TENON_UNROLL for (int i = 0; i < rows; ++i) sums[i].clear(); }

  /// One step in depth. `left(i)` gives the address of row i's element, or a Run if each column has
  /// its own.
  TENON_INLINE void add(const auto& left, const R& right) {
    TENON_UNROLL for (int i = 0; i < rows; ++i) sums[i].add(left(i), right);
  }
};

/// The last two strips share their rows, as a thin one would wait on its few sums.
constexpr std::int64_t next_strip_rows(std::int64_t rest, std::int64_t most) {
  return rest <= most ? rest : std::min((rest + 1) / 2, most);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
