// The permutations that are benchmarked: a published list, and seeded ones of the same kind.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

/// A row-major source, and the axes given to permute_dims.
struct Permutation {
  Sizes shape;
  Sizes axes;
};

/// About 200 MB of float32 each. From the benchmark of HPTT (Springer, Su and Bientinesi, arXiv
/// 1704.04374), restated for row-major tensors.
inline std::vector<Permutation> listed_permutations() {
  return {
      {{1216, 43408}, {1, 0}},
      {{43408, 1216}, {1, 0}},
      {{384, 384, 368}, {1, 0, 2}},
      {{2307, 64, 368}, {1, 0, 2}},
      {{355, 384, 384}, {0, 2, 1}},
      {{59, 384, 2320}, {0, 2, 1}},
      {{384, 59, 2320}, {2, 1, 0}},
      {{2320, 59, 384}, {2, 1, 0}},
      {{96, 75, 96, 80}, {2, 1, 0, 3}},
      {{582, 75, 16, 80}, {2, 1, 0, 3}},
      {{75, 96, 75, 96}, {3, 0, 2, 1}},
      {{75, 96, 12, 608}, {3, 0, 2, 1}},
      {{75, 96, 12, 608}, {2, 0, 3, 1}},
      {{75, 608, 12, 96}, {2, 0, 3, 1}},
      {{75, 75, 96, 96}, {1, 0, 3, 2}},
      {{75, 12, 608, 96}, {1, 0, 3, 2}},
      {{96, 75, 75, 96}, {3, 2, 1, 0}},
      {{96, 75, 12, 608}, {3, 2, 1, 0}},
      {{48, 28, 28, 8, 176}, {1, 3, 2, 0, 4}},
      {{298, 28, 28, 8, 32}, {1, 3, 2, 0, 4}},
      {{28, 48, 28, 28, 48}, {4, 0, 3, 2, 1}},
      {{28, 352, 28, 4, 48}, {4, 0, 3, 2, 1}},
      {{28, 28, 48, 28, 48}, {1, 3, 0, 4, 2}},
      {{28, 28, 48, 4, 352}, {1, 3, 0, 4, 2}},
      {{28, 28, 4, 48, 352}, {2, 0, 4, 1, 3}},
      {{28, 28, 4, 352, 48}, {2, 0, 4, 1, 3}},
      {{48, 28, 28, 28, 48}, {4, 3, 2, 1, 0}},
      {{352, 28, 28, 4, 48}, {4, 3, 2, 1, 0}},
      {{15, 15, 32, 15, 32, 16}, {4, 1, 0, 3, 2, 5}},
      {{15, 15, 32, 15, 10, 48}, {4, 1, 0, 3, 2, 5}},
      {{15, 15, 32, 15, 5, 112}, {1, 4, 0, 5, 3, 2}},
      {{15, 15, 112, 15, 5, 32}, {1, 4, 0, 5, 3, 2}},
      {{15, 15, 15, 32, 15, 32}, {2, 0, 4, 1, 5, 3}},
      {{15, 15, 15, 112, 5, 32}, {2, 0, 4, 1, 5, 3}},
      {{15, 15, 32, 15, 15, 32}, {1, 5, 4, 0, 3, 2}},
      {{15, 15, 32, 15, 5, 112}, {1, 5, 4, 0, 3, 2}},
      {{32, 15, 15, 15, 5, 112}, {5, 4, 3, 2, 1, 0}},
      {{112, 15, 15, 15, 5, 32}, {5, 4, 3, 2, 1, 0}},
  };
}

/// Two to seven axes, and about as many elements. Unlike the listed ones, their rows seldom start
/// on a cache line.
inline std::vector<Permutation> random_permutations(int count) {
  std::mt19937 generator(1);
  std::uniform_real_distribution<double> uniform(0.25, 1.25);
  std::vector<Permutation> result;
  for (int i = 0; i < count; ++i) {
    std::vector<double> shares(2 + (i % 6));
    std::ranges::generate(shares, [&] { return uniform(generator); });
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    auto& [shape, axes] = result.emplace_back();
    for (const double share : shares) {
      axes.push_back(std::ssize(shape));
      shape.push_back(std::llround(std::pow(50e6, share / total)));
    }
    while (std::ranges::is_sorted(axes)) std::ranges::shuffle(axes, generator);
  }
  return result;
}

}  // namespace tenon::bench
