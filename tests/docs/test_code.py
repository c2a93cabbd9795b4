"""Every C and C++ block of the README and the docs is compiled, in one of three ways.

- An excerpt of a source of the examples, the plugins or the runtime is built with that source. Its
  indentation may differ, and a line `// ...` stands for any that it leaves out.
- A whole program is built and run, and a whole plugin is built and loaded.
- A page's other C++ blocks are statements. They run in order as one program, in which each sees
  `runtime` and the names of those before it.

Programs run in an empty folder, but for the example plugins in `plugins/` and the tour's model.
"""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILT = ["sdk/examples", "plugins", "runtime"]
SUFFIXES = {".c", ".cpp", ".cu", ".hpp"}
BLOCK = re.compile(r"^ *```(c|cpp|c\+\+)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PLUGIN = re.compile(r"\bTENON_PLUGIN\(|\btenon_plugin\(")
PROGRAM = re.compile(r"\bint main\(")
PRELUDE = """
#include <iostream>
#include <tenon/check_gradient.hpp>
#include <tenon/nn.hpp>
#include <tenon/plugin.hpp>
int main() {
tenon::Runtime runtime;
"""


def without_indentation(code):
    return "\n" + "".join(line.strip() + "\n" for line in code.splitlines())


def is_excerpt(code, source):
    return all(piece + "\n" in source for piece in without_indentation(code)[:-1].split("\n// ..."))


def sources():
    """The translation units that the pages hold."""
    files = [path for folder in BUILT for path in (ROOT / folder).rglob("*")]
    built = [without_indentation(path.read_text()) for path in files if path.suffix in SUFFIXES]
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")]):
        text = page.read_text()
        statements = []
        for block in BLOCK.finditer(text):
            if any(is_excerpt(block[2], source) for source in built):
                continue
            line = text.count("\n", 0, block.start(2)) + 1
            code = f'#line {line} "{page.relative_to(ROOT)}"\n{textwrap.dedent(block[2])}'
            if block[1] == "c" or PLUGIN.search(code) or PROGRAM.search(code):
                yield pytest.param(block[1], code, id=f"{page.name}:{line}")
            else:
                statements.append("{\n" + code)
        if statements:
            code = PRELUDE + "".join(statements) + "}" * (len(statements) + 1)
            yield pytest.param("cpp", code, id=page.name)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("language", "code"), list(sources()))
def test_the_code_builds_and_runs(language, code, build_dir, tmp_path):
    built, libraries = tmp_path / "built", build_dir / "lib"
    compiler = ["cc", "-std=c11", "-xc"] if language == "c" else ["c++", "-std=c++20", "-xc++"]
    flags = [f"-I{ROOT / 'sdk/include'}", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltenon"]
    if PLUGIN.search(code):
        run(*compiler, "-", *flags, "-shared", "-fPIC", "-o", built, input=code)
        run(build_dir / "bin" / "tenon", "--plugin", built, "info")
    else:
        run(*compiler, "-", *flags, "-o", built, input=code)
        (tmp_path / "plugins").symlink_to(build_dir / "examples" / "plugins")
        shutil.copy(build_dir / "examples" / "colours.onnx", tmp_path)
        run(built, cwd=tmp_path)
