// A worker thread that stays at hand between loops.
#include "backend/helper.hpp"

namespace tenon::cpu {

Helper::~Helper() {
  // Its thread could not be started.
  if (mail_ != nullptr) --waiting;
}

void Helper::serve() noexcept {
  --waiting;
  const auto end = Clock::now() + longest_stay;
  for (;;) {
    void* seen = idle();
    const bool leaves = Clock::now() > end || !changes_soon(idle());
    if (leaves && mail_.compare_exchange_strong(seen, nullptr)) return;
    // Until it is marked as begun, the share may be gone at any moment.
    seen = mail_;
    if (seen == idle() || !mail_.compare_exchange_strong(seen, begun(seen))) continue;
    const auto& share = *static_cast<Job::Share*>(seen);
    share.job->work(share, [] {});
    mail_ = idle();
    mail_.notify_all();
  }
}

}  // namespace tenon::cpu
