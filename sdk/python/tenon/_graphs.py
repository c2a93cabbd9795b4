"""Models from files, and functions that were captured as graphs."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tenon import _core
from tenon._conversion import asarray
from tenon._core import DType, Runtime, Tensor
from tenon._inspection import isdtype
from tenon._runtimes import default_runtime, device_for
from tenon._trees import flatten
from tenon.typing import ArrayLike, DeviceLike, PathLike

__all__ = ["Graph", "GraphPort"]

_INEXACT = ("real floating", "complex floating")


class GraphPort(NamedTuple):
    """An input or an output. None stands for any dtype or rank, and -1 for any size."""

    name: str
    dtype: DType | None
    shape: tuple[int, ...] | None
    axis_names: list[str]
    device: str


class Graph:
    """A model with named inputs, outputs and parameters. Any number of threads may run it."""

    def __init__(self, graph: _core.Graph, runtime: Runtime) -> None:
        """Use `load` or `capture`."""
        self._graph = graph
        self._is_captured = False
        self.runtime = runtime
        self.inputs = [GraphPort(*port) for port in graph.inputs()]
        self.outputs = [GraphPort(*port) for port in graph.outputs()]
        self.metadata = graph.metadata()
        self._host = runtime.device("cpu")
        self._places = {x.name: (x.dtype, runtime.device(x.device)) for x in self.inputs}

    @classmethod
    def load(
        cls,
        source: PathLike | bytes | bytearray | memoryview,
        /,
        *,
        device: DeviceLike | None = None,
        trainable: bool | None = None,
        map: bool = False,
    ) -> "Graph":
        """Reads an ONNX file or its bytes, a graph file, or a file of another plugin's format.

        With `trainable`, the weights are parameters that need gradients. With `map`, constant
        weights are mapped from the file and not read.
        """
        place = device_for(device)
        given = (
            bytes(source)
            if isinstance(source, bytes | bytearray | memoryview)
            else os.fspath(source)
        )
        return cls(_core.Graph.load(given, place, trainable, map), place.runtime)

    @classmethod
    def capture(
        cls,
        function: Callable[..., Any],
        /,
        *arguments: ArrayLike,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        parameters: Mapping[str, Tensor] | None = None,
    ) -> "Graph":
        """Captures a function, for these arguments' shapes, dtypes and devices.

        The other arguments name its inputs, its outputs, and the tensors that it closes over.
        """
        tensors = flatten(arguments)[0]
        if len(tensors) != len(arguments):
            raise TypeError("each argument of a graph is one tensor")
        # To hold on to a result would turn a constant into a parameter.
        runtimes = [x.device.runtime for x in tensors]

        def flat(given: list[Tensor]) -> list[Tensor]:
            results = flatten(function(*given), only_tensors=True)[0]
            runtimes.extend(x.device.runtime for x in results)
            return results

        graph = _core.Graph.capture(flat, tensors, inputs, outputs, dict(parameters or {}))
        captured = cls(graph, runtimes[0] if runtimes else default_runtime())
        captured._is_captured = True
        return captured

    def run(self, inputs: Mapping[str, ArrayLike], /) -> dict[str, Tensor]:
        """Gives the outputs by name. Gradients flow through it, and Ctrl-C stops it."""
        return self._graph.run(self._tensors(inputs))

    def save(self, path: PathLike) -> None:
        """Saves it with its present weights, in the format that it had, or as a graph file."""
        if self._is_captured and os.fsdecode(path).lower().endswith(".onnx"):
            raise ValueError("a captured function is saved as a graph file, which is not ONNX")
        self._graph.save(path)

    def parameters(self) -> dict[str, Tensor]:
        """The tensors that each run reads. Write into them to change it."""
        return self._graph.parameters()

    def leaves(self) -> dict[str, Tensor]:
        """The parameters to train: all but those that pass their gradients on to another."""
        return self._graph.leaves()

    def text(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        optimized: bool = False,
        dot: bool = False,
    ) -> str:
        """One line for each op, or a Graphviz drawing. Open sizes are those of `inputs`, or 1."""
        return self._graph.text(optimized, dot, self._tensors(inputs or {}))

    def __repr__(self) -> str:
        sides = (", ".join(repr(port.name) for port in x) for x in (self.inputs, self.outputs))
        return "<tenon.Graph ({}) -> ({})>".format(*sides)

    def _tensors(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Tensor]:
        if not hasattr(inputs, "items"):
            raise TypeError(f"give the inputs in a dict, by their names: {list(self._places)}")
        return {name: self._tensor(name, x) for name, x in inputs.items()}

    def _tensor(self, name: str, x: ArrayLike) -> Tensor:
        """Python's numbers and lists have no dtype of their own, and take the input's."""
        if isinstance(x, Tensor):
            return x
        dtype, device = self._places.get(name, (None, self._host))
        if hasattr(x, "dtype") or dtype is None:
            return asarray(x, device=device)
        # Integers that the default dtype cannot hold may fit the input's.
        with contextlib.suppress(OverflowError):
            own = asarray(x, device=self._host)
            if own.size and isdtype(own.dtype, _INEXACT) and not isdtype(dtype, _INEXACT):
                raise TypeError(f"the input {name!r} is {dtype}, which cannot hold those numbers")
        return asarray(x, dtype, device=device)
