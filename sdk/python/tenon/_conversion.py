"""Tensors from Python's numbers and lists, and from other libraries' arrays."""

import array
import itertools
import numbers
import sys
from collections.abc import Sequence
from typing import Any, cast

from tenon import _core, _ops
from tenon._core import Device, DType, Runtime, Tensor
from tenon._errors import Error, ErrorCode
from tenon._runtimes import default_runtime, device_for
from tenon.typing import ArrayLike, DeviceLike, DTypeLike, SupportsDLPack

__all__ = ["asarray", "copy", "freeze", "from_dlpack", "to_device"]

_SEQUENCES = (list, tuple, range)
_NUMBERS = (bool, int, float, complex)
_MOST_AXES = 32
# Those of the module `array`, which checks the ranges of integers.
_TYPE_CODES = {
    "int8": "b", "int16": "h", "int32": "i", "int64": "q",
    "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q",
    "float32": "f", "complex64": "f",
}  # fmt: skip


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor of numbers, nested lists, or any library's array, whose memory it shares if it can.

    With `copy` true it never shares, and with false it must.
    """
    if isinstance(obj, Tensor):
        return _converted(obj, dtype, device, copy)
    if type(obj) in (bool, float) and dtype is None and copy is not False:
        return _ops.full((), cast(float, obj), None, device)
    if not isinstance(obj, _SEQUENCES) and type(obj) not in _NUMBERS:
        runtime = device.runtime if isinstance(device, Device) else default_runtime()
        shared = _shared(obj, runtime, copy)
        if shared is not None:
            return _converted(shared, dtype, device, copy)
    if copy is False:
        raise ValueError(f"a tensor cannot share the memory of a {type(obj).__name__}")
    wanted = None if dtype is None else _core.as_dtype(dtype)
    return _from_nested(obj, wanted, device)


def from_dlpack(
    x: SupportsDLPack, /, *, device: DeviceLike | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor over the memory of another library's array."""
    if isinstance(x, Tensor):
        return _converted(x, None, device, copy)
    runtime = device.runtime if isinstance(device, Device) else default_runtime()
    return _converted(_imported(x, runtime, copy), None, device, copy)


def to_device(x: ArrayLike, device: DeviceLike, /, *, stream: None = None) -> Tensor:
    """The tensor if it is on that device, or else a copy there, which may be in another runtime."""
    if stream is not None:
        raise ValueError("a copy runs on the thread's own stream, so `stream` must be None")
    return asarray(x, device=device)


def freeze(x: ArrayLike, /) -> Tensor:
    """A constant: a copy that can never change. Kernels pack such weights once."""
    return _core.freeze(asarray(x))


def copy(destination: Tensor | SupportsDLPack, source: ArrayLike, /) -> None:
    """Writes `source`, broadcast and converted, into a tensor or another library's array."""
    near = source.device if isinstance(source, Tensor) else device_for("cpu")
    target(destination, near)[...] = source


def operand(obj: ArrayLike, host: Device, is_precise: bool) -> Tensor:
    if isinstance(obj, _SEQUENCES):
        return _from_nested(obj, None, host, is_precise)
    return asarray(obj, device=host)


def like(obj: ArrayLike, dtype: DType, device: Device) -> Tensor:
    """An array keeps its dtype. Python's numbers and lists, which have none, take this one."""
    is_plain = isinstance(obj, _SEQUENCES) or type(obj) in _NUMBERS
    return asarray(obj, dtype if is_plain else None, device=device)


def target(obj: object, near: Device) -> Tensor:
    """A tensor through which writes reach the object."""
    shared = obj if isinstance(obj, Tensor) else _shared(obj, near.runtime, False)
    if shared is None:
        raise TypeError(f"cannot write into a {type(obj).__name__}")
    return shared


def _converted(
    x: Tensor, dtype: DTypeLike | None, device: DeviceLike | None, copy: bool | None
) -> Tensor:
    if isinstance(device, Device) and device == x.device:
        device = None
    elif isinstance(device, Device) and device.runtime != x.device.runtime:
        if copy is False or x.requires_grad:
            raise ValueError("a tensor goes to another runtime only as a copy, and only detached")
        lent = _core.lend(_ops.to_device(x, "cpu"), x.dtype, False)
        x, copy = _wrapped(lent, device.runtime), True
    if dtype is None and device is None and not copy:
        return x
    return _ops.asarray(x, dtype, device, copy)


def _wrapped(
    obj: object, runtime: Runtime, dtype: DType | None = None, copy: bool | None = None
) -> Tensor:
    shared = _core.wrap(obj, runtime, dtype, copy is False)
    if shared is None:
        raise TypeError("Tenon has no dtype for the elements of that array")
    return shared


def _imported(x: Any, runtime: Runtime, copy: bool | None) -> Tensor:
    if not hasattr(x, "__dlpack_device__"):
        raise TypeError(f"a {type(x).__name__} is no array with __dlpack__ and __dlpack_device__")
    kind, index = x.__dlpack_device__()
    options = {}
    if (name := {2: "cuda", 13: "cuda", 10: "rocm"}.get(kind)) is not None:
        # The producer orders its work before this thread's. It knows CUDA's default stream as 1.
        options["stream"] = runtime.device(f"{name}:{index}").stream or int(name == "cuda")
    try:
        capsule = x.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # It is from before DLPack 1.
        capsule = x.__dlpack__(**options)
    return _wrapped(capsule, runtime, None, copy)


def _shared(obj: Any, runtime: Runtime, copy: bool | None) -> Tensor | None:
    """None if it is no array."""
    is_numpy = hasattr(type(obj), "__array_interface__")
    if not is_numpy and hasattr(obj, "__dlpack__"):
        return _imported(obj, runtime, copy)
    if hasattr(obj, "filled") and hasattr(obj, "mask"):
        raise TypeError("a tensor has no mask; convert the masked array with its `filled`")
    try:
        if (shared := _core.wrap(obj, runtime, None, copy is False)) is not None:
            return shared
    except Error as error:
        if error.code != ErrorCode.INVALID_ARGUMENT or not is_numpy:
            raise
    is_array = hasattr(obj, "__array_interface__") or hasattr(obj, "__array__")
    return _through_numpy(obj, runtime, copy) if is_array else None


def _through_numpy(obj: object, runtime: Runtime, copy: bool | None) -> Tensor:
    """For bfloat16, another byte order, or elements that are not aligned."""
    import numpy

    elements = numpy.asarray(obj)
    dtype = _core.as_dtype(elements.dtype)
    is_spaced = any(stride % dtype.itemsize for stride in elements.strides)
    if is_spaced or not (elements.dtype.isnative and elements.flags.aligned):
        if copy is False:
            raise ValueError("the array's byte order or alignment needs a copy")
        elements = elements.astype(elements.dtype.newbyteorder("="), order="C")
    return _wrapped(
        elements.view("u2") if dtype is DType.bfloat16 else elements, runtime, dtype, copy
    )


def _from_nested(
    obj: Any, dtype: DType | None, device: DeviceLike | None, is_precise: bool = False
) -> Tensor:
    shape: list[int] = []
    members, kinds = [obj], {type(obj)}
    while kinds and all(issubclass(kind, _SEQUENCES) for kind in kinds):
        lengths = set(map(len, members))
        if len(lengths) > 1 or len(shape) == _MOST_AXES:
            raise ValueError(f"the lists at depth {len(shape)} differ in length, or are too deep")
        shape += lengths
        members = list(itertools.chain.from_iterable(members))
        kinds = set(map(type, members))
    if not shape and not kinds.issubset(_NUMBERS):
        return _from_nested(_plain_number(obj), dtype, device, is_precise)
    if device is None and any(issubclass(kind, Tensor) for kind in kinds):
        device = next(member.device for member in members if isinstance(member, Tensor))
    device = device_for(device)
    if not kinds.issubset(_NUMBERS):
        stacked = _stacked(members, dtype, device, is_precise)
        return _ops.reshape(stacked, (*shape, *stacked.shape[1:]))
    highest = max(kinds, key=_NUMBERS.index, default=float)
    if dtype is None and is_precise and highest in (float, complex):
        dtype = DType.float64 if highest is float else DType.complex128
    dtype = dtype or _ops.full((), highest(), device=device).dtype
    packed = _packed(members, highest, dtype, device.runtime)
    return _ops.asarray(
        packed if len(shape) == 1 else _ops.reshape(packed, shape), dtype, device, True
    )


def _stacked(members: list[Any], dtype: DType | None, device: Device, is_precise: bool) -> Tensor:
    """Of arrays, or of those beside Python's numbers."""
    numpy = sys.modules.get("numpy")
    if numpy and all(isinstance(member, (numpy.generic, *_NUMBERS)) for member in members):
        return asarray(numpy.asarray(members), dtype, device=device, copy=True)
    own = [
        member
        if type(member) in (*_NUMBERS, *_SEQUENCES)
        else asarray(member, dtype, device=device)
        for member in members
    ]
    dtypes = {x.dtype for x in own if isinstance(x, Tensor)}
    is_precise = is_precise or not dtypes.isdisjoint([DType.float64, DType.complex128])
    return _ops.stack(
        [x if isinstance(x, Tensor) else _from_nested(x, dtype, device, is_precise) for x in own]
    )


def _plain_number(obj: Any) -> complex:
    if isinstance(obj, numbers.Integral):
        return int(obj)
    if isinstance(obj, numbers.Real):
        return float(obj)
    if isinstance(obj, numbers.Complex):
        return complex(obj)
    raise TypeError(f"cannot make a tensor of a {type(obj).__name__}")


def _packed(members: Sequence[Any], kind: type, dtype: DType, runtime: Runtime) -> Tensor:
    """Numbers in one row, in `dtype` or in one that rounds to it."""
    code = _TYPE_CODES.get(dtype.name, "d")
    if dtype is DType.bool:
        return _wrapped(array.array("B", map(bool, members)), runtime, dtype)
    if _core.is_of_kind(dtype, "complex floating"):
        parts = array.array(code, [part for z in members for part in (z.real, z.imag)])
        return _ops.reinterpret(_wrapped(parts, runtime), dtype)
    if kind is float and _core.is_of_kind(dtype, "integral"):
        members = [int(member) for member in members]
    return _wrapped(array.array(code, members), runtime)
