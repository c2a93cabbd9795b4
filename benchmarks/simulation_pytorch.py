"""PyTorch's side of the workloads in simulation/, with the same arguments and output."""

import math
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

Work = Callable[[], Any]


def scattered(*shape: int, seed: float) -> Any:
    phases = torch.arange(math.prod(shape), dtype=torch.float64) + seed
    return torch.sin(phases * phases % 9973).reshape(shape)


def lattice(side: int) -> Any:
    atoms = torch.arange(side**3)
    places = torch.stack([atoms // side**2, atoms // side % side, atoms % side], 1)
    return places + 0.1 * scattered(side**3, 3, seed=1)


def potential(is_trained: bool) -> Work:
    atoms, neighbours, basis, width = 1000, 26, 16, 32
    centres = torch.linspace(0, 3, basis, dtype=torch.float64)
    pairs = torch.arange(atoms * neighbours)
    first = pairs // neighbours
    second = (first + 1 + pairs % neighbours * 7) % atoms
    shapes = [(width, basis), (width, width), (width, width), (1, width)]
    weights = [
        (0.2 * scattered(*s, seed=i)).requires_grad_(is_trained) for i, s in enumerate(shapes)
    ]
    places = lattice(10).requires_grad_()

    def run() -> Any:
        gaps = places.index_select(0, first) - places.index_select(0, second)
        distances = gaps.square().sum(-1, keepdim=True).sqrt()
        radial = torch.exp(-(distances - centres).square()) * (
            torch.cos(distances * (math.pi / 20)) + 1
        )
        messages = functional.silu(radial @ weights[0].T) @ weights[1].T
        totals = torch.zeros(atoms, width, dtype=torch.float64).index_add(0, first, messages)
        energy = (functional.silu(totals @ weights[2].T) @ weights[3].T).sum()
        forces = -torch.autograd.grad(energy, places, create_graph=is_trained)[0]
        return torch.autograd.grad(forces.square().mean(), weights)[0] if is_trained else forces

    return run


def hessian() -> Work:
    def energy(places: Any) -> Any:
        same = torch.eye(len(places), dtype=torch.float64)
        squares = (places[None] - places[:, None]).square().sum(-1) + same
        sixth = 1 / (squares * squares * squares)
        return ((sixth * sixth - sixth) * (1 - same)).sum()

    places = lattice(4)
    return lambda: torch.autograd.functional.hessian(energy, places, vectorize=True)


def adapters() -> Work:
    tokens, width, head, shared, hidden = 1024, 576, 64, 192, 1536
    trained = []
    angles = scattered(tokens, head // 2, seed=0).float() * 3
    cosines, sines = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)

    def matrix(rows: int, columns: int, seed: float) -> Any:
        numbers = scattered(rows + columns, seed=seed).float() * 0.04
        return numbers.as_strided((rows, columns), (1, 1)).contiguous()

    def adapted(outputs: int, seed: float) -> Callable[[Any], Any]:
        base = matrix(outputs, width, seed)
        down, up = matrix(8, width, seed + 1e4), matrix(outputs, 8, seed + 2e4)
        trained.extend([down.requires_grad_(), up.requires_grad_()])
        return lambda x: x @ base.T + x @ down.T @ up.T

    def norm(x: Any) -> Any:
        return functional.rms_norm(x, (width,), eps=1e-5)

    def heads(x: Any) -> Any:
        return x.view(1, tokens, -1, head).transpose(1, 2)

    def turned(x: Any) -> Any:
        return heads(x) * cosines + heads(x).roll(head // 2, -1) * sines

    def block(seed: float) -> Callable[[Any], Any]:
        query, value = adapted(width, seed), adapted(shared, seed + 1e3)
        key, output = matrix(shared, width, seed + 2e3), matrix(width, width, seed + 3e3)
        gate, up = matrix(hidden, width, seed + 4e3), matrix(hidden, width, seed + 6e3)
        down = matrix(width, hidden, seed + 8e3)

        def run(x: Any) -> Any:
            y = norm(x)
            y = functional.scaled_dot_product_attention(
                turned(query(y)),
                turned(y @ key.T),
                heads(value(y)),
                is_causal=True,
                enable_gqa=True,
            )
            x = x + y.transpose(1, 2).reshape(tokens, width) @ output.T
            y = norm(x)
            return x + (functional.silu(y @ gate.T) * (y @ up.T)) @ down.T

        return run

    table = matrix(49152, width, 0)
    blocks = [block(3e4 * (i + 1)) for i in range(30)]
    optimizer = torch.optim.AdamW(trained, fused=True)
    ids = torch.arange(tokens) * 47

    def step() -> Any:
        x = table[ids]
        for run in blocks:
            x = run(x)
        loss = functional.cross_entropy(norm(x) @ table.T, ids.roll(-1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


WORKLOADS: dict[str, Callable[[], Work]] = {
    "potential/forces": lambda: potential(False),
    "potential/training": lambda: potential(True),
    "hessian/64": hessian,
    "adapters/step": adapters,
}


def main() -> None:
    torch.set_num_threads(1)
    run = WORKLOADS[sys.argv[1]]()
    result = run().norm().item()
    best, end = math.inf, time.perf_counter() + 1
    while (start := time.perf_counter()) < end:
        run()
        best = min(best, time.perf_counter() - start)
    print(best, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, result)


if __name__ == "__main__":
    main()
