"""Special values of the mathematical functions, as lines of text.

A line such as `inf fin -> inf 0` says that each combination of the inputs on the left gives the
result on the right. A complex number takes two places. A place is a number, a name from `VALUES`,
or several of those between commas. A result that starts with `~` may have either sign.
"""

import itertools

import numpy as np
from reference import COMPLEX, cast, kind

POSITIVE = [0.25, 1.0, 2.0, 3.0, 1000.0]
NEGATIVE = [-x for x in POSITIVE]
VALUES = {
    "pos": POSITIVE,
    "neg": NEGATIVE,
    "zero": [0.0, -0.0],
    "nonzero": POSITIVE + NEGATIVE,
    "finite": [*POSITIVE, *NEGATIVE, 0.0, -0.0],
    "infinite": [np.inf, -np.inf],
    "number": [*POSITIVE, *NEGATIVE, 0.0, -0.0, np.inf, -np.inf],
    **{
        f"{sign}{name}": [float(f"{sign}1") * quarters * np.pi / 4]
        for sign in ("", "-")
        for quarters, name in enumerate(["pi/4", "pi/2", "3pi/4", "pi"], 1)
    },
}


def values_of(place):
    return [x for word in place.split(",") for x in VALUES.get(word) or [float(word)]]


def parse(text):
    """The inputs, the results and whether their signs are free, with a row for each case."""
    rows = []
    for line in text.strip().splitlines():
        inputs, results = (side.split() for side in line.split("->"))
        expected = [values_of(place.lstrip("~"))[0] for place in results]
        free = [place.startswith("~") for place in results]
        rows += [(case, expected, free) for case in itertools.product(*map(values_of, inputs))]
    return [np.array(column) for column in zip(*rows, strict=True)]


def mirrored(cases, input_signs, result_signs):
    """With the cases that follow from a symmetry."""
    inputs, results, free = cases
    return [
        np.concatenate([inputs, inputs * input_signs]),
        np.concatenate([results, results * result_signs]),
        np.concatenate([free, free]),
    ]


def complex_cases(text, parity=0):
    """All these functions commute with the conjugate. `parity` is -1 if odd, and 1 if even."""
    cases = mirrored(parse(text), [1, -1], [1, -1])
    return mirrored(cases, -1, parity) if parity else cases


def swapped(cases):
    """Those of -i f(iz) from those of an odd f."""
    return [column[:, ::-1] for column in cases]


def check_cases(call, name, cases, dtype):
    inputs, expected, free = cases
    if kind(dtype) == COMPLEX:
        operands = [*np.ascontiguousarray(inputs).view("c16").astype(dtype).T]
    else:
        operands = [cast(column, dtype) for column in inputs.T]
    result = call(name, *operands).numpy()
    parts = np.stack([result.real, result.imag], 1) if kind(result.dtype) == COMPLEX else result
    actual = parts.astype("f8").reshape(expected.shape)
    expected = cast(expected, parts.dtype).astype("f8")
    same = (abs(actual) == abs(expected)) & (free | (np.signbit(actual) == np.signbit(expected)))
    wrong = ~(same | (np.isnan(actual) & np.isnan(expected))).all(1)
    assert not wrong.any(), f"{name} {dtype}: {inputs[wrong]} gives {actual[wrong]}"
