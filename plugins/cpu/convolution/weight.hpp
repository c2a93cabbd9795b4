// A convolution's weight as floats, and what is packed from it once if it is frozen.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "convolution/views.hpp"
#include "copy/moves.hpp"
#include "engine/parallel.hpp"

namespace tenon::cpu {

/// Packed weights. Those of 16 bits stay so, and are widened a block at a time.
struct KeptFloats {
  const std::byte* data = nullptr;  ///< Null if nothing is kept.
  std::int64_t element_size = sizeof(float);
  CastFunction widen = nullptr;

  /// They are where they lie, or else in `buffer`.
  const float* read(std::int64_t first, std::int64_t count, float* buffer) const {
    const std::byte* const start = data + (first * element_size);
    if (widen == nullptr) return reinterpret_cast<const float*>(start);
    widen(buffer, start, static_cast<std::size_t>(count));
    return buffer;
  }
};

class Weight {
 public:
  /// `given` is a view of `tensor`.
  Weight(Target target, TenonCall& call, TenonTensor& tensor, const View& given);

  /// It has elements only after `make_readable`, as a frozen weight is rarely read again.
  [[nodiscard]] const View& floats() const { return floats_; }
  void make_readable();

  [[nodiscard]] bool has_16_bits() const {
    return given_.dtype == DType::float16 || given_.dtype == DType::bfloat16;
  }

  /// As `Context::derived`. The weight is readable in `fill`, and afterwards if this gives null.
  template <class T>
  const T* derive(const char* name, std::initializer_list<std::int64_t> key, std::int64_t count,
                  const auto& fill) {
    const T* const kept = detail::derived<T>(call_, &tensor_, name, key,
                                             static_cast<std::size_t>(count), [&](T* own) {
                                               make_readable();
                                               fill(own);
                                             });
    if (kept == nullptr) make_readable();
    return kept;
  }

  /// The same for `panels` of `size` floats, each from `fill(panel, floats)` on some thread. If the
  /// weight has 16 bits, so must those.
  KeptFloats keep(const char* name, std::initializer_list<std::int64_t> key, std::int64_t panels,
                  std::int64_t size, const auto& fill) {
    const DType dtype = has_16_bits() ? given_.dtype : DType::float32;
    const auto element_size = static_cast<std::int64_t>(size_of(dtype));
    const auto fill_all = [&](std::byte* memory) {
      share_out(call_.runtime, panels, 1, [&](std::int64_t begin, std::int64_t end) {
        std::vector<float> floats(static_cast<std::size_t>(size));
        for (std::int64_t panel = begin; panel < end; ++panel) {
          fill(panel, floats.data());
          cast_function(target_, dtype, DType::float32)(memory + (panel * size * element_size),
                                                        floats.data(), floats.size());
        }
      });
    };
    return {derive<std::byte>(name, key, panels * size * element_size, fill_all), element_size,
            has_16_bits() ? cast_function(target_, DType::float32, dtype) : nullptr};
  }

 private:
  Target target_;
  TenonCall& call_;
  TenonTensor& tensor_;
  View given_;
  View floats_;
  bool is_readable_;
};

}  // namespace tenon::cpu
