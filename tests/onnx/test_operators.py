"""What ONNX's own tests leave out: older opsets, edge cases and unusual options."""

import numpy as np
import pytest
from onnx_files import assert_as_peer, load, make_model, noise, run

LOWEST, HIGHEST = -(2**63), 2**63 - 1
IMAGE = {"x": noise(2, 4, 7, 9)}


def floats(*values):
    return np.array(values, np.float32)


def case(nodes, inputs=IMAGE, opset=21, outputs="y", **weights):
    return pytest.param(
        nodes, inputs, {"opset": opset, "outputs": outputs, "weights": weights}, id=nodes[:60]
    )


def layer(kind, gates, options="", more="", **weights):
    sizes = {"w": (2, gates * 5, 3), "r": (2, gates * 5, 5), "b": (2, gates * 10), "h": (2, 4, 5)}
    weights |= {name: noise(*shape, seed=1) / 2 for name, shape in sizes.items()}
    attributes = f'hidden_size=5, direction="bidirectional"{options}'
    nodes = f"y, last = {kind} <{attributes}> (x, w, r, b, {more or ', h'})"
    return case(nodes, {"x": noise(6, 4, 3)}, outputs="y last", **weights)


LENGTHS = np.array([6, 1, 3, 4], np.int32)
CASES = [
    case("y = Clip(x, , high)", high=np.float32(0.5)),
    case("y = Clip <min=-0.5> (x)", opset=7),
    case("y = Softmax(x)", opset=11),
    case("y = LogSoftmax <axis=2> (x)", opset=12),
    case("y = Hardmax <axis=-2> (x)", opset=11),
    case("y = ReduceSumSquare <noop_with_empty_axes=1> (x)"),
    case("y = ReduceMean <axes=[1, -1], keepdims=0> (x)", opset=13),
    case("y = Reshape(x, shape)", shape=[0, -1, 0]),
    case(
        "y = Slice(x, a, b, axes, s)",
        a=[HIGHEST, LOWEST],
        b=[LOWEST, HIGHEST],
        axes=[3, 1],
        s=[-2, HIGHEST],
    ),
    case("y = Slice(x, a, b, axes, s)", a=[-1], b=[LOWEST], axes=[2], s=[LOWEST + 1]),
    case("y = Slice <starts=[1, -3], ends=[9, -1]> (x)", opset=9),
    case("y = Div(x, d)", {"x": np.array([-7, 7, -8, 7, 0])}, d=[2, -2, 2, 2, -3]),
    case("y = Mod <fmod=1> (x, d)", {"x": np.array([-7, 7, -8])}, d=[2, -2, 2]),
    case("y = Pad <pads=[0, 0, 1, -2, 0, 0, -1, 3], value=2.0> (x)", opset=10),
    case("y = Resize(x, , s)", {"x": noise(1, 1, 3, 3)}, s=floats(1, 1, 2.5, 2.5)),
    case('y = Resize <mode="linear"> (x, , s)', {"x": noise(1, 1, 3, 3)}, s=floats(1, 1, 2.5, 2.5)),
    case('y = Resize <mode="cubic"> (x, e, e, n)', opset=11, e=floats(), n=[2, 4, 5, 20]),
    case('y = Resize <mode="linear"> (x, s)', opset=10, s=floats(1, 1, 2, 1.5)),
    case("y = Resize(x, s)", opset=10, s=floats(1, 1, 0.6, 0.6)),
    case("y = Upsample <scales=[1.0, 1.0, 2.0, 3.0]> (x)", opset=7),
    case('y = Conv <auto_pad="SAME_LOWER", strides=[2, 3]> (x, w)', w=noise(3, 4, 2, 4)),
    case("y = Conv <pads=[0, 2, 3, 1], dilations=[2, 1], group=2> (x, w)", w=noise(6, 2, 3, 3)),
    case(
        "y = Conv <pads=[1, 0, 1, 0, 2, 1]> (x, w)",
        {"x": noise(1, 2, 4, 5, 3)},
        w=noise(3, 2, 3, 2, 2),
    ),
    case(
        "y = ConvTranspose <strides=[3, 2], pads=[1, 0, 0, 2], group=2> (x, w)", w=noise(4, 3, 2, 5)
    ),
    case('y = ConvTranspose <strides=[2, 2], auto_pad="SAME_LOWER"> (x, w)', w=noise(4, 1, 3, 3)),
    case(
        "p = Pad(x, n)  y = AveragePool <kernel_shape=[3, 3], pads=[1, 1, 1, 1]> (p)",
        n=[0, 0, 1, 1] * 2,
    ),
    case(
        "y = AveragePool <kernel_shape=[3, 2], strides=[3, 2], dilations=[2, 2], "
        "ceil_mode=1, count_include_pad=1> (x)"
    ),
    case(
        "y, i = MaxPool <kernel_shape=[2, 3], pads=[1, 0, 0, 2], storage_order=1> (x)",
        outputs="y i",
    ),
    case(
        "y = MaxRoiPool <pooled_shape=[2, 3], spatial_scale=0.5> (x, r)",
        r=floats([1, 2, 1, 15, 11], [0, 9, 9, 30, 9]),
    ),
    case("y = BatchNormalization(x, s, s, s, v)", opset=9, s=noise(4), v=abs(noise(4))),
    case("y = GatherElements <axis=2> (x, i)", i=np.full((1, 3, 2, 5), -2)),
    case(
        'y = ScatterElements <axis=1, reduction="mul"> (x, i, u)',
        i=np.full((2, 3, 2, 5), -1),
        u=noise(2, 3, 2, 5),
    ),
    case("y = TopK <k=3, axis=2> (x)".replace("y =", "y, i ="), opset=9, outputs="y i"),
    case("y, z = Split <split=[1, 3], axis=1> (x)", opset=11, outputs="y z"),
    case(
        "n = NonZero(x)  s = Shape(n)  y = ConstantOfShape(s)",
        {"x": np.eye(3, dtype="i8")},
        outputs="n y",
    ),
    layer("LSTM", 4),
    layer("LSTM", 4, more="n, h, h, p", n=LENGTHS, p=noise(2, 15)),
    layer("LSTM", 4, ", input_forget=1"),
    layer("GRU", 3, ", linear_before_reset=1"),
    layer("GRU", 3, more="n, h", n=LENGTHS),
    layer(
        "RNN",
        1,
        ', activations=["LeakyRelu", "HardSigmoid"], activation_alpha=[0.1, 0.3], '
        "activation_beta=[0.4]",
    ),
]


@pytest.mark.parametrize(("nodes", "inputs", "parts"), CASES)
def test_an_operator_agrees_with_onnx_runtime(cpu, nodes, inputs, parts):
    assert_as_peer(cpu, nodes, inputs, **parts)


def test_same_padding_comes_from_the_dilated_kernel(cpu):
    weights = {"w": noise(3, 4, 3, 2)}
    same, explicit = (
        run(
            load(
                cpu,
                make_model(f"y = Conv <{pads}, dilations=[2, 3]> (x, w)", IMAGE, weights=weights),
            ),
            IMAGE,
        )
        for pads in ('auto_pad="SAME_UPPER"', "pads=[2, 1, 2, 2]")
    )
    np.testing.assert_array_equal(same, explicit)


def test_a_product_of_bytes_does_not_saturate(cpu):
    inputs, weights = {"x": np.full((3, 64), 255, "u1")}, {"w": np.full((64, 32), -128, "i1")}
    (y,) = run(load(cpu, make_model("y = MatMulInteger(x, w)", inputs, weights=weights)), inputs)
    assert (y == 64 * 255 * -128).all()


def test_random_operators_draw_anew_in_each_run(cpu):
    nodes = """y = RandomNormal <shape=[4000], mean=3.0> ()  u = RandomUniformLike <high=2.0> (y)
               m = Multinomial <sample_size=4000> (logits)  b = Bernoulli(p)
               d = Dropout(p, rate, on)"""
    weights = {
        "logits": np.log(floats([1, 0.001, 3])),
        "p": np.full(4000, 0.25, "f4"),
        "rate": np.float32(0.5),
        "on": True,
    }
    graph = load(cpu, make_model(nodes, {}, "y u m b d", weights))
    for first, second, mean in zip(
        run(graph, {}), run(graph, {}), [3, 1, 1.5, 0.25, 0.25], strict=True
    ):
        assert (first != second).any()
        assert first.mean() == pytest.approx(mean, rel=0.1)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("rows", [0, 1, 5, 700])
def test_weights_in_panels_give_the_same_products(cpu, dtype, rows):
    x, w, b = (noise(*shape, dtype=dtype) for shape in [(rows, 300), (300, 128), (128,)])
    nodes = "y = MatMul(x, w)  z = Gemm <transB=1> (x, t, b)  v = Gemm <alpha=2.0> (x, w)"
    model = make_model(nodes, {"x": x}, "y z v", {"w": w, "t": w.T.copy(), "b": b})
    graph = load(cpu, model)
    assert "panel_matmul" in graph.text(True, x=x)
    exact = x.astype("f8") @ w
    for actual, expected in zip(run(graph, {"x": x}), [exact, exact + b, 2 * exact], strict=True):
        assert actual.dtype == dtype
        np.testing.assert_allclose(
            actual, expected, atol=1000 * np.finfo(dtype).eps if dtype != np.float16 else 0.1
        )


@pytest.mark.parametrize("scale", [0.7, 0.9, 5 / 6, 1.05, 1.1, 1.7])
@pytest.mark.parametrize(("opset", "between"), [(10, ""), (13, ",")])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_scales_mean_what_float32_makes_of_them(cpu, mode, opset, between, scale):
    nodes = f'y = Resize <mode="{mode}"> (x, {between} s)'
    weights = {"s": floats(1, 1, scale, scale)}
    assert_as_peer(cpu, nodes, {"x": noise(1, 1, 12, 30)}, weights=weights, opset=opset)


def test_a_seed_starts_a_series(cpu):
    nodes = "y = RandomUniform <shape=[99], seed=1.0> ()  d = Dropout <seed=3> (x, rate, on)"
    inputs = {"x": np.ones(99, "f4")}
    model = make_model(nodes, inputs, "y d", {"rate": np.float32(0.5), "on": True})
    graph = load(cpu, model)
    first, second = run(graph, inputs), run(graph, inputs)
    assert all((a != b).any() for a, b in zip(first, second, strict=True))
    np.testing.assert_array_equal(run(load(cpu, model), inputs), first)


def test_a_floating_power_of_integers_keeps_their_digits(cpu):
    assert_as_peer(cpu, "y = Pow(x, e)", {"x": np.array([4097, 30001]), "e": floats(2)})
