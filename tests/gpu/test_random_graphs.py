"""Compiled functions against eager ones on a GPU. Each machine draws a graph of its own."""

import random

import pytest
from random_graphs import DIFFERENTIABLE_MIXES, MIXES, check_gradients, check_results
from random_writes import check_writes


@pytest.mark.parametrize(
    ("check", "mixes"),
    [
        (check_results, MIXES),
        (check_gradients, DIFFERENTIABLE_MIXES),
        (check_writes, [False, True]),
    ],
    ids=["results", "gradients", "writes"],
)
def test_compiled_and_eager_agree(gpu, check, mixes, request, pytestconfig):
    draws = random.Random(f"{pytestconfig.getoption('--seed')} {request.node.name}")
    for _ in range(25 if pytestconfig.getoption("--everything") else 1):
        check(gpu, draws.randrange(10_000), draws.choice(sorted(mixes)))
