// The loops of layer_norm and rms_norm, and of the two passes that batch normalization is made of.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tenon/plugin/attributes.hpp>

#include "copy/streaming.hpp"
#include "kernels/layer_loops.hpp"

#define HWY_TARGET_INCLUDE "kernels/normalization.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/halves.hpp"
#include "kernels/row_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct Rescale {
  template <class T>
  T operator()(T x, T center, T scale, T shift) const {
    return (x - center) * scale + shift;
  }
};

/// Each step goes through all rows, so that the processor can overlap the work on short ones.
template <class T>
HWY_FLATTEN void layer_norm_rows(const RowBatch<T>& batch) {
  const std::size_t length = batch.length;
  const T share = 1 / static_cast<T>(length);
  const auto eps = static_cast<T>(attribute_of(*batch.call, "eps").as.real);
  const auto ahead = static_cast<std::int64_t>(batch.count * length * sizeof(T));
  const auto distances = [](const T* x, T center) {
    return [=](auto d, std::size_t i) { return LoadU(d, x + i) - Set(d, center); };
  };
  std::array<T, most_batched_rows> means;
  for (std::size_t row = 0; row < batch.count; ++row) {
    const T* x = batch.input + row * length;
    means[row] =
        sum_over<T>(length, [=](auto d, std::size_t i) { return LoadU(d, x + i) * Set(d, share); });
  }
  std::array<const T*, most_batched_rows> sources;
  std::array<T, most_batched_rows> scales;
  for (std::size_t row = 0; row < batch.count; ++row) {
    const T* x = batch.input + row * length;
    const auto variance = [&] {
      return share * sum_over<T>(length, [x, ahead, distance = distances(x, means[row])](
                                             auto d, std::size_t i) {
               prefetch(x + i, ahead);
               return distance(d, i) * distance(d, i);
             });
    };
    T spread = variance();
    T own_eps = eps;
    if (HWY_UNLIKELY(spread == std::numeric_limits<T>::infinity())) {
      // The squares have overflowed. The row shrinks, and eps with it, but not to 0.
      constexpr auto unit = static_cast<T>(sizeof(T) == 4 ? 0x1p-80 : 0x1p-600);
      T* shrunk = batch.buffer + row * length;
      fill_row(shrunk, length,
               [x](auto d, std::size_t i) { return LoadU(d, x + i) * Set(d, unit); });
      x = shrunk;
      means[row] *= unit;
      own_eps = eps * unit * unit + std::numeric_limits<T>::denorm_min();
      spread = variance();
    }
    if (HWY_UNLIKELY(means[row] * means[row] > spread)) {
      // The rounding of so large a mean would show. The distances from it have a small one.
      T* centered = batch.buffer + row * length;
      fill_row(centered, length, distances(x, means[row]));
      x = centered;
      means[row] = sum_over<T>(length, distances(x, 0)) / static_cast<T>(length);
      spread = variance();
    }
    sources[row] = x;
    scales[row] = 1 / std::sqrt(spread + own_eps);
  }
  for (std::size_t row = 0; row < batch.count; ++row) {
    fill_row(batch.output + row * length, length,
             [weight = batch.weight, bias = batch.bias, scale = scales[row],
              distance = distances(sources[row], means[row])](auto d, std::size_t i) {
               return MulAdd(distance(d, i) * Set(d, scale), LoadU(d, weight + i),
                             LoadU(d, bias + i));
             });
  }
}

RowFunctions layer_norm_loops() { return {layer_norm_rows<float>, layer_norm_rows<double>}; }

template <class T>
HWY_FLATTEN void rms_norm_rows(const RowBatch<T>& batch) {
  const std::size_t length = batch.length;
  const auto eps = static_cast<T>(attribute_of(*batch.call, "eps").as.real);
  for (std::size_t row = 0; row < batch.count; ++row) {
    const T* const x = batch.input + row * length;
    const auto scaled = [x](T unit) {
      return [=](auto d, std::size_t i) { return LoadU(d, x + i) * Set(d, unit); };
    };
    const auto mean_square = [length](const auto term) {
      return sum_over<T>(length,
                         [term](auto d, std::size_t i) { return term(d, i) * term(d, i); }) /
             static_cast<T>(length);
    };
    T unit = 1;
    T total = mean_square(scaled(1)) + eps;
    if (HWY_UNLIKELY(total == std::numeric_limits<T>::infinity())) {
      unit = static_cast<T>(sizeof(T) == 4 ? 0x1p-80 : 0x1p-600);
      total = mean_square(scaled(unit));
    }
    fill_row(
        batch.output + row * length, length,
        [term = scaled(unit), weight = batch.weight, scale = 1 / std::sqrt(total)](
            auto d, std::size_t i) { return term(d, i) * Set(d, scale) * LoadU(d, weight + i); });
  }
}

RowFunctions rms_norm_loops() { return {rms_norm_rows<float>, rms_norm_rows<double>}; }

/// The four sums of a ChannelSumsFunction.
template <class D, bool has_y>
struct Sums {
  using V = hn::Vec<D>;

  // An implicit constructor would not be compiled for the target.
  HWY_INLINE Sums() : values{Zero(D()), Zero(D()), Zero(D()), Zero(D())} {}

  static HWY_INLINE V load(const float* elements) {
    return PromoteTo(D(), LoadU(hn::Rebind<float, D>(), elements));
  }

  HWY_INLINE void add(const Channels& batch, std::int64_t i, V pivot) {
    const V u = load(batch.x + i) - pivot;
    values[0] += u;
    values[1] = MulAdd(u, u, values[1]);
    if constexpr (has_y) {
      const V y = load(batch.y + i);
      values[2] += y;
      values[3] = MulAdd(u, y, values[3]);
    }
  }

  V values[4];
};

using Doubles = hn::ScalableTag<double>;
using OneDouble = hn::CappedTag<double, 1>;
constexpr auto width = static_cast<std::int64_t>(hn::MaxLanes(Doubles()));

template <bool has_y>
void add_planes(const Channels batch, std::int64_t begin, std::int64_t end, double* totals) {
  for (std::int64_t c = 0; c < batch.count; ++c) {
    const double pivot = batch.x[c * batch.inner];
    Sums<Doubles, has_y> even;
    Sums<Doubles, has_y> odd;
    Sums<OneDouble, has_y> last;
    for (std::int64_t outer = begin; outer < end; ++outer) {
      std::int64_t i = (outer * batch.count + c) * batch.inner;
      const std::int64_t stop = i + batch.inner;
      for (; i + 2 * width <= stop; i += 2 * width) {
        even.add(batch, i, Set(Doubles(), pivot));
        odd.add(batch, i + width, Set(Doubles(), pivot));
      }
      for (; i < stop; ++i) last.add(batch, i, Set(OneDouble(), pivot));
    }
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      totals[k * batch.count + c] +=
          GetLane(SumOfLanes(Doubles(), even.values[k] + odd.values[k])) + GetLane(last.values[k]);
    }
  }
}

template <bool has_y>
HWY_FLATTEN void add_pixels(const Channels batch, std::int64_t begin, std::int64_t end,
                            double* totals) {
  // So many stay in the cache while the channels take their turns.
  constexpr std::int64_t pixels = 16;
  for (; begin < end; begin += pixels) {
    const auto add = [&]<class D>(D d, std::int64_t c) {
      Sums<D, has_y> sums;
      const auto pivot = Sums<D, has_y>::load(batch.x + c);
      for (std::int64_t outer = begin; outer < std::min(begin + pixels, end); ++outer) {
        sums.add(batch, outer * batch.count + c, pivot);
      }
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        double* total = totals + k * batch.count + c;
        StoreU(LoadU(d, total) + sums.values[k], d, total);
      }
    };
    std::int64_t c = 0;
    for (; c + width <= batch.count; c += width) add(Doubles(), c);
    for (; c < batch.count; ++c) add(OneDouble(), c);
  }
}

template <bool has_y>
ChannelSumsFunction channel_sums_loop(const Channels& batch) {
  return batch.inner == 1 ? add_pixels<has_y> : add_planes<has_y>;
}

void add_normalization(TenonRegistry* registry) {
  add_elements<Rescale, dtypes::floating>(registry, "rescale");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_normalization_tiles(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_normalization)(registry);
}

RowFunctions layer_norm_functions(Target target) {
  return TENON_FOR_TARGET(target, layer_norm_loops)();
}

RowFunctions rms_norm_functions(Target target) {
  return TENON_FOR_TARGET(target, rms_norm_loops)();
}

ChannelSumsFunction channel_sums_function(Target target, const Channels& channels) {
  return channels.y != nullptr ? TENON_FOR_TARGET(target, channel_sums_loop<true>)(channels)
                               : TENON_FOR_TARGET(target, channel_sums_loop<false>)(channels);
}

}  // namespace tenon::cpu
#endif
