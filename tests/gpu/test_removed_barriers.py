"""A barrier that is taken out of a real kernel changes its result on the simulated GPU."""

import numpy as np
import pytest

X = np.random.default_rng(0).integers(-100, 100, (200, 200)).astype("f4")

# For each header, a call that needs all its barriers, and the exact result.
CALLS = {
    "kernels/reduce.cuh": (lambda gpu: gpu.call("sum", X), X.sum()),
    "kernels/program.cuh": (lambda gpu: gpu.call("add", X, X.T), X + X.T),
}


@pytest.mark.parametrize("header", CALLS)
def test_each_removed_barrier_is_caught(simulate, source_dir, header):
    call, expected = CALLS[header]

    def is_right(**keys):
        # With one block, each tile also reuses the shared memory of the one before.
        machines = [simulate(order=order, max_blocks=1, **keys) for order in ("forward", "reverse")]
        return all(np.array_equal(call(gpu).numpy(), expected) for gpu in machines)

    lines = (source_dir / "plugins" / "gpu" / header).read_text().splitlines()
    barriers = [number for number, line in enumerate(lines, 1) if line.strip() == "barrier();"]
    assert barriers
    assert is_right()
    assert [number for number in barriers if is_right(blank_line=f"{header}:{number}")] == []
