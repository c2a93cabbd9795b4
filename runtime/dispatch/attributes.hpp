// Attributes: matching what a call gives to what an op declares, and keeping them for later.
#pragma once

#include <tenon/c/plugin.h>

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <span>
#include <vector>

namespace tenon::dispatch {

/// Holds the text and lists that boxed values point to.
class ValueStore {
 public:
  /// The same value, pointing into this store.
  TenonValue keep(TenonValue value);
  const char* keep(const char* text);

 private:
  template <class T>
  const T* keep(const T* data, std::size_t count);

  std::vector<std::vector<std::byte>> buffers_;
};

using Values = boost::container::small_vector<TenonValue, 4>;

/// What tells a value from the others of its kind. Numbers count by their bits, so 0 differs from
/// -0, and NaN equals itself.
std::span<const std::byte> bytes_of(const TenonValue& value) noexcept;

/// `given` as the declared kind. The result may point into `given` or `store`.
TenonValue convert(const TenonValue& given, const TenonParameter& declared, ValueStore& store);

/// Appends a value for each declared attribute, in order.
void bind_attributes(std::span<const TenonParameter> declared,
                     std::span<const TenonAttribute> given, Values& bound, ValueStore& store);

}  // namespace tenon::dispatch
