"""The package against array-api-strict, the standard's own minimal implementation.

A case is an expression, which is evaluated in both namespaces on the same arrays.
"""

import inspect
import itertools

import array_api_strict as strict
import numpy as np
import pytest
import tenon

# The strict implementation has these two, but does not list them.
NAMES = {
    "": [name for name in strict.__all__ if "strict" not in name.lower() and name != "Device"],
    "linalg": [*strict.linalg.__all__, "eig", "eigvals"],
    "fft": strict.fft.__all__,
}
DTYPES = list(strict.__array_namespace_info__().dtypes())
ELEMENTWISE = [
    name
    for name in NAMES[""]
    if getattr(getattr(strict, name), "__module__", "").endswith("_elementwise_functions")
]
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, -3.0, np.inf, -np.inf, np.nan]

random = np.random.default_rng(0)
ARRAYS = {
    "v": random.normal(size=4),
    "m": random.normal(size=(3, 4)),
    "f": random.normal(size=(3, 4)).astype("f4"),
    "t": random.normal(size=(2, 3, 4)),
    "s": random.normal(size=(2, 3, 3)) + 3 * np.eye(3),
    "z": random.normal(size=(3, 4)) + 1j * random.normal(size=(3, 4)),
    "i": random.integers(-3, 4, (3, 4)),
    "small": random.integers(0, 100, (3, 4)).astype("u1"),
    "k": np.array([2, 0, -1]),
    "b": random.normal(size=(3, 4)) > 0,
    "one": np.array(2.5),
    "none": np.zeros((0, 3)),
}

CASES = """
xp.arange(5); xp.arange(2, 9, 3, dtype=xp.int8); xp.arange(1, stop=0, step=-0.25, dtype=xp.float64)
xp.asarray([[1, 2], [3, 4]]); xp.asarray(True); xp.asarray([1.5, 2], dtype=xp.float64)
xp.asarray([]).shape; xp.asarray([[], []], dtype=xp.int8); xp.asarray(2**63, dtype=xp.uint64)
xp.asarray([1j, 2], dtype=xp.complex128); xp.asarray(m, dtype=xp.float32, copy=True)
xp.empty((2, 0), dtype=xp.bool); xp.empty_like(i, dtype=xp.int8).shape; xp.empty(3).shape
xp.eye(2, 3, k=1, dtype=xp.int16); xp.full(2, 7); xp.full((1, 2), fill_value=True)
xp.full_like(m, 2); xp.ones(shape=(2,), dtype=xp.uint8); xp.ones_like(z); xp.zeros_like(b)
xp.zeros((), dtype=xp.float32, device=m.device); xp.tril(t, k=-1); xp.triu(m, k=2)
xp.linspace(0, 1, num=5, dtype=xp.float64, endpoint=False); xp.linspace(1, 2j, 3, dtype=z.dtype)
xp.meshgrid(v, v[:2]); xp.meshgrid(k, k, k[:1], indexing="ij"); xp.meshgrid()
xp.from_dlpack(m); xp.from_dlpack(i, copy=True, device=i.device)
xp.astype(m, xp.int32); xp.astype(b, xp.float32, copy=False, device=b.device)
xp.can_cast(i, xp.int8); xp.can_cast(xp.uint8, xp.int16); xp.can_cast(xp.float32, xp.complex64)
xp.finfo(z).eps; xp.finfo(xp.float32).smallest_normal; xp.finfo(xp.complex64).dtype; xp.finfo(f).max
xp.iinfo(xp.uint64).max; xp.iinfo(i).min; xp.iinfo(xp.int8).bits; xp.iinfo(small).dtype
xp.isdtype(xp.int8, ("real floating", xp.int8)); xp.isdtype(xp.bool, kind="numeric")
xp.result_type(f, xp.complex128); xp.result_type(small, 1, xp.int8); xp.result_type(f, 1j)
xp.broadcast_arrays(v, m, one); xp.broadcast_arrays(); xp.broadcast_to(v, shape=(2, 4))
xp.broadcast_shapes((2, 1), (3,), ()); xp.broadcast_shapes(); xp.broadcast_shapes((0,), (1,))
xp.concat([m, f], axis=-1); xp.concat((m, v), axis=None); xp.stack([m, m], axis=1)
xp.expand_dims(m, axis=-1); xp.expand_dims(m, (0, 2)); xp.squeeze(m[:1, :1], axis=(0, 1))
xp.flip(t); xp.flip(t, axis=(0, -1)); xp.moveaxis(t, (0, 1), (2, 0)); xp.moveaxis(t, 0, -1)
xp.permute_dims(t, axes=(2, 0, 1)); xp.reshape(t, (-1, 2), copy=True); xp.reshape(one, shape=(1,))
xp.repeat(m, 2); xp.repeat(m, xp.abs(k), axis=0); xp.tile(v, (2, 1)); xp.unstack(t, axis=1)
xp.roll(m, shift=5); xp.roll(t, (1, -1), axis=(0, 2)); xp.roll(t, 1, axis=(0, 1))
xp.unstack(m[:1, :]); xp.nonzero(k); xp.nonzero(b); xp.count_nonzero(i, axis=0, keepdims=True)
xp.argmax(m); xp.argmin(t, axis=1, keepdims=True); xp.where(b, m, 0.0); xp.where(b, 1, i)
xp.searchsorted(xp.sort(v), m, side="right"); xp.searchsorted(v, 0.1, sorter=xp.argsort(v))
xp.take(v, k); xp.take(m, k, axis=1); xp.take_along_axis(m, xp.argsort(m, axis=0), axis=0)
xp.isin(i, k); xp.isin(i, 2, invert=False); xp.isin(0, k)
xp.unique_all(i); xp.unique_counts(i); xp.unique_inverse(i); xp.sort(xp.unique_values(i))
xp.sort(m, axis=0, descending=True); xp.argsort(i, descending=True, stable=True)
xp.sum(small); xp.sum(t, axis=(0, 2), keepdims=True); xp.sum(f, dtype=xp.float64)
xp.sum(t, axis=())
xp.prod(i, axis=0); xp.prod(none, axis=0); xp.max(t, axis=-1); xp.min(i, keepdims=True)
xp.mean(z, axis=1); xp.std(t, axis=(1, 2), correction=1); xp.var(f, correction=0.5, keepdims=True)
xp.cumulative_sum(v); xp.cumulative_sum(small, axis=1, include_initial=True)
xp.cumulative_prod(f, axis=0, dtype=xp.float64); xp.all(m, axis=0); xp.any(none); xp.all(none)
xp.diff(i, n=2); xp.diff(m, axis=0, prepend=m, append=m[:1, :])
xp.clip(m); xp.clip(m, -0.5, max=v); xp.clip(i, min=0); xp.clip(small, None, 50)
xp.matmul(m, v); xp.matrix_transpose(t); xp.vecdot(z, z, axis=-2); xp.tensordot(t, m)
xp.tensordot(t, m, axes=([2], [1])); xp.tensordot(v, v, axes=0); m @ m.T; t.mT
xp.linalg.cholesky(s @ s.mT, upper=True); xp.linalg.cross(s, s.mT, axis=-2); xp.linalg.det(s)
xp.linalg.diagonal(t, offset=1); xp.linalg.eigvalsh(s + s.mT); xp.linalg.eigh(s + s.mT).eigenvalues
xp.sort(xp.abs(xp.linalg.eigvals(s))); xp.sort(xp.abs(xp.linalg.eig(s).eigenvalues))
xp.linalg.eig(s).eigenvectors.dtype; xp.linalg.inv(s); xp.linalg.matrix_power(s, -2)
[xp.linalg.matrix_norm(t, ord=x, keepdims=True) for x in (1, -1, 2.0, -2, xp.inf, -xp.inf, "nuc")]
[xp.linalg.vector_norm(z, ord=x, axis=(0,)) for x in (0, 1, -1, 2, 0.5, xp.inf, -xp.inf)]
xp.linalg.matrix_norm(z); xp.linalg.matrix_rank(t, rtol=0.5); xp.linalg.matrix_rank(s)
xp.linalg.outer(v, v); xp.linalg.pinv(t, rtol=v[:2] ** 2 / 100); xp.linalg.slogdet(s)
xp.abs(xp.linalg.qr(m.T).R); xp.linalg.qr(m.T, mode="complete").Q.shape; xp.linalg.svdvals(z)
xp.linalg.solve(s, v[:3]); xp.linalg.solve(s, m); xp.linalg.trace(i, offset=1, dtype=xp.int32)
xp.linalg.svd(m).S; xp.linalg.svd(m).Vh.shape; xp.abs(xp.linalg.svd(m, full_matrices=False).U)
xp.fft.fft(z, n=5, axis=0, norm="ortho"); xp.fft.ifft(z, norm="forward"); xp.fft.rfft(f, n=7)
xp.fft.fftn(z, s=(2, 5), axes=(0, 1)); xp.fft.ifftn(z); xp.fft.rfftn(t, axes=[2, 0])
xp.fft.irfft(z); xp.fft.irfftn(z, s=[5], axes=[1]); xp.fft.hfft(z, n=5); xp.fft.ihfft(m, axis=0)
xp.fft.fftfreq(5, d=0.5, dtype=xp.float64); xp.fft.rfftfreq(6, dtype=xp.float32)
xp.fft.fftshift(t); xp.fft.ifftshift(t, axes=1)
t[1, ..., None, ::-2]; t[0, 1, -1]; m[b]; t[xp.asarray(True)]; one[()]; one[...]; m[k, k]; m[k, 1]
m[1:2, xp.newaxis, :]; v[k[0]]; list(v); m[k[:, None], k]
2 - m; 1.5 ** f; 7 // (i + 9); 7 % (i + 9); ~b; b ^ True; 1 << xp.abs(i); -z; +i; abs(z); 1j * f
m < 0; 0 >= i; z == z; b != False; f / 2; small >> 1; small & 3; 3 | small
bool(one); int(one); float(k[0]); complex(one); [5, 6, 7][k[0]]; t.size; t.ndim; t.shape; z.dtype
xp.e; xp.pi; xp.inf; xp.nan != xp.nan; xp.newaxis; m.to_device(m.device)
m.__array_namespace__() is xp; m.__array_namespace__(api_version="2023.12") is xp
m.device == i.device; m.__dlpack_device__() == (1, 0)
{xp.int8: 1}[xp.asarray(1, dtype=xp.int8).dtype]
"""

WRITES = """
m[0, ::2] = 1; m[b] = 0.5; m[...] = v; i[1, 1] = k[0]; z[:, 0] = 2j; m += v; i *= 2; i //= 3
f **= 2; b &= ~b; small <<= 1; s @= s; m /= 2; i %= 3; i -= 1; b |= b; i ^= i; i >>= 1
m[:2, :] += 1
"""

REFUSALS = {
    "m + t.mT": ValueError,
    "v[4]": IndexError,
    "xp.asarray([1], copy=False)": ValueError,
    "xp.asarray(m, dtype=xp.float32, copy=False)": ValueError,
    "xp.squeeze(m, axis=0)": ValueError,
    "xp.expand_dims(m, axis=3)": IndexError,
    "xp.broadcast_shapes((2,), (3,))": ValueError,
    "xp.isdtype(xp.int8, 'float')": ValueError,
    "t.T": ValueError,
    "m @ m": ValueError,
    "m & m": TypeError,
    "float(z[0, 0])": TypeError,
    "int(one * xp.inf)": OverflowError,
    "int(one * xp.nan)": ValueError,
    "[1][one]": TypeError,
    "small + 256": OverflowError,
    "m.__array_namespace__(api_version='1999.12')": ValueError,
}


def split(text):
    return [case for line in text.strip().splitlines() for case in line.split("; ")]


def names_in(xp):
    return {"xp": xp} | {name: xp.asarray(x.copy()) for name, x in ARRAYS.items()}


def assert_agree(actual, expected):
    if hasattr(expected, "__array_namespace__"):
        assert type(actual) is tenon.Tensor
        tolerance = 1e-5 if expected.dtype in (strict.float32, strict.complex64) else 1e-11
        actual, expected = np.from_dlpack(actual), np.from_dlpack(expected)
        if expected.dtype.kind in "fc":
            np.testing.assert_allclose(actual, expected, tolerance, tolerance / 100, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)
    elif isinstance(expected, tuple | list):
        assert isinstance(actual, tuple) == isinstance(expected, tuple)
        assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
        for a, b in zip(actual, expected, strict=True):
            assert_agree(a, b)
    elif isinstance(actual, tenon.DType):
        assert getattr(strict, actual.name) == expected
    else:
        assert (type(actual), actual) == (type(expected), expected)


@pytest.fixture(autouse=True)
def quietly():
    # Asking for another version's namespace changes the strict implementation's flags.
    with np.errstate(all="ignore"), strict.ArrayAPIStrictFlags():
        yield


@pytest.mark.parametrize("module", NAMES)
def test_every_function_takes_the_standards_arguments(module):
    own, standard = (getattr(xp, module) if module else xp for xp in (tenon, strict))
    for name in NAMES[module]:
        function, model = getattr(own, name), getattr(standard, name)
        if not inspect.isfunction(model) or not inspect.isfunction(function):
            continue
        mine = list(inspect.signature(function).parameters.values())
        for place, wanted in enumerate(inspect.signature(model).parameters.values()):
            is_named = wanted.kind in (wanted.KEYWORD_ONLY, wanted.POSITIONAL_OR_KEYWORD)
            (found,) = [x for x in mine if x.name == wanted.name] if is_named else [mine[place]]
            assert found.kind in (wanted.kind, found.POSITIONAL_OR_KEYWORD), (name, wanted)
            assert wanted.kind == wanted.KEYWORD_ONLY or found is mine[place], (name, wanted)
            if isinstance(wanted.default, int | float | str | None):
                assert found.default == wanted.default, (name, wanted)


def test_a_tensor_has_every_method_and_attribute():
    own = dir(tenon.asarray(1))
    public = [x for x in vars(type(strict.asarray(1))) if x.startswith("__") or x[0] != "_"]

    class Any:
        """Has what this version of Python gives to every class."""

        annotated: int

    assert set(public) - set(own) - set(vars(Any)) <= {"__buffer__", "__slots__"}


@pytest.mark.parametrize("case", split(CASES))
def test_an_expression_gives_the_standards_result(case):
    assert_agree(eval(case, names_in(tenon)), eval(case, names_in(strict)))


@pytest.mark.parametrize("case", split(WRITES))
def test_a_write_has_the_standards_effect(case):
    own, standard = names_in(tenon), names_in(strict)
    before = dict(own)
    exec(case, own)
    exec(case, standard)
    for name in ARRAYS:
        assert own[name] is before[name]
        assert_agree(own[name], standard[name])


@pytest.mark.parametrize("case", REFUSALS)
def test_an_error_has_the_usual_type(case):
    for xp in (strict, tenon):
        with pytest.raises(REFUSALS[case]):
            eval(case, names_in(xp))


def operands(dtypes):
    """All combinations. Beside a complex number, the standard leaves special values open."""
    values = {
        "b": [False, True],
        "u": [1, 2, 5],
        "i": [1, 2, 5],
        "c": [0.5 + 0.25j, -2 + 1j, 1 - 3j],
    }
    values["f"] = [0.5, -3] if "complex" in str(dtypes) else SPECIAL
    return np.meshgrid(*(np.array(values[np.dtype(x).kind], x) for x in dtypes))


@pytest.mark.parametrize("name", sorted(set(ELEMENTWISE) - {"clip"}))
def test_an_elementwise_function_agrees_for_all_dtypes_and_special_values(name):
    count = len(inspect.signature(getattr(strict, name)).parameters)
    tried = 0
    for dtypes in itertools.product(DTYPES, repeat=count):
        arrays = operands(dtypes)
        try:
            expected = getattr(strict, name)(*map(strict.asarray, arrays))
        except (TypeError, ValueError):
            continue
        actual = getattr(tenon, name)(*map(tenon.asarray, arrays))
        if name == "floor_divide" and tenon.isdtype(actual.dtype, "real floating"):
            # With an infinite operand the standard prefers the true quotient, and NumPy does not.
            is_infinite = strict.asarray(np.isinf(arrays[0]) | np.isinf(arrays[1]))
            expected = strict.where(
                is_infinite, strict.divide(*map(strict.asarray, arrays)), expected
            )
        assert_agree(actual, expected)
        if tenon.isdtype(actual.dtype, "real floating") and name not in ("maximum", "minimum"):
            own, theirs = np.from_dlpack(actual), np.from_dlpack(expected)
            assert (np.signbit(own) == np.signbit(theirs))[theirs == 0].all() or name == "sign"
        tried += 1
    assert tried


def test_inspection_describes_the_default_runtime():
    own, standard = tenon.__array_namespace_info__(), strict.__array_namespace_info__()
    assert tenon.__array_api_version__ == "2025.12"
    assert own.capabilities() == standard.capabilities() | {"max dimensions": 32}
    assert own.default_device() == tenon.zeros(1).device
    assert own.default_device() in own.devices()
    assert isinstance(own.devices(), tuple)
    assert own.default_dtypes(device=own.default_device()) == {
        "real floating": tenon.asarray(1.0).dtype,
        "complex floating": tenon.asarray(1j).dtype,
        "integral": tenon.asarray(1).dtype,
        "indexing": tenon.argmax(tenon.ones(2)).dtype,
    }
    for kind in (None, "bool", "integral", "numeric", ("unsigned integer", "complex floating")):
        assert set(own.dtypes(kind=kind)) == set(standard.dtypes(kind=kind))
