"""Tenon's C ABI through ctypes. NumPy arrays go in and come out as views, so no result that the
tests check has passed through another of Tenon's copies."""

import ctypes as c
import enum
import json

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
# In the order of their numbers.
DTYPES = [
    *map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2"]),
    BFLOAT16,
    *map(np.dtype, ["f4", "f8", "c8", "c16"]),
]
CONTIGUOUS, READ_ONLY = 1, 2
BY_DEFINITION = 1

Code = enum.IntEnum(
    "Code",
    "INVALID_ARGUMENT SHAPE DTYPE OUT_OF_RANGE NOT_FOUND UNSUPPORTED UNAVAILABLE OUT_OF_MEMORY "
    "CONFIG PLUGIN IO FORMAT GRADIENT DEVICE FOREIGN DECLINED LINALG CAPTURE",
)
Kind = enum.IntEnum(
    "Kind",
    "NONE BOOL INTEGER UNSIGNED REAL COMPLEX TEXT INTEGERS REALS DTYPE DEVICE TENSOR",
    start=0,
)


def struct(base=c.Structure, /, **fields):
    return type("Struct", (base,), {"_fields_": list(fields.items())})


Int64s = c.POINTER(c.c_int64)
RawTensor = struct(
    size=c.c_size_t,
    data=c.c_void_p,
    shape=Int64s,
    strides=Int64s,
    count=c.c_int64,
    rank=c.c_int32,
    dtype=c.c_int32,
    device=struct(type=c.c_char * 12, index=c.c_int32),
    runtime=c.c_void_p,
    flags=c.c_uint64,
)
Handle = c.POINTER(RawTensor)
Integers = struct(data=Int64s, count=c.c_size_t)
Payload = struct(
    c.Union,
    integer=c.c_int64,
    natural=c.c_uint64,
    real=c.c_double,
    parts=c.c_double * 2,
    text=c.c_char_p,
    integers=Integers,
    dtype=c.c_int32,
    tensor=Handle,
)
Value = struct(kind=c.c_int32, payload=Payload)
Attribute = struct(name=c.c_char_p, value=Value)
Arguments = struct(
    size=c.c_size_t,
    runtime=c.c_void_p,
    op=c.c_uint32,
    inputs=c.POINTER(Value),
    input_count=c.c_size_t,
    attributes=c.POINTER(Attribute),
    attribute_count=c.c_size_t,
    flags=c.c_uint64,
)
TensorList = struct(tensors=c.POINTER(Handle), count=c.c_size_t)
Backward = struct(
    size=c.c_size_t,
    outputs=c.POINTER(Handle),
    output_gradients=c.POINTER(Handle),
    output_count=c.c_size_t,
    flags=c.c_uint64,
)
Layout = struct(size=c.c_size_t, dtype=c.c_int32, rank=c.c_int32, shape=Int64s, strides=Int64s)
Loan = struct(
    size=c.c_size_t,
    data=c.c_void_p,
    device=c.c_void_p,
    flags=c.c_uint32,
    deleter=c.c_void_p,
    deleter_state=c.c_void_p,
)
RuntimeOptions = struct(
    size=c.c_size_t,
    config_path=c.c_char_p,
    config_text=c.c_char_p,
    plugin_paths=c.c_void_p,
    plugin_count=c.c_size_t,
    log=c.c_void_p,
    log_state=c.c_void_p,
    log_destroy=c.c_void_p,
)


def sized(struct_type, **fields):
    return c.pointer(struct_type(size=c.sizeof(struct_type), **fields))


def array(element_type, values):
    return (element_type * len(values))(*values)


class TenonError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class Library:
    def __init__(self, path):
        self.raw = c.CDLL(str(path))
        self.raw.tenon_error_message.restype = c.c_char_p

    def call(self, name, *arguments):
        """Calls a function that can fail."""
        function = getattr(self.raw, f"tenon_{name}")
        function.restype = c.c_void_p
        if error := c.c_void_p(function(*arguments)):
            code = Code(self.raw.tenon_error_code(error))
            message = self.raw.tenon_error_message(error).decode()
            self.raw.tenon_error_free(error)
            raise TenonError(code, message)

    def result(self, result_type, name, *arguments):
        """Calls a function whose last parameter is its result."""
        result = result_type()
        self.call(name, *arguments, c.byref(result))
        return result

    def promote(self, a, b):
        values = array(Value, [box(a), box(b)])
        return DTYPES[self.result(c.c_int32, "result_type", values, c.c_size_t(2)).value]


class Tensor:
    def __init__(self, library, handle, lenders):
        self.library, self.handle, self.lenders = library, handle, lenders

    def __del__(self):
        self.library.raw.tenon_tensor_release(self.handle)

    @property
    def flags(self):
        return self.handle.contents.flags

    @property
    def __array_interface__(self):
        raw = self.handle.contents
        itemsize = DTYPES[raw.dtype].itemsize
        return {
            "version": 3,
            "typestr": f"|V{itemsize}",
            "data": (raw.data or c.addressof(raw), False),  # NumPy takes no null, even when empty.
            "shape": tuple(raw.shape[: raw.rank]),
            "strides": tuple(stride * itemsize for stride in raw.strides[: raw.rank]),
        }

    def numpy(self):
        """A view of the elements, which keeps them alive."""
        return np.asarray(self).view(DTYPES[self.handle.contents.dtype])


def box(value):
    match value:
        case None:
            kind, payload = Kind.NONE, {}
        case bool():
            kind, payload = Kind.BOOL, {"integer": value}
        case int() if value < 2**63:
            kind, payload = Kind.INTEGER, {"integer": value}
        case int():
            kind, payload = Kind.UNSIGNED, {"natural": value}
        case float():
            kind, payload = Kind.REAL, {"real": value}
        case complex():
            kind, payload = Kind.COMPLEX, {"parts": (value.real, value.imag)}
        case bytes():
            kind, payload = Kind.TEXT, {"text": value}
        case str():
            kind, payload = Kind.TEXT, {"text": value.encode()}
        case tuple() | list():
            integers = Integers(array(c.c_int64, value), len(value))
            kind, payload = Kind.INTEGERS, {"integers": integers}
        case np.dtype():
            kind, payload = Kind.DTYPE, {"dtype": DTYPES.index(value)}
        case Tensor():
            kind, payload = Kind.TENSOR, {"tensor": value.handle}
        case _:
            raise TypeError(f"cannot box {value!r}")
    return Value(kind, Payload(**payload))


class Log(list):
    """The warnings of the runtimes that are given its `function`."""

    def __init__(self):
        kind = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p)
        self.function = kind(lambda _, text: self.append(text.decode()))


class Runtime:
    """Wherever it takes a tensor, it also takes a NumPy array, which it wraps."""

    def __init__(self, library, *, text=None, path=None, log=None):
        """`log` is a C function, which must outlive the runtime."""
        self.library, self.handle = library, None
        options = sized(
            RuntimeOptions,
            config_path=None if path is None else bytes(path),
            config_text=None if text is None else text.encode(),
            log=c.cast(log, c.c_void_p),
        )
        self.handle = library.result(c.c_void_p, "runtime_new", options)

    def __del__(self):
        self.library.raw.tenon_runtime_release(self.handle)

    def info(self):
        return self._report("runtime_info")

    def ops(self):
        return self._report("runtime_ops")

    def built_in_ops(self):
        return [op for op in self.ops() if op["plugin"] == "tenon"]

    def _report(self, function):
        text = self.library.result(c.c_char_p, function, self.handle)
        report = json.loads(text.value)
        self.library.raw.tenon_text_free(text)
        return report

    def wrap(self, x):
        if not isinstance(x, np.ndarray):
            return x
        layout = sized(
            Layout,
            dtype=DTYPES.index(x.dtype),
            rank=x.ndim,
            shape=array(c.c_int64, x.shape),
            strides=array(c.c_int64, [stride // x.itemsize for stride in x.strides]),
        )
        loan = sized(Loan, data=x.ctypes.data, flags=0 if x.flags.writeable else READ_ONLY)
        handle = self.library.result(Handle, "tensor_wrap", self.handle, layout, loan)
        return Tensor(self.library, handle, x)

    def tensor(self, handle, lenders):
        """Takes over a result, which may view the memory of `lenders`."""
        return Tensor(self.library, handle, lenders)

    def copy(self, target, source):
        target, source = self.wrap(target), self.wrap(source)
        self.library.call("copy", target.handle, source.handle)

    def call(self, op, *inputs, **attributes):
        """Calls an op that gives one tensor."""
        inputs = [*map(self.wrap, inputs)]
        handle = self.library.result(Handle, "call", self._arguments(op, inputs, attributes))
        return self.tensor(handle, inputs)

    def call_by_definition(self, op, *inputs, **attributes):
        """As `call`, through the op's definition in other ops and not its kernel."""
        inputs = [*map(self.wrap, inputs)]
        arguments = self._arguments(op, inputs, attributes)
        arguments.contents.flags = BY_DEFINITION
        return self.tensor(self.library.result(Handle, "call", arguments), inputs)

    def call_list(self, op, *inputs, **attributes):
        inputs = [*map(self.wrap, inputs)]
        raw = self.library.result(TensorList, "call_list", self._arguments(op, inputs, attributes))
        # Indexing would give pointers that live in the list's own memory.
        handles = [c.pointer(raw.tensors[i].contents) for i in range(raw.count)]
        for handle in handles:
            self.library.raw.tenon_tensor_retain(handle)
        self.library.raw.tenon_tensor_list_release(c.byref(raw))
        return [self.tensor(handle, inputs) for handle in handles]

    def call_into(self, targets, op, *inputs, **attributes):
        targets, inputs = [*map(self.wrap, targets)], [*map(self.wrap, inputs)]
        handles = array(Handle, [target.handle for target in targets])
        arguments = self._arguments(op, inputs, attributes)
        self.library.call("call_into", arguments, handles, c.c_size_t(len(targets)))

    def freeze(self, x):
        x = self.wrap(x)
        return self.tensor(self.library.result(Handle, "tensor_freeze", x.handle), x)

    def leaf(self, x):
        """A tensor that asks for a gradient."""
        tensor = self.wrap(x)
        self.library.call("tensor_set_requires_grad", tensor.handle, 1)
        return tensor

    def grad(self, output, leaves, gradient):
        """The gradients by some leaves, given that of the loss by `output`."""
        gradient = self.wrap(gradient)
        backward = sized(
            Backward,
            outputs=array(Handle, [output.handle]),
            output_gradients=array(Handle, [gradient.handle]),
            output_count=1,
        )
        inputs, results = array(Handle, [x.handle for x in leaves]), (Handle * len(leaves))()
        self.library.call("grad", backward, inputs, c.c_size_t(len(leaves)), results)
        return [self.tensor(c.pointer(x.contents), gradient) for x in results]

    def _arguments(self, op, inputs, attributes):
        named = [Attribute(name.encode(), box(value)) for name, value in attributes.items()]
        return sized(
            Arguments,
            runtime=self.handle,
            op=self.library.result(c.c_uint32, "op_id", op.encode()),
            inputs=array(Value, [*map(box, inputs)]),
            input_count=len(inputs),
            attributes=array(Attribute, named),
            attribute_count=len(named),
        )
