"""The CUDA and ROCm plugins on the mock drivers of mocks/, with the vendors' real compilers."""

import ctypes as c
import json

import numpy as np
import pytest
from binding import DTYPES, Handle, Runtime, Tensor, array

VENDORS = ["cuda", "rocm"]


class Mock:
    """A vendor's mock library. See mocks/mock.h."""

    def __init__(self, vendor, library, build_dir):
        self.vendor, self.library = vendor, library
        self.folder = build_dir / "tests" / "gpu" / "mocks"
        self.path = self.folder / f"libmock_{vendor}.so"
        if not self.path.exists():
            pytest.fail(f"the {vendor} plugin was not built; ./dev test installs its headers")
        self.raw = c.CDLL(str(self.path))
        self.raw.mock_read.restype = c.c_longlong
        self.raw.mock_breach.restype = c.c_char_p
        self.raw.mock_reset()

    def __getitem__(self, name):
        return self.raw.mock_read(name.encode())

    def __setitem__(self, name, value):
        self.raw.mock_note(name.encode(), c.c_longlong(value))

    def fail(self, function, error, times=10**9):
        self.raw.mock_fail(function.encode(), error, times)

    def set_busy(self, is_busy):
        c.c_bool.in_dll(self.raw, "mock_is_busy").value = is_busy

    def breach(self):
        return self.raw.mock_breach().decode()

    def config(self, index=0, **keys):
        """Memory is not reused, so all that a kernel would have written reads as zero."""
        own = {"driver_library": str(self.path), "cache_limit": 0}
        if self.vendor == "cuda":
            own["blas_library"] = str(self.path)
            own["compiler_library"] = (self.folder / "nvrtc_path.txt").read_text().strip()
        devices = dict.fromkeys(f"{self.vendor}:{i}" for i in (index, 0, 1, 2, 3))
        return {
            "plugin_dirs": [str(self.folder.parent / "plugins")],
            "plugins": {self.vendor: {k: v for k, v in (own | keys).items() if v is not None}},
            "devices": [*devices],
            "fallback": "error",
        }

    def start(self, index=0, **keys):
        """A runtime whose default is the device `index`. A key of None takes its default."""
        return MockedRuntime(self.vendor, self.library, self.config(index, **keys))


class MockedRuntime(Runtime):
    def __init__(self, vendor, library, config):
        super().__init__(library, text=json.dumps(config))
        self.vendor = vendor

    def place(self, index):
        if index is None:
            return None
        return self.library.result(c.c_int32 * 4, "device_parse", f"{self.vendor}:{index}".encode())

    def empty(self, shape, dtype="f4", index=None):
        code, sizes = DTYPES.index(np.dtype(dtype)), array(c.c_int64, shape)
        arguments = self.handle, code, len(shape), sizes, self.place(index)
        return Tensor(self.library, self.library.result(Handle, "tensor_empty", *arguments), None)

    def upload(self, x, index=None):
        tensor = self.empty(x.shape, x.dtype, index)
        self.copy(tensor, x)
        return tensor

    def download(self, tensor):
        raw = tensor.handle.contents
        x = np.empty(raw.shape[: raw.rank], DTYPES[raw.dtype])
        self.copy(x, tensor)
        return x

    def report(self):
        (own,) = (plugin for plugin in self.info()["plugins"] if plugin["name"] == self.vendor)
        return own
