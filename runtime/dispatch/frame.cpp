// The C functions through which an op's functions hand things back.
#include "dispatch/frame.hpp"

#include "core/derived.hpp"
#include "core/error.hpp"
#include "dispatch/copy.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

dispatch::Frame& frame_of(TenonCall* call) {
  return static_cast<dispatch::Frame&>(required(call, "call"));
}

}  // namespace

TenonError* tenon_call_declare(TenonCall* call, TenonDType dtype, int32_t rank,
                               const int64_t* shape) {
  return guard([&] {
    dispatch::Specs* declared = frame_of(call).declared;
    if (declared == nullptr) fail(ErrorCode::plugin, "only a shape rule can declare an output");
    declared->push_back({checked_shape(shape, rank), checked_dtype(dtype)});
  });
}

TenonError* tenon_call_return(TenonCall* call, TenonTensor* tensor) {
  return guard([&] {
    dispatch::Tensors* returned = frame_of(call).returned;
    if (returned == nullptr) {
      fail(ErrorCode::plugin,
           "a shape rule returns no tensor, and a kernel only does if its op has no shape rule");
    }
    if (tensor != nullptr ||
        (call->output_gradients == nullptr && call->input_tangents == nullptr)) {
      dispatch::check_runtime(checked_tensor(tensor, "a returned tensor"), call->runtime);
    }
    // What a plugin keeps does not hold the runtime, but what reaches the host must.
    const bool is_kept = tensor != nullptr && !state(tensor).keeps_runtime;
    returned->push_back(is_kept ? alias(state(tensor)) : Tensor::share(tensor));
  });
}

TenonError* tenon_call_launch(TenonCall* call, const TenonLaunch* launch) {
  return guard([&] {
    const DeviceState& device = frame_of(call).place;
    const Backend& backend = device.backend();
    if (backend.launch == nullptr) {
      fail(ErrorCode::unsupported, "{} does not compile source text", device.name());
    }
    if (!frame_of(call).is_kernel) fail(ErrorCode::plugin, "only a kernel can launch a function");
    const TenonLaunch given = read_sized(launch, "launch");
    required_text(given.source, "the source");
    required_text(given.function, "the function");
    required_array(static_cast<const std::byte*>(given.arguments), given.argument_bytes,
                   "the arguments");
    if (given.blocks < 0 || given.threads < 1 || given.threads > 1024 ||
        given.argument_bytes > 4096) {
      fail(ErrorCode::invalid_argument,
           "cannot launch {} blocks of {} threads with {} bytes of arguments; a block has 1 to "
           "1024 threads, and the arguments at most 4096 bytes",
           given.blocks, given.threads, given.argument_bytes);
    }
    check(backend.launch(backend.state, device.name().index(), call->stream, &given));
  });
}

TenonError* tenon_call_scratch(TenonCall* call, size_t bytes, void** result) {
  return guard([&] {
    dispatch::Frame& frame = frame_of(call);
    if (bytes > INT64_MAX) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", bytes);
    constexpr std::size_t alignment = 256;
    const std::size_t start = frame.scratch_bytes;
    frame.scratch_bytes += (bytes + alignment - 1) / alignment * alignment;
    if (bytes != 0 && bytes <= frame.spare.size() && start <= frame.spare.size() - bytes) {
      required(result, "result") = frame.spare.data() + start;
      return;
    }
    const auto count = static_cast<std::int64_t>(bytes);
    frame.scratch.push_back(allocate(*call->runtime, frame.place, DType::uint8, {&count, 1}));
    required(result, "result") = frame.scratch.back().raw()->data;
  });
}

TenonError* tenon_call_error_slot(TenonCall* call, int32_t* result) {
  return guard([&] {
    dispatch::Frame& frame = frame_of(call);
    if (!frame.is_kernel) fail(ErrorCode::plugin, "only a kernel has a slot for errors");
    required(result, "result") = frame.place.join_error_slot();
    for (TenonTensor* output : std::span(call->outputs, call->output_count)) {
      state(output).storage->error_slots |= ErrorSlots{1} << *result;
    }
  });
}

TenonError* tenon_call_block(TenonCall* call, const void* memory, TenonBlock* result) {
  return guard([&] {
    required(result, "result") =
        memory != nullptr ? frame_of(call).place.block_of(memory) : TenonBlock{};
  });
}

TenonError* tenon_call_derive(TenonCall* call, TenonTensor* constant,
                              const TenonDerivation* derivation, const void** result) {
  return guard([&] {
    if (!frame_of(call).is_kernel) fail(ErrorCode::plugin, "only a kernel can derive state");
    required(result, "result") =
        derive(checked_tensor(constant, "the constant"), read_sized(derivation, "derivation"));
  });
}
