// Tensors as text for people.

#include <cmath>
#include <tenon/tenon.hpp>

#include "core/dtype.hpp"
#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "core/thread_state.hpp"

namespace tenon {
namespace {

/// A tensor with more elements than this shows only the ends of each long axis.
constexpr std::int64_t most_in_full = 1000;
constexpr std::int64_t shown_at_each_end = 3;
/// Even the ends of many axes are too many; after this many elements, the rest is left out.
constexpr std::size_t most_shown = 10000;
constexpr std::size_t line_width = 100;
constexpr std::string_view opening = "tensor(";
constexpr std::string_view gap = "...";

std::string real_text(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  int digits = 4;
  if (real_dtype(dtype) == DType::float32) digits = 7;
  if (real_dtype(dtype) == DType::float64) digits = 12;
  return core::text("{:.{}g}", value, digits);
}

std::string element_text(const Tensor& element) {
  const DType dtype = element.dtype();
  switch (core::kind_of(dtype)) {
    case core::Kind::boolean: return element.item<bool>() ? "true" : "false";
    case core::Kind::integer:
      return dtype == DType::uint64 ? std::to_string(element.item<std::uint64_t>())
                                    : std::to_string(element.item<std::int64_t>());
    case core::Kind::floating: return real_text(element.item<double>(), dtype);
    default: {
      const auto number = element.item<std::complex<double>>();
      const std::string imaginary = real_text(number.imag(), dtype);
      return real_text(number.real(), dtype) + (imaginary[0] == '-' ? "" : "+") + imaginary + "j";
    }
  }
}

/// An element, a gap, or a list in brackets.
struct Item {
  std::string text;
  std::vector<Item> members;
};

class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : summarises_(tensor.size() > most_in_full), rank_(static_cast<std::size_t>(tensor.ndim())) {
    write(gather(tensor), 0);
  }

  std::string take() && { return std::move(text_); }

 private:
  Item gather(const Tensor& tensor) {  // NOLINT(misc-no-recursion): one level for each axis
    Item item;
    if (tensor.ndim() == 0) {
      item.text = element_text(tensor);
      width_ = std::max(width_, item.text.size());
      ++gathered_;
      return item;
    }
    const std::int64_t size = tensor.size(0);
    for (std::int64_t i = 0; i < size; ++i) {
      const bool full = gathered_ >= most_shown;
      if (full || (summarises_ && i == shown_at_each_end && size > 2 * shown_at_each_end)) {
        item.members.push_back({std::string(gap), {}});
        if (full) break;
        i = size - shown_at_each_end;
      }
      item.members.push_back(gather(tensor[i]));
    }
    return item;
  }

  void write(const Item& item, std::size_t depth) {  // NOLINT(misc-no-recursion)
    if (item.members.empty()) {
      if (item.text != gap) text_.append(width_ - item.text.size(), ' ');
      text_ += item.text;
      return;
    }
    const std::size_t indent = opening.size() + depth + 1;
    const std::size_t inner_axes = rank_ - depth - 1;
    const std::size_t per_line =
        inner_axes > 0 ? 1 : std::max<std::size_t>((line_width - indent) / (width_ + 2), 1);
    text_ += '[';
    for (std::size_t i = 0; i < item.members.size(); ++i) {
      if (i > 0 && i % per_line != 0) {
        text_ += ", ";
      } else if (i > 0) {
        text_ += inner_axes > 1 ? ",\n\n" : ",\n";
        text_.append(indent, ' ');
      }
      write(item.members[i], depth + 1);
    }
    text_ += ']';
  }

  bool summarises_;
  std::size_t rank_;
  std::size_t width_ = 0;
  std::size_t gathered_ = 0;
  std::string text_;
};

std::string tensor_text(const Tensor& tensor) {
  // While a function is captured, elements are not known, or not the same in every call.
  const bool has_elements = core::thread_state.tracer == nullptr;
  const core::FloatingPointScope floating_point;
  const core::Override off(core::thread_state.grad_enabled, false);
  const auto inside = core::enter_op();
  const bool in_full = has_elements && tensor.size() <= most_in_full;
  std::string text(opening);
  if (has_elements) {
    text += tensor.size() == 0 ? "[]" : Printer(in_full ? tensor.to(Cpu{}) : tensor).take();
  } else {
    text += gap;
  }
  if (tensor.size() == 0 || !in_full) text += ", shape=" + to_string(tensor.shape());
  text += ", dtype=" + to_string(tensor.dtype());
  if (!tensor.device().is<Cpu>()) text += ", device=" + to_string(tensor.device());
  return text + (tensor.requires_grad() ? ", requires_grad=true)" : ")");
}

}  // namespace
}  // namespace tenon

TenonError* tenon_tensor_format(TenonTensor* tensor, char** result) {
  using namespace tenon;
  return guard([&] {
    core::required(result, "result");
    *result = core::export_text(tensor_text(Tensor::share(tensor)));
  });
}
