// `x[key]` and `x[key] = value`.
#include <tenon/c/index.h>

#include "values.hpp"

namespace tenon::python {
namespace {

/// Beyond 64 bits it saturates, which leaves a slice the same and an index out of range.
std::int64_t position_of(nb::handle object) {
  const Py_ssize_t position = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return position;
}

/// Python fills in what is left out, with bounds beyond any axis.
TenonIndex slice_of(nb::handle slice) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
  TenonIndex item{};
  item.flags = TENON_INDEX_HAS_START | TENON_INDEX_HAS_STOP | TENON_INDEX_HAS_STEP;
  item.start = start;
  item.stop = stop;
  item.step = step;
  return item;
}

struct Key {
  Key(const Tensor& x, nb::handle key) {
    if (!nb::isinstance<nb::tuple>(key)) {
      add(x, key);
      return;
    }
    // An iterator would be one more object to make.
    const Py_ssize_t count = PyTuple_Size(key.ptr());
    for (Py_ssize_t i = 0; i < count; ++i) add(x, PyTuple_GetItem(key.ptr(), i));
  }

  void add(const Tensor& x, nb::handle object) {
    TenonIndex& item = items.emplace_back(TenonIndex{});
    const bool is_integer = PyLong_Check(object.ptr()) ? !PyBool_Check(object.ptr())
                                                       : PyIndex_Check(object.ptr()) != 0 &&
                                                             !nb::hasattr(object, "__dlpack__");
    if (object.is_none()) {
      item.kind = TENON_INDEX_NEW_AXIS;
    } else if (object.is(nb::ellipsis())) {
      item.kind = TENON_INDEX_ELLIPSIS;
    } else if (PySlice_Check(object.ptr())) {
      item = slice_of(object);
    } else if (is_integer) {
      item.kind = TENON_INDEX_INTEGER;
      item.start = position_of(object);
    } else {
      item.kind = TENON_INDEX_TENSOR;
      item.tensor = tensors.emplace_back(indices_of(x, object)).raw();
    }
  }

  static Tensor indices_of(const Tensor& x, nb::handle object) {
    Tensor indices = as_tensor(object, x.runtime());
    // An empty list has no numbers to tell its dtype.
    if (indices.size() != 0 || !nb::isinstance<nb::list>(object)) return indices;
    return x.runtime().empty(indices.shape(), DType::int64, Cpu{});
  }

  boost::container::small_vector<TenonIndex, 4> items;
  Tensors tensors;
};

Tensor read_items(const Tensor& x, nb::handle given) {
  const Key key(x, given);
  const auto index = [&] {
    return Tensor::adopt(
        detail::result_of<tenon_index>(x.raw(), key.items.data(), key.items.size()));
  };
  // A view takes no time.
  return key.tensors.empty() ? index() : without_gil(index);
}

/// Python's numbers must fit the tensor's dtype, while an array is cast.
Tensor source_for(const Tensor& x, nb::handle value) {
  if (nb::isinstance<Tensor>(value)) return *nb::inst_ptr<Tensor>(value);
  const bool is_inexact = dtypes::inexact.contains(x.dtype());
  const auto number = number_of(value, is_inexact);
  if (number && number->kind != TENON_KIND_COMPLEX &&
      (is_inexact || number->kind != TENON_KIND_REAL))
    return x.runtime().full({}, Scalar(*number), x.dtype(), Cpu{});
  return nb::cast<Tensor>(
      call_python(conversion().attr("like"), value, x.dtype(), RuntimeDevice{x.runtime(), Cpu{}}));
}

void write_items(const Tensor& x, nb::handle given, nb::handle value) {
  const Key key(x, given);
  const Tensor source = source_for(x, value);
  without_gil(
      [&] { check(tenon_index_write(x.raw(), key.items.data(), key.items.size(), source.raw())); });
}

}  // namespace

void bind_indexing(nb::class_<Tensor>& tensor) {
  tensor.def("__getitem__", read_items, nb::arg().none())
      .def("__setitem__", write_items, nb::arg().none(), nb::arg());
}

}  // namespace tenon::python
