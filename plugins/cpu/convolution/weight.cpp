// A convolution's weight as floats, and what is packed from it once if it is frozen.
#include "convolution/weight.hpp"

#include <utility>

namespace tenon::cpu {

Weight::Weight(Target target, TenonCall& call, TenonTensor& tensor, const View& given)
    : target_(target),
      call_(call),
      tensor_(tensor),
      given_(given),
      floats_(given),
      is_readable_(given.has_floats()) {
  if (is_readable_) return;
  floats_ = View::allocate(call, given.shape,
                           {View::row, View::column, View::group, View::channel, View::batch});
}

void Weight::make_readable() {
  if (!std::exchange(is_readable_, true)) copy(call_, floats_, given_);
}

}  // namespace tenon::cpu
