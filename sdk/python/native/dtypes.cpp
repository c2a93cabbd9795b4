// Dtypes, and what the Array API asks of them.
#include <tenon/dtype_info.hpp>

#include "values.hpp"

namespace tenon::python {
namespace {

DType dtype_in(nb::handle object) {
  return nb::isinstance<Tensor>(object) ? nb::inst_ptr<Tensor>(object)->dtype()
                                        : dtype_from(object);
}

DType result_type_of(const nb::args& objects) {
  std::vector<TenonValue> values;
  values.reserve(objects.size());
  for (const nb::handle object : objects) {
    if (nb::isinstance<Tensor>(object)) {
      values.push_back(detail::box(*nb::inst_ptr<Tensor>(object)));
    } else {
      const auto number = number_of(object, true);
      values.push_back(number ? *number : detail::box(dtype_from(object)));
    }
  }
  return DType{detail::result_of<tenon_result_type>(values.data(), values.size())};
}

}  // namespace

void bind_dtypes(nb::module_& module) {
  nb::enum_<DType> dtype(module, "DType", "The type of a tensor's elements.");
  for (const DType each : all_dtypes)
    dtype.value(tenon_dtype_name(static_cast<TenonDType>(each)), each);
  dtype.def("__repr__", [](DType self) { return "tenon." + to_string(self); })
      .def("__str__", [](DType self) { return to_string(self); })
      .def_prop_ro("itemsize", [](DType self) { return size_of(self); }, "Bytes per element.");

  module.def("as_dtype", dtype_from)
      .def("finfo",
           [](nb::handle type) {
             const FloatingInfo x = finfo(dtype_in(type));
             return nb::make_tuple(x.bits, x.eps, x.max, x.min, x.smallest_normal, x.dtype);
           })
      .def("iinfo",
           [](nb::handle type) {
             const IntegerInfo x = iinfo(dtype_in(type));
             return nb::make_tuple(x.bits, x.max, x.min, x.dtype);
           })
      .def(
          "can_cast",
          [](nb::handle from, nb::handle to) { return can_cast(dtype_in(from), dtype_from(to)); },
          "Whether promotion takes the first dtype to the second.")
      .def("result_type", result_type_of,
           "The dtype that arithmetic gives on some dtypes, tensors and numbers.")
      .def("is_of_kind", [](DType type, const std::string& kind) {
        return DTypeSet(detail::result_of<tenon_dtype_kind>(detail::whole_text(kind)))
            .contains(type);
      });
}

}  // namespace tenon::python
