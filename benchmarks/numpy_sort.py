"""Prints the seconds that NumPy's fastest sort takes for so many normal float32 numbers."""

import sys
import timeit

import numpy as np

x = np.random.default_rng(3).standard_normal(int(sys.argv[1]), np.float32)
out = np.empty_like(x)


def sort_into_existing() -> None:
    np.copyto(out, x)
    out.sort()


print(min(timeit.repeat(sort_into_existing, number=1, repeat=4)))
