// An Epilogue that is a program.
#pragma once

#include "kernels/program.cuh"

namespace tenon::gpu {

/// The Inputs are Operands, numbered from 1. The result is the Body's first input, and number 0.
template <class Body, int max_rank, class... Inputs>
struct ProgramEpilogue {
  static constexpr int operands = 1 + sizeof...(Inputs);

  const void* data[operands];
  uint64 constants[Body::constant_words];
  Strides<operands, int32, max_rank> strides;

  template <class T>
  TENON_DEVICE T operator()(T value, int64 element) const {
    [[maybe_unused]] const auto offsets = strides.offsets(static_cast<int32>(element));
    T result;
    Body::run(constants, value,
              at<typename Inputs::Type>(data[Inputs::number], offsets[Inputs::number])..., result);
    return result;
  }
};

}  // namespace tenon::gpu
