"""Describes the C ABI as the compiler sees it, and the shipped ops. Run it to refresh the pins:

    python3 tests/abi/pin.py

That rewrites abi.txt, the copy of the C headers for the current TENON_ABI_VERSION, and from
build/release, ops.txt.
"""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parent.parent / "sdk" / "include"
PIN = HERE / "abi.txt"
OPS_PIN = HERE / "ops.txt"


def output_of(*command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def members(record, prefix=""):
    """The path and the type of each member, and of those of a nested union in its place."""
    nested = None
    for node in record.get("inner", []):
        if node["kind"] == "RecordDecl" and "name" not in node:
            nested = node
        elif node["kind"] == "FieldDecl" and nested:
            yield from members(nested, f"{prefix}{node['name']}.")
            nested = None
        elif node["kind"] == "FieldDecl":
            yield prefix + node["name"], node["type"]["qualType"]


def facts(node):
    """What one declaration promises: a name, a printf format and a C expression for it."""
    name = node.get("name", "")
    match node["kind"]:
        case "FunctionDecl":
            yield f"function {name}", node["type"]["qualType"], None
        case "TypedefDecl" if name.startswith("Tenon"):
            yield f"typedef {name}", node["type"]["qualType"], None
        case "EnumDecl":
            for constant in (n["name"] for n in node["inner"] if n["kind"] == "EnumConstantDecl"):
                yield f"constant {constant}", "%lld", constant
        case "RecordDecl" if name.startswith("Tenon") and node.get("completeDefinition"):
            yield f"struct {name}", "%lld bytes", f"sizeof({name})"
            for member, member_type in members(node):
                yield (
                    f"member {name}.{member}",
                    f"at %lld, {member_type}",
                    f"offsetof({name}, {member})",
                )


def describe(include):
    """Maps each thing that the C headers under `include` declare to what it is."""
    clang = ["clang-19", "-std=c11", f"-I{include}", "-xc"]
    header = "#include <tenon/tenon.h>\n"
    tree = json.loads(
        output_of(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json", "-", text=header)
    )
    macros = re.findall(
        r"^#define (TENON_\w+) \S", output_of(*clang, "-dM", "-E", "-", text=header), re.M
    )
    found = [(f"constant {name}", "%lld", name) for name in sorted(macros) if name != "TENON_API"]
    found += [fact for node in tree["inner"] for fact in facts(node)]

    statements = (
        f'printf("{name}: {text}\\n"' + (f", (long long){value});" if value else ");")
        for name, text, value in found
    )
    program = f"#include <stdio.h>\n{header}int main(void) {{ {''.join(statements)} }}"
    with tempfile.TemporaryDirectory() as folder:
        output_of(*clang, "-", "-o", f"{folder}/describe", text=program)
        return parse(output_of(f"{folder}/describe"))


def describe_ops(build_dir):
    """Maps each op to its inputs in order, and each attribute to its kind and default."""
    found = {}
    for op in json.loads(output_of(build_dir / "bin" / "tenon", "ops", "--json")):
        inputs = (x["name"] + "..." * x["list"] + "?" * x["optional"] for x in op["inputs"])
        found[op["name"]] = f"({', '.join(inputs)})"
        for x in op["attributes"]:
            default = "" if x["required"] else f" = {json.dumps(x['default'])}"
            found[f"{op['name']} {x['name']}"] = x["kind"] + default
    return found


def write(path, title, found):
    lines = "".join(f"{name}: {fact}\n" for name, fact in found.items())
    path.write_text(f"# {title} pin.py writes this file.\n{lines}")


def parse(text):
    return dict(line.split(": ", 1) for line in text.splitlines() if not line.startswith("#"))


def refresh():
    abi = describe(INCLUDE)
    write(PIN, "The C ABI on 64-bit Linux.", abi)
    ops = describe_ops(HERE.parents[1] / "build" / "release")
    write(OPS_PIN, "The ops, as programs and graph files name them. Only add to it.", ops)

    frozen = HERE / f"v{abi['constant TENON_ABI_VERSION']}" / "tenon"
    shutil.rmtree(frozen, ignore_errors=True)
    shutil.copytree(INCLUDE / "tenon" / "c", frozen / "c")
    shutil.copy(INCLUDE / "tenon" / "tenon.h", frozen)


if __name__ == "__main__":
    refresh()
