"""The networks of the examples embed and classify as ONNX files, with seeded random weights.

Shapes are fixed and nothing is masked, which leaves an engine the least to do.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
WIDTH, HEADS = 384, 12


@dataclass(frozen=True)
class Model:
    """Files that compute the same from one input. An engine's time is that of its fastest."""

    files: list[bytes]
    input: Array


class Graph:
    """Collects nodes and weights. A value is its name."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.random = np.random.default_rng(1)

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def weight(self, *shape: int, scale: float = 0.04) -> Array:
        return self.random.standard_normal(shape, np.float32) * scale

    def file(self, example: Array, output: str, shape: list[int]) -> bytes:
        dtype = helper.np_dtype_to_tensor_dtype(example.dtype)
        inputs = [helper.make_tensor_value_info("input", dtype, example.shape)]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, shape)]
        graph = helper.make_graph(self.nodes, "network", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )

    def _constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name


def minilm_file(ids: Array, *, fused: bool) -> bytes:
    """In standard ops, as PyTorch exports it, or with the fused ones that ONNX Runtime's offline
    optimiser for transformers puts in their place."""
    graph = Graph()
    op, weight = graph.op, graph.weight
    texts, tokens = ids.shape

    def affine(inputs: int, outputs: int) -> tuple[Array, Array]:
        return weight(inputs, outputs), weight(outputs)

    def project(x: str, matrix: Array, bias: Array) -> str:
        return op("Add", op("MatMul", x, matrix), bias)

    def gain_and_shift() -> tuple[Array, Array]:
        return 1 + weight(WIDTH), weight(WIDTH)

    def normalize(x: str) -> str:
        return op("LayerNormalization", x, *gain_and_shift(), epsilon=1e-12)

    def fused_op(kind: str, *inputs: str | Array, **attributes: Any) -> str:
        return op(kind, *inputs, domain="com.microsoft", **attributes)

    def attend(x: str) -> str:
        maps = [affine(WIDTH, WIDTH) for _ in range(3)]
        if fused:
            joined = (np.concatenate(parts, axis=-1) for parts in zip(*maps, strict=True))
            return fused_op("Attention", x, *joined, num_heads=HEADS)
        by_head = np.array([texts, tokens, HEADS, WIDTH // HEADS])
        orders = ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        query, key, value = (
            op("Transpose", op("Reshape", project(x, *parts), by_head), perm=order)
            for parts, order in zip(maps, orders, strict=True)
        )
        scores = op("Div", op("MatMul", query, key), np.array(math.sqrt(WIDTH / HEADS), np.float32))
        seen = op("Transpose", op("MatMul", op("Softmax", scores), value), perm=[0, 2, 1, 3])
        return op("Reshape", seen, np.array([texts, tokens, WIDTH]))

    def widen(x: str) -> str:
        matrix, bias = affine(WIDTH, 4 * WIDTH)
        if fused:
            return fused_op("BiasGelu", op("MatMul", x, matrix), bias)
        return op("Gelu", project(x, matrix, bias))

    def add_back(x: str, branch: str, features: int) -> str:
        matrix, bias = affine(features, WIDTH)
        if fused:
            inputs = (op("MatMul", branch, matrix), x, *gain_and_shift(), bias)
            return fused_op("SkipLayerNormalization", *inputs, epsilon=1e-12)
        return normalize(op("Add", project(branch, matrix, bias), x))

    x = normalize(op("Add", op("Gather", weight(30522, WIDTH), "input"), weight(tokens, WIDTH)))
    for _ in range(6):
        x = add_back(x, attend(x), WIDTH)
        x = add_back(x, widen(x), 4 * WIDTH)
    total = op("ReduceSum", x, np.array([1]), keepdims=0)
    return graph.file(ids, op("Div", total, op("ReduceL2", total, np.array([1]))), [texts, WIDTH])


def minilm(texts: int, tokens: int) -> Model:
    """From token ids to unit vectors."""
    ids = np.random.default_rng(2).integers(100, size=(texts, tokens))
    return Model([minilm_file(ids, fused=fused) for fused in (False, True)], ids)


def resnet18(count: int) -> Model:
    """From images to logits. Batch normalization is folded away, as PyTorch's export folds it."""
    graph = Graph()
    op, weight = graph.op, graph.weight

    def conv(x: str, inputs: int, outputs: int, taps: int, stride: int = 1) -> str:
        kernel = weight(outputs, inputs, taps, taps, scale=1 / math.sqrt(inputs * taps**2))
        window = {"kernel_shape": [taps] * 2, "strides": [stride] * 2, "pads": [taps // 2] * 4}
        return op("Conv", x, kernel, weight(outputs), **window)

    x = op("Relu", conv("input", 3, 64, 7, 2))
    x = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    inputs = 64
    for outputs in (64 << (block // 2) for block in range(8)):
        stride = outputs // inputs
        y = conv(op("Relu", conv(x, inputs, outputs, 3, stride)), outputs, outputs, 3)
        x = op("Relu", op("Add", y, conv(x, inputs, outputs, 1, stride) if stride > 1 else x))
        inputs = outputs
    features = op("Flatten", op("GlobalAveragePool", x))
    logits = op("Gemm", features, weight(1000, 512), weight(1000), transB=1)
    images = weight(count, 3, 224, 224, scale=1)
    return Model([graph.file(images, logits, [count, 1000])], images)


def model_of(workload: str) -> Model:
    """The name of a workload has the sizes, as in minilm/1x16."""
    network, sizes = workload.split("/")
    if network == "resnet18":
        return resnet18(int(sizes))
    return minilm(*map(int, sizes.split("x")))
