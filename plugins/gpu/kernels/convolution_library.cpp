// Puts a convolution in the terms of a vendor's library for networks.
#include <numeric>
#include <tenon/ops/arithmetic.hpp>
#include <tenon/ops/axes.hpp>
#include <tenon/ops/convolution.hpp>

#include "kernels/convolution.hpp"
#include "kernels/epilogue.hpp"

namespace tenon::gpu {
namespace {

constexpr LibraryUse plain_convolution{"a convolution", [](SampleOperands& operands) {
                                         const Tensor x = operands({2, 16, 7, 6});
                                         return conv2d(
                                             x, operands({16, 8, 3, 2}), {},
                                             {.stride = {2, 1}, .padding = {1, 0}, .groups = 2});
                                       }};

constexpr LibraryUse weight_gradient{
    "the gradient of a convolution's weight", [](SampleOperands& operands) {
      const Tensor x = moveaxis(operands({2, 7, 6, 1, 8}), {0, -1}, {-1, 0});
      const Tensor grad = moveaxis(operands({2, 4, 5, 1, 16}), 0, -2);
      return call(
                 "convolution", {x, grad},
                 {{"count", {3, 2}}, {"stride", {1, 1}}, {"padding", {1, 0}}, {"dilation", {2, 1}}})
          .front();
    }};

/// Of a contiguous tensor with this shape, whose last axis is to come second. One spatial axis gets
/// another of size 1 before it.
Array channels_second(void* data, Shape shape) {
  if (shape.size() == 3) shape = {shape[0], 1, shape[1], shape[2]};
  Array array{data, {shape.begin(), shape.end()}, std::vector<int64>(shape.size())};
  std::exclusive_scan(array.shape.rbegin(), array.shape.rend(), array.strides.rbegin(), int64{1},
                      std::multiplies());
  for (std::vector<int64>* list : {&array.shape, &array.strides}) {
    std::rotate(list->begin() + 1, list->end() - 1, list->end());
  }
  return array;
}

/// (N, ..., G, C) as (N, G * C, ...).
Array images_of(const Tensor& x) {
  Shape shape = std::span(x.raw()->shape, x.ndim() - 1);
  shape[-1] *= x.size(-1);
  return channels_second(address_of(x), shape);
}

/// (G, O, ..., C) as (G * O, C, ...).
Array filters_of(const void* data, const Shape& grouped) {
  Shape shape = std::span(grouped.data() + 1, grouped.size() - 1);
  shape[0] *= grouped[0];
  return channels_second(const_cast<void*>(data), shape);
}

/// Returns false unless some padding after each axis leaves just these windows.
bool add_windows(Correlation& job, std::vector<Slide> slides) {
  if (slides.size() == 1) slides.insert(slides.begin(), {1, 1, 1, 1, 0, 1});
  for (Slide slide : slides) {
    if (job.gives_weight) {
      std::swap(slide.taps, slide.count);
      std::swap(slide.stride, slide.dilation);
    }
    const int64 least_after = ((slide.count - 1) * slide.stride) +
                              ((slide.taps - 1) * slide.dilation) + 1 - slide.extent -
                              slide.padding;
    // With one window, a longer stride changes nothing, and lets it leave the end unread.
    if (slide.count == 1) slide.stride = std::max<int64>(slide.padding - least_after + 1, 1);
    // Most of a library's kernels need the same padding on both sides.
    const bool is_even = slide.padding >= least_after && slide.padding < least_after + slide.stride;
    const int64 after = is_even ? slide.padding : std::max<int64>(least_after, 0);
    if (slide.padding < 0 || after >= least_after + slide.stride) return false;
    job.stride.push_back(slide.stride);
    job.dilation.push_back(slide.dilation);
    job.padding_before.push_back(slide.padding);
    job.padding_after.push_back(after);
  }
  return true;
}

bool queue_correlation(const WholeCall& call, const LibraryUse& use, const Correlation& job) {
  return call.in_library(call.dnn_name(), use, [&](Driver& driver, Queue queue) {
    return driver.correlate(queue, job, call.library_scratch());
  });
}

/// Row-major. A tensor over the memory would wait for the device as it ends.
void copy_into(const WholeCall& call, void* memory, const Tensor& source) {
  const Tensor packed = contiguous(source);
  const Queue queue = queue_of(*call.raw());
  call.gpu.driver().copy_from_device(
      queue, memory, queue.device, address_of(packed),
      static_cast<std::size_t>(packed.size()) * size_of(packed.dtype()));
}

bool queue_forward(const WholeCall& call, const ConvolutionCall& operands, Correlation job) {
  const Tensor x = contiguous(operands.x);
  Tensor filters = moveaxis(operands.weight, {-3, -1}, {0, 1});
  const void* data = nullptr;
  // What a rehearsal derived would stay unfilled for good.
  if (!filters.is_contiguous() && !Gpu::is_rehearsing()) {
    data = call.derived<char>(operands.weight, "gpu.filters", {},
                              filters.size() * size_of(filters.dtype()),
                              [&](char* memory) { copy_into(call, memory, filters); });
  }
  if (data == nullptr) {
    filters = contiguous(filters);
    data = address_of(filters);
  }
  job.x = images_of(x);
  job.weight = filters_of(data, filters.shape());
  job.y = images_of(operands.result);
  return queue_correlation(call, plain_convolution, job);
}

/// The call is the gradient of a weight, in which the batch and the channels have changed places.
bool queue_weight_gradient(const WholeCall& call, const ConvolutionCall& operands,
                           Correlation job) {
  const Tensor x = contiguous(moveaxis(operands.x, {0, -1}, {-1, 0}));
  const Tensor grad = contiguous(moveaxis(operands.weight, -2, 0));
  const Tensor target = moveaxis(operands.result, {-2, -1, 0}, {0, 1, -1});
  const Tensor filters = call.runtime().empty(target.shape(), target.dtype(), call.device());
  job.x = images_of(x);
  job.weight = filters_of(address_of(filters), filters.shape());
  job.y = images_of(grad);
  if (!queue_correlation(call, weight_gradient, job)) return false;
  copy(target, filters);
  return true;
}

}  // namespace

bool convolve_in_library(const WholeCall& call, const ConvolutionCall& convolution) {
  const auto& [x, weight, bias, result, windows] = convolution;
  // With one output for each group the work is bound by memory, and our kernel saves two passes.
  if (!dtypes::floating.contains(result.dtype()) || windows.slides.empty() ||
      weight.size(-1) == 1 || !windows.fits_int32 || call.dnn_name() == nullptr) {
    return false;
  }
  Correlation job{};
  job.dtype = result.dtype();
  // Any convolution can be read either way. A library is made for few taps, and the channels last.
  const auto product_of = [&](int64 Slide::* member) {
    int64 product = 1;
    for (const Slide& slide : windows.slides) product *= slide.*member;
    return product;
  };
  job.gives_weight = product_of(&Slide::taps) > product_of(&Slide::count) && x.size(0) > 1 &&
                     (x.size(-1) == 1 || x.strides()[0] < x.strides()[-1]);
  if (!add_windows(job, windows.slides) ||
      !(job.gives_weight ? queue_weight_gradient : queue_forward)(call, convolution, job)) {
    return false;
  }
  if (bias.defined()) add(result, bias, {result});
  run_epilogue(call);
  return true;
}

}  // namespace tenon::gpu
