"""Named graphs through ctypes, and their files as Python values."""

import ctypes as c
import json

import numpy as np
from binding import DTYPES, Handle, Int64s, Tensor, TensorList, array, sized, struct
from compiling import call_with, shared, take_list

Named = struct(name=c.c_char_p, tensor=Handle)
CaptureOptions = struct(
    size=c.c_size_t,
    inputs=c.POINTER(c.c_char_p),
    input_count=c.c_size_t,
    outputs=c.POINTER(c.c_char_p),
    output_count=c.c_size_t,
    parameters=c.POINTER(Named),
    parameter_count=c.c_size_t,
)
LoadOptions = struct(size=c.c_size_t, device=c.c_void_p, weights=c.c_int64, map=c.c_int64)
Port = struct(name=c.c_char_p, dtype=c.c_int32, rank=c.c_int32, shape=Int64s, device=c.c_int32 * 4)
Contents = struct(
    size=c.c_size_t,
    inputs=c.POINTER(Port),
    input_count=c.c_size_t,
    outputs=c.POINTER(Port),
    output_count=c.c_size_t,
    parameters=c.POINTER(Named),
    parameter_count=c.c_size_t,
)


def named(tensors):
    return array(Named, [Named(name.encode(), x.handle) for name, x in tensors.items()])


def constant(runtime, values):
    """A tensor on the host that owns its memory. Made inside a function, it is a constant."""
    code, shape = DTYPES.index(values.dtype), array(c.c_int64, values.shape)
    host = runtime.library.result(c.c_int32 * 4, "device_parse", b"cpu")
    handle = runtime.library.result(
        Handle, "tensor_empty", runtime.handle, code, values.ndim, shape, host
    )
    c.memmove(handle.contents.data, values.tobytes(), values.nbytes)
    return Tensor(runtime.library, handle, None)


class Graph:
    def __init__(self, runtime, handle, lenders=None):
        self.runtime, self.library, self.handle = runtime, runtime.library, handle
        self.lenders = lenders
        function = self.library.raw.tenon_graph_contents
        function.restype = c.POINTER(Contents)
        self.contents = function(handle).contents

    def __del__(self):
        self.library.raw.tenon_graph_release(self.handle)

    @classmethod
    def capture(cls, runtime, function, *arguments, inputs=(), outputs=(), parameters=None):
        """`function` returns a tensor or a list of them."""

        def listed(*given):
            returned = function(*given)
            return returned if isinstance(returned, list) else [returned]

        parameters = parameters or {}
        options = sized(
            CaptureOptions,
            inputs=array(c.c_char_p, [name.encode() for name in inputs]),
            input_count=len(inputs),
            outputs=array(c.c_char_p, [name.encode() for name in outputs]),
            output_count=len(outputs),
            parameters=named(parameters),
            parameter_count=len(parameters),
        )

        def use(call):
            return runtime.library.result(c.c_void_p, "graph_capture", call, options)

        handle = call_with(runtime, listed, [*map(runtime.wrap, arguments)], use)
        return cls(runtime, handle, (function, parameters))

    @classmethod
    def load(cls, runtime, source, device=None, *, trainable=None, maps=False):
        """From a path, or from bytes."""
        library = runtime.library
        place = device and library.result(c.c_int32 * 4, "device_parse", device.encode())
        weights = [None, True, False].index(trainable)
        options = sized(LoadOptions, device=c.cast(place, c.c_void_p), weights=weights, map=maps)
        if isinstance(source, bytes):
            call = ("graph_load_bytes", runtime.handle, source, c.c_size_t(len(source)))
        else:
            call = ("graph_load", runtime.handle, bytes(source))
        return cls(runtime, library.result(c.c_void_p, *call, options))

    def text(self, optimized=False, **inputs):
        inputs = {name: self.runtime.wrap(x) for name, x in inputs.items()}
        arguments = (self.handle, c.c_uint64(optimized), named(inputs), c.c_size_t(len(inputs)))
        raw = self.library.result(c.c_char_p, "graph_format_for", *arguments)
        text = raw.value.decode()
        self.library.raw.tenon_text_free(raw)
        return text

    def save(self, path):
        self.library.call("graph_save", self.handle, bytes(path))
        return path

    @property
    def outputs(self):
        return [port.name.decode() for port in self.contents.outputs[: self.contents.output_count]]

    @property
    def parameters(self):
        members = self.contents.parameters[: self.contents.parameter_count]
        handles = shared(self.library, [x.tensor for x in members])
        return {
            x.name.decode(): self.runtime.tensor(handle, self)
            for x, handle in zip(members, handles, strict=True)
        }

    def run(self, /, **inputs):
        inputs = {name: self.runtime.wrap(x) for name, x in inputs.items()}
        count = c.c_size_t(len(inputs))
        raw = self.library.result(TensorList, "graph_run", self.handle, named(inputs), count)
        return dict(zip(self.outputs, take_list(self.runtime, raw, inputs), strict=True))

    def arrays(self, /, **inputs):
        return {name: x.numpy() for name, x in self.run(**inputs).items()}


def read_file(path):
    """The header of a graph's file, the description in it, and the bytes after it."""
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    return header, json.loads(header["__metadata__"]["tenon.graph"]), content[end:]


def write_file(path, header, description, data=b""):
    """The description may also be text."""
    text = description if isinstance(description, str) else json.dumps(description)
    metadata = {"tenon.graph.version": "1", **header.get("__metadata__", {}), "tenon.graph": text}
    encoded = json.dumps(header | {"__metadata__": metadata}).encode()
    path.unlink(missing_ok=True)  # ext4 waits for the disk if a file is overwritten
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)
    return path


def form(dtype, *shape):
    return {"dtype": dtype, "shape": list(shape)}


def describe(inputs, nodes):
    """A graph of built-in ops that gives its last value as "y". `inputs` are forms by name."""
    return {
        "default_dtypes": {"integer": "int64", "floating": "float32", "complex": "complex64"},
        "plugins": [{"name": "tenon", "version": "0", "ops": sorted({x["op"] for x in nodes})}],
        "inputs": [{"name": name} | x for name, x in inputs.items()],
        "parameters": [],
        "constants": [],
        "nodes": nodes,
        "outputs": [
            {"name": "y", "value": len(inputs) + sum(len(x["outputs"]) for x in nodes) - 1}
        ],
    }


def assert_same_bits(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes(), f"{actual} is not {expected}"
