// The kernels of dft, rdft and irdft: puts any rank and layout in the terms of cuFFT.
#include <numeric>
#include <optional>
#include <tenon/ops/arithmetic.hpp>
#include <tenon/ops/axes.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/fourier.hpp>
#include <tenon/ops/views.hpp>

#include "kernels/whole_call.hpp"
#include "toolkit.hpp"

namespace tenon::cuda {
namespace {

bool is_complex(const Tensor& x) { return dtypes::complex.contains(x.dtype()); }

/// How the transforms along the last `rank` axes lie in memory, if cuFFT can follow that.
std::optional<FftLayout::Side> side_of(const Tensor& x, int rank) {
  const TenonTensor& raw = *x.raw();
  if (reinterpret_cast<std::uintptr_t>(raw.data) % (2 * size_of(real_dtype(x.dtype()))) != 0) {
    return {};
  }
  const std::int64_t* sizes = raw.shape + raw.rank - rank;
  const std::int64_t* strides = raw.strides + raw.rank - rank;
  if (*std::min_element(strides, strides + rank) < 1) return {};
  FftLayout::Side side{x.dtype(), {sizes[0]}, strides[rank - 1], sizes[0] * strides[0]};
  for (int i = 1; i < rank; ++i) {
    side.padded[i] = strides[i - 1] / strides[i];
    if (strides[i - 1] % strides[i] != 0 || side.padded[i] < sizes[i]) return {};
  }

  gpu::Axes<1> batch;
  for (int axis = raw.rank - rank - 1; axis >= 0; --axis) {
    batch.add(raw.shape[axis], {raw.strides[axis]});
  }
  if (batch.axes().empty()) return side;
  side.distance = batch.axes()[0].strides[0];
  if (batch.axes().size() > 1 || side.distance < 1) return {};
  return side;
}

/// One call. Its axes go to cuFFT in groups of up to three, and without those of length 1.
class Transform {
 public:
  Transform(const LibraryCall& call, Fft& fft, bool inverse)
      : call_(call), fft_(fft), inverse_(inverse) {}

  void run(const Tensor& x, const Tensor& y, std::int64_t rank) const {
    const Shape signal = (is_complex(y) ? x : y).shape();
    // The group with the last axis comes first.
    std::vector<Shape> groups;
    for (std::int64_t axis = x.ndim() - 1; axis >= x.ndim() - rank; --axis) {
      if (signal[axis] == 1) continue;
      if (groups.empty() || groups.back().size() == FftLayout::max_rank) groups.emplace_back();
      groups.back().push_back(axis);
    }
    for (Shape& group : groups) std::ranges::reverse(group);
    // A real signal of length 1 is its own spectrum, so only complex transforms are left to do.
    const bool changes_last_axis = signal[-1] > 1;
    const auto complex_groups = std::span(groups).subspan(changes_last_axis ? 1 : 0);

    if (is_complex(y)) {
      if (changes_last_axis) {
        pass(x, y, groups.front());
      } else {
        copy(y, x);
      }
      for (const Shape& group : complex_groups) pass(y, y, group);
      return;
    }
    const Tensor spectrum = clone(x);
    for (const Shape& group : complex_groups) pass(spectrum, spectrum, group);
    if (!changes_last_axis) return copy(y, real(spectrum));
    make_hermitian(spectrum, groups.front(), signal[-1]);
    pass(spectrum, y, groups.front());
  }

 private:
  /// `from` may be `to`. What cuFFT cannot follow goes through a row-major copy.
  void pass(const Tensor& from, const Tensor& to, const Shape& axes) const {
    const auto rank = static_cast<int>(axes.size());
    Shape last = axes;
    std::iota(last.begin(), last.end(), from.ndim() - rank);
    const auto moved = [&](const Tensor& x) { return axes == last ? x : moveaxis(x, axes, last); };
    const Tensor source = moved(from);
    const Tensor target = moved(to);

    Tensor input = source;
    Tensor output = target;
    const auto input_side = side_of(source, rank);
    const auto output_side = side_of(target, rank);
    if (!input_side) input = clone(source);
    if (!output_side) {
      const bool in_place = !input_side && source.dtype() == target.dtype();
      output = in_place ? input : call_.runtime().empty(target.shape(), to.dtype(), call_.device());
    }

    FftLayout layout{rank, {}, 0, side_of(input, rank).value(), side_of(output, rank).value()};
    const Tensor& signal = is_complex(output) ? input : output;
    layout.count = signal.size();
    for (int i = 0; i < rank; ++i) {
      layout.sizes[i] = signal.size(i - rank);
      layout.count /= layout.sizes[i];
    }
    fft_.transform(call_, layout, inverse_, input.raw()->data, output.raw()->data);
    if (!output_side) copy(target, output);
  }

  void make_hermitian(const Tensor& spectrum, const Shape& axes, std::int64_t n) const {
    const std::int64_t rows = axes.size() > 2 ? spectrum.size(axes[-3]) : 1;
    const std::int64_t columns = axes.size() > 1 ? spectrum.size(axes[-2]) : 1;
    const std::int64_t lines = spectrum.size() / spectrum.size(-1);
    call_.run("make_hermitian", spectrum.dtype(), lines, spectrum.raw()->data, lines, rows, columns,
              n);
  }

  const LibraryCall& call_;
  Fft& fft_;
  bool inverse_;
};

constexpr gpu::LibraryUse complex_transform{
    "a transform", [](gpu::SampleOperands& operands) { return fftn(operands({2, 3, 4}), {1, 2}); }};
constexpr gpu::LibraryUse from_real{
    "a transform of a real signal",
    [](gpu::SampleOperands& operands) { return rfftn(real(operands({2, 3, 4})), {1, 2}); }};
constexpr gpu::LibraryUse to_real{
    "a transform to a real signal",
    [](gpu::SampleOperands& operands) { return irfftn(operands({2, 3, 4}), {1, 2}); }};

template <const gpu::LibraryUse& use>
bool transform(gpu::Gpu& gpu, TenonCall& raw) {
  const gpu::WholeCall call{Context(&raw), gpu};
  const Tensor x = call.input(0);
  const Tensor y = call.output();
  if (y.size() == 0) return true;
  Toolkit& toolkit = toolkit_of(gpu);
  Fft* const fft = toolkit.fft(raw.device.index);
  if (fft == nullptr) return false;

  return gpu.library_checks().run(raw, "cuFFT", use, wider_dtype(raw), [&] {
    const Scope scope = toolkit.enter(raw.device.index);
    const bool inverse = x.dtype() == y.dtype() ? call.attribute<bool>("inverse") : is_complex(x);
    Transform(LibraryCall(gpu, raw), *fft, inverse).run(x, y, call.attribute<std::int64_t>("rank"));
    if (const auto scale = call.attribute<double>("scale"); scale != 1) multiply(y, scale, {y});
    return true;
  });
}

}  // namespace

void register_fourier(const gpu::Registration& registration) {
  registration.kernel("dft", transform<complex_transform>, {.dtypes = dtypes::complex});
  registration.kernel("rdft", transform<from_real>, {.dtypes = DType::float32 | DType::float64});
  registration.kernel("irdft", transform<to_real>, {.dtypes = dtypes::complex});
}

}  // namespace tenon::cuda
