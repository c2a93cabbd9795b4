// One kernel for all small casts, which reads the two dtypes at run time.
#pragma once

#include "dialect/dialect.cuh"
#include "kernels/copy_parameters.cuh"

namespace tenon::gpu {

template <class... Types>
struct TypeList {
  /// Reads an element of the type that has this number, which is one that Wide holds exactly.
  template <class Wide>
  static TENON_DEVICE Wide read(int32 number, const void* element) {
    Wide value = {};
    ((number-- == 0 ? void(value = cast<Wide>(at<Types>(element, 0))) : void()), ...);
    return value;
  }

  template <class Wide>
  static TENON_DEVICE void write(int32 number, void* element, Wide value) {
    ((number-- == 0 ? void(at<Types>(element, 0) = cast<Types>(value)) : void()), ...);
  }
};

/// An element passes through the widest type of its kind, so it is still rounded only once.
TENON_DEVICE void small_cast(const SmallCast& p) {
  // In the order of the dtypes' numbers.
  using All = TypeList<bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16,
                       bfloat16, float32, float64, complex64, complex128>;
  using Signed = TypeList<bool_, int8, int16, int32, int64>;
  using Unsigned = TypeList<uint8, uint16, uint32, uint64>;
  using Single = TypeList<float16, bfloat16, float32>;
  using Others = TypeList<float64, complex64, complex128>;

  const int64 step = block_count() * block_size();
  for (int64 i = block_index() * block_size() + thread_index(); i < p.count; i += step) {
    const auto offsets = p.strides.offsets(static_cast<int32>(i));
    void* target = &at<char>(p.target, offsets[0]);
    const void* source = &at<char>(p.source, offsets[1]);
    const int32 from = p.source_dtype;
    if (from < 5) {
      All::write(p.target_dtype, target, Signed::read<int64>(from, source));
    } else if (from < 9) {
      All::write(p.target_dtype, target, Unsigned::read<uint64>(from - 5, source));
    } else if (from < 12) {
      All::write(p.target_dtype, target, Single::read<float32>(from - 9, source));
    } else {
      All::write(p.target_dtype, target, Others::read<complex128>(from - 12, source));
    }
  }
}

}  // namespace tenon::gpu
