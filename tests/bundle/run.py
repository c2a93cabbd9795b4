"""Checks and measures Tenon on this machine's GPU, and writes report.md and logs.txt.

The exit status is 0 if all passed, 1 if something failed, 2 for a wrong call, 3 if there is no GPU,
and 4 if nothing failed but the time ran out.
"""

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import machine
from jobs import GRACE_SECONDS, Outcome, Pool
from steps import TENON, Steps, environment, unpack_references

PASSED, FAILED, NO_GPU, UNFINISHED = 0, 1, 3, 4
VERDICTS = {
    PASSED: "All that ran passed.",
    FAILED: "Something failed.",
    UNFINISHED: "Nothing failed, but not everything ran to its end.",
}
LINES_OF_A_FAILURE = 15


class SetupError(Exception):
    """Nothing can be run."""


class Report:
    """It is rewritten after each job, so that it is there however the run ends."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.page, self.logs = folder / "report.md", folder / "logs.txt"
        self.logs.write_text("")
        self.start = time.monotonic()
        self.setting, self.steps, self.benchmarks = "", [], []

    def log(self, text):
        with self.logs.open("a") as file:
            file.write(text)

    def add(self, job):
        print(f"{job.outcome:<12}{job.seconds:6.1f} s  {job.title}", file=sys.stderr)
        self.log(job.log())
        self.write(self.text())

    def write(self, text):
        self.page.write_text(f"# Tenon's GPU bundle\n\n{text}\n")

    def jobs(self, outcome):
        return [job for step in self.steps for job in step.jobs if job.outcome is outcome]

    def status(self):
        if self.jobs(Outcome.FAILED):
            return FAILED
        unfinished = self.jobs(Outcome.CUT_SHORT) or self.jobs(Outcome.NOT_STARTED)
        return UNFINISHED if unfinished else PASSED

    def summary(self):
        lines = [f"{VERDICTS[self.status()]} It took {time.monotonic() - self.start:.0f} s.", ""]
        lines += ["| Step | Jobs |", "| --- | --- |"]
        for step in self.steps:
            counts = Counter(job.outcome for job in step.jobs)
            result = ", ".join(f"{counts[kind]} {kind}" for kind in Outcome if counts[kind])
            lines.append(f"| {step.title} | {result or f'skipped: {step.skipped}'} |")
        return "\n".join(lines)

    def text(self):
        parts = [self.summary(), self.setting]
        for outcome in (Outcome.CUT_SHORT, Outcome.NOT_STARTED):
            if jobs := self.jobs(outcome):
                parts += [f"## {outcome.capitalize()}", "; ".join(job.title for job in jobs)]
        for job in self.jobs(Outcome.FAILED):
            end = "\n".join(job.output.splitlines()[-LINES_OF_A_FAILURE:])
            parts += [f"## Failed: {job.title}", f"```\n{end}\n```"]
        for job in self.benchmarks:
            _, heading, tables = job.output.partition("Tenon ran on")
            if heading:
                parts += [f"## {job.title[0].upper()}{job.title[1:]}", heading + tables]
        return "\n\n".join(parts)


def ask_tenon(command, config, scratch):
    file = scratch / "given.json"
    file.write_text(json.dumps(config))
    try:
        done = subprocess.run(
            [TENON, "--config", file, command, "--json"],
            env=environment(),
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupError(f"`tenon {command}` failed: {error}") from error
    if done.returncode != 0:
        raise SetupError(f"`tenon {command}` ended with status {done.returncode}: {done.stderr}")
    return json.loads(done.stdout)


def run(options, given, report, scratch):
    pool = Pool(options.seconds * 0.99, scratch, report.add)
    given = machine.with_vendor_libraries(given)
    info = ask_tenon("info", given, scratch)
    report.log(f"===== tenon info\n{json.dumps(info, indent=2)}\n")
    device = machine.choose_device(info, options.device)
    config = machine.config_for(device, given, scratch / "kernels")
    unpack_references(scratch)
    ops = ask_tenon("ops", config, scratch)
    steps = Steps(device["name"], config, ops, scratch, options.trial)

    cores = len(os.sched_getaffinity(0))
    report.setting = (
        f"{'A trial of ' if options.trial else ''}Tenon {info['version']} on {device['name']}"
        f" ({device['description']}), with {cores} cores and Python {platform.python_version()}."
        f"\n\n```json\n{json.dumps(config)}\n```"
    )
    packages, first, benchmarks = steps.install_packages(), steps.first_checks(), steps.benchmarks()
    together = [steps.other_kernel_checks(), steps.built_in_checks(), steps.example_checks()]
    together += [steps.tests(), steps.sanitized()]
    report.steps, report.benchmarks = [packages, first, benchmarks, *together], benchmarks.jobs
    try:
        pool.run([packages, first], cores)
        pool.run([benchmarks], 1)
        pool.run(together, cores)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
    report.write(report.text())
    print(f"{report.summary()}\n\nThe report is {report.page}.")
    return report.status()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="REPORT_FOLDER")
    parser.add_argument("--device", help="by default, the first GPU")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a config to start from")
    parser.add_argument("--seconds", type=float, default=480, help="for all of it (default: 480)")
    parser.add_argument("--trial", action="store_true", help="run a small part of each step")
    options = parser.parse_args()
    if not options.seconds > GRACE_SECONDS:
        parser.error(f"--seconds must be more than {GRACE_SECONDS}")
    try:
        given = machine.read_config(options.config) if options.config else {}
    except (OSError, ValueError, AttributeError, TypeError) as error:
        parser.error(f"cannot read {options.config} as a config: {error}")
    try:
        report = Report(options.folder)
    except OSError as error:
        parser.error(f"cannot write the report: {error}")

    # Either signal ends the jobs and completes the report. A handler also keeps the jobs from
    # inheriting an ignored SIGINT, as they would from a shell's background job.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="tenon-", ignore_cleanup_errors=True) as scratch:
            return run(options, given, report, Path(scratch))
    except (machine.NoGpuError, SetupError) as error:
        report.write(error)
        print(error, file=sys.stderr)
        return FAILED if isinstance(error, SetupError) else NO_GPU


if __name__ == "__main__":
    sys.exit(main())
