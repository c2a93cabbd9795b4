"""Writes a Hugging Face folder of the Llama or the Qwen family as a GGUF file, with PyPI's gguf."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  It gives NumPy bfloat16.
import numpy as np
from safetensors.numpy import load_file


def add_tokenizer(writer: Any, folder: Path, config: dict[str, Any], pattern: str) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    added = {token["id"]: token for token in tokenizer["added_tokens"]}
    texts = {i: text for text, i in tokenizer["model"]["vocab"].items()}
    texts |= {i: token["content"] for i, token in added.items()}
    types = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for i, token in added.items():
        types[i] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    ids = range(config["vocab_size"])
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pattern)
    writer.add_token_list([texts.get(i, f"[PAD{i}]") for i in ids])
    writer.add_token_types([types.get(i, gguf.TokenType.UNUSED) for i in ids])
    writer.add_token_merges([x if isinstance(x, str) else " ".join(x) for x in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    own_file = folder / "chat_template.jinja"
    writer.add_chat_template(settings.get("chat_template") or own_file.read_text())


def write_gguf(folder: Path, path: Path, pattern: str, matrices: str = "BF16") -> None:
    """`pattern` is GGUF's name for the tokenizer's, and `matrices` a type that gguf can encode."""
    config = json.loads((folder / "config.json").read_text())
    family, layers = config["model_type"], config["num_hidden_layers"]
    features = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, family)
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(features)
    writer.add_value_length(features)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    add_tokenizer(writer, folder, config, pattern)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], layers)
    for name, stored in load_file(folder / "model.safetensors").items():
        values = stored.astype(np.float32)
        if family == "llama" and name.split(".")[-2] in ("q_proj", "k_proj"):
            # The halves of each head take turns.
            halves = values.reshape(-1, 2, features // 2, *values.shape[1:])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        kind = gguf.GGMLQuantizationType[matrices if values.ndim == 2 else "F32"]
        own = names.get_name(name, try_suffixes=(".weight", ".bias"))
        writer.add_tensor(own, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
