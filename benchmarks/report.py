"""Runs the benchmarks, prints Tenon beside libtorch and its targets, and draws the chart."""

import argparse
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

import chart
from measure import PEER, TENON, Bench, Result, Run
from programs import MeasurementError
from rows import ROWS, Row, Scale

DOCS = Path(__file__).resolve().parent.parent / "docs"
TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Line:
    """A row with its figures: seconds, shares of the limit or MiB, as its scale says."""

    row: Row
    tenon: float
    peer: float | None

    @property
    def ratio(self) -> float | None:
        """How many times better Tenon is."""
        if self.peer is None:
            return None
        return self.tenon / self.peer if self.row.scale is Scale.LIMIT else self.peer / self.tenon

    @property
    def score(self) -> float | None:
        """What the target is compared with."""
        return self.ratio if self.row.scale is Scale.SPEEDUP else self.tenon

    def cells(self) -> list[str]:
        scale, target = self.row.scale, self.row.target
        goal = verdict = ""
        if target is not None:
            goal = f"{target:g}{TIMES}" if scale is Scale.SPEEDUP else show(target, scale)
        if target is not None and self.score is not None:
            met = self.score <= target if scale is Scale.MEBIBYTES else self.score >= target
            verdict = "met" if met else "**missed**"
        peer = "" if self.peer is None else show(self.peer, scale)
        ratio = "" if self.ratio is None else f"{self.ratio:.3g}{TIMES}"
        return [self.row.title, show(self.tenon, scale), peer, ratio, goal, verdict]


def show(value: float, scale: Scale) -> str:
    if scale is Scale.LIMIT:
        return f"{value:.2f}"
    if scale is Scale.MEBIBYTES:
        return f"{value:.3g} MiB"
    units = [("s", 1), ("ms", 1e-3), ("\N{MICRO SIGN}s", 1e-6), ("ns", 1e-9)]
    unit, size = next((pair for pair in units if value >= 0.9995 * pair[1]), units[-1])
    return f"{value / size:.3g} {unit}"


def cases_of(row: Row, run: Run) -> list[Line]:
    """One line for each of the row's workloads that ran."""

    def figure(result: Result) -> float:
        if row.scale is Scale.LIMIT:
            return result.bytes_per_second / run.limit
        return result.seconds if row.scale is Scale.SPEEDUP else result.bytes / 2**20

    peer = run.results[row.rival or PEER]
    return [
        Line(replace(row, title=name), figure(result), figure(peer[name]) if name in peer else None)
        for name, result in run.results[TENON].items()
        if re.fullmatch(row.workloads, name)
    ]


def summarise(row: Row, cases: list[Line]) -> Line:
    if row.mean:
        peers = [case.peer for case in cases if case.peer is not None]
        return Line(
            replace(row, title=f"{row.title} (mean of {len(cases)})"),
            geometric_mean(case.tenon for case in cases),
            geometric_mean(peers) if len(peers) == len(cases) else None,
        )
    worst = min(cases, key=lambda case: -case.tenon if case.score is None else case.score)
    title = row.title if len(cases) == 1 else f"{row.title} (worst of {len(cases)})"
    return replace(worst, row=replace(row, title=title))


def grid(lines: list[Line], peer: str) -> str:
    """Markdown that also reads well on a terminal."""
    rows = [["Work", "Tenon", peer, "Ratio", "Target", "Result"]]
    rows += [line.cells() for line in lines]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, cells, widths))} |\n" for cells in rows)


def table(lines: list[Line], run: Run) -> str:
    text = grid(lines, PEER)
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{text}\nMeasured on {run.threads} threads of {next(iter(models), 'a processor')}."
        f" A figure without a unit is a share of the limit, {run.limit / 1e9:.1f} GB/s.\n"
    )


def write_docs(text: str, image: str) -> None:
    page = DOCS / "performance.md"
    markers = r"(?<=<!-- table -->\n).*(?=<!-- end of table -->)"
    rewritten, count = re.subn(markers, lambda _: text, page.read_text(), flags=re.DOTALL)
    if count != 1:
        raise MeasurementError(f"{page} lacks the comments that mark its table")
    page.write_text(rewritten)
    (DOCS / "performance.svg").write_text(image)


def report(options: argparse.Namespace) -> None:
    bench = Bench(options.build)
    if options.write_docs and PEER not in bench.libraries:
        raise MeasurementError("the docs compare with libtorch; set TENON_PEER_PREFIX")
    known = bench.workloads()
    names = [name for name in known if re.search(options.filter, name)]
    if not names:
        groups = ", ".join(dict.fromkeys(name.split("/")[0] for name in known))
        raise MeasurementError(f"no workload matches '{options.filter}'; names start with {groups}")

    run = bench.run(names, options.rounds)
    measured = [(row, cases) for row in ROWS if (cases := cases_of(row, run))]
    lines = [summarise(row, cases) for row, cases in measured]
    details = [case for _, cases in measured for case in cases]
    print(table(details if options.cases else lines, run), end="")
    image = chart.draw([(line.row.title, line.ratio) for line in lines if line.ratio is not None])
    (options.build / "performance.svg").write_text(image)
    if options.write_docs:
        write_docs(table(lines, run), image)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, metavar="BUILD_DIR", help="where the chart goes too")
    parser.add_argument("--cases", action="store_true", help="print every workload's own line")
    parser.add_argument("--rounds", type=int, default=2, help="turns for each side (default: 2)")
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument("--filter", default="", metavar="REGEX", help="choose workloads by name")
    extent.add_argument("--write-docs", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        report(options)
    except re.error as error:
        parser.error(f"--filter: {error}")
    except MeasurementError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
