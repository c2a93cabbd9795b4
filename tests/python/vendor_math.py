"""How much further a real GPU's mathematical functions may be off than the CPU's.

CUDA allows some of its own 4 to 8 ULP from the correctly rounded result, where the CPU's bound is 4
from the exact one, and a complex function is made of several. The simulator uses the host's.
"""

margin = 1


def choose_for(device):
    global margin
    margin = 3 if (device or "").partition(":")[0] in ("cuda", "rocm") else 1


def ulps(on_cpu):
    """A function that is correctly rounded on the CPU must be so everywhere."""
    return on_cpu if on_cpu < 1 else on_cpu * margin
