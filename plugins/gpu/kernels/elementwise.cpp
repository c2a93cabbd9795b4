// The table of the built-in elementwise ops' steps, which are source text as an outsider's are.
#include <string>

#include "backend/gpu.hpp"
#include "kernels/program_body.hpp"

namespace tenon::gpu {
namespace {

// The 16-bit floats are left out wherever float32's step is to serve them.
constexpr DTypeSet bools = DType::bool_;
constexpr DTypeSet floats = DType::float32 | DType::float64;
constexpr DTypeSet inexact_kinds = floats | dtypes::complex;
constexpr DTypeSet reals = dtypes::integer | floats;
constexpr DTypeSet ordered = reals | bools;
constexpr DTypeSet numbers = reals | dtypes::complex;
constexpr DTypeSet integral = dtypes::integer | bools;
constexpr DTypeSet all_kinds = numbers | bools;

/// Adds steps whose expressions use one of the headers in this folder.
struct Family {
  const Registration& registration;
  const char* header;
  bool is_light = false;

  /// The expression is in terms of the op's inputs and attributes, named by the letters in `names`.
  /// The engine casts it to the result's dtype.
  void add(const char* op, DTypeSet dtypes, std::string_view names,
           const std::string& expression) const {
    std::string types;
    std::string parameters;
    for (const char name : names) {
      const std::string type = std::string("Type_") + name;
      types += (types.empty() ? "class " : ", class ") + type;
      parameters += (parameters.empty() ? "" : ", ") + type + ' ' + name;
    }
    const std::string source = std::string("#include \"kernels/") + header +
                               ".cuh\"\nusing namespace gpu::steps;\ntemplate <" + types +
                               ">\nTENON_DEVICE auto apply(" + parameters + ") { return " +
                               expression + "; }";
    auto kernel = detail::kernel_record(op, registration.device_type, {.dtypes = dtypes});
    kernel.source = source.c_str();
    kernel.state = is_light ? &light_step : nullptr;
    check(tenon_register_kernel(registration.registry.raw(), &kernel));
  }
};

void add_arithmetic(const Family& family) {
  family.add("add", all_kinds, "ab", "add(a, b)");
  family.add("subtract", numbers, "ab", "subtract(a, b)");
  family.add("multiply", all_kinds, "ab", "multiply(a, b)");
  family.add("square", numbers, "x", "multiply(x, x)");
  family.add("divide", inexact_kinds, "ab", "a / b");
  family.add("multiply_parts", dtypes::complex, "ab",
             "decltype(a)(a.real() * b.real(), a.imag() * b.real())");
  family.add("divide_parts", dtypes::complex, "ab",
             "decltype(a)(a.real() / b.real(), a.imag() / b.real())");
  family.add("reciprocal", inexact_kinds, "x", "decltype(x)(1) / x");
  family.add("floor_divide", reals, "ab", "floor_divide(a, b)");
  family.add("rescale", floats, "xcsb", "(x - c) * s + b");
  family.add("remainder", reals, "ab", "floor_remainder(a, b)");
  family.add("pow", dtypes::integer, "ab", "integer_power(a, b)");

  family.add("positive", dtypes::numeric, "x", "x");
  family.add("negative", dtypes::numeric, "x", "negative(x)");
  family.add("conj", dtypes::integer | dtypes::floating, "x", "x");
  family.add("conj", dtypes::complex, "x", "conj(x)");
  family.add("abs", dtypes::integer | dtypes::complex, "x", "abs(x)");
  family.add("abs", dtypes::floating, "x", "with_sign(x, decltype(x){})");
  family.add("sign", numbers, "x", "sign(x)");
  family.add("copysign", dtypes::floating, "ab", "with_sign(a, b)");
  family.add("nextafter", dtypes::floating, "ab", "next_after(a, b)");

  family.add("maximum", ordered, "ab", "maximum(a, b)");
  family.add("minimum", ordered, "ab", "minimum(a, b)");
  family.add("clip", reals, "xab", "minimum(maximum(x, a), b)");
  family.add("relu", reals, "x", "maximum(x, decltype(x){})");

  for (const std::string op : {"floor", "ceil", "trunc", "round"}) {
    family.add(op.c_str(), dtypes::integer, "x", "x");
    family.add(op.c_str(), floats, "x", (op == "round" ? "rint" : op) + "(x)");
  }
  family.add("round", dtypes::complex, "z", "decltype(z)(rint(z.real()), rint(z.imag()))");
}

void add_comparison(const Family& family) {
  family.add("equal", all_kinds, "ab", "a == b");
  family.add("not_equal", all_kinds, "ab", "a != b");
  family.add("less", ordered, "ab", "a < b");
  family.add("less_equal", ordered, "ab", "a <= b");
  family.add("greater", ordered, "ab", "a > b");
  family.add("greater_equal", ordered, "ab", "a >= b");
  family.add("isnan", all_kinds, "x", "x != x");
  family.add("isinf", inexact_kinds, "x", "isinf(x)");
  family.add("isinf", integral, "x", "false");
  family.add("isfinite", inexact_kinds, "x", "isfinite(x)");
  family.add("isfinite", integral, "x", "true");
  family.add("signbit", dtypes::signed_integer | dtypes::floating, "x", "is_negative(x)");
  family.add("signbit", dtypes::unsigned_integer | bools, "x", "false");
  family.add("isclose", all_kinds, "abrtn", "is_close(a, b, r, t, n)");
  family.add("where", dtypes::all, "cab", "c ? a : b");
}

void add_bitwise(const Family& family) {
  family.add("logical_and", all_kinds, "ab", "cast<bool>(a) && cast<bool>(b)");
  family.add("logical_or", all_kinds, "ab", "cast<bool>(a) || cast<bool>(b)");
  family.add("logical_xor", all_kinds, "ab", "cast<bool>(a) != cast<bool>(b)");
  family.add("logical_not", all_kinds, "x", "!cast<bool>(x)");
  family.add("bitwise_and", integral, "ab", "a & b");
  family.add("bitwise_or", integral, "ab", "a | b");
  family.add("bitwise_xor", integral, "ab", "a ^ b");
  family.add("bitwise_invert", bools, "x", "!x");
  family.add("bitwise_invert", dtypes::integer, "x", "~x");
  family.add("bitwise_left_shift", dtypes::integer, "ab", "shift_left(a, b)");
  family.add("bitwise_right_shift", dtypes::integer, "ab", "shift_right(a, b)");
}

void add_real_functions(const Family& family) {
  for (const std::string op :
       {"exp",      "expm1", "log",   "log1p", "log2",  "sqrt", "erf",   "sigmoid",
        "softplus", "sin",   "cos",   "tan",   "asin",  "acos", "atan",  "sinh",
        "cosh",     "tanh",  "asinh", "acosh", "atanh", "erfc", "lgamma"}) {
    family.add(op.c_str(), floats, "x", op + "(x)");
  }
  for (const std::string op : {"logaddexp", "hypot", "atan2"}) {
    family.add(op.c_str(), floats, "ab", op + "(a, b)");
  }
  // In single precision, the vendors do not promise that powers of ten give whole numbers.
  family.add("log10", floats, "x", "log10(double{x})");
  family.add("rsqrt", floats, "x", "1 / sqrt(x)");
  family.add("pow", floats, "ab", "power(a, b)");
  family.add("angle", floats, "x", "atan2(decltype(x){}, x)");
  family.add("angle", dtypes::complex, "z", "atan2(z.imag(), z.real())");
}

void add_activations(const Family& family) {
  for (const std::string op : {"gelu_erf", "gelu_tanh", "silu"}) {
    family.add(op.c_str(), floats, "x", op + "(x)");
  }
  family.add("elu", floats, "xa", "elu(x, a)");
  family.add("log_softmax_gradient", floats, "gyt", "log_softmax_gradient(g, y, t)");
}

void add_complex_functions(const Family& family, std::initializer_list<const char*> ops) {
  for (const char* op : ops) {
    family.add(op, dtypes::complex, "z", std::string("in_double<complex_") + op + ">(z)");
  }
}

}  // namespace

void register_elementwise(const Registration& registration) {
  add_arithmetic({.registration = registration, .header = "arithmetic", .is_light = true});
  add_comparison({.registration = registration, .header = "comparison", .is_light = true});
  add_bitwise({.registration = registration, .header = "bitwise", .is_light = true});
  add_real_functions({registration, "exponential"});
  add_activations({registration, "activations"});

  const Family exponential{registration, "complex_exponential"};
  add_complex_functions(
      exponential, {"exp", "expm1", "sigmoid", "log", "log1p", "log2", "log10", "sqrt", "rsqrt"});
  exponential.add("pow", dtypes::complex, "ab", "in_double<complex_power>(a, b)");
  add_complex_functions({registration, "complex_trigonometric"},
                        {"sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh",
                         "asinh", "acosh", "atanh"});
}

}  // namespace tenon::gpu
