// The numbers that scale a product and its addend, as the updates read them.
#include "matmul/coefficients.hpp"

#include <cstring>
#include <tenon/cast.hpp>

#include "matmul/product.hpp"

namespace tenon::cpu {
namespace {

template <class T>
constexpr T ones[sizeof(Coefficient) / sizeof(T)] = {1};

}  // namespace

const std::byte* one(DType working) {
  const auto bytes = [](const auto* parts) { return reinterpret_cast<const std::byte*>(parts); };
  switch (real_dtype(working)) {
    case DType::uint32: return bytes(ones<std::uint32_t>);
    case DType::uint64: return bytes(ones<std::uint64_t>);
    case DType::float32: return bytes(ones<float>);
    default: return bytes(ones<double>);
  }
}

Coefficient coefficient(const Scalar& number, DType dtype) {
  const TenonValue& value = number.raw();
  Coefficient bytes{};
  if (value.kind == TENON_KIND_INTEGER && value.as.integer == 1) {
    std::memcpy(bytes.data(), one(working_dtype(dtype)), bytes.size());
    return bytes;
  }
  std::complex<double> real = value.as.real;
  auto whole = static_cast<std::uint64_t>(value.as.integer);
  if (value.kind == TENON_KIND_UNSIGNED) {
    real = static_cast<double>(whole);
  } else if (value.kind == TENON_KIND_REAL || value.kind == TENON_KIND_COMPLEX) {
    if (value.kind == TENON_KIND_COMPLEX) real.imag(value.as.parts[1]);
    whole = static_cast<std::uint64_t>(cast<std::int64_t>(real));
  } else {
    real = static_cast<double>(value.as.integer);
  }
  if (dtype == DType::bool_) real = real != 0.0 ? 1 : 0;

  const auto store = [&](auto element) { std::memcpy(bytes.data(), &element, sizeof(element)); };
  switch (real_dtype(working_dtype(dtype))) {
    case DType::uint32: store(static_cast<std::uint32_t>(whole)); break;
    case DType::uint64: store(whole); break;
    case DType::float32: store(std::complex<float>(real)); break;
    default: store(real);
  }
  return bytes;
}

}  // namespace tenon::cpu
