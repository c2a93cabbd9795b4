// The layouts that are tried, and tensors in them with guard bytes wherever there is no element.
#include "layouts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <tenon/cast.hpp>
#include <tenon/plugin/shapes.hpp>

#include "table.hpp"

namespace tenon::cli {
namespace {

/// Bytes on each side of the elements: several of the widest vectors.
constexpr std::int64_t margin = 256;

Strides strides_of(const Shape& shape, Layout layout) {
  const std::size_t rank = shape.size();
  Strides strides = shape;
  std::int64_t step = layout == Layout::stepped ? 2 : 1;
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t axis = layout == Layout::transposed ? i : rank - 1 - i;
    strides[axis] = layout == Layout::reversed ? -step : step;
    step = (step * std::max<std::int64_t>(shape[axis], 1)) + (layout == Layout::padded ? 3 : 0);
  }
  if (layout == Layout::broadcast && rank > 0) strides[0] = 0;
  return strides;
}

/// A copy handler that overruns does so when it moves these buffers too. Each therefore has a
/// margin past its end, on the host and on the device, in which that does no harm.
std::vector<std::byte> with_margin(std::size_t size, std::byte fill) {
  std::vector<std::byte> bytes(size + margin, fill);
  bytes.resize(size);
  return bytes;
}

}  // namespace

const char* name_of(Layout layout) {
  constexpr const char* names[] = {"contiguous", "offset", "transposed", "reversed",
                                   "stepped",    "padded", "broadcast"};
  return names[static_cast<std::size_t>(layout)];
}

Values read_values(const Tensor& tensor) {
  Values values(tensor.dtype(), tensor.shape());
  values.bytes = with_margin(values.bytes.size(), std::byte{0});
  check(tenon_tensor_read(tensor.raw(), static_cast<TenonDType>(values.dtype), values.at(0)));
  return values;
}

template <class Visit>
void Guarded::for_each_element(const Visit& visit) const {
  const auto size = static_cast<std::int64_t>(size_of(dtype_));
  const std::int64_t count = count_of(shape_);
  const std::size_t outer_rank = shape_.empty() ? 0 : shape_.size() - 1;
  const std::int64_t length = shape_.empty() ? 1 : shape_[-1];
  const std::int64_t step = shape_.empty() ? 0 : strides_[-1] * size;
  std::array<std::int64_t, max_rank> index{};
  std::int64_t offset = origin_;
  for (std::int64_t first = 0; first < count; first += length) {
    visit_type(dtype_, [=]<class T>() {
      constexpr std::int64_t bytes = sizeof(T);
      for (std::int64_t i = 0; i < length; ++i) {
        visit((first + i) * bytes, offset + (i * step), bytes);
      }
    });
    for (std::size_t axis = outer_rank; axis-- > 0;) {
      offset += strides_[axis] * size;
      if (++index[axis] < shape_[axis]) break;
      offset -= std::exchange(index[axis], 0) * strides_[axis] * size;
    }
  }
}

Guarded::Guarded(const Place& place, const Values& values, Layout layout)
    : dtype_(values.dtype), shape_(values.shape) {
  lay_out(layout, Fill::input);
  for_each_element([image = image_.data(), packed = values.at(0)](
                       std::int64_t start, std::int64_t offset, std::size_t size) {
    std::memcpy(image + offset, packed + start, size);
  });
  upload(place);
}

Guarded::Guarded(const Place& place, DType dtype, const Shape& shape, Layout layout, Fill fill)
    : dtype_(dtype), shape_(shape) {
  lay_out(layout, fill);
  upload(place);
}

void Guarded::lay_out(Layout layout, Fill fill) {
  const auto size = static_cast<std::int64_t>(size_of(dtype_));
  strides_ = strides_of(shape_, layout);
  std::int64_t span = 0;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    span += std::abs(strides_[axis]) * std::max<std::int64_t>(shape_[axis] - 1, 0) * size;
  }
  const std::int64_t start = margin + (layout == Layout::offset ? size : 0);
  origin_ = start + (layout == Layout::reversed ? span : 0);
  image_ = with_margin(start + span + size + margin, static_cast<std::byte>(fill));
}

void Guarded::upload(const Place& place) {
  const Tensor block = place.runtime.empty({image_.size() + margin}, DType::uint8, place.device);
  buffer_ = strided_view(block, {{image_.size()}, DType::uint8}, {1});
  check(tenon_tensor_write(buffer_.raw(), TENON_UINT8, image_.data()));
  tensor_ = strided_view(block, {shape_, dtype_}, strides_, origin_);
}

std::vector<std::byte> Guarded::download() const {
  std::vector<std::byte> bytes = with_margin(image_.size(), std::byte{0});
  check(tenon_tensor_read(buffer_.raw(), TENON_UINT8, bytes.data()));
  return bytes;
}

Values Guarded::read(const std::string& name) const {
  std::vector<std::byte> bytes = download();
  Values values(dtype_, shape_);
  for_each_element([buffer = bytes.data(), image = image_.data(), packed = values.at(0)](
                       std::int64_t start, std::int64_t offset, std::size_t size) {
    std::memcpy(packed + start, buffer + offset, size);
    std::memcpy(buffer + offset, image + offset, size);
  });
  if (std::memcmp(bytes.data(), image_.data(), bytes.size()) == 0) return values;
  const auto [now, before] = std::ranges::mismatch(bytes, image_);
  throw Fault(fmt::format(
      "a write outside {}, of the shape {} and the strides {}: the guard byte at {:+} from its "
      "first element went from {:#04x} to {:#04x}",
      name, to_string(shape_), to_string(strides_), now - bytes.begin() - origin_,
      static_cast<int>(*before), static_cast<int>(*now)));
}

void Guarded::expect_unchanged(const std::string& name) const {
  const std::vector<std::byte> bytes = download();
  if (std::memcmp(bytes.data(), image_.data(), bytes.size()) == 0) return;
  const auto changed = std::ranges::mismatch(bytes, image_).in1;
  throw Fault(fmt::format("{} has changed, at byte {:+} from its first element", name,
                          changed - bytes.begin() - origin_));
}

}  // namespace tenon::cli
