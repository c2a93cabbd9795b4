"""Makes ONNX files of well-known networks: export_models.py FOLDER [--shallow] [NAME...]

Most are the Transformers library's, with seeded random weights, from both of PyTorch's exporters.
Each gets a folder, with its files, the inputs that are timed as timed*.npz, and other.npz.
"""

import argparse
import logging
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download

Inputs = dict[str, Any]
RANDOM = np.random.default_rng(1)


@dataclass(frozen=True)
class Network:
    """The axes in which the two sets of inputs differ are dynamic."""

    timed: Inputs
    other: Inputs
    module: Any = None
    call: Callable[..., Any] = lambda module, *inputs: module(*inputs)[0]
    published: tuple[str, ...] = ()
    also_timed: dict[str, Inputs] = field(default_factory=dict)


def normal(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def images(count: int) -> Inputs:
    return {"pixels": normal(count, 3, 224, 224)}


def texts(count: int, length: int, *zeros: str) -> Inputs:
    """Each text but the first is padded."""
    mask = np.arange(length) < length - 2 * np.arange(count)[:, None]
    ids = RANDOM.integers(1000, 2000, (count, length))
    given = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
    return given | dict.fromkeys(zeros, np.zeros_like(ids))


def classifier(kind: str, batches: bool = False, **sizes: Any) -> Network:
    config = transformers.AutoConfig.for_model(kind, num_labels=1000, **sizes)
    module = transformers.AutoModelForImageClassification.from_config(config)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    # Running statistics of its own keep the activations of a deep random network near 1.
    module.train()(torch.from_numpy(normal(2, 3, 224, 224)))
    return Network(images(1), images(2), module, also_timed={"8": images(8)} if batches else {})


def whisper(layers: int) -> Network:
    config = transformers.WhisperConfig(encoder_layers=layers)
    module = transformers.models.whisper.modeling_whisper.WhisperEncoder(config)
    return Network({"mel": normal(1, 80, 3000)}, {"mel": normal(2, 80, 3000)}, module)


def decoder(layers: int) -> Network:
    """SmolLM2-135M's layers, with a cache of keys and values."""
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "vocab_size": 49152}
    heads = {"num_attention_heads": 9, "num_key_value_heads": 3}
    config = transformers.LlamaConfig(num_hidden_layers=layers, **sizes, **heads)

    def step(count: int, new: int, past: int) -> Inputs:
        cache = {f"past_{i}": normal(count, 3, past, 64) for i in range(2 * layers)}
        ids = RANDOM.integers(1000, size=(count, new))
        return {"input_ids": ids, "attention_mask": np.ones((count, past + new), np.int64)} | cache

    def call(module: Any, ids: Any, mask: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = module(ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    return Network(step(1, 1, 128), step(2, 5, 7), transformers.LlamaForCausalLM(config), call)


def recurrent(kind: Any) -> Network:
    return Network({"x": normal(100, 1, 64)}, {"x": normal(7, 3, 64)}, kind(64, 256, num_layers=2))


def piper() -> Network:
    """Without noise, so that every engine gives the same speech."""

    def phonemes(count: int) -> Inputs:
        ids = np.zeros((1, 2 * count), np.int64)
        ids[0, ::2] = RANDOM.integers(14, 40, count)
        scales = np.array([0, 1, 0], np.float32)
        return {"input": ids, "input_lengths": np.array([2 * count]), "scales": scales}

    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return Network(phonemes(40), phonemes(9), published=("rhasspy/piper-voices", voice))


def networks(shallow: bool) -> dict[str, Callable[[], Network]]:
    def depth(layers: int) -> int:
        return 1 if shallow else layers

    def stages(*blocks: int) -> list[int]:
        return [depth(count) for count in blocks]

    def distilbert() -> Network:
        config = transformers.DistilBertConfig(n_layers=depth(6))
        return Network(texts(1, 128), texts(3, 11), transformers.DistilBertModel(config))

    basic = {"layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]}
    return {
        "minilm": lambda: Network(
            texts(1, 128, "token_type_ids"),
            texts(3, 11, "token_type_ids"),
            published=("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
            also_timed={f"{n}x{s}": texts(n, s, "token_type_ids") for n, s in [(1, 16), (32, 128)]},
        ),
        "int8": lambda: Network(
            texts(1, 128, "token_type_ids"),
            texts(3, 11, "token_type_ids"),
            published=("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
            also_timed={"32x128": texts(32, 128, "token_type_ids")},
        ),
        "resnet18": lambda: classifier("resnet", True, depths=stages(2, 2, 2, 2), **basic),
        "resnet50": lambda: classifier("resnet", depths=stages(3, 4, 6, 3)),
        "mobilenet": lambda: classifier("mobilenet_v2", tf_padding=False),
        "vit": lambda: classifier("vit", num_hidden_layers=depth(12)),
        "distilbert": distilbert,
        "whisper": lambda: whisper(depth(4)),
        "decoder": lambda: decoder(depth(30)),
        "gru": lambda: recurrent(torch.nn.GRU),
        "lstm": lambda: recurrent(torch.nn.LSTM),
        "piper": piper,
    }


class Wrapper(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.module, self.call = network.module, network.call

    def forward(self, *inputs: Any) -> Any:
        return self.call(self.module, *inputs)


def export(network: Network, folder: Path) -> None:
    module, names = Wrapper(network).eval(), list(network.other)
    example = tuple(map(torch.from_numpy, network.other.values()))
    varying = {
        name: np.flatnonzero(np.subtract(x.shape, network.timed[name].shape)).tolist()
        for name, x in network.other.items()
    }
    axes = {name: {axis: f"{name}_{axis}" for axis in varying[name]} for name in names}
    tracer = {"dynamo": False, "opset_version": 14, "dynamic_axes": axes}
    torch.onnx.export(module, example, folder / "tracer.onnx", input_names=names, **tracer)
    if isinstance(network.module, torch.nn.RNNBase):
        return  # The newer exporter fixes the length of a sequence.
    shapes = (tuple(dict.fromkeys(varying[name], torch.export.Dim.DYNAMIC) for name in names),)
    dynamo = {"dynamo": True, "dynamic_shapes": shapes, "verbose": False}
    torch.onnx.export(module, example, folder / "dynamo.onnx", input_names=names, **dynamo)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="by default all; those that exist are kept")
    parser.add_argument("--shallow", action="store_true", help="one layer of each kind")
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    makers = networks(options.shallow)
    for name in options.names or makers:
        folder = options.folder / name
        if (folder / "timed.npz").exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(1)
        with torch.no_grad():
            network = makers[name]()
            if network.published:
                shutil.copyfile(hf_hub_download(*network.published), folder / "published.onnx")
            else:
                export(network, folder)
        np.savez(folder / "other.npz", **network.other)
        for label, inputs in network.also_timed.items():
            np.savez(folder / f"timed-{label}.npz", **inputs)
        np.savez(folder / "timed.npz", **network.timed)


if __name__ == "__main__":
    main()
