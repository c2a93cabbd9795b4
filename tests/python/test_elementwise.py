"""Arithmetic, rounding, comparisons and bitwise ops against NumPy."""

import numpy as np
from binding import Code
from elementwise import Op, table_tests
from reference import COMPLEX, INTEGER, fails, kind

OPS = [
    Op("add", np.add, 2),
    Op("subtract", np.subtract, 2, lowest_kind=INTEGER),
    Op("multiply", np.multiply, 2, complex_ulps=4),
    Op("divide", np.divide, 2, floating=True, complex_ulps=6),
    Op("negative", np.negative, 1, lowest_kind=INTEGER),
    Op("conj", lambda x: np.conj(x) if kind(x.dtype) == COMPLEX else x, 1, lowest_kind=INTEGER),
    Op("exp", np.exp, 1, floating=True, real_ulps=4, complex_ulps=6),
    Op("tanh", np.tanh, 1, floating=True, real_ulps=4, complex_ulps=8),
]
TestOps = table_tests(OPS)


def test_shapes_that_do_not_broadcast_are_an_error_even_when_empty(default_runtime):
    with fails(Code.SHAPE):
        default_runtime.call("add", np.ones((0, 2)), np.ones((0, 3)))
