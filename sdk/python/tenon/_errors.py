"""Tenon's errors, each of which is also the built-in exception that Python programs expect."""

import enum
import errno
import os

__all__ = ["Error", "ErrorCode"]


class ErrorCode(enum.IntEnum):
    """What kind of thing went wrong, as in the C ABI."""

    INVALID_ARGUMENT = 1
    SHAPE = 2
    DTYPE = 3
    OUT_OF_RANGE = 4
    NOT_FOUND = 5
    UNSUPPORTED = 6
    UNAVAILABLE = 7
    OUT_OF_MEMORY = 8
    CONFIG = 9
    PLUGIN = 10
    IO = 11
    FORMAT = 12
    GRADIENT = 13
    DEVICE = 14
    FOREIGN = 15
    DECLINED = 16
    LINALG = 17
    CAPTURE = 18
    STOPPED = 19


class Error(Exception):
    """The base of every failure that the runtime reports."""

    code = ErrorCode.FOREIGN

    def __str__(self) -> str:
        # KeyError would quote the message.
        return BaseException.__str__(self)


class TenonValueError(Error, ValueError): ...


class TenonTypeError(Error, TypeError): ...


class TenonIndexError(Error, IndexError, ValueError, OverflowError):
    """An index, an axis or a number is out of range, for which NumPy raises one of these."""


class TenonKeyError(Error, KeyError): ...


class TenonNotImplementedError(Error, NotImplementedError): ...


class TenonMemoryError(Error, MemoryError): ...


class TenonOSError(Error, OSError): ...


class TenonFileNotFoundError(Error, FileNotFoundError): ...


class TenonRuntimeError(Error, RuntimeError): ...


_TYPES: dict[ErrorCode, type[Error]] = {
    ErrorCode.INVALID_ARGUMENT: TenonValueError,
    ErrorCode.SHAPE: TenonValueError,
    ErrorCode.CONFIG: TenonValueError,
    ErrorCode.FORMAT: TenonValueError,
    ErrorCode.LINALG: TenonValueError,
    ErrorCode.DTYPE: TenonTypeError,
    ErrorCode.OUT_OF_RANGE: TenonIndexError,
    ErrorCode.NOT_FOUND: TenonKeyError,
    ErrorCode.UNSUPPORTED: TenonNotImplementedError,
    ErrorCode.OUT_OF_MEMORY: TenonMemoryError,
    ErrorCode.IO: TenonOSError,
}
# The runtime's advice names the C++ API.
_SPELLINGS = {
    "a NoGradScope": "no_grad()",
    "call set_requires_grad(true)": "set requires_grad",
    "access its elements as const": "only read it",
    " a clone": " a copy",
    "use tenon::grad": "use tenon.grad",
    "use astype, to or": "use astype, to_device or",
}


def error_for(number: int, message: str) -> Error:
    # A plugin may give any number.
    code = next((code for code in ErrorCode if code == number), ErrorCode.FOREIGN)
    kind = _TYPES.get(code, TenonRuntimeError)
    if code in (ErrorCode.IO, ErrorCode.CONFIG) and message.endswith(os.strerror(errno.ENOENT)):
        kind = TenonFileNotFoundError
    for in_cpp, in_python in _SPELLINGS.items():
        message = message.replace(in_cpp, in_python)
    error = kind(message)
    error.code = code
    if isinstance(error, FileNotFoundError):
        error.errno = errno.ENOENT
    return error
