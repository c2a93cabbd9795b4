"""A Runtime whose calls run on a device, so that a suite written for the CPU tests that device."""

import ctypes as c
import json
import weakref
from pathlib import Path

import numpy as np
from binding import DTYPES, READ_ONLY, Handle, Layout, Loan, Runtime, Tensor, array, sized
from numpy.lib.array_utils import byte_bounds


def config_for(device, build_dir, config=None):
    """A config in which every op must run on `device`, and which can also find the simulated GPU.
    It adds to `config`: a dict, JSON text or a file's path."""
    if isinstance(config, str) and config.lstrip().startswith("{"):
        config = json.loads(config)
    folder = Path.cwd()
    if isinstance(config, str | Path):
        folder, config = Path(config).resolve().parent, json.loads(Path(config).read_text())
    config = config or {}
    folders = [folder / name for name in config.get("plugin_dirs", [])]
    if (for_tests := build_dir / "tests" / "gpu" / "plugins").exists():
        folders.append(for_tests)
    devices = list(dict.fromkeys([device, *config.get("devices", [])]))
    return config | {"plugin_dirs": [*map(str, folders)], "devices": devices, "fallback": "error"}


def bytes_at(address, count):
    return np.frombuffer((c.c_char * count).from_address(address), np.uint8)


def owner_of(x):
    """The array whose memory `x` views."""
    owner, base = x, x.base
    while base is not None:
        owner = base if isinstance(base, np.ndarray) else owner
        base = getattr(base, "base", None)
    return owner


class Mirror:
    """A copy on the device of all the memory behind an array, with the same alignment."""

    def __init__(self, runtime, owner):
        self.runtime, self.owner = runtime, owner
        low, high = byte_bounds(owner)
        self.host = bytes_at(low, high - low)
        self.buffer = runtime.empty_bytes(low % 16 + len(self.host))
        self.shift = self.buffer.handle.contents.data + low % 16 - low
        self.device = runtime.lend(low + self.shift, self.host, self.buffer)
        runtime.transfer(self.device, self.host)

    def holds(self, address):
        return 0 <= address - self.shift - self.host.ctypes.data < len(self.host)

    def fetch(self):
        if self.owner.flags.writeable:
            self.runtime.transfer(self.host, self.device)


class DeviceTensor(Tensor):
    def __init__(self, runtime, handle, lenders):
        super().__init__(runtime.library, handle, lenders)
        self.runtime = runtime

    def numpy(self):
        """The elements in the same layout. A view of an input comes as a view of its array."""
        raw = self.handle.contents
        dtype, interface = DTYPES[raw.dtype], self.__array_interface__
        shape, strides = interface["shape"], interface["strides"]
        if raw.count == 0 or bytes(raw.device) != bytes(self.runtime.place):
            return super().numpy()
        if mirror := self.runtime.mirror_at(raw.data):
            start = raw.data - mirror.shift - mirror.host.ctypes.data
            memory = np.asarray(Kept(mirror.host, mirror.owner))
        else:
            reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
            start = -sum(min(reach, 0) for reach in reaches)
            memory = np.empty(sum(map(abs, reaches)) + dtype.itemsize, np.uint8)
            self.runtime.transfer(memory, self.runtime.lend(raw.data - start, memory, self))
        return np.ndarray(shape, dtype, memory, start, strides)


class Kept:
    """Gives NumPy an array's memory, and keeps what owns that alive."""

    def __init__(self, x, owner):
        self.__array_interface__, self.base = x.__array_interface__, owner


class DeviceRuntime(Runtime):
    """Mirrors arrays to the config's default device. They keep their strides and their overlaps,
    and a target comes back with all the memory around it. Each call waits, so that it raises its
    own errors."""

    def __init__(self, library, config, log=None):
        super().__init__(library, text=json.dumps(config), log=log)
        self.config = config
        self.mirrors = weakref.WeakSet()
        name = config["devices"][0].encode()
        self.place = library.result(c.c_int32 * 4, "device_parse", name)

    def empty_bytes(self, count):
        shape = array(c.c_int64, [max(count, 1)])
        code = DTYPES.index(np.dtype("u1"))
        handle = self.library.result(Handle, "tensor_empty", self.handle, code, 1, shape, None)
        return Tensor(self.library, handle, None)

    def lend(self, address, like, lender):
        """A tensor at an address on the device, with the layout of an array."""
        layout = sized(
            Layout,
            dtype=DTYPES.index(like.dtype),
            rank=like.ndim,
            shape=array(c.c_int64, like.shape),
            strides=array(c.c_int64, [stride // like.itemsize for stride in like.strides]),
        )
        flags = 0 if like.flags.writeable else READ_ONLY
        loan = sized(Loan, data=address, device=c.addressof(self.place), flags=flags)
        handle = self.library.result(Handle, "tensor_wrap", self.handle, layout, loan)
        return DeviceTensor(self, handle, lender)

    def transfer(self, target, source):
        """A copy that leaves arrays on the host, and does not wait unless the runtime does."""
        target, source = Runtime.wrap(self, target), Runtime.wrap(self, source)
        self.library.call("copy", target.handle, source.handle)

    def synchronize(self):
        stream = self.library.result(c.c_void_p, "stream_current", self.handle, None)
        try:
            self.library.call("stream_synchronize", stream)
        finally:
            self.library.raw.tenon_stream_release(stream)

    def mirror_at(self, address):
        return next((mirror for mirror in self.mirrors if mirror.holds(address or 0)), None)

    def wrap(self, x):
        return self.wrap_all([x])[0]

    def wrap_all(self, values):
        """Arrays that share memory do so on the device too."""
        mirrors, tensors = {}, []
        for x in values:
            if isinstance(x, np.ndarray):
                owner = owner_of(x)
                if id(owner) not in mirrors:
                    mirrors[id(owner)] = Mirror(self, owner)
                mirror = mirrors[id(owner)]
                self.mirrors.add(mirror)
                x = self.lend(x.ctypes.data + mirror.shift, x, mirror)
            tensors.append(x)
        return tensors

    def tensor(self, handle, lenders):
        result = DeviceTensor(self, handle, lenders)
        self.synchronize()
        return result

    def call(self, op, *inputs, **attributes):
        return super().call(op, *self.wrap_all(inputs), **attributes)

    def call_list(self, op, *inputs, **attributes):
        return super().call_list(op, *self.wrap_all(inputs), **attributes)

    def copy(self, target, source):
        target, source = self.wrap_all([target, source])
        try:
            super().copy(target, source)
        finally:
            self.fetch([target])

    def call_into(self, targets, op, *inputs, **attributes):
        tensors = self.wrap_all([*targets, *inputs])
        targets, inputs = tensors[: len(targets)], tensors[len(targets) :]
        try:
            super().call_into(targets, op, *inputs, **attributes)
        finally:
            self.fetch(targets)

    def fetch(self, targets):
        for target in targets:
            if mirror := self.mirror_at(target.handle.contents.data):
                mirror.fetch()
        self.synchronize()
