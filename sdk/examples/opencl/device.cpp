// The example backend's one OpenCL device, and what its parts share.
#include "device.hpp"

namespace opencl {
namespace {

cl::Device find_device() {
  std::vector<cl::Platform> platforms;
  tenon_error_free(guard([&] { cl::Platform::get(&platforms); }));
  for (const cl_device_type type :
       {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (const cl::Platform& platform : platforms) {
      std::vector<cl::Device> devices;
      platform.getDevices(type, &devices);
      if (!devices.empty()) return devices.front();
    }
  }
  throw tenon::Error(tenon::ErrorCode::unavailable,
                     "there is no OpenCL device; install a driver, such as PoCL");
}

}  // namespace

Device::Device() : device(find_device()), context(device), name(device.getInfo<CL_DEVICE_NAME>()) {}

cl::Program Device::compiled(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = programs_.find(source); known != programs_.end()) return known->second;
  const cl::Program program(context, source);
  try {
    program.build();
  } catch (const cl::BuildError&) {
    throw tenon::Error(tenon::ErrorCode::plugin,
                       program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
  }
  return programs_[source] = program;
}

void Device::launch(void* stream, const std::string& source, std::int64_t count,
                    std::span<cl_long> words, std::span<const TenonTensor* const> tensors) {
  // A kernel's arguments belong to its object, so each call has its own.
  cl::Kernel kernel(compiled(source), "run");
  const cl::Buffer layouts(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, words.size_bytes(),
                           words.data());
  cl_uint next = 0;
  kernel.setArg(next++, layouts);
  for (const TenonTensor* tensor : tensors) {
    TenonBlock block;
    tenon::check(tenon_tensor_block(tensor, &block));
    kernel.setArg(next++, sizeof(block.handle), static_cast<void*>(&block.handle));
  }
  constexpr std::int64_t group = 64;
  static_cast<cl::CommandQueue*>(stream)->enqueueNDRangeKernel(
      kernel, cl::NullRange, static_cast<std::size_t>((count + group - 1) / group * group), group);
}

void add_layout(std::vector<cl_long>& words, const TenonTensor& tensor, int rank) {
  TenonBlock block;
  tenon::check(tenon_tensor_block(&tensor, &block));
  words.push_back(static_cast<cl_long>(block.offset / tenon_dtype_size(tensor.dtype)));
  for (int axis = tensor.rank - rank; axis < tensor.rank; ++axis) {
    words.push_back(axis < 0 || tensor.shape[axis] == 1 ? 0 : tensor.strides[axis]);
  }
}

}  // namespace opencl
