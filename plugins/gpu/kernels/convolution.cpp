// Plans the kernels of convolution.
#include "kernels/convolution.hpp"

#include "kernels/convolution_parameters.cuh"
#include "kernels/epilogue.hpp"

namespace tenon::gpu {
namespace {

constexpr const char* convolution_header = "convolution.cuh";

template <class Index>
class Convolver {
 public:
  Convolver(const WholeCall& call, const ConvolutionCall& operands)
      : call_(call),
        x_(*operands.x.raw()),
        dtype_(wrapping_dtype(operands.result.dtype())),
        elements_(operands.result.size()),
        multiprocessors_(call.properties().multiprocessors) {
    const TenonTensor& weight = *operands.weight.raw();
    const TenonTensor& result = *operands.result.raw();
    const auto in_result = [&](int axis) { return byte_stride(result, axis) / bytes_of(dtype_); };
    const int rank = x_.rank - 3;
    WindowAxes rows;
    WindowAxes places;
    places.add(x_.shape[rank + 2],
               window_strides(byte_stride(x_, rank + 2), byte_stride(weight, rank + 1)));
    std::ranges::fill(job_.extent, 1);
    for (int axis = rank - 1; axis >= 0; --axis) {
      const Slide& slide = operands.windows.slides[axis];
      const int64 step = byte_stride(x_, axis + 1);
      rows.add(slide.count,
               window_strides(slide.stride * step, in_result(axis + 1), axis, slide.stride));
      places.add(slide.taps, window_strides(slide.dilation * step, byte_stride(weight, axis), axis,
                                            slide.dilation));
      job_.extent[axis] = static_cast<Index>(slide.extent);
      job_.origin.bytes[WindowOperand::x] -= static_cast<Index>(slide.padding * step);
      job_.origin.bytes[WindowOperand::position + axis] = static_cast<Index>(-slide.padding);
    }
    rows.add(x_.shape[0], window_strides(byte_stride(x_, 0), in_result(0)));

    job_.x = address_of(operands.x);
    job_.weight = address_of(operands.weight);
    job_.bias = address_of(operands.bias);
    job_.result = result.data;
    // In the order of x's memory, whichever axes a gradient has exchanged.
    job_.rows = rows.sorted_by(WindowOperand::x).strides<Index, most_window_axes + 2>();
    job_.row_count = static_cast<Index>(rows.count());
    job_.places = places.sorted_by(WindowOperand::x).strides<Index, most_window_axes + 2>();
    job_.depth = static_cast<Index>(places.count());
    job_.groups = divisor<Index>(x_.shape[rank + 1]);
    job_.outputs = divisor<Index>(weight.shape[rank + 2]);
    job_.channels = divisor<Index>(elements_ / rows.count());
    job_.x_group_stride = static_cast<Index>(byte_stride(x_, rank + 1));
    job_.weight_group_stride = static_cast<Index>(byte_stride(weight, rank));
    job_.weight_output_stride = static_cast<Index>(byte_stride(weight, rank + 2));
  }

  void run() {
    // As for matmul, a tile pays even where most of it is empty.
    if (16 * elements_ >= tile_count(small_tile, small_tile) * small_tile * small_tile) {
      run_tiles();
    } else {
      run_directly();
    }
    if (job_.parts.value == 1) return;
    run_with_epilogue(
        call_, {convolution_header, "add_convolution_parts", {dtype_, dtype_of<Index>}},
        {divide_up(elements_, product_threads), product_threads}, parameter_bytes(job_), true);
  }

 private:
  /// A shorter part would not make up for the pass that adds the parts.
  static constexpr int64 least_part = 512;

  [[nodiscard]] int64 sum_bytes() const { return std::max<int64>(bytes_of(dtype_), 4); }

  [[nodiscard]] int64 tile_count(int64 height, int64 width) const {
    return divide_up(job_.row_count, height) * divide_up(job_.outputs.value, width) *
           job_.groups.value;
  }

  /// Cuts the inner axis so that there are about `wanted` blocks, if one part has fewer.
  void launch(const KernelName& kernel, int64 blocks, int64 wanted) {
    const int64 most = std::max<int64>(std::min(wanted / blocks, job_.depth / least_part), 1);
    const int64 part_depth = divide_up(divide_up(job_.depth, most), 16) * 16;
    const int64 parts = divide_up(job_.depth, part_depth);
    job_.part_depth = static_cast<Index>(part_depth);
    job_.parts = divisor<Index>(parts);
    job_.blocks = static_cast<Index>(blocks * parts);
    if (parts > 1)
      job_.partial_sums =
          call_.scratch<char>(static_cast<std::size_t>(parts * elements_ * sum_bytes()));
    run_with_epilogue(call_, kernel, {job_.blocks, product_threads}, parameter_bytes(job_),
                      parts == 1);
  }

  void run_tiles() {
    const int64 widest = job_.outputs.value > small_tile ? large_tile : small_tile;
    const int64 most_parts = std::max<int64>(job_.depth / (2 * least_part), 1);
    const bool is_large = sum_bytes() == 4 && job_.row_count > small_tile &&
                          tile_count(large_tile, widest) >= divide_up(multiprocessors_, most_parts);
    const int64 height = is_large ? large_tile : small_tile;
    const int64 width = is_large ? widest : small_tile;
    job_.row_blocks = divisor<Index>(divide_up(job_.row_count, height));
    job_.column_blocks = divisor<Index>(divide_up(job_.outputs.value, width));
    launch({convolution_header,
            "convolve_tiles",
            {dtype_, dtype_of<Index>, height / product_side, width / product_side}},
           tile_count(height, width), 2 * multiprocessors_);
  }

  /// Whether each tap of x has neighbouring groups in aligned vectors of this width.
  [[nodiscard]] bool has_vectors(int64 width) const {
    const int64 bytes = width * bytes_of(dtype_);
    int64 bits = reinterpret_cast<std::intptr_t>(x_.data);
    for (int axis = 0; axis < x_.rank; ++axis)
      bits |= axis != x_.rank - 2 ? byte_stride(x_, axis) : 0;
    return job_.outputs.value == 1 && job_.groups.value % width == 0 &&
           job_.x_group_stride == bytes_of(dtype_) && bytes <= 16 && bits % bytes == 0;
  }

  void run_directly() {
    const int64 width = has_vectors(4) ? 4 : 1;
    const int64 blocks = divide_up(elements_, width * product_threads);
    job_.row_blocks = divisor<Index>(blocks);
    launch({convolution_header, "convolve_directly", {dtype_, dtype_of<Index>, width}}, blocks,
           8 * multiprocessors_);
  }

  const WholeCall& call_;
  const TenonTensor& x_;
  DType dtype_;
  int64 elements_;
  int64 multiprocessors_;
  Convolution<Index> job_{};
};

bool convolve(const WholeCall& call) {
  if (call.input(0).size() == 0 || call.input(1).size() == 0) return false;
  const DType dtype = call.output().dtype();
  const Tensor x = in_dtype(call.input(0), dtype);
  const Tensor weight = in_dtype(call.input(1), dtype);
  const Tensor bias = in_dtype(call.input(2), dtype);
  const std::optional windows = CallWindows::of(call, *x.raw(), weight.raw()->shape);
  if (!windows) return false;
  // Only a plan has an epilogue, and its outputs are contiguous.
  const ConvolutionCall operands{x, weight, bias.defined() ? contiguous(bias) : bias,
                                 call.contiguous_output(), *windows};
  if (!convolve_in_library(call, operands)) {
    const bool fits_int32 = windows->fits_int32 &&
                            CallWindows::bytes_spanned(*weight.raw()) <= int32_limit &&
                            std::max(weight.size(), operands.result.size()) <= int32_limit;
    fits_int32 ? Convolver<int32>(call, operands).run() : Convolver<int64>(call, operands).run();
  }
  call.deliver(operands.result);
  return true;
}

}  // namespace

void register_convolution(const Registration& registration) {
  registration.kernel("convolution", whole_call<convolve>,
                      {.dtypes = dtypes::numeric, .takes_epilogue = true});
}

}  // namespace tenon::gpu
