"""Control characters and invalid bytes stay text in all that the command prints."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

NAME = b"a\x1b[2J\xc2\x9b\x7f\r\xffz"
SHOWN = r"a\u001b[2J\u009b\u007f\u000d"


@pytest.fixture
def printed(build_dir, tmp_path, monkeypatch):
    """All that a call prints, which must be UTF-8 with no control character but the line feed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        command = [build_dir / "bin" / "tenon", *arguments]
        done = subprocess.run(command, capture_output=True, check=False, timeout=300)
        text = (done.stdout + done.stderr).decode()
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
        return text

    return run


def test_a_plugins_name_and_path(printed):
    Path("plugins").mkdir()
    Path("plugins", os.fsdecode(NAME + b"\n.so")).write_text("not a library")
    Path("config.json").write_text('{"plugin_dirs": ["plugins"]}')
    assert f"  {SHOWN}\ufffdz\\n: rejected" in printed("info", "--config", "config.json")
    plugins = json.loads(printed("info", "--json", "--config", "config.json"))["plugins"]
    assert NAME.decode(errors="replace") + "\n" in [plugin["name"] for plugin in plugins]


def test_a_plugins_version_doc_and_reason(printed, build_dir):
    folder = build_dir / "tests" / "runtime" / "escapes"
    Path("config.json").write_text(json.dumps({"plugin_dirs": [str(folder)]}))
    info = printed("info", "--config", "config.json")
    assert r"loud 2.1\u001b[2J\u009b: loaded" in info
    assert r"the widget is missing\u001b[2J\u009b" in info
    assert r"Its input.\u001b[2J\u009b" in printed("ops", "--config", "config.json")
    error = printed("info", "--plugin", folder / "libtest_loud_failure.so")
    assert r"the widget is missing\u001b[2J\u009b" in error
    assert "loud" in printed("check", "loud", "--config", "config.json")


@pytest.mark.parametrize(
    "arguments",
    [
        [NAME],
        ["info", "--config", NAME],
        ["info", "--plugin", NAME],
        ["info", "--device", NAME],
        ["convert", NAME, "out.npy"],
        ["convert", "z.npy", NAME + b".npy", "--dtype", "float32"],
        ["graph", NAME],
        ["op", NAME, "-o", "out.npy"],
    ],
    ids=lambda arguments: " ".join(x for x in arguments if isinstance(x, str)),
)
def test_errors_and_warnings(printed, arguments):
    np.save("z.npy", np.array([1j]))
    assert SHOWN + r"\xffz" in printed(*arguments)


def test_the_default_log(printed):
    folder = NAME.decode(errors="ignore") + "\n"
    Path(folder).write_text("no folder")
    Path("config.json").write_text(json.dumps({"plugin_dirs": [folder]}))
    lines = printed("info", "--config", "config.json").splitlines()
    (warning,) = (line for line in lines if line.startswith("tenon: warning: "))
    assert SHOWN + r"z\n: Not a directory" in warning
