"""Times the GGUF files of llama_peer.py: with the example `generate`, and then on llama.cpp."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from measure import LLAMA, TENON, Result, Run
from programs import MeasurementError, output_of

SCRIPT = Path(__file__).with_name("llama_peer.py")
PROMPTS = (128, 2048)
NEW_TOKENS = 64
RATES = re.compile(r"prompt ([\d.]+) tokens/s, decode ([\d.]+) tokens/s")


def output_and_peak(command: list[str | Path]) -> tuple[str, int]:
    """What a program prints, and the most memory that it has, in bytes."""
    # A child starts with its parent's peak, which an interpreter would add to.
    text = output_of(["sh", "-c", '/usr/bin/time -f %M "$@" 2>&1', "sh", *command])
    return text, int(text.split()[-1]) << 10


@dataclass(frozen=True)
class LanguageModels:
    """The workloads are `prompt/FILE/LENGTH`, `decode/FILE/LENGTH` and `divergence/FILE`."""

    build: Path
    folder: Path
    python: Path | None  # One with llama.cpp.

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.gguf")) if self.python else []

    def workloads(self) -> list[str]:
        stems = [path.stem for path in self.files()]
        timed = [f"{stem}/{length}" for stem in stems for length in PROMPTS]
        names = [f"{kind}/{name}" for name in timed for kind in ("prompt", "decode")]
        return names + [f"divergence/{stem}" for stem in stems]

    def measure(self, run: Run, names: list[str]) -> None:
        """One round. llama.cpp counts with the faster of its two kinds of attention."""
        generate = self.build / "examples/generate"
        for path in self.files():
            for length in PROMPTS:
                name, sizes = f"{path.stem}/{length}", [str(length), str(NEW_TOKENS)]
                if not {f"prompt/{name}", f"decode/{name}"} & set(names):
                    continue
                text, peak = output_and_peak([generate, path, "--bench", *sizes])
                gained = peak - output_and_peak([generate, "--help"])[1]
                self._record(run, TENON, name, text, gained, path)
                for attention in ("flash", "plain"):
                    text = self._ask(run, "bench", path, *sizes, attention)
                    self._record(run, LLAMA, name, text, int(text.split()[2]), path)
            name = f"divergence/{path.stem}"
            if name in names and name not in run.results[TENON]:
                figures = json.loads(self._ask(run, "diverge", path, generate))
                for side, figure in zip((TENON, LLAMA), figures, strict=True):
                    run.record(side, name, Result(divergence=figure))

    def _ask(self, run: Run, command: str, *arguments: str | Path) -> str:
        whole: list[str | Path] = [str(self.python), SCRIPT, command, str(run.threads), *arguments]
        return output_of(whole, {"OPENBLAS_NUM_THREADS": "1"})

    @staticmethod
    def _record(run: Run, side: str, name: str, text: str, memory: int, path: Path) -> None:
        rates = RATES.search(text)
        if rates is None:
            raise MeasurementError(f"{side} gave no rates for {name}")
        for kind, rate in zip(("prompt", "decode"), map(float, rates.groups()), strict=True):
            run.record(side, f"{kind}/{name}", Result(1 / rate, rate * path.stat().st_size, memory))
