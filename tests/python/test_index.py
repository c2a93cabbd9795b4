"""Reading and writing through an index, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from reference import assert_same, fails
from samples import generators
from tenon import ErrorCode

pytestmark = pytest.mark.cpu_only


def read(runtime, x, index):
    return runtime.wrap(x)[tuple(index)]


def write(runtime, x, index, source):
    runtime.wrap(x)[tuple(index)] = source


def random_case(rng):
    """An array in some layout, and an index whose tensors broadcast."""
    shape = [rng.randint(1, 4) for _ in range(rng.randint(0, 4))]
    numbers = np.random.default_rng(rng.getrandbits(32))
    order = numbers.permutation(len(shape))
    steps = [rng.choice([1, 1, 1, -1, 2]) for _ in shape]
    base = numbers.normal(size=[shape[i] * abs(steps[i]) for i in order])
    x = np.asarray(base).transpose(np.argsort(order))[(*(slice(None, None, s) for s in steps), ...)]
    index, axis, count = [], 0, None
    while axis < x.ndim:
        size, kind = x.shape[axis], rng.choice("iisstttmne")
        if kind == "i":
            index.append(rng.randrange(-size, size))
        elif kind == "s":
            index.append(
                slice(rng.choice([None, 1, -2]), rng.choice([None, 3]), rng.choice([None, -1, 2]))
            )
        elif kind == "t":
            count = rng.randrange(4) if count is None else count
            index.append(
                numbers.integers(-size, size, rng.choice([(count,), (2, 1), (1,)])).astype("i2")
            )
        elif kind == "m" and count is None:
            index.append(np.asarray(numbers.random(x.shape[axis : axis + rng.randrange(3)]) < 0.6))
            count, axis = int(index[-1].sum()), axis + index[-1].ndim - 1
        elif kind == "e" and not any(item is ... for item in index):
            index.append(...)
            axis += rng.randrange(x.ndim - axis + 1) - 1
        else:
            index.append(None)
            axis -= 1
        axis += 1
    return x, tuple(index), numbers


@settings(max_examples=10 * settings().max_examples)
@given(generators)
def test_reads_writes_and_gradients_are_numpys(default_runtime, rng):
    x, index, numbers = random_case(rng)
    expected = np.asarray(x[index])
    assert_same(read(default_runtime, x, index).numpy(), expected)

    source = np.asarray(numbers.normal(size=expected.shape[rng.randrange(2) :]))
    leaf = default_runtime.leaf(x)
    gradient = np.broadcast_to(source, expected.shape)
    (actual,) = default_runtime.grad(read(default_runtime, leaf, index), [leaf], gradient)
    sums = np.zeros(x.size)
    np.add.at(sums, np.arange(x.size).reshape(x.shape)[index], gradient)
    np.testing.assert_allclose(actual.numpy(), sums.reshape(x.shape), atol=1e-12)

    written = x.copy()
    written[index] = gradient.copy()
    write(default_runtime, x, index, source)
    assert_same(x, written)


def test_an_empty_mask_fits_any_axis(default_runtime):
    x, mask = np.ones((2, 3)), np.zeros(0, bool)
    assert read(default_runtime, x, (mask,)).numpy().shape == (0, 3)
    assert default_runtime.call("take_masked", x, mask).numpy().shape == (0, 3)


@pytest.mark.parametrize(
    ("index", "code"),
    [
        ((np.array([0, 1]), np.array([0, 3])), ErrorCode.OUT_OF_RANGE),
        ((np.array([0, -3]),), ErrorCode.OUT_OF_RANGE),
        ((np.array([0, 1]), np.array([0, 1, 2])), ErrorCode.SHAPE),
        ((np.ones(3, bool),), ErrorCode.SHAPE),
        ((np.ones(2),), ErrorCode.DTYPE),
    ],
)
def test_a_wrong_index_writes_nothing(default_runtime, index, code):
    for x in (np.zeros((2, 3)), np.zeros((3, 2)).T):
        with fails(code):
            write(default_runtime, x, index, np.ones(()))
        assert not x.any()


@given(generators)
def test_a_view_is_the_same_whether_or_not_it_is_recorded(default_runtime, rng):
    x, index, _ = random_case(rng)
    index = tuple(slice(None, None, -3) if np.ndim(item) else item for item in index)
    index = tuple(item for item in index if not isinstance(item, np.ndarray))
    plain = default_runtime.wrap(x)
    leaf = plain.detach()
    leaf.requires_grad = True
    assert_same(plain[index].numpy(), np.asarray(x[index]))
    assert_same(leaf[index].detach().numpy(), plain[index].numpy())
    assert np.shares_memory(plain[index].numpy(), x) == (plain[index].size != 0)

    messages = set()
    for tensor in (plain, leaf):
        with pytest.raises(IndexError) as failure:
            tensor[None, ..., None][..., 0][(0,) * x.ndim + (4,)]
        messages.add(str(failure.value))
    assert len(messages) == 1
