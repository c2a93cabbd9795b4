// Plans the kernels of pool and unpool.
#include <numeric>

#include "kernels/pooling_parameters.cuh"
#include "kernels/windows.hpp"

namespace tenon::gpu {
namespace {

template <class Index>
class Pooler {
 public:
  Pooler(const WholeCall& call, const Tensor& x, const CallWindows& windows)
      : call_(call),
        x_(x),
        slides_(windows.slides),
        missing_(most_window_axes - static_cast<int>(slides_.size())),
        takes_max_(call.attribute<std::string>("reduction") == "max") {
    job_.x = address_of(x);
    for (int axis = 0; axis < most_window_axes; ++axis) {
      const Slide slide = axis < missing_ ? Slide{1, 1, 1, 1, 0, 1} : slides_[axis - missing_];
      PoolingAxis<Index>& own = job_.axes[axis];
      own.extent = static_cast<Index>(slide.extent);
      own.taps = static_cast<Index>(slide.taps);
      own.count = static_cast<Index>(slide.count);
      own.padding = static_cast<Index>(slide.padding);
      own.stride = divisor<Index>(slide.stride);
      own.dilation = divisor<Index>(slide.dilation);
      own.x_stride =
          axis < missing_ ? 0 : static_cast<Index>(byte_stride(*x.raw(), axis - missing_ + 1));
    }
  }

  void pool(const Tensor& result) {
    walk(result.shape());
    job_.result = address_of(result);
    launch("pool", {x_.dtype(), dtype_of<Index>, takes_max_ ? 1 : 0});
  }

  void unpool(const Tensor& result, const Tensor& y) {
    if (takes_max_ && is_worth_keeping_winners()) {
      walk(y.shape());
      job_.winners = call_.scratch<Index>(static_cast<std::size_t>(y.size()));
      launch("find_winners", {x_.dtype(), dtype_of<Index>});
    }
    const Shape in_winners = row_major_strides(y.shape());
    Axes<2> planes;
    for (const int axis : walk(result.shape())) {
      const int64 in_y = byte_stride(*y.raw(), axis);
      if (is_spatial(axis)) {
        job_.axes[missing_ + axis - 1].y_stride = static_cast<Index>(in_y);
        job_.axes[missing_ + axis - 1].window_stride = static_cast<Index>(in_winners[axis]);
      }
      planes.add(result.size(axis),
                 is_spatial(axis) ? std::array<int64, 2>{} : std::array{in_y, in_winners[axis]});
    }
    job_.planes = planes.strides<Index, most_window_axes + 2>();
    job_.y = address_of(y);
    job_.result = address_of(result);
    const DType dtype = wrapping_dtype(y.dtype());
    launch("unpool", {dtype, takes_max_ ? x_.dtype() : dtype, dtype_of<Index>, takes_max_ ? 1 : 0});
  }

 private:
  static Shape row_major_strides(Shape shape) {
    int64 stride = 1;
    for (int64 axis = std::ssize(shape) - 1; axis >= 0; --axis)
      stride *= std::exchange(shape[axis], stride);
    return shape;
  }

  [[nodiscard]] bool is_spatial(int axis) const { return axis > 0 && axis < x_.ndim() - 1; }

  /// Else each place looks at no more than a few neighbours, which are in the cache.
  [[nodiscard]] bool is_worth_keeping_winners() const {
    double looks = 1;
    for (const Slide& slide : slides_) {
      looks *= static_cast<double>(slide.taps) *
               static_cast<double>(divide_up(slide.taps, slide.stride));
    }
    return looks > 4;
  }

  /// Numbers the elements of a row-major result in the order of x's memory. Returns its axes, the
  /// fastest first.
  std::vector<int> walk(const Shape& shape) {
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int axis) {
      return std::pair(std::abs(byte_stride(*x_.raw(), axis)), -axis);
    });
    const Shape strides = row_major_strides(shape);
    WindowAxes elements;
    for (const int axis : order) {
      elements.add(shape[axis], is_spatial(axis)
                                    ? window_strides(0, strides[axis], missing_ + axis - 1, 1)
                                    : window_strides(byte_stride(*x_.raw(), axis), strides[axis]));
    }
    job_.elements = elements.strides<Index, most_window_axes + 2>();
    job_.count = static_cast<Index>(elements.count());
    return order;
  }

  void launch(const char* function, std::initializer_list<TemplateArgument> arguments) const {
    call_.run("pooling.cuh", function, arguments,
              {divide_up(job_.count, pooling_threads), pooling_threads}, job_);
  }

  const WholeCall& call_;
  const Tensor& x_;
  const std::vector<Slide>& slides_;
  /// The job's first axes, which x lacks.
  int missing_;
  bool takes_max_;
  Pooling<Index> job_{};
};

template <bool is_adjoint>
bool run_pooling(const WholeCall& call) {
  const Tensor x = call.input(is_adjoint ? 1 : 0);
  const Tensor y = is_adjoint ? call.input(0) : call.output();
  if (x.size() == 0) return false;
  const std::optional windows =
      CallWindows::of(call, *x.raw(), call.attribute<Shape>("kernel_size").data());
  if (!windows) return false;
  const Tensor result = call.contiguous_output();
  const auto run = [&]<class Index>(Index /*type*/) {
    Pooler<Index> pooler(call, x, *windows);
    is_adjoint ? pooler.unpool(result, y) : pooler.pool(result);
  };
  const bool fits_int32 = windows->fits_int32 && std::max(x.size(), y.size()) <= int32_limit &&
                          CallWindows::bytes_spanned(*y.raw()) <= int32_limit;
  fits_int32 ? run(int32{}) : run(int64{});
  call.deliver(result);
  return true;
}

}  // namespace

void register_pooling(const Registration& registration) {
  constexpr KernelOptions options{.dtypes = dtypes::integer | dtypes::floating};
  registration.kernel("pool", whole_call<run_pooling<false>>, options);
  registration.kernel("unpool", whole_call<run_pooling<true>>, options);
}

}  // namespace tenon::gpu
