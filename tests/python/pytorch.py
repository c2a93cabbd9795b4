"""PyTorch as a reference. It lives in the peer's interpreter, where this file runs as a server.

    y = pytorch("F.gelu(x, approximate=kind)", x=x, kind="tanh")
    y, gradients = pytorch.grad("F.linear(x, w)", gradient, x=x, w=w)  # gradients["w"]

An expression sees `torch`, `F` and the keywords, with NumPy arrays as tensors. NumPy itself has no
bfloat16, so none goes in or comes out.
"""

import importlib.util
import os
import pickle
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np


def find_interpreter(source_dir):
    """The command of the peer which `dev` would use, or else of this Python if it has PyTorch."""
    own = source_dir / "build" / "peer"
    prefix = os.environ.get("TENON_PEER_PREFIX") or ((own / "complete").exists() and own)
    if prefix and (peer := Path(prefix, "bin", "python")).exists():
        return [peer, "-I"]
    return [sys.executable, "-P"] if importlib.util.find_spec("torch") else None


class PyTorch(subprocess.Popen):
    """The server ends with its input, and so with the `with` block."""

    def __init__(self, interpreter):
        super().__init__([*interpreter, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __call__(self, expression, /, **values):
        """An array, or a list of them if the expression gives several tensors."""
        return self._ask(expression, values, None)[0]

    def grad(self, expression, gradient, /, **values):
        """The result, and by name the gradient by each floating array, given that of the loss by
        the (first) result. It is zeros for one that is unused or detached. For a second order,
        call `torch.autograd.grad(..., create_graph=True)` in the expression."""
        return self._ask(expression, values, np.asarray(gradient))

    def _ask(self, *request):
        pickle.dump(request, self.stdin)
        self.stdin.flush()
        answer = pickle.load(self.stdout)
        if isinstance(answer, str):
            raise RuntimeError(f"PyTorch failed:\n{answer}")
        return answer


def evaluate(torch, expression, values, gradient):
    def tensor(x):
        return torch.from_numpy(x.copy()) if isinstance(x, np.ndarray) else x

    names = {name: tensor(x) for name, x in values.items()}
    leaves = {
        name: x.requires_grad_()
        for name, x in names.items()
        if gradient is not None and torch.is_tensor(x) and x.is_floating_point()
    }
    result = eval(expression, {"torch": torch, "F": torch.nn.functional, **names})
    outputs = [result] if torch.is_tensor(result) else result
    arrays = [y.numpy(force=True) for y in outputs]
    if leaves:
        gradients = torch.autograd.grad(
            outputs[0], [*leaves.values()], tensor(gradient), materialize_grads=True
        )
        leaves = {name: x.numpy(force=True) for name, x in zip(leaves, gradients, strict=True)}
    return arrays[0] if torch.is_tensor(result) else arrays, leaves


def serve():
    import torch

    torch.set_num_threads(1)
    requests, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while requests.peek(1):
        try:
            answer = evaluate(torch, *pickle.load(requests))
        except Exception:
            answer = traceback.format_exc()
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
