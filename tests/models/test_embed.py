"""The example `embed`, against the published cosines, the reference tokenizer and PyTorch."""

import json
import random
import subprocess
import unicodedata

import numpy as np
import pytest
from mirror import config_for
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

# Those of the sentence-transformers quickstart, whose texts are the example's default.
COSINES = [[1, 0.6660, 0.1046], [0.6660, 1, 0.1411], [0.1046, 0.1411, 1]]
BLANKS = ["", " \t "]
TEXTS = [
    "Crème brûlée, naïve façade; Ångström and Straße.",
    "Cre\u0300me, İstanbul, ΟΔΥΣΣΕΎΣ, Привет, мир!",
    "我爱北京。東京は晴れです、ガギグ。안녕하세요",
    "مرحبا بالعالم שלום नमस्ते दुनिया สวัสดี",
    "zero\u200bwidth no\u00a0break nul\x00bell\x07 \ufffd ﬁne ½ 😀",
    "$5+3=8^2 |a|~`b` «c» — d… unaffable",
    "a[MASK]b [mask] [CLS][SEP] [UNK",
    "x" * 100 + " " + "x" * 101,
    "word " * 254,
    "unbelievably " * 300,
]


@pytest.fixture(scope="module")
def folder(model_folder):
    files = "model.safetensors", "vocab.txt", "tokenizer.json"
    return model_folder("sentence-transformers/all-MiniLM-L6-v2", *files)


@pytest.fixture(scope="module")
def reference(folder):
    settings = json.loads((folder / "tokenizer.json").read_text())
    # sentence-transformers replaces both.
    settings["padding"], settings["truncation"]["max_length"] = None, 256
    tokenizer = Tokenizer.from_str(json.dumps(settings)).compile()
    return lambda texts: [[*map(int, tokenizer.encode(text).ids)] for text in texts]


@pytest.fixture
def embed(build_dir, tmp_path):
    def run(*arguments, lines=None, status=0):
        if lines is not None:
            (tmp_path / "lines").write_bytes("".join(f"{line}\n" for line in lines).encode())
            arguments = "--lines", tmp_path / "lines", *arguments
        command = [build_dir / "examples" / "embed", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


def ids_in(done):
    return [[*map(int, line.split())] for line in done.stdout.splitlines()]


def cosines_in(done):
    lines = done.stdout.split("\n")[:-1]
    return np.array([line.split()[: len(lines)] for line in lines], float)


def test_it_gives_the_published_cosines(embed, folder):
    np.testing.assert_allclose(cosines_in(embed(folder)), COSINES, atol=1e-3)


def test_it_runs_on_a_gpu_with_no_fallback(embed, folder, build_dir, tmp_path):
    config = config_for("sim:0", build_dir, {"plugins": {"sim": {"blas": "reference"}}})
    (tmp_path / "gpu.json").write_text(json.dumps(config))
    done = embed("--config", tmp_path / "gpu.json", folder)
    np.testing.assert_allclose(cosines_in(done), COSINES, atol=1e-3)


def test_its_ids_are_the_reference_tokenizers(embed, folder, reference):
    done = embed("--ids", folder, *BLANKS, lines=TEXTS)
    assert ids_in(done) == reference(BLANKS + TEXTS)
    assert done.stderr == f"text {len(BLANKS + TEXTS)}: only its first 256 tokens count\n"


def test_blank_lines_are_skipped(embed, folder, reference):
    lines = ["", "one", *BLANKS, "\r", "two", ""]
    assert ids_in(embed("--ids", folder, lines=lines)) == reference(["one", "two"])
    assert "no lines of text" in embed("--ids", folder, lines=BLANKS, status=1).stderr


def test_so_are_those_of_random_text(embed, folder, reference):
    """The two know different versions of Unicode, so the characters are old and unchanged ones."""
    old = unicodedata.ucd_3_2_0.category
    characters = [
        c
        for c in map(chr, [*range(0x3500), *range(0xAC00, 0xAD00), *range(0xF800, 0x10000)])
        if old(c) == unicodedata.category(c) and old(c) not in ("Cn", "Cs") and c != "\n"
    ]
    random.Random(0).shuffle(characters)
    texts = ["".join(f"a{c}b {c} " for c in characters[i::400]) for i in range(400)]
    texts += ["".join(characters[i : i + 4]) for i in range(0, len(characters), 4)]
    assert ids_in(embed("--ids", folder, lines=texts)) == reference(texts)


def test_a_vocabulary_may_have_crlf_and_a_byte_order_mark(embed, folder, reference, tmp_path):
    vocabulary = (folder / "vocab.txt").read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "vocab.txt").write_bytes(b"\xef\xbb\xbf" + vocabulary)
    (tmp_path / "model.safetensors").symlink_to(folder / "model.safetensors")
    assert ids_in(embed("--ids", tmp_path, lines=TEXTS)) == reference(TEXTS)


def test_a_vocabulary_must_be_the_models(embed, folder, tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]))
    (tmp_path / "model.safetensors").symlink_to(folder / "model.safetensors")
    assert "vocab.txt has 5 tokens, but the model has 30522" in embed(tmp_path, status=1).stderr
    (tmp_path / "model.safetensors").unlink()
    save_file({"x": np.zeros(1)}, tmp_path / "model.safetensors")
    assert "model.safetensors is not a BERT model" in embed(tmp_path, status=1).stderr


def embedding_in(pytorch, weights, ids):
    """BERT, one text at a time, so that there is no padding."""

    def affine(expression, name, x, **more):
        return pytorch(
            expression, x=x, w=weights[f"{name}.weight"], b=weights[f"{name}.bias"], **more
        )

    def linear(name, x):
        return affine("F.linear(x, w, b)", name, x)

    def norm(name, x):
        return affine("F.layer_norm(x, w.shape, w, b, 1e-12)", f"{name}.LayerNorm", x)

    words, places, types = (
        weights[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    x = norm("embeddings", words[ids] + places[: len(ids)] + types[0])
    for layer in (f"encoder.layer.{i}" for i in range(6)):
        heads = {
            name: linear(f"{layer}.attention.self.{name}", x).reshape(-1, 12, 32).swapaxes(0, 1)
            for name in ("query", "key", "value")
        }
        seen = pytorch("F.scaled_dot_product_attention(query, key, value)", **heads)
        seen = linear(f"{layer}.attention.output.dense", seen.swapaxes(0, 1).reshape(x.shape))
        x = norm(f"{layer}.attention.output", x + seen)
        wide = pytorch("F.gelu(x)", x=linear(f"{layer}.intermediate.dense", x))
        x = norm(f"{layer}.output", x + linear(f"{layer}.output.dense", wide))
    return x.mean(0) / np.linalg.norm(x.mean(0))


def test_padded_batches_give_pytorchs_cosines(embed, folder, reference, pytorch):
    texts = [TEXTS[0], TEXTS[2], TEXTS[-1], TEXTS[4]]
    weights = load_file(folder / "model.safetensors")
    vectors = np.array([embedding_in(pytorch, weights, ids) for ids in reference(texts)])
    # The second batch is shorter than the first.
    order = [0, 1, 2] + [1] * 29 + [3, 0]
    actual = cosines_in(embed(folder, lines=[texts[i] for i in order]))
    np.testing.assert_allclose(actual, vectors[order] @ vectors[order].T, atol=1e-4)


@pytest.mark.parametrize("text", [b"caf\xe9", b"abc\xc0\xaf", b"abc\xed\xa0\x80", b"abc\xe2\x82"])
def test_text_that_is_not_utf8_is_named(embed, folder, text):
    assert embed(folder, "fine", text, status=1).stderr == "text 2: byte 4 is not UTF-8\n"


def test_it_says_how_to_get_the_model(embed, tmp_path):
    assert "hf download" in embed(status=2).stderr
    assert "hf download" in embed(tmp_path, status=1).stderr
