// A backend for OpenCL 1.2: memory, streams and copies. With this file alone, every op would run.
#include "device.hpp"

namespace opencl {
namespace {

Device& self(void* state) { return *static_cast<Device*>(state); }
cl::CommandQueue& queue(void* stream) { return *static_cast<cl::CommandQueue*>(stream); }
cl::Event& marker(void* event) { return *static_cast<cl::Event*>(event); }

/// A cl_mem is no address, so the runtime keeps the offsets of views and of parts of blocks.
void add_memory(TenonBackend& backend) {
  backend.memory_is_handles = 1;
  backend.allocate = [](void* state, int /*device*/, std::size_t bytes, void** result) {
    return guard([&] {
      cl::Buffer block(self(state).context, CL_MEM_READ_WRITE, bytes);
      *result = std::exchange(block(), nullptr);
    });
  };
  backend.deallocate = [](void* /*state*/, int /*device*/, void* block, std::size_t /*bytes*/) {
    clReleaseMemObject(static_cast<cl_mem>(block));
  };
}

/// A stream is a queue that keeps its order, and an event a marker in one.
void add_streams(TenonBackend& backend) {
  backend.stream_new = [](void* state, int, void** result) {
    return guard([&] { *result = new cl::CommandQueue(self(state).context, self(state).device); });
  };
  backend.stream_destroy = [](void*, int, void* stream) { delete &queue(stream); };
  backend.stream_synchronize = [](void*, int, void* stream) {
    return guard([&] { queue(stream).finish(); });
  };
  backend.stream_wait = [](void*, int, void* stream, void* event) {
    return guard([&] {
      const std::vector events{marker(event)};
      queue(stream).enqueueBarrierWithWaitList(&events);
    });
  };
  backend.event_record = [](void*, int, void* stream, void** result) {
    return guard([&] {
      cl::Event event;
      queue(stream).enqueueMarkerWithWaitList(nullptr, &event);
      queue(stream).flush();
      *result = new cl::Event(event);
    });
  };
  backend.event_done = [](void*, int, void* event, std::int32_t* result) {
    return guard([&] {
      *result = marker(event).getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() <= CL_COMPLETE ? 1 : 0;
    });
  };
  backend.event_synchronize = [](void*, int, void* event) {
    return guard([&] { marker(event).wait(); });
  };
  backend.event_destroy = [](void*, int, void* event) { delete &marker(event); };
}

std::pair<cl::Buffer, std::size_t> place_of(const TenonTensor* tensor) {
  TenonBlock block;
  tenon::check(tenon_tensor_block(tensor, &block));
  return {cl::Buffer(static_cast<cl_mem>(block.handle), true), block.offset};
}

/// The runtime waits for the stream where host memory is involved, so these do not.
TenonError* move_bytes(void* /*state*/, const TenonTensor* target, const TenonTensor* source,
                       void* stream) {
  return guard([&] {
    const std::size_t bytes = source->count * tenon_dtype_size(source->dtype);
    if (tenon::Device(source->device) == tenon::Cpu{}) {
      const auto [to, offset] = place_of(target);
      queue(stream).enqueueWriteBuffer(to, CL_FALSE, offset, bytes, source->data);
    } else if (tenon::Device(target->device) == tenon::Cpu{}) {
      const auto [from, offset] = place_of(source);
      queue(stream).enqueueReadBuffer(from, CL_FALSE, offset, bytes, target->data);
    } else {
      const auto [to, offset] = place_of(target);
      const auto [from, start] = place_of(source);
      queue(stream).enqueueCopyBuffer(from, to, start, offset, bytes);
    }
  });
}

}  // namespace
}  // namespace opencl

TENON_DEVICE_PLUGIN("opencl", "1.0.0", registry) {
  using namespace opencl;
  auto& device = registry.own<Device>();
  TenonBackend backend{};
  backend.size = sizeof backend;
  backend.device_type = "opencl";
  backend.device_count = 1;
  backend.state = &device;
  backend.describe = [](void* state, int /*device*/) { return self(state).name.c_str(); };
  backend.memory_bytes = device.device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>();
  backend.run_program = run_program;
  add_memory(backend);
  add_streams(backend);
  tenon::check(tenon_register_backend(registry.raw(), &backend));

  add_engine(registry, device);
  add_convolution(registry, device);
  // Of handlers with one priority the latest goes first, so these take what they can.
  for (const auto& [from, to] :
       {std::pair("cpu", "opencl"), {"opencl", "cpu"}, {"opencl", "opencl"}}) {
    const TenonCopyHandler handler{sizeof handler,   from,    to,        0, 0, 0,
                                   TENON_COPY_BYTES, nullptr, move_bytes};
    tenon::check(tenon_register_copy(registry.raw(), &handler));
  }
}
