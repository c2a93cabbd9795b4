"""The operators that ONNX Runtime's optimisers and quantisers leave, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_files import assert_as_peer, noise

X = {"x": noise(2, 5, 16)}
BYTES = np.random.default_rng(1).integers(256, size=(2, 4, 6, 16), dtype=np.uint8)
MASK = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]], np.int32)
ANGLES = {"cos": np.cos(noise(12, 8)), "sin": np.sin(noise(12, 8))}
SCALES = {"s": np.float32(0.0213), "z": np.uint8(120), "t": np.float32(0.0371), "o": np.uint8(131)}


def case(node, inputs=X, **weights):
    outputs, call = node.split(" = ", 1)
    parts = {"outputs": outputs.replace(",", " "), "weights": weights}
    return pytest.param(f"{outputs} = com.microsoft.{call}", inputs, parts, id=call[:60])


def bytes_of(*shape, dtype=np.uint8):
    return np.random.default_rng(2).integers(60, size=shape).astype(dtype)


def grouped(options, past, total, lengths, queries=1):
    inputs = {
        "q": noise(2, queries, 64),
        "k": noise(2, queries, 32, seed=1),
        "v": noise(2, queries, 32, seed=2),
    }
    inputs |= {"pk": noise(2, 2, past, 16), "pv": noise(2, 2, past, 16, seed=1)}
    inputs |= {"n": np.array(lengths, np.int32) - 1, "total": np.int32(total)}
    call = f"GroupQueryAttention <num_heads=4, kv_num_heads=2{options}>"
    angles = ANGLES if "rotary" in options else {}
    return case(
        f"y, nk, nv = {call} (q, k, v, pk, pv, n, total{', cos, sin' * bool(angles)})",
        inputs,
        **angles,
    )


PACKED = {"w": noise(16, 48) / 4, "b": noise(48)}
CASES = [
    case("y = Gelu(x)"),
    case("y = BiasGelu(x, b)", b=noise(16)),
    case("y = FastGelu(x, b)", b=noise(16)),
    case("y = QuickGelu(x)"),
    case("y = FusedMatMul <alpha=0.5, transB=1> (x, w)", w=noise(3, 16)),
    case("y = FusedMatMul <transBatchA=1, transA=1> (x, w)", w=noise(5, 2, 3)),
    case(
        'y = FusedGemm <activation="LeakyRelu", activation_alpha=0.2> (x, w, b)',
        {"x": noise(3, 4)},
        w=noise(4, 2),
        b=noise(2),
    ),
    case(
        'y = FusedConv <activation="Clip", activation_params=[0.0, 1.5]> (x, w)',
        {"x": noise(1, 2, 5, 5)},
        w=noise(3, 2, 2, 2),
    ),
    case("y, , , total = SkipLayerNormalization(x, x, g, b, g)", g=noise(16), b=noise(16, seed=1)),
    case("y = SkipSimplifiedLayerNormalization <epsilon=0.1> (x, x, g)", g=noise(16)),
    case(
        "y, n = EmbedLayerNormalization(i, m, w, w, t, g, g, m)",
        {"i": MASK * 3, "m": MASK},
        w=noise(9, 8),
        t=noise(2, 8),
        g=noise(8),
    ),
    case("y = Attention <num_heads=2> (x, w, b, m)", X | {"m": MASK}, **PACKED),
    case(
        "y = Attention <num_heads=4, scale=0.3> (x, w, b, m)",
        X | {"m": MASK.sum(1, "i4")},
        **PACKED,
    ),
    case(
        "y, kept = Attention <num_heads=2, unidirectional=1> (x, w, b, , p)",
        X | {"p": noise(2, 2, 2, 3, 8)},
        **PACKED,
    ),
    case(
        "y = MultiHeadAttention <num_heads=2> (x, x, x, b, m, a)",
        X | {"m": MASK},
        b=noise(48),
        a=noise(1, 2, 5, 5),
    ),
    case(
        "y, k, v = MultiHeadAttention <num_heads=2, unidirectional=1> (x, x, x, , , , p, p)",
        X | {"p": noise(2, 2, 3, 8)},
    ),
    grouped("", 6, 7, [7, 7]),
    grouped(", do_rotary=1", 0, 5, [5, 5], 5),
    grouped(", do_rotary=1, rotary_interleaved=1, local_window_size=3", 6, 7, [7, 7]),
    case("y = RotaryEmbedding(x, p, cos, sin)", X | {"p": np.array([3])}, **ANGLES),
    case(
        "y = RotaryEmbedding <interleaved=1> (x, p, cos, sin)",
        X | {"p": MASK * np.arange(5)},
        **ANGLES,
    ),
    case(
        "y = MatMulNBits <K=40, N=3, bits=4, block_size=16> (x, w, s)",
        {"x": noise(2, 40)},
        w=BYTES.ravel()[:72].reshape(3, 3, 8),
        s=noise(9),
    ),
    case(
        "y = MatMulNBits <K=48, N=3, bits=4, block_size=16> (x, w, s, z)",
        {"x": noise(2, 48)},
        w=BYTES.ravel()[:72].reshape(3, 3, 8),
        s=noise(9),
        z=BYTES.ravel()[:6],
    ),
    case(
        "y = DynamicQuantizeMatMul(x, w, s, , b)",
        w=bytes_of(16, 3, dtype="i1"),
        s=abs(noise(3)),
        b=noise(3),
    ),
    case("y = MatMulIntegerToFloat(x, w, s, t, z, o)", {"x": BYTES}, w=bytes_of(16, 3), **SCALES),
    case(
        "y = QGemm <transB=1> (x, s, z, w, t, o, c)",
        {"x": BYTES[0, 0]},
        w=bytes_of(3, 16),
        c=bytes_of(3, dtype="i4"),
        **SCALES,
    ),
    case("y = QLinearAdd(x, s, z, x, t, o, t, z)", {"x": BYTES}, **SCALES),
    case("y = QLinearMul(x, s, z, x, t, o, t, z)", {"x": BYTES}, **SCALES),
    case("y = QLinearConcat <axis=1> (t, o, x, s, z, x, t, z)", {"x": BYTES}, **SCALES),
    case("y = QLinearSigmoid(x, t, z, s, o)", {"x": BYTES}, **SCALES),
    case("y = QLinearLeakyRelu <alpha=0.1> (x, s, z, t, o)", {"x": BYTES}, **SCALES),
    case("y = QLinearGlobalAveragePool <channels_last=1> (x, s, z, t, o)", {"x": BYTES}, **SCALES),
    case("y = QuantizeLinear(x, s, z)", **SCALES),
    case("y = DequantizeLinear(x, s, z)", {"x": BYTES}, **SCALES),
]


@pytest.mark.parametrize(("nodes", "inputs", "parts"), CASES)
def test_an_operator_agrees_with_onnx_runtime(cpu, nodes, inputs, parts):
    assert_as_peer(cpu, nodes, inputs, **parts)
