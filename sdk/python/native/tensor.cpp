// A tensor's properties, its elements as Python's numbers, and its gradient.
#include <nanobind/stl/complex.h>

#include <complex>
#include <tenon/gradient.hpp>
#include <tenon/ops/axes.hpp>
#include <tenon/ops/views.hpp>

#include "module.hpp"

namespace tenon::python {
namespace {

template <class Iterator>
nb::object nested(Iterator& next, std::span<const std::int64_t> shape) {  // NOLINT(*-no-recursion)
  if (shape.empty()) return nb::cast(static_cast<std::iter_value_t<Iterator>>(*next++));
  nb::list members;
  for (std::int64_t i = 0; i < shape.front(); ++i) members.append(nested(next, shape.subspan(1)));
  return members;
}

nb::object elements_of(const Tensor& x, std::span<const std::int64_t> shape) {
  const auto as = [&]<class T>(T /*type*/) {
    const std::vector<T> elements = without_gil([&] { return x.to_vector<T>(); });
    auto next = elements.begin();
    return nested(next, shape);
  };
  if (x.dtype() == DType::bool_) return as(false);
  if (dtypes::signed_integer.contains(x.dtype())) return as(std::int64_t{});
  if (dtypes::unsigned_integer.contains(x.dtype())) return as(std::uint64_t{});
  return dtypes::floating.contains(x.dtype()) ? as(0.0) : as(std::complex<double>());
}

nb::object item_of(const Tensor& x) {
  if (x.size() != 1) {
    throw Error(ErrorCode::shape, "a tensor of shape " + to_string(x.shape()) +
                                      " is not one number; reduce it first, as with any or all");
  }
  return elements_of(x, {});
}

void bind_properties(nb::class_<Tensor>& tensor) {
  tensor.def(nb::init<const Tensor&>(), "The same tensor, for a subclass.")
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("device", [](const Tensor& x) { return RuntimeDevice{x.runtime(), x.device()}; })
      .def_prop_ro("ndim", &Tensor::ndim)
      .def_prop_ro("shape", [](const Tensor& x) { return tuple_of(x.shape()); })
      .def_prop_ro("size", [](const Tensor& x) { return x.size(); })
      .def_prop_ro(
          "strides", [](const Tensor& x) { return tuple_of(x.strides()); }, "In elements.")
      .def_prop_ro("is_contiguous", &Tensor::is_contiguous)
      .def_prop_ro("is_read_only", &Tensor::is_read_only)
      .def_prop_ro(
          "handle", [](const Tensor& x) { return reinterpret_cast<std::uintptr_t>(x.raw()); },
          "The address of its TenonTensor, for C code.")
      .def_static(
          "from_handle",
          [](std::uintptr_t handle) {
            if (handle == 0) throw nb::value_error("the handle is null");
            return Tensor::share(reinterpret_cast<TenonTensor*>(handle));  // NOLINT(*-int-to-ptr)
          },
          "Adds a reference to a TenonTensor from C code.")
      .def_prop_ro("mT", [](const Tensor& x) { return matrix_transpose(x); })
      .def_prop_ro("T",
                   [](const Tensor& x) {
                     if (x.ndim() == 2) return matrix_transpose(x);
                     throw Error(ErrorCode::shape, "T is for matrices, not the shape " +
                                                       to_string(x.shape()) +
                                                       "; use mT or permute_dims");
                   })
      .def("__len__",
           [](const Tensor& x) {
             if (x.ndim() == 0) throw nb::type_error("a 0-d tensor has no length");
             return x.size(0);
           })
      .def("__repr__", [](const Tensor& x) { return to_string(x); }, WithoutGil());
}

void bind_numbers(nb::class_<Tensor>& tensor) {
  tensor.def("item", item_of, "The only element, as a Python number.")
      .def(
          "tolist",
          [](const Tensor& x) {
            return elements_of(x, {x.raw()->shape, static_cast<std::size_t>(x.ndim())});
          },
          "The elements as nested lists of Python numbers.")
      .def("__bool__", [](const Tensor& x) { return nb::bool_(item_of(x)); })
      .def("__int__", [](const Tensor& x) { return nb::builtins()["int"](item_of(x)); })
      .def("__float__", [](const Tensor& x) { return nb::float_(item_of(x)); })
      .def("__complex__", [](const Tensor& x) { return nb::builtins()["complex"](item_of(x)); })
      .def("__index__",
           [](const Tensor& x) {
             if (x.ndim() == 0 && dtypes::integer.contains(x.dtype())) return item_of(x);
             throw nb::type_error("only a 0-d integer tensor is an index");
           })
      .def("__format__", [](nb::pointer_and_handle<Tensor> x, const nb::str& spec) {
        return nb::len(spec) == 0 ? nb::object(nb::repr(x.h))
                                  : nb::builtins()["format"](item_of(*x.p), spec);
      });
}

/// None gives no tensor.
Tensor gradient_for(const Tensor& x, nb::handle given) {
  if (given.is_none()) return {};
  if (nb::isinstance<Tensor>(given)) return *nb::inst_ptr<Tensor>(given);
  return nb::cast<Tensor>(call_python(conversion().attr("like"), given, x.dtype(),
                                      RuntimeDevice{x.runtime(), x.device()}));
}

void bind_gradients(nb::class_<Tensor>& tensor) {
  using Maybe = std::optional<Tensor>;
  tensor
      .def_prop_rw("requires_grad", &Tensor::requires_grad, &Tensor::set_requires_grad,
                   "Whether gradients flow to it. Set it to make a leaf.")
      .def_prop_rw(
          "grad",
          [](const Tensor& x) {
            const Tensor gradient = x.grad();
            return gradient.defined() ? Maybe(gradient) : std::nullopt;
          },
          [](const Tensor& x, nb::handle gradient) { x.set_grad(gradient_for(x, gradient)); },
          nb::for_setter(nb::arg().none()), "What `backward` has added up in this leaf, or None.")
      .def("detach", &Tensor::detach, "The same elements, through which no gradient flows.")
      .def(
          "backward",
          [](const Tensor& x, nb::handle given, bool retain_graph, bool create_graph) {
            const Tensor gradient = gradient_for(x, given);
            without_gil([&] { x.backward({gradient, retain_graph, create_graph}); });
          },
          "gradient"_a = nb::none(), nb::kw_only(), "retain_graph"_a = false,
          "create_graph"_a = false, "Adds its gradient to every leaf that it was computed from.");
}

}  // namespace

void bind_tensor(nb::class_<Tensor>& tensor) {
  bind_properties(tensor);
  bind_numbers(tensor);
  bind_gradients(tensor);
}

}  // namespace tenon::python
