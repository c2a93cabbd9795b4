// Chooses the order in which einsum contracts its operands, two at a time.
#include "ops/products/order.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <queue>
#include <tuple>

namespace tenon::ops {
namespace {

/// The search for the best order takes time in proportion to 3 to the power of this.
constexpr std::size_t most_searched = 8;

/// The tensors that are still to be contracted, and the steps so far.
class Network {
 public:
  Network(std::vector<LabelSet> operands, const LabelSet& result,
          const std::vector<std::int64_t>& sizes)
      : tensors_(std::move(operands)),
        is_spent_(tensors_.size()),
        sizes_(sizes),
        uses_(sizes.size()) {
    for (const LabelSet& labels : tensors_) count(labels, 1);
    count(result, 1);
  }

  std::vector<ContractionStep> order() && {
    if (tensors_.size() <= most_searched) {
      contract_subset(best_splits(), (1U << tensors_.size()) - 1);
    } else {
      contract_neighbours();
      contract_smallest();
    }
    return std::move(steps_);
  }

 private:
  void count(const LabelSet& labels, int change) {
    for (const std::int64_t label : labels) uses_[label] += change;
  }

  /// An empty axis counts as 1, so that no size is infinity times zero.
  [[nodiscard]] double size_of(std::int64_t label) const {
    return static_cast<double>(std::max<std::int64_t>(sizes_[label], 1));
  }

  /// It stays finite, so that sizes can be subtracted.
  [[nodiscard]] double size_of(const LabelSet& labels) const {
    double size = 1;
    for (const std::int64_t label : labels) size *= size_of(label);
    return std::min(size, 1e300);
  }

  /// The labels of two tensors that another, or the result, has too.
  void find_kept(std::size_t first, std::size_t second, LabelSet& kept) const {
    const LabelSet& a = tensors_[first];
    const LabelSet& b = tensors_[second];
    kept.clear();
    for (auto i = a.begin(), j = b.begin(); i != a.end() || j != b.end();) {
      const bool in_a = j == b.end() || (i != a.end() && *i <= *j);
      const bool in_b = i == a.end() || (j != b.end() && *j <= *i);
      const std::int64_t label = in_a ? *i : *j;
      if (uses_[label] > (in_a && in_b ? 2 : 1)) kept.push_back(label);
      if (in_a) ++i;
      if (in_b) ++j;
    }
  }

  std::size_t contract(std::size_t first, std::size_t second) {
    LabelSet kept;
    find_kept(first, second, kept);
    for (const std::size_t spent : {first, second}) {
      count(tensors_[spent], -1);
      is_spent_[spent] = true;
    }
    count(kept, 1);
    steps_.push_back({first, second, kept});
    tensors_.push_back(std::move(kept));
    is_spent_.push_back(false);
    return tensors_.size() - 1;
  }

  /// For each subset of the operands, as a mask: one of the two that it is best made from.
  [[nodiscard]] std::vector<unsigned> best_splits() const {
    const unsigned subsets = 1U << tensors_.size();
    // Labels with the same holders count as one. The result holds the bit past the operands'.
    std::vector<unsigned> holders(sizes_.size());
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      for (const std::int64_t label : tensors_[i]) holders[label] |= 1U << i;
    }
    std::map<unsigned, double> groups;
    for (std::int64_t label = 0; label < std::ssize(holders); ++label) {
      const unsigned result = uses_[label] > std::popcount(holders[label]) ? subsets : 0;
      groups.try_emplace(holders[label] | result, 1).first->second *= size_of(label);
    }

    std::vector<double> costs(subsets);
    std::vector<unsigned> splits(subsets);
    for (unsigned subset = 1; subset < subsets; ++subset) {
      for (unsigned a = (subset - 1) & subset; a > (subset ^ a); a = (a - 1) & subset) {
        const unsigned b = subset ^ a;
        double multiplications = 1;
        for (const auto& [held, size] : groups) {
          // A label is gone once all its holders have met.
          if ((held & subset) != 0 && (held & ~a) != 0 && (held & ~b) != 0) multiplications *= size;
        }
        const double cost = costs[a] + costs[b] + multiplications;
        if (splits[subset] != 0 && cost >= costs[subset]) continue;
        costs[subset] = cost;
        splits[subset] = b;
      }
    }
    return splits;
  }

  std::size_t contract_subset(const std::vector<unsigned>& splits, unsigned subset) {
    if (std::has_single_bit(subset)) return static_cast<std::size_t>(std::countr_zero(subset));
    const std::size_t first = contract_subset(splits, splits[subset]);
    return contract(first, contract_subset(splits, subset ^ splits[subset]));
  }

  /// Of the pairs that share a label, takes the one that frees the most memory, until none is left.
  /// No step changes what another pair would keep, so each is rated once.
  void contract_neighbours() {
    using Candidate = std::tuple<double, std::size_t, std::size_t>;
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    LabelSet kept;
    const auto rate_pairs_of = [&](std::size_t second) {
      const LabelSet& b = tensors_[second];
      const auto is_shared = [&](std::int64_t label) {
        return std::ranges::binary_search(b, label);
      };
      for (std::size_t first = 0; first < second; ++first) {
        const LabelSet& a = tensors_[first];
        if (is_spent_[first] || std::ranges::none_of(a, is_shared)) continue;
        find_kept(first, second, kept);
        candidates.emplace(size_of(kept) - size_of(a) - size_of(b), first, second);
      }
    };
    const std::size_t operands = tensors_.size();
    for (std::size_t i = 0; i < operands; ++i) rate_pairs_of(i);
    while (!candidates.empty() && steps_.size() + 1 < operands) {
      const auto [growth, first, second] = candidates.top();
      candidates.pop();
      if (!is_spent_[first] && !is_spent_[second]) rate_pairs_of(contract(first, second));
    }
  }

  /// What remains are outer products, which are cheapest from the smallest up.
  void contract_smallest() {
    std::multimap<double, std::size_t> by_size;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      if (!is_spent_[i]) by_size.emplace(size_of(tensors_[i]), i);
    }
    while (by_size.size() > 1) {
      const std::size_t first = by_size.extract(by_size.begin()).mapped();
      const std::size_t made = contract(first, by_size.extract(by_size.begin()).mapped());
      by_size.emplace(size_of(tensors_[made]), made);
    }
  }

  std::vector<LabelSet> tensors_;
  std::vector<bool> is_spent_;
  const std::vector<std::int64_t>& sizes_;
  std::vector<int> uses_;  // By the tensors that are not spent, and by the result.
  std::vector<ContractionStep> steps_;
};

}  // namespace

std::vector<ContractionStep> contraction_order(std::vector<LabelSet> operands,
                                               const LabelSet& result,
                                               const std::vector<std::int64_t>& sizes) {
  return Network(std::move(operands), result, sizes).order();
}

}  // namespace tenon::ops
