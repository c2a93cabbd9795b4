"""The networks of the examples embed and classify in PyTorch, with random weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

Model = Callable[[Any], Any]


def minilm(device: str) -> Model:
    """From token ids to unit vectors. In inference, PyTorch runs each layer as one fused call."""
    width = 384
    words, positions = (nn.Embedding(count, width).to(device) for count in (30522, 512))
    layers = (
        nn.TransformerEncoderLayer(width, 12, 4 * width, activation="gelu", batch_first=True)
        for _ in range(6)
    )
    encoder = nn.Sequential(nn.LayerNorm(width), *layers).to(device).eval()

    def run(ids: Any) -> Any:
        x = encoder(words(ids) + positions.weight[: ids.shape[1]])
        return nn.functional.normalize(x.sum(1))

    return run


def resnet18(device: str) -> Model:
    """From images to logits. Batch normalization is folded away, as in the example."""

    def conv(inputs: int, outputs: int, taps: int, stride: int = 1) -> Any:
        return nn.Conv2d(inputs, outputs, taps, stride, taps // 2).to(device)

    def block(inputs: int, outputs: int) -> Model:
        stride = outputs // inputs
        first, second = conv(inputs, outputs, 3, stride), conv(outputs, outputs, 3)
        shortcut = conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
        return lambda x: second(first(x).relu_()).add_(shortcut(x)).relu_()

    stem, last = conv(3, 64, 7, 2), nn.Linear(512, 1000).to(device)
    widths = [64, *(64 << (i // 2) for i in range(8))]
    blocks = list(map(block, widths, widths[1:]))

    def run(images: Any) -> Any:
        x = torch.max_pool2d(stem(images).relu_(), 3, 2, 1)
        for step in blocks:
            x = step(x)
        return last(x.mean((2, 3)))

    return run


MODELS = {"minilm": minilm, "resnet18": resnet18}
