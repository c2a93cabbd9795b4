"""What the GPU benchmarks run, on both sides, and the targets."""

from dataclasses import dataclass, field, replace

from rows import Row, Scale

LARGE = 64 << 20  # Elements, which make 256 MiB of float32.
SIDE = 8192  # Of a square with so many elements.


@dataclass(frozen=True)
class Input:
    """Random numbers, stored row-major in `shape` and seen through permute_dims."""

    shape: tuple[int, ...]
    dtype: str
    axes: tuple[int, ...]
    definite: bool = False  # Each matrix x of size n becomes x + x^H + 8 n I.


@dataclass(frozen=True)
class Case:
    name: str
    op: str  # Tenon's name, "copy", or a model's.
    inputs: tuple[Input, ...]
    to: str | None = None  # The dtype of a copy.
    attributes: dict[str, int] = field(default_factory=dict)  # Integers and bools.
    tolerance: float = 0  # Against the CPU backend, as a share of 1 + the magnitude.
    calls: int = 20  # Queued before each wait, so that the GPU always has work.
    host_only: bool = False  # The wait is not timed.
    fresh: bool = False  # The op makes its results.


def plain(dtype: str, *shape: int) -> Input:
    return Input(shape, dtype, tuple(range(len(shape))))


def cast(source: str, target: str) -> Case:
    return Case(f"cast/{source}/{target}", "copy", (plain(source, LARGE),), to=target)


def transpose(shape: tuple[int, ...], axes: tuple[int, ...], source: str, target: str) -> Case:
    layout = f"{'x'.join(map(str, shape))}/{''.join(map(str, axes))}"
    name = f"transpose/{layout}/{source}/{target}"
    return Case(name, "copy", (Input(shape, source, axes),), to=target)


def elementwise(op: str, variant: str, *inputs: Input) -> Case:
    tolerance = 1e-2 if inputs[0].dtype.endswith("16") else 1e-5
    return Case(f"elementwise/{op}/{variant}", op, inputs, tolerance=tolerance)


def reduction(op: str, columns: int, axis: int | None) -> Case:
    variant = "whole" if axis is None else f"{('outer', 'inner')[axis]}/{columns}"
    x = plain("float32", LARGE // columns, columns)
    tolerance = 0 if "max" in op else 1e-2
    return Case(
        f"reduction/{op}/{variant}",
        op,
        (x,),
        attributes={} if axis is None else {"axis": axis},
        tolerance=tolerance,
    )


def matmul(dtype: str, *shape: int) -> Case:
    name = f"matmul/{dtype}/{'x'.join(map(str, shape))}"
    tolerance = 2e-2 if dtype.endswith("16") else 5e-3
    return Case(name, "matmul", (plain(dtype, *shape),) * 2, tolerance=tolerance, calls=5)


def library(op: str, dtype: str, *shape: int) -> Case:
    """Of cuSOLVER or cuFFT. For `eigh`, the eigenvalues are checked."""
    name = f"library/{op}/{dtype}/{'x'.join(map(str, shape))}"
    x = replace(plain(dtype, *shape), definite=op != "fftn")
    inputs = (x, plain(dtype, *shape)) if op == "solve" else (x,)
    return Case(name, op, inputs, tolerance=1e-6, calls=2, fresh=True)


def layer(group: str, op: str, variant: str, *inputs: Input, **attributes: int) -> Case:
    """PyTorch's functions for these make their results."""
    name = f"{group}/{op}/{variant}/{inputs[0].dtype}"
    tolerance = 5e-2 if inputs[0].dtype.endswith("16") else 5e-3
    return Case(name, op, inputs, attributes=attributes, tolerance=tolerance, calls=5, fresh=True)


def rows(op: str, dtype: str, length: int) -> Case:
    parameters = [plain(dtype, length)] * 2 if op == "layer_norm" else []
    return layer("rows", op, str(length), plain(dtype, LARGE // length, length), *parameters)


def attention(dtype: str, texts: int, queries: int, keys: int, causal: bool = False) -> Case:
    variant = f"{texts}x{queries}x{keys}{'/causal' * causal}"
    inputs = (plain(dtype, texts, 16, length, 64) for length in (queries, keys, keys))
    return layer("attention", "scaled_dot_product_attention", variant, *inputs, is_causal=causal)


def convolution(dtype: str, side: int, inputs: int, outputs: int, taps: int, step: int = 1) -> Case:
    x, weight = plain(dtype, 32, inputs, side, side), plain(dtype, outputs, inputs, taps, taps)
    variant = f"{side}/{inputs}-{outputs}/{taps}x{taps}/{step}"
    return layer("convolution", "conv2d", variant, x, weight, stride=step, padding=taps // 2)


def model(name: str, x: Input, tolerance: float = 5e-3) -> Case:
    """That of the example embed, classify or generate, with random weights."""
    size = "x".join(map(str, x.shape))
    return Case(f"model/{name}/{size}", name, (x,), tolerance=tolerance, calls=2, fresh=True)


def issue(variant: str, fresh: bool) -> Case:
    """Few enough calls for the driver's queue, which makes the host wait when it is full."""
    inputs = (plain("float32", 16),) * 2
    return Case(f"issue/{variant}", "add", inputs, calls=200, host_only=True, fresh=fresh)


SQUARE = plain("float32", SIDE, SIDE)
# The limit, and then what says most about real networks, in case the time runs out.
CASES = [
    Case("limit/copy", "copy", (plain("float32", 2 * LARGE),), to="float32"),
    model("minilm", plain("int64", 1, 16)),
    model("minilm", plain("int64", 32, 128)),
    model("resnet18", plain("float32", 1, 3, 224, 224)),
    model("resnet18", plain("float32", 32, 3, 224, 224)),
    *(model("decoder", plain("int64", 1, count), 0.1) for count in (1, 128)),
    attention("float32", 4, 512, 512),
    attention("bfloat16", 2, 2048, 2048, causal=True),
    attention("bfloat16", 4, 1, 4096),
    convolution("float32", 224, 3, 64, 7, step=2),
    convolution("float32", 56, 64, 64, 3),
    convolution("float32", 14, 1024, 256, 1),
    convolution("bfloat16", 28, 128, 128, 3),
    *(
        rows(op, dtype, length)
        for op in ("softmax", "layer_norm")
        for dtype, length in [("float32", 128), ("float32", 4096), ("bfloat16", 1024)]
    ),
    cast("float32", "float16"),
    cast("float32", "bfloat16"),
    cast("bfloat16", "float32"),
    cast("float64", "float32"),
    cast("uint8", "float32"),
    cast("float32", "int32"),
    transpose((SIDE, SIDE), (1, 0), "float32", "float32"),
    transpose((SIDE, SIDE), (1, 0), "float32", "bfloat16"),
    transpose((8191, 8209), (1, 0), "float16", "float16"),
    transpose((384, 384, 368), (1, 0, 2), "float32", "float32"),
    transpose((96, 75, 75, 96), (3, 2, 1, 0), "float32", "float32"),
    transpose((512, 224, 224, 3), (0, 3, 1, 2), "uint8", "float32"),
    elementwise("add", "float32", SQUARE, SQUARE),
    elementwise("add", "row", SQUARE, plain("float32", 1, SIDE)),
    elementwise("add", "transposed", SQUARE, Input((SIDE, SIDE), "float32", (1, 0))),
    elementwise("multiply", "bfloat16", *[plain("bfloat16", LARGE)] * 2),
    elementwise("divide", "float64", *[plain("float64", LARGE // 2)] * 2),
    elementwise("exp", "float32", SQUARE),
    elementwise("tanh", "float32", SQUARE),
    *(reduction(op, SIDE, axis) for op in ("sum", "argmax", "var") for axis in (None, 0, 1)),
    reduction("sum", 4, 1),
    reduction("max", SIDE, None),
    *(matmul(dtype, 4096, 4096) for dtype in ("float32", "float16", "bfloat16")),
    matmul("float64", 2048, 2048),
    matmul("complex64", 2048, 2048),
    matmul("float32", 1024, 128, 128),
    *(library(op, "float64", 1000, 1000) for op in ("cholesky", "solve", "eigh")),
    *(library(op, "complex128", 512, 24, 24) for op in ("cholesky", "solve", "eigh")),
    library("fftn", "complex128", 120, 120, 120),
    issue("a+b", fresh=True),
    issue("add_into", fresh=False),
]

BOUND_BY_MEMORY = {
    "cast": "Casts",
    "transpose": "Transposes",
    "elementwise": "Elementwise ops",
    "reduction": "Reductions",
    "rows": "`softmax` and `layer_norm`",
}
ROWS = [
    *(
        Row(f"{title}, against {measure}", f"{group}/.*", scale, target)
        for group, title in BOUND_BY_MEMORY.items()
        for measure, scale, target in [("a copy", Scale.LIMIT, 0.85), ("PyTorch", Scale.SPEEDUP, 1)]
    ),
    Row("`matmul`", "matmul/.*", Scale.SPEEDUP, 0.95),
    Row("Convolution", "convolution/.*", Scale.SPEEDUP, 0.95),
    Row("Attention", "attention/.*", Scale.SPEEDUP, 0.95),
    Row("Models", "model/.*", Scale.SPEEDUP, 1),
    Row("Decompositions and FFT", "library/.*", Scale.SPEEDUP),
    Row("Host time to issue a small op", "issue/.*", Scale.SPEEDUP, 1.5),
]
