"""Files of tensors: .npy, .npz and safetensors, and for reading GGUF."""

from collections.abc import Mapping
from typing import NamedTuple

from tenon import _core
from tenon._conversion import asarray
from tenon._core import DType, Tensor
from tenon._runtimes import device_for, log
from tenon.typing import ArrayLike, DeviceLike, DTypeLike, PathLike

__all__ = ["FileEntry", "FileReader", "load", "load_all", "save", "save_all"]


class FileEntry(NamedTuple):
    """What a file says of one tensor. Its encoding is such as "q4_0", or empty."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    encoding: str


def _optional_dtype(dtype: DTypeLike | None) -> DType | None:
    return None if dtype is None else _core.as_dtype(dtype)


def _entries(metadata: Mapping[str, str] | None) -> list[tuple[str, str]]:
    entries = list((metadata or {}).items())
    for key, value in entries:
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError(f"metadata holds only strings, not {key!r}: {value!r}")
    return entries


class FileReader:
    """An open file, or a checkpoint in shards, whose tensors are read one at a time."""

    def __init__(self, path: PathLike) -> None:
        self._reader = _core.FileReader(path)
        self.entries = [FileEntry(*entry) for entry in self._reader.entries()]
        self.metadata = self._reader.metadata()
        # The members that are no tensors to Tenon, each with the reason.
        self.unreadable = self._reader.unreadable()

    def read(
        self,
        name: str,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        map: bool = False,
    ) -> Tensor:
        """As `load`. An encoded tensor is decoded."""
        return self._reader.read(name, device_for(device), _optional_dtype(dtype), map)

    def read_encoded(
        self, name: str, *, device: DeviceLike | None = None, map: bool = False
    ) -> tuple[Tensor, str]:
        """The bytes of an encoded tensor and their encoding, as `quantized_matmul` takes them."""
        return self._reader.read_encoded(name, device_for(device), map)


def load(
    path: PathLike,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    map: bool = False,
) -> Tensor:
    """The tensor of a file that holds one. With `map`, it is a read-only view of the file."""
    return _core.load(path, device_for(device), _optional_dtype(dtype), map)


def load_all(
    path: PathLike,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    map: bool = False,
) -> dict[str, Tensor]:
    """Every tensor of a file, by name. Each member that is no tensor is logged as a warning."""
    reader = FileReader(path)
    for name, reason in reader.unreadable.items():
        log.warning("%r was not loaded: %s", name, reason)
    return {
        x.name: reader.read(x.name, dtype=dtype, device=device, map=map) for x in reader.entries
    }


def save(
    path: PathLike,
    x: ArrayLike,
    *,
    metadata: Mapping[str, str] | None = None,
    compress: bool = False,
) -> None:
    """Saves one tensor, atomically, in the format that the extension names."""
    _core.save(path, asarray(x), _entries(metadata), compress)


def save_all(
    path: PathLike,
    tensors: Mapping[str, ArrayLike],
    *,
    metadata: Mapping[str, str] | None = None,
    compress: bool = False,
) -> None:
    """The same for several. Only safetensors has metadata, and only .npz can compress."""
    named = [(name, asarray(x)) for name, x in tensors.items()]
    _core.save_all(path, named, _entries(metadata), compress)
