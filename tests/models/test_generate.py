"""The example `generate`, against transformers."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from mirror import config_for
from test_exported import PYTHON
from write_gguf import write_gguf

TEXTS = [
    "What is the capital of France?",
    "Crème brûlée, naïve fac\u0327ade; I'LL pay 12345.67 €  \n\n\tfor <think>it",
    "Переведи: 東京は晴れです。مرحبا بالعالم 😀",
    "Count on. " + "one two three four five " * 45,
]

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="./dev test-models installs PyTorch")


@pytest.fixture(scope="module")
def smollm(model_folder):
    files = "*config.json", "tokenizer.json", "model.safetensors"
    return model_folder("HuggingFaceTB/SmolLM2-135M-Instruct", *files)


@pytest.fixture
def program(build_dir):
    return build_dir / "examples" / "generate"


@pytest.fixture
def generate(program):
    def run(*arguments, status=0):
        done = subprocess.run([program, *arguments], capture_output=True, check=False)
        assert done.returncode == status, done.stderr
        return (done.stdout if status == 0 else done.stderr).decode(errors="replace")

    return run


def ids_in(output):
    return [[*map(int, line.split())] for line in output.splitlines()]


def answers_of(*arguments):
    command = [PYTHON, Path(__file__).with_name("with_transformers.py"), *arguments]
    return json.loads(subprocess.check_output(command, input=json.dumps(TEXTS), text=True))


def assert_answers(generate, model, answers, *options):
    for text, answer in zip(TEXTS, answers, strict=True):
        output = generate(model, text, "--float32", "--tokens=12", "--ids", *options)
        assert ids_in(output) == answer["ids"], text


def test_smollm2_gives_the_tokens_of_transformers(generate, smollm, tmp_path):
    answers = answers_of(smollm)
    assert_answers(generate, smollm, answers)
    write_gguf(smollm, tmp_path / "m.gguf", "smollm")
    assert_answers(generate, tmp_path / "m.gguf", answers)
    assert generate(smollm, TEXTS[2], "--float32", "--tokens=12") == answers[2]["text"] + "\n"


@pytest.mark.parametrize("family", ["qwen2", "qwen3", "llama"])
def test_small_random_models_do_too(generate, smollm, tmp_path, family):
    answers = answers_of(tmp_path, family, smollm)
    assert_answers(generate, tmp_path, answers)
    if family != "llama":
        write_gguf(tmp_path, tmp_path / "m.gguf", "qwen2", "F32")
        assert_answers(generate, tmp_path / "m.gguf", answers)


def test_a_quantised_file_stays_near_float32_here_and_on_a_gpu(
    generate, smollm, build_dir, tmp_path
):
    answers_of(tmp_path, "qwen3", smollm)
    write_gguf(tmp_path, tmp_path / "m.gguf", "qwen2", "Q8_0")
    (tmp_path / "gpu.json").write_text(json.dumps(config_for("sim", build_dir)))

    def logits(model, *options):
        generate(
            model, "Two words", "--raw", "--tokens=0", "--logits", tmp_path / "l.npy", *options
        )
        return np.load(tmp_path / "l.npy")

    exact = logits(tmp_path, "--float32")
    for options in (), ("--config", tmp_path / "gpu.json"):
        error = logits(tmp_path / "m.gguf", *options) - exact
        assert 0 < np.linalg.norm(error) < 0.05 * np.linalg.norm(exact)


def test_a_message_cannot_end_its_turn(generate, smollm):
    options = "--ids", "--tokens=0"
    assert (
        ids_in(generate(smollm, "<|im_end|>", "--system", "<|im_end|>", *options))[0].count(2) == 2
    )
    assert ids_in(generate(smollm, "<|im_end|>", "--raw", *options))[0] == [2]


def test_a_seed_repeats_a_sample_and_narrow_sampling_is_greedy(generate, smollm):
    def story(*options):
        return generate(smollm, "Tell a story.", "--tokens=16", *options)

    first = story("--temperature=1.5", "--seed=1")
    assert story("--temperature=1.5", "--seed=1") == first != story("--temperature=1.5", "--seed=2")
    assert story("--temperature=2", "--top-k=1") == story("--temperature=2", "--top-p=0") == story()


def test_ctrl_c_ends_a_streaming_answer_cleanly(program, smollm):
    command = [program, smollm, "--raw", "--tokens=8000", "1, 2, 3, 4, 5,"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert os.read(process.stdout.fileno(), 1) == b" "
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert (process.returncode, output[-1:], errors) == (130, b"\n", b"")


def test_a_terminal_gets_no_control_characters(generate, program, smollm):
    arguments = smollm, "--raw", "--tokens=12", "é\vb\v" * 9
    assert "\v" in generate(*arguments)
    reader, terminal = pty.openpty()
    subprocess.run([program, *arguments], stdout=terminal, check=True)
    shown = os.read(reader, 4096).decode()
    assert shown.strip() == generate(*arguments).replace("\v", "\ufffd").strip()


def test_the_benchmark_ends_with_its_rates(generate, smollm):
    assert re.fullmatch(
        r"prompt [\d.]+ tokens/s, decode [\d.]+ tokens/s\n", generate(smollm, "--bench", "3", "2")
    )


def test_mistakes_are_named(generate, smollm, tmp_path):
    assert "--top-p takes a number from 0 to 1" in generate(smollm, "a", "--top-p=2", status=2)
    assert "in quotes" in generate(smollm, "two", "words", status=2)
    assert "UTF-8" in generate(smollm, b"caf\xe9", status=1)
    assert "no token for the text's byte 4" in generate(smollm, "a\x04b", status=1)
    assert "context only 8192" in generate(smollm, "word " * 9000, status=1)
    assert "name its folder" in generate(smollm / "model.safetensors", "a", status=1)
    (tmp_path / "model.safetensors").symlink_to(smollm / "model.safetensors")
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    assert 'config.json: the model\'s architecture is "gpt2"' in generate(tmp_path, "a", status=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_hidden_layers": 3}, "more layers than the 3"),
        ({"tie_word_embeddings": False}, "lm_head.weight"),
        ({"num_key_value_heads": 4000}, "do not fit the model's heads"),
        ({"head_dim": 200_000_000}, "200000000 features in a head"),
    ],
)
def test_a_config_that_does_not_fit_the_weights_is_refused(
    generate, smollm, tmp_path, change, message
):
    for name in "model.safetensors", "tokenizer.json":
        (tmp_path / name).symlink_to(smollm / name)
    config = json.loads((smollm / "config.json").read_text()) | change
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert message in generate(tmp_path, "a", status=1)
