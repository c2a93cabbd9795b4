"""The networks of the examples embed, classify and generate in PyTorch, with random weights."""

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


def decoder(device: str) -> Model:
    """From the last tokens that its cache has room for to the next one's logits, in bfloat16."""
    heads, key_heads, features, hidden, capacity = 9, 3, 64, 1536, 1024
    width, functional = heads * features, nn.functional

    def weight(*shape: int) -> Any:
        return torch.randn(shape, dtype=torch.bfloat16, device=device) / 64

    def layer() -> Callable[[Any, Any, Any, Any], Any]:
        norms, cache = weight(2, width), weight(2, 1, key_heads, capacity, features)
        inputs, mix = weight(width + 2 * key_heads * features, width), weight(width, width)
        widen, narrow = weight(2 * hidden, width), weight(width, hidden)

        def run(x: Any, cosines: Any, sines: Any, mask: Any) -> Any:
            count = len(x)
            y = functional.linear(functional.rms_norm(x, [width], norms[0]), inputs)
            y = y.view(1, count, -1, features).transpose(1, 2)
            turned = y[:, :-key_heads] * cosines + y[:, :-key_heads].roll(features // 2, -1) * sines
            cache[0, ..., -count:, :] = turned[:, heads:]
            cache[1, ..., -count:, :] = y[:, -key_heads:]
            seen = functional.scaled_dot_product_attention(
                turned[:, :heads], cache[0], cache[1], mask, enable_gqa=True
            )
            x = x.addmm(seen.transpose(1, 2).reshape(count, width), mix.T)
            y = functional.linear(functional.rms_norm(x, [width], norms[1]), widen)
            return x.addmm(functional.silu(y[:, :hidden]) * y[:, hidden:], narrow.T)

        return run

    table, norm, layers = weight(49152, width), weight(width), [layer() for _ in range(30)]
    rotations = weight(2, capacity, features)
    is_seen = torch.ones(capacity, capacity, dtype=torch.bool, device=device).tril()

    def run(ids: Any) -> Any:
        x, count = table[ids[0]], ids.shape[1]
        cosines, sines = rotations[:, -count:]
        for step in layers:
            x = step(x, cosines, sines, is_seen[-count:] if count > 1 else None)
        return functional.linear(functional.rms_norm(x[-1:], [width], norm), table)

    return run


MODELS = {"minilm": minilm, "resnet18": resnet18, "decoder": decoder}
