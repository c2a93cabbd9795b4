"""Runs fuzz targets, each from its seeds and from what earlier runs have found."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import TARGETS

BUILDS = Path(__file__).resolve().parents[2] / "build"
# Saving waits for the disk, so the targets' files are best kept in memory.
MEMORY = Path("/dev/shm")


def fuzz(name, seconds, options):
    target, work = TARGETS[name], BUILDS / "fuzz" / name
    corpus = work / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds(BUILDS / "release")):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.words)
    (work / "dictionary").write_text("".join(f'"{word}"\n' for word in words))
    command = [BUILDS / "fuzz" / "bin" / f"fuzz_{name}", corpus, f"-dict={work / 'dictionary'}"]
    command += [f"-artifact_prefix={work}/", f"-max_total_time={seconds}", "-timeout=60"]
    command += [f"-max_len={target.longest}", "-print_final_stats=1", *options]
    with tempfile.TemporaryDirectory(dir=MEMORY if MEMORY.is_dir() else None) as scratch:
        environment = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ, "TMPDIR": scratch}
        return subprocess.run(command, env=environment, check=False).returncode == 0


def main():
    parser = argparse.ArgumentParser(
        prog="./dev fuzz", description=__doc__, epilog="Options such as -seed=1 go to libFuzzer."
    )
    parser.add_argument("seconds", type=int, nargs="?", default=60, help="for each (default: 60)")
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)} (default: all)")
    options = [word for word in sys.argv[1:] if word.startswith("-") and "=" in word]
    arguments = parser.parse_args([word for word in sys.argv[1:] if word not in options])
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}; there are: {', '.join(TARGETS)}")
    if arguments.seconds < 1:
        parser.error("the seconds must be at least 1")
    names = arguments.targets or TARGETS
    failed = [name for name in names if not fuzz(name, arguments.seconds, options)]
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
