// LibraryChecks: holds each use of a vendor's library against the CPU before it relies on that.
#include "backend/library_checks.hpp"

#include <complex>
#include <tenon/ops/comparison.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/views.hpp>
#include <vector>

#include "backend/gpu.hpp"

namespace tenon::gpu {

Tensor SampleOperands::operator()(const Shape& shape, double diagonal) {
  const auto draw = [&] {
    state_ = (state_ * 1'664'525U) + 1'013'904'223U;
    return (static_cast<double>(state_ >> 24U) / 128) - 1;
  };
  const bool is_complex = dtypes::complex.contains(dtype_);
  const Tensor numbers = runtime_.empty(shape, DType::complex128, Cpu{});
  auto* const elements = numbers.data<std::complex<double>>();
  for (std::int64_t i = 0; i < numbers.size(); ++i) {
    elements[i] = {draw(), is_complex ? draw() : 0};
    if (diagonal != 0 && i % shape[-1] == i / shape[-1] % shape[-2]) {
      elements[i] = elements[i].real() + diagonal;
    }
  }
  return astype(is_complex ? numbers : real(numbers), dtype_).to(device_);
}

struct LibraryChecks::Trial {
  Trial(const LibraryChecks& checks, Key tried) : owner(checks), key(std::move(tried)) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { trial = outer; }

  const LibraryChecks& owner;
  Key key;
  bool is_served = false;
  Trial* outer = std::exchange(trial, this);
};

thread_local LibraryChecks::Trial* LibraryChecks::trial = nullptr;

std::optional<bool> LibraryChecks::answer_for(const TenonCall& call, const char* library,
                                              const LibraryUse& use, const Key& key) {
  std::unique_lock lock(mutex_);
  auto known = is_sound_.find(key);
  const bool is_tried = trial != nullptr && &trial->owner == this && trial->key == key;
  if (known == is_sound_.end() && is_on_ && !is_tried && !Gpu::is_rehearsing()) {
    // Threads that come at once each try it, so that none waits for another inside an op.
    lock.unlock();
    const std::string fault = try_out(call, use, key);
    lock.lock();
    const auto [entry, is_new] = is_sound_.try_emplace(key, fault.empty());
    known = entry;
    if (is_new && !fault.empty()) {
      lock.unlock();
      const std::string message = to_string(Device(call.device)) + ": " + library +
                                  " is not used for " + use.kind + " in " +
                                  to_string(std::get<DType>(key)) + ", as a small case " + fault;
      check(tenon_warn(call.runtime, message.c_str()));
      return false;
    }
  }
  if (known != is_sound_.end() && !known->second) return false;
  return Gpu::is_rehearsing() ? std::optional(true) : std::nullopt;
}

std::string LibraryChecks::try_out(const TenonCall& call, const LibraryUse& use,
                                   const Key& key) const {
  const DType dtype = std::get<DType>(key);
  const auto result_on = [&](Device device) {
    SampleOperands operands(Runtime::share(call.runtime), device, dtype);
    return use.sample(operands).to(Cpu{});
  };
  Tensor expected;
  try {
    expected = result_on(Cpu{});
  } catch (const Error& error) {
    // Without LAPACK or FFTW there is nothing to compare with, and nothing else to use.
    if (error.code() != ErrorCode::unsupported && error.code() != ErrorCode::unavailable) throw;
    return "";
  }
  try {
    const Trial own(*this, key);
    const Tensor actual = result_on(Device(call.device));
    if (!own.is_served) return "was refused";
    // It looks for a wrong layout or argument, and leaves room for TF32.
    const double tolerance = size_of(dtype) == 2 ? 4e-2 : 5e-3;
    return allclose(actual, expected, {.rtol = tolerance, .atol = tolerance, .equal_nan = true})
               ? ""
               : "gave another result than the CPU";
  } catch (const Error& error) {
    if (error.code() != ErrorCode::device && error.code() != ErrorCode::linalg) throw;
    return std::string("failed: ") + error.what();
  }
}

bool LibraryChecks::note(const Key& key, bool is_served) const {
  if (is_served && trial != nullptr && &trial->owner == this && trial->key == key) {
    trial->is_served = true;
  }
  return is_served;
}

}  // namespace tenon::gpu
