"""What the Array API asks about dtypes, shapes and the namespace itself."""

import itertools
from typing import Any, NamedTuple

from tenon import _core
from tenon._core import Device, DType, Tensor, can_cast, result_type
from tenon._runtimes import default_runtime, device_for
from tenon.typing import DeviceLike, DTypeLike

__all__ = [
    "__array_namespace_info__",
    "broadcast_shapes",
    "can_cast",
    "finfo",
    "iinfo",
    "isdtype",
    "result_type",
]

Kind = DType | str | tuple[DType | str, ...]


class FloatingInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DTypeLike | Tensor, /) -> FloatingInfo:
    """The limits of a floating dtype, or of a complex one's parts."""
    return FloatingInfo(*_core.finfo(type))


def iinfo(type: DTypeLike | Tensor, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    return IntegerInfo(*_core.iinfo(type))


def isdtype(dtype: DType, kind: Kind) -> bool:
    """Whether a dtype is that one, is of a kind such as "real floating", or is any in a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, member) for member in kind)
    own = _core.as_dtype(dtype)
    return _core.is_of_kind(own, kind) if isinstance(kind, str) else own is _core.as_dtype(kind)


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which all of these broadcast."""
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    sizes = [set(column) - {1} for column in columns]
    if any(len(axis) > 1 or min(axis, default=0) < 0 for axis in sizes):
        raise ValueError(f"the shapes {', '.join(map(str, shapes))} do not broadcast")
    return tuple(max(axis, default=1) for axis in reversed(sizes))


class Info:
    """Describes the default runtime, or that of a device."""

    def capabilities(self) -> dict[str, Any]:
        return dict(default_runtime().info()["capabilities"])

    def default_device(self) -> Device:
        return default_runtime().device()

    def devices(self) -> tuple[Device, ...]:
        runtime = default_runtime()
        return tuple(runtime.device(x["name"]) for x in runtime.info()["devices"] if x["usable"])

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        names = device_for(device).runtime.info()["dtypes"]
        return {
            "real floating": DType[names["floating"]],
            "complex floating": DType[names["complex"]],
            "integral": DType[names["integer"]],
            "indexing": DType.int64,
        }

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: Kind | None = None
    ) -> dict[str, DType]:
        """Only those of the standard, which lacks the 16-bit floats."""
        absent = {"float16", "bfloat16", *device_for(device).runtime.info()["dtypes"]["disabled"]}
        return {
            dtype.name: dtype
            for dtype in DType
            if dtype.name not in absent and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:
    return Info()
