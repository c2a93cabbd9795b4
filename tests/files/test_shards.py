"""A checkpoint in shards is read as one, through its index or its folder."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

INDEX = "model/model.safetensors.index.json"
WEIGHT_MAP = {"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"}
VALUES = {"a": [1, 2], "b": [3], "c": [4.5]}


def shard(name, metadata=None, **values):
    save_file({key: np.array(x) for key, x in values.items()}, f"model/{name}", metadata)


def index_text(weight_map):
    return json.dumps({"metadata": {"total_size": 32}, "weight_map": weight_map}, indent=2)


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model").mkdir()
    shard("1.safetensors", {"format": "pt", "part": "1"}, a=[1, 2], c=[4.5])
    shard("2.safetensors", {"format": "pt", "part": "2"}, b=[3])
    Path(INDEX).write_text(index_text(WEIGHT_MAP))


@pytest.fixture
def read(tenon):
    def convert(path):
        assert tenon("convert", path, "out.safetensors").stderr == ""
        return {name: x.tolist() for name, x in load_file("out.safetensors").items()}

    return convert


@pytest.mark.parametrize("path", [INDEX, "model", "model/"])
def test_the_index_or_its_folder_gives_all_tensors_and_metadata(read, path):
    assert read(path) == VALUES
    with safe_open("out.safetensors", "numpy") as file:
        assert file.metadata() == {"format": "pt", "part": "1", "2.safetensors:part": "2"}


def test_a_folder_may_hold_one_file(tenon, read):
    shard("model.safetensors", x=[-7])
    assert read("model") == {"x": [-7]}
    tenon("op", "abs", "model", "-o", "y.npy")
    assert np.load("y.npy").tolist() == [7]
    assert "neither model.safetensors nor" in tenon("convert", ".", "y.npz", status=1).stderr


def test_every_file_may_be_a_link_into_a_cache(read):
    Path("blobs").mkdir()
    for number, path in enumerate(sorted(Path("model").iterdir())):
        path.rename(f"blobs/{number}")
        path.symlink_to(f"../blobs/{number}")
    assert read("model") == VALUES


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + index_text(WEIGHT_MAP).replace("\n", "\r\n"),
        "\n" * 100 + index_text(WEIGHT_MAP),
        json.dumps({"meta": {}, "weight_map": WEIGHT_MAP}, separators=(",", ":")),
        index_text(WEIGHT_MAP | {"c": "./1.safetensors"}),
    ],
    ids=["windows", "blank lines", "a brace where safetensors has one", "two spellings"],
)
def test_an_index_may_be_written_in_other_ways(read, text):
    Path(INDEX).write_bytes(text.encode())
    assert read(INDEX) == VALUES


def test_an_unlisted_tensor_is_kept_and_the_index_chooses_between_copies(read):
    shard("2.safetensors", b=[3], a=[0], more=[9])
    assert read("model") == VALUES | {"more": [9]}


def test_a_listed_tensor_may_be_unreadable(tenon):
    shard("2.safetensors", b=np.ones(2, ml_dtypes.float8_e4m3fnuz))
    assert '"b": Tenon has no dtype' in tenon("convert", "model", "out.npz", status=1).stderr
    tenon("convert", "model", "out.npz", "--allow-loss")
    assert sorted(np.load("out.npz")) == ["a", "c"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (index_text({"a": name}), "/weight_map/a: expected the name of a file inside")
            for name in ("../model/1.safetensors", "/model/1.safetensors", "x/../../y", "", ".")
        ),
        (index_text({"b": "1.safetensors"}), 'shard "1.safetensors": it lacks the tensor "b"'),
        (index_text({"a": "3.safetensors"}), 'shard "3.safetensors": cannot open: No such file'),
        (index_text({"a": Path(INDEX).name}), "not a .npy, .npz, safetensors or GGUF file"),
        (index_text({"a": "x.npz"}), "it is not a safetensors file"),
        (index_text({"a": 1}), "/weight_map/a: expected text"),
        (index_text(["a"]), "/weight_map: expected an object"),
        ('{"weight_map": {"a": "1.safetensors", "a": "2.safetensors"}}', "duplicate key"),
        ('{"weight_map": {"a": "1.safetensors",}}', "the comma at line 1, column 37"),
        ('{"architectures": ["BertModel"]}', 'it has no "weight_map"'),
        ("```json\n{}\n```", "Markdown"),
        ("version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ('{"weight_map": {', "not valid JSON"),
    ],
)
def test_a_wrong_index_is_refused(tenon, text, cause):
    np.savez("model/x.npz", a=np.arange(2))
    Path(INDEX).write_text(text)
    message = tenon("convert", "model", "out.npz", status=1).stderr
    assert message.startswith("tenon: model: model.safetensors.index.json: ")
    assert cause in message


def test_an_index_in_utf16_is_named_as_that(tenon):
    Path(INDEX).write_text(index_text(WEIGHT_MAP), "utf-16")
    assert "UTF-16" in tenon("convert", "model", "out.npz", status=1).stderr


def test_a_shard_is_never_overwritten_with_the_whole(tenon, read):
    assert "a part of" in tenon("convert", "model", "model/1.safetensors", status=2).stderr
    assert read("model") == VALUES
