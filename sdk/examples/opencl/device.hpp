// The example backend's one OpenCL device, and what its parts share.
#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <tenon/plugin.hpp>

namespace opencl {

class Device {
 public:
  /// The first GPU, or else the first device of any kind. Without one, the plugin is unavailable.
  Device();

  /// Queues the function `run` of `source` for `count` work items, or a few more. Its arguments are
  /// `words`, and then the blocks of `tensors`.
  void launch(void* stream, const std::string& source, std::int64_t count, std::span<cl_long> words,
              std::span<const TenonTensor* const> tensors);

  cl::Device device;
  cl::Context context;
  std::string name;

 private:
  cl::Program compiled(const std::string& source);

  std::mutex mutex_;
  std::map<std::string, cl::Program> programs_;
};

/// Adds where a tensor starts in its block, in elements, and then its strides as they are when it
/// is broadcast to `rank` axes.
void add_layout(std::vector<cl_long>& words, const TenonTensor& tensor, int rank);

/// As tenon::guard does, it turns what `body` throws into an error of the C ABI.
template <class Body>
TenonError* guard(const Body& body) noexcept {
  return tenon::guard([&] {
    try {
      body();
    } catch (const cl::Error& error) {
      const bool is_full = error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                           error.err() == CL_INVALID_BUFFER_SIZE ||
                           error.err() == CL_OUT_OF_HOST_MEMORY;
      throw tenon::Error(is_full ? tenon::ErrorCode::out_of_memory : tenon::ErrorCode::device,
                         error.what() + (" gave the error " + std::to_string(error.err())));
    }
  });
}

TenonError* run_program(void* state, const TenonProgram* program);
void add_engine(tenon::Registry& registry, Device& device);
void add_convolution(tenon::Registry& registry, Device& device);

}  // namespace opencl
