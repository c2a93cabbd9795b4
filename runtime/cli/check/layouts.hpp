// The layouts that are tried, and tensors in them with guard bytes wherever there is no element.
#pragma once

#include <array>
#include <tenon/runtime.hpp>

#include "values.hpp"

namespace tenon::cli {

enum class Layout : std::uint8_t {
  contiguous,
  offset,      ///< Contiguous, but aligned to one element only.
  transposed,  ///< Column-major.
  reversed,    ///< Every stride is negative.
  stepped,     ///< A gap follows each element.
  padded,      ///< A gap follows each row.
  broadcast,   ///< The first stride is 0. It is for inputs whose rows are equal.
};

/// Those that can be written to.
inline constexpr std::array writable_layouts{Layout::contiguous, Layout::offset,
                                             Layout::transposed, Layout::reversed,
                                             Layout::stepped,    Layout::padded};

const char* name_of(Layout layout);

/// A device of one runtime.
struct Place {
  Runtime runtime;
  Device device;
};

/// Reads any tensor into host memory.
Values read_values(const Tensor& tensor);

/// A view inside a buffer of known bytes. Only whole buffers cross to and from the device, so the
/// layout is worked out here and not by the code under test.
class Guarded {
 public:
  /// What buffers are filled with. In every dtype they read as large numbers, all different.
  enum class Fill : std::uint8_t { input = 0x6D, target = 0x79, other_target = 0xFA };

  /// An input.
  Guarded(const Place& place, const Values& values, Layout layout);
  /// A target, whose elements hold the fill too.
  Guarded(const Place& place, DType dtype, const Shape& shape, Layout layout, Fill fill);

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  /// The elements as they are now. A changed guard byte is a Fault, which calls the tensor `name`.
  [[nodiscard]] Values read(const std::string& name) const;
  /// Any changed byte is a Fault.
  void expect_unchanged(const std::string& name) const;

 private:
  void lay_out(Layout layout, Fill fill);
  void upload(const Place& place);
  [[nodiscard]] std::vector<std::byte> download() const;
  /// Calls `visit(offset if packed, offset in the buffer, size)`, in bytes, for each element.
  template <class Visit>
  void for_each_element(const Visit& visit) const;

  DType dtype_;
  Shape shape_;
  Strides strides_;
  std::int64_t origin_ = 0;       // The byte offset of the element at index 0.
  std::vector<std::byte> image_;  // What the buffer was given.
  Tensor buffer_;
  Tensor tensor_;
};

}  // namespace tenon::cli
