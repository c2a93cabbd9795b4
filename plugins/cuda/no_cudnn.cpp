// Stands in for cudnn.cpp in a build that lacks cuDNN's headers.
#include "cudnn.hpp"

namespace tenon::cuda {

std::unique_ptr<Dnn> make_dnn(support::Library /*cudnn*/, int /*device*/, bool /*tf32*/) {
  throw Error(ErrorCode::unavailable, "this plugin was built without its headers");
}

}  // namespace tenon::cuda
