// ONNX's types of elements.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <tenon/dtype.hpp>

#include "errors.hpp"

namespace tenon::onnx {

struct DataType {
  const char* name;
  std::optional<DType> dtype{};
  /// For integers of less than a byte, which `dtype` then holds one by one. Only DequantizeLinear
  /// gives the same for both.
  int packed_bits = 0;
};

/// By ONNX's numbers.
inline constexpr std::array<DataType, 29> data_types{{{"undefined"},
                                                      {"float", DType::float32},
                                                      {"uint8", DType::uint8},
                                                      {"int8", DType::int8},
                                                      {"uint16", DType::uint16},
                                                      {"int16", DType::int16},
                                                      {"int32", DType::int32},
                                                      {"int64", DType::int64},
                                                      {"string"},
                                                      {"bool", DType::bool_},
                                                      {"float16", DType::float16},
                                                      {"double", DType::float64},
                                                      {"uint32", DType::uint32},
                                                      {"uint64", DType::uint64},
                                                      {"complex64", DType::complex64},
                                                      {"complex128", DType::complex128},
                                                      {"bfloat16", DType::bfloat16},
                                                      {"float8e4m3fn"},
                                                      {"float8e4m3fnuz"},
                                                      {"float8e5m2"},
                                                      {"float8e5m2fnuz"},
                                                      {"uint4", DType::uint8, 4},
                                                      {"int4", DType::int8, 4},
                                                      {"float4e2m1"},
                                                      {"float8e8m0"},
                                                      {"uint2", DType::uint8, 2},
                                                      {"int2", DType::int8, 2},
                                                      {"float6e2m3"},
                                                      {"float6e3m2"}}};

constexpr DataType data_type_of(std::int64_t number) {
  return number >= 0 && number < std::ssize(data_types) ? data_types[number] : DataType{"unknown"};
}

/// Whether it is one of Tenon's.
constexpr bool is_dtype(std::int64_t number) {
  return data_type_of(number).dtype && data_type_of(number).packed_bits == 0;
}

inline DType dtype_of_number(std::int64_t number) {
  if (!is_dtype(number))
    fail(std::string("Tenon lacks the type ") + data_type_of(number).name, ErrorCode::unsupported);
  return *data_type_of(number).dtype;
}

}  // namespace tenon::onnx
