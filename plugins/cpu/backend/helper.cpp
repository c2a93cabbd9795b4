// A worker thread that stays at hand between loops.
#include "backend/helper.hpp"

namespace tenon::cpu {

void Helper::wake() {
  // With the lock, the sleeper has either seen the mail or begun to wait.
  mutex_.lock();
  called_at_ = Clock::now();
  mutex_.unlock();
  woken_.notify_one();
}

void Helper::work_until(Clock::time_point end) noexcept {
  do {
    if (mail_ == idle()) {
      if (vain_spins_ == most_vain_spins) return;
      vain_spins_ = changes_soon(idle()) ? 0 : vain_spins_ + 1;
      if (vain_spins_ != 0) return;
    }
    // Until it is marked as begun, the share may be gone at any moment.
    void* seen = mail_;
    if (seen == idle() || !mail_.compare_exchange_strong(seen, begun(seen))) continue;
    const auto& share = *static_cast<Job::Share*>(seen);
    share.job->work(share, [] {});
    mail_ = idle();
    mail_.notify_all();
  } while (Clock::now() < end);
}

bool Helper::rest(bool may_sleep) noexcept {
  void* seen = idle();
  if (!may_sleep) vain_spins_ = 0;
  if (!mail_.compare_exchange_strong(seen, may_sleep ? asleep() : nullptr)) return true;
  if (!may_sleep) return false;
  const auto start = Clock::now();
  {
    std::unique_lock lock(mutex_);
    woken_.wait_until(lock, start + longest_sleep, [&] { return mail_ != asleep(); });
    // A spin would have seen this loop. Waking does not count, as it can take longer than any spin.
    if ((called_at_ > start ? called_at_ : Clock::now()) - start < 2 * patience) vain_spins_ = 0;
  }
  seen = asleep();
  return !mail_.compare_exchange_strong(seen, nullptr);
}

}  // namespace tenon::cpu
