// Python's objects as the boxed values of the C ABI.
#include "values.hpp"

#include <algorithm>

namespace tenon::python {
namespace {

using detail::box;

TenonValue integer_of(nb::handle object, bool may_round) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) return box(value);
  if (std::uint64_t natural = 0; nb::try_cast(object, natural)) return box(natural);
  if (may_round) return box(nb::cast<double>(nb::float_(object)));
  throw std::overflow_error("the integer does not fit in 64 bits");
}

bool is_number(nb::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || PyComplex_Check(object.ptr());
}

bool is_sequence(nb::handle object) {
  return nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object) ||
         object.type().is(nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type)));
}

/// In the order in which inputs are read, as the dtypes of the earlier decide those of the later.
enum class Operand : std::uint8_t {
  array,
  /// NumPy's float64 and complex128, which are also Python's numbers. They act as those beside a
  /// floating tensor, and otherwise as arrays.
  double_precision,
  plain
};

Operand operand_of(nb::handle object) {
  if (!is_number(object)) return is_sequence(object) ? Operand::plain : Operand::array;
  const bool is_builtin = PyLong_Check(object.ptr()) || PyFloat_CheckExact(object.ptr());
  return !is_builtin && nb::hasattr(object, "dtype") ? Operand::double_precision : Operand::plain;
}

/// As `np.dtype("f4")` and `np.float32` are.
bool is_numpy_dtype(nb::handle object) {
  return object.is_type() ? nb::hasattr(object, "itemsize") && nb::hasattr(object, "dtype")
                          : nb::hasattr(object, "isnative");
}

/// The numbers of an array, or of a scalar of NumPy's. Others stay as they are.
nb::object as_plain(const char* name, nb::handle object) {
  if (nb::isinstance<Tensor>(object) && nb::inst_ptr<Tensor>(object)->requires_grad()) {
    throw nb::type_error(
        (std::string(name) + " takes plain numbers, to which no gradient flows; detach the tensor")
            .c_str());
  }
  return nb::hasattr(object, "tolist") ? object.attr("tolist")() : nb::borrow(object);
}

[[noreturn]] void refuse(const char* name, nb::handle object) {
  throw nb::type_error(
      (std::string(name) + " cannot be a " + nb::inst_name(object).c_str()).c_str());
}

}  // namespace

std::optional<TenonValue> number_of(nb::handle object, bool may_round) {
  PyObject* const raw = object.ptr();
  if (PyBool_Check(raw)) return box(raw == Py_True);
  if (PyLong_Check(raw)) return integer_of(object, may_round);
  if (PyFloat_Check(raw)) return box(PyFloat_AsDouble(raw));
  if (!PyComplex_Check(raw)) return {};
  return TenonValue{TENON_KIND_COMPLEX,
                    {.parts = {PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw)}}};
}

DType dtype_from(nb::handle object) {
  if (nb::isinstance<DType>(object)) return nb::cast<DType>(object);
  nb::object name = nb::borrow(object);
  if (is_numpy_dtype(object)) {
    name = nb::module_::import_("numpy").attr("dtype")(object).attr("name");
  } else if (!nb::isinstance<nb::str>(object)) {
    refuse("a dtype", object);
  }
  return DType{
      detail::result_of<tenon_dtype_parse>(detail::whole_text(nb::cast<std::string>(name)))};
}

void Arguments::join(TenonRuntime* runtime) {
  if (runtime_ != nullptr && runtime_ != runtime) {
    throw Error(ErrorCode::invalid_argument,
                "the arguments belong to different runtimes; move a tensor with to_device");
  }
  runtime_ = runtime;
}

void Arguments::add_attribute(const char* name, nb::handle value) {
  attributes_.push_back({name, box_attribute(name, value)});
}

TenonValue Arguments::box_attribute(const char* name, nb::handle value) {
  if (value.is_none()) return {};
  if (const auto number = number_of(value, true)) return *number;
  if (nb::isinstance<nb::str>(value))
    return owned_.emplace_front(nb::cast<std::string>(value)).raw();
  if (nb::isinstance<nb::bytes>(value)) {
    const auto text = nb::borrow<nb::bytes>(value);
    return owned_.emplace_front(std::string(text.c_str(), text.size())).raw();
  }
  if (is_sequence(value)) return box_list(name, value);
  if (nb::isinstance<RuntimeDevice>(value)) {
    const RuntimeDevice& place = *nb::inst_ptr<RuntimeDevice>(value);
    join(place.runtime.raw());
    return box(place.device);
  }
  if (nb::isinstance<DType>(value) || is_numpy_dtype(value)) return box(dtype_from(value));
  const nb::object plain = value.is_type() ? nb::borrow(value) : as_plain(name, value);
  if (const auto number = number_of(plain)) return *number;
  if (!is_sequence(plain)) refuse(name, value);
  return box_list(name, plain);
}

/// Pairs, such as a padding's, may be nested once.
TenonValue Arguments::box_list(const char* name, nb::handle sequence) {
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  const auto add = [&](nb::handle member) {
    auto number = number_of(member);
    if (!number) number = number_of(as_plain(name, member));
    if (number && number->kind == TENON_KIND_INTEGER) {
      integers.push_back(number->as.integer);
      reals.push_back(static_cast<double>(number->as.integer));
    } else if (number && number->kind == TENON_KIND_REAL) {
      reals.push_back(number->as.real);
    } else {
      refuse((std::string("a member of ") + name).c_str(), member);
    }
  };
  for (const nb::handle member : sequence) {
    if (!is_sequence(member)) {
      add(member);
      continue;
    }
    for (const nb::handle inner : member) add(inner);
  }
  return (integers.size() == reals.size() ? owned_.emplace_front(std::move(integers))
                                          : owned_.emplace_front(std::move(reals)))
      .raw();
}

void Arguments::set_inputs(std::span<const nb::handle> objects) {
  constexpr std::int64_t most_tiny = 256;
  bool is_inexact = false;
  bool is_precise = false;
  const auto admit = [&](const Tensor& tensor) {
    const TenonTensor& raw = *tensor.raw();
    join(raw.runtime);
    is_inexact = is_inexact || dtypes::inexact.contains(DType{raw.dtype});
    is_precise = is_precise || real_dtype(DType{raw.dtype}) == DType::float64;
    are_tiny_ = are_tiny_ && raw.count <= most_tiny && Device(raw.device).is<Cpu>();
    return box(tensor);
  };
  for (const nb::handle object : objects)
    inputs_.push_back(nb::isinstance<Tensor>(object) ? admit(*nb::inst_ptr<Tensor>(object))
                                                     : TenonValue{});
  if (runtime_ == nullptr) runtime_ = default_.emplace(default_runtime()).raw();
  for (const Operand turn : {Operand::array, Operand::double_precision, Operand::plain}) {
    for (std::size_t i = 0; i < objects.size(); ++i) {
      const nb::handle object = objects[i];
      if (inputs_[i].kind != TENON_KIND_NONE || object.is_none()) continue;
      if (operand_of(object) != turn) continue;
      const bool keeps_dtype = turn == Operand::double_precision && !is_inexact;
      const auto number = keeps_dtype ? std::nullopt : number_of(object, is_inexact);
      inputs_[i] = number ? *number
                          : admit(converted_.emplace_front(
                                as_tensor(object, Runtime::share(runtime_), is_precise)));
    }
  }
}

}  // namespace tenon::python
