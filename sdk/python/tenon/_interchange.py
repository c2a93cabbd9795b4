"""The methods by which other libraries, `copy` and `pickle` take a tensor."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

from tenon import _core, _ops
from tenon._conversion import asarray, to_device
from tenon._core import DType, Tensor
from tenon.typing import ArrayLike

__all__ = ["__array_api_version__"]

__array_api_version__ = "2025.12"

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", __array_api_version__)
_HOST = (1, 0)
# Tenon's op for the ufunc behind each of NumPy's binary operators.
_OPERATORS = {
    name: name
    for name in (
        "add",
        "subtract",
        "multiply",
        "divide",
        "floor_divide",
        "remainder",
        "matmul",
        "equal",
        "not_equal",
        "less",
        "less_equal",
        "greater",
        "greater_equal",
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
    )
} | {"power": "pow", "left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift"}

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _method(function: _Function) -> _Function:
    setattr(Tensor, function.__name__, function)
    return function


_method(to_device)


@_method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    indices = range(len(self))
    # The gradients of single slices would each be as large as the whole.
    return iter(_ops.unstack(self)) if self.requires_grad else map(self.__getitem__, indices)


@_method
def __contains__(self: Tensor, value: ArrayLike) -> bool:
    return bool(_ops.any(self == value))


@_method
def __array_ufunc__(self: Tensor, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """NumPy's operators on an array and a tensor give a tensor. All else stays NumPy's work."""
    if method == "__call__" and not options and ufunc.__name__ in _OPERATORS:
        operator: Callable[..., Tensor] = getattr(_ops, _OPERATORS[ufunc.__name__])
        return operator(*inputs)

    def plain(x: Any) -> Any:
        if isinstance(x, tuple):
            return tuple(map(plain, x))
        return x.__array__() if isinstance(x, Tensor) else x

    return getattr(ufunc, method)(*plain(inputs), **{key: plain(x) for key, x in options.items()})


@_method
def __array_namespace__(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    if api_version is not None and api_version not in _VERSIONS:
        raise ValueError(f"Tenon has no version {api_version!r} of the Array API")
    return sys.modules["tenon"]


@_method
def numpy(self: Tensor, /, *, writable: bool = False) -> Any:
    """A NumPy array that shares the elements, or that is a copy if they are on another device.

    Asking for a writable one counts as a write, which a pending backward pass would refuse.
    """
    import numpy

    if writable and self.device.type != "cpu":
        raise ValueError(f"NumPy cannot write into a tensor on {self.device}")
    if self.device.type != "cpu":
        self, writable = _ops.to_device(self.detach(), "cpu"), True
    if self.dtype is not DType.bfloat16:
        return numpy.asarray(_core.lend(self, self.dtype, writable))
    import ml_dtypes

    return numpy.asarray(_core.lend(self, DType.uint16, writable)).view(ml_dtypes.bfloat16)


@_method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    import numpy

    if self.requires_grad and _core.grad_enabled():
        raise TypeError("no gradient would flow through NumPy; call detach() or numpy() first")
    if copy is False and self.device.type != "cpu":
        raise ValueError(f"NumPy cannot share the memory of a tensor on {self.device}")
    return numpy.array(self.numpy(), dtype, copy=copy)


@_method
def __dlpack_device__(self: Tensor, /) -> tuple[int, int]:
    return _core.dlpack_device(self)


@_method
def __dlpack__(
    self: Tensor,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if self.requires_grad:
        raise BufferError("no gradient would flow through DLPack; call detach() first")
    moves = dl_device == _HOST and self.device.type != "cpu"
    is_protected = self.is_read_only or any(
        stride == 0 and size > 1 for stride, size in zip(self.strides, self.shape, strict=True)
    )
    # Only DLPack 1 can say that memory is read-only. PyTorch asks for that version, but it writes
    # all the same, and it aborts on a negative stride.
    is_for_torch = sys._getframe(1).f_globals.get("__name__") == "torch.utils.dlpack"
    can_protect = max_version is not None and max_version[0] >= 1 and not is_for_torch
    is_reversed = any(stride < 0 for stride in self.strides)
    if moves or copy or (is_protected and not can_protect) or (is_reversed and is_for_torch):
        if copy is False:
            raise BufferError("the tensor can be exported like that only as a copy")
        self, is_protected = asarray(self, device="cpu" if moves else None, copy=True), False
    lent = _core.lend(self, self.dtype, not is_protected)
    if self.device.type != "cpu" and stream != -1:
        self.device.synchronize()
    return lent.__dlpack__(max_version=max_version, dl_device=dl_device)


@_method
def __deepcopy__(self: Tensor, memo: object = None) -> Tensor:
    return _as_leaf(asarray(self.detach(), copy=True), self.requires_grad)


@_method
def __copy__(self: Tensor) -> Tensor:
    return asarray(self, copy=True)


@_method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    row = _ops.reshape(_ops.to_device(self.detach(), "cpu"), -1, copy=True)
    lent = _core.lend(_ops.reinterpret(row, DType.uint8), DType.uint8, False)
    return _unpickle, (
        bytes(lent),
        self.dtype.name,
        self.shape,
        str(self.device),
        self.requires_grad,
    )


def _unpickle(
    content: bytes, dtype: str, shape: tuple[int, ...], device: str, requires_grad: bool
) -> Tensor:
    row = _ops.reinterpret(asarray(content, device=device, copy=True), dtype)
    return _as_leaf(_ops.reshape(row, shape), requires_grad)


def _as_leaf(x: Tensor, requires_grad: bool) -> Tensor:
    if requires_grad:
        x.requires_grad = True
    return x
