// Opening the libraries, and the bounded cache of plans.
#include "planner.hpp"

#include <algorithm>

namespace tenon::fftw {
namespace {

constexpr std::size_t max_plans = 64;
/// For the tables of all cached plans but the latest.
constexpr std::size_t max_bytes = std::size_t{256} << 20;

}  // namespace

Planner::Planner(const Registry& registry)
    : library_(registry, "fftw", "library"), single_library_(registry, "fftw", "single_library") {}

const Api& Planner::api(bool is_single) {
  std::optional<Api>& api = is_single ? single_api_ : double_api_;
  if (api) return *api;
  const auto& option = is_single && single_library_.is_set() ? single_library_ : library_;
  const support::Library library =
      option.open({is_single ? "libfftw3f.so.3" : "libfftw3.so.3"},
                  "the plugin \"fftw\" needs it, so install FFTW 3, or name another library as " +
                      option.pointer() + " in the config",
                  {is_single ? "fftwf_malloc" : "fftw_malloc"});
  std::ignore = support::is_exiting();
  return api.emplace(library, is_single);
}

std::shared_ptr<const Plan> Planner::plan(const Problem& problem) {
  // A plan's destructor takes the mutex, so these must outlive the lock, also on an exception.
  std::list<std::shared_ptr<const Plan>> leaving;
  const std::scoped_lock lock(planner_mutex());
  const auto found = std::ranges::find(plans_, problem, &Plan::problem);
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }
  leaving.emplace_back();
  leaving.back() = std::make_shared<const Plan>(api(problem.is_single), problem);
  std::size_t count = 1;
  std::size_t bytes = 0;
  const auto excess = std::ranges::find_if(plans_, [&](const auto& plan) {
    bytes += plan->library_bytes();
    return ++count > max_plans || bytes > max_bytes;
  });
  plans_.splice(plans_.begin(), leaving);
  leaving.splice(leaving.end(), plans_, excess, plans_.end());
  return plans_.front();
}

}  // namespace tenon::fftw
