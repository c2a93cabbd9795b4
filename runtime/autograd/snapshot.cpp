// Copies of memory whose writes Tenon cannot see, for gradients that need the old values.
#include "autograd/snapshot.hpp"

#include <cstring>
#include <memory>

#include "dispatch/copy.hpp"

namespace tenon::autograd {
namespace {

using namespace core;

/// Guards every storage's `snapshot`. Never destroyed, as a host's globals may need it.
ForkSafeMutex* const snapshot_mutex = new ForkSafeMutex;

/// A copy of a run of elements, or the storage's last one if that is still held and still right.
std::shared_ptr<Tensor> shared_copy_of(TensorState& run) {
  std::unique_lock lock(*snapshot_mutex);
  std::shared_ptr<Tensor> copy = run.storage->snapshot.lock();
  lock.unlock();
  if (copy != nullptr && copy->dtype() == run.type() && copy->size() == run.count &&
      std::memcmp(copy->raw()->data, run.data, run.count * size_of(run.type())) == 0) {
    return copy;
  }
  copy = std::make_shared<Tensor>(dispatch::copy_of(run));
  lock.lock();
  run.storage->snapshot = copy;
  return copy;
}

Tensor copy_elements(TensorState& tensor) {
  const auto size = static_cast<std::int64_t>(size_of(tensor.type()));
  const auto [begin, end] = byte_range(tensor);
  const std::int64_t count = (end - begin) / size;
  if (count / 2 > tensor.count) return dispatch::copy_of(tensor);

  // All that it spans is copied, so repeated elements stay so, and views of it can share the copy.
  const Tensor run = view(tensor, tensor.type(), {&count, 1}, nullptr, begin);
  if (!tensor.place->is_host()) {
    const Tensor copy = dispatch::copy_of(state(run));
    return view(state(copy), tensor.type(), shape_of(tensor), tensor.strides, -begin);
  }
  using Share = std::shared_ptr<Tensor>;
  auto share = std::make_unique<Share>(shared_copy_of(state(run)));
  auto loan = detail::sized<TenonLoan>();
  loan.data = static_cast<std::byte*>((*share)->raw()->data) - begin;
  loan.flags = TENON_TENSOR_READ_ONLY;
  loan.deleter = detail::destroy<Share>;
  loan.deleter_state = share.get();
  Tensor result =
      borrow(*tensor.runtime, *tensor.place, tensor.type(), shape_of(tensor), tensor.strides, loan);
  std::ignore = share.release();
  state(result).storage->is_exposed = false;
  return result;
}

}  // namespace

Tensor snapshot_of(TensorState& tensor) {
  Tensor result = copy_elements(tensor);
  state(result).origin = tensor.origin;
  return result;
}

}  // namespace tenon::autograd
