"""The paths of the GPU's convolution and pooling, forward and backward."""

import numpy as np
import pytest
from floats import F16, F32, F64, noise
from formulas import assert_as_eager, digits
from layers import assert_as_cpu, assert_gradients_as_cpu, channels_last

# The dtype, the shapes of x and of the weight, and the attributes, for two multiprocessors.
CONVOLUTIONS = {
    "large tiles": (F32, (2, 3, 12, 13), (70, 3, 3, 2), {"padding": [1, 0]}),
    "narrow large tiles": (F32, (2, 2, 13, 12), (20, 2, 1, 3), {"dilation": [1, 2]}),
    "small tiles": (F64, (1, 5, 9, 8), (18, 5, 3, 3), {"stride": [2, 1], "padding": [2, 1]}),
    "tiles in parts": (F16, (1, 130, 5, 5), (20, 130, 3, 3), {"padding": [1, 1]}),
    "groups": (F32, (2, 6, 20), (36, 3, 4), {"groups": 2, "stride": [3]}),
    "depthwise": (F32, (2, 8, 7, 9), (8, 1, 3, 3), {"groups": 8, "padding": [1, 1]}),
    "odd depthwise": (F32, (1, 3, 8, 7), (6, 1, 3, 3), {"groups": 3, "stride": [2, 2]}),
    "one long sum": (F32, (1, 1, 1100), (1, 1, 1099), {}),
    "volumes": (F32, (1, 2, 4, 5, 6), (17, 2, 2, 3, 2), {"padding": [1, 0, 1]}),
}


@pytest.mark.parametrize("path", CONVOLUTIONS)
def test_each_path_of_convolution(gpu, reference, path):
    dtype, x_shape, weight_shape, attributes = CONVOLUTIONS[path]
    x, weight, bias = (noise(*s, dtype=dtype) for s in (x_shape, weight_shape, weight_shape[:1]))
    op = f"conv{x.ndim - 2}d"
    assert_as_cpu(gpu, reference, op, x, weight, **attributes)
    assert_gradients_as_cpu(gpu, reference, op, channels_last(x), weight, bias, **attributes)


def test_a_transposed_convolution(gpu, reference):
    x, weight = noise(2, 5, 4, 6, dtype=F32), noise(5, 18, 3, 3, dtype=F32)
    assert_gradients_as_cpu(gpu, reference, "conv_transpose2d", x, weight, stride=[2, 2])


def test_a_nan_reaches_only_its_windows(gpu, reference):
    x, weight = noise(1, 2, 6, 6, dtype=F32), noise(20, 2, 3, 3, dtype=F32)
    x[0, 1, 0, 0] = np.nan
    assert_as_cpu(gpu, reference, "conv2d", x, weight, padding=[1, 1])


@pytest.mark.parametrize("channels", [3, 130])
def test_a_convolution_applies_the_ops_after_it(gpu, channels):
    def block(call, x, weight, bias, shortcut):
        return [call("relu", call("add", call("conv2d", x, weight, bias), shortcut))]

    x, weight = digits(1, channels, 6, 7), digits(20, channels, 3, 3)
    assert_as_eager(gpu, block, x, weight, digits(20), digits(1, 20, 4, 5))


POOLS = {
    "apart": {"kernel_size": [2, 2]},
    "overlapping": {"kernel_size": [3, 3], "stride": [2, 2], "padding": [1, 1]},
    "ragged": {"kernel_size": [2, 3], "stride": [3, 1], "ceil_mode": True},
}


@pytest.mark.parametrize("op", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("windows", POOLS)
def test_pools_with_ties_in_both_layouts(gpu, reference, op, windows):
    x = digits(2, 5, 9, 11)
    for own in (x, channels_last(x)):
        assert_gradients_as_cpu(gpu, reference, op, own, **POOLS[windows])


def test_the_rounding_of_a_mean_does_not_grow_with_its_window(gpu, reference):
    x = np.full((1, 2, 200_000), 0.1, F32)
    x[0, 1, 7] = np.inf
    assert_as_cpu(gpu, reference, "avg_pool1d", x, kernel_size=[x.shape[-1]])
