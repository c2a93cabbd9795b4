"""Runs programs side by side, each until it ends or its step's time is up."""

import enum
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field

# Between the interrupt, on which pytest prints its failures, and the kill.
GRACE_SECONDS = 3


class Outcome(enum.StrEnum):
    FAILED = "failed"
    CUT_SHORT = "cut short"
    NOT_STARTED = "not started"
    PASSED = "passed"


@dataclass
class Job:
    title: str
    command: list
    environment: dict
    outcome: Outcome = Outcome.NOT_STARTED
    output: str = ""
    seconds: float = 0

    def log(self):
        return (
            f"===== {self.title}: {self.outcome} after {self.seconds:.1f} s\n"
            f"$ {shlex.join(map(str, self.command))}\n{self.output}\n"
        )


@dataclass
class Step:
    title: str
    jobs: list = field(default_factory=list)
    # The most that it may take of the whole run's time.
    share: float = 1
    # Why it has no jobs.
    skipped: str = ""


class Running:
    """A job's process, with a group of its own so that its children end with it."""

    def __init__(self, step, job, deadline, folder):
        self.step, self.job, self.deadline = step, job, deadline
        self.start = time.monotonic()
        # What it had printed when it was interrupted, which can itself make a test fail.
        self.last_words = None
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by finish)
        self.process = subprocess.Popen(
            job.command,
            cwd=folder,
            env=job.environment | {"TMPDIR": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=self.file,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def output(self):
        descriptor = self.file.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def send(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def is_over(self):
        if self.process.poll() is not None:
            return True
        if time.monotonic() > self.deadline and self.last_words is None:
            self.last_words = self.output()
            self.send(signal.SIGINT)
        return time.monotonic() > self.deadline + GRACE_SECONDS

    def finish(self):
        job, status = self.job, self.process.poll()
        self.send(signal.SIGKILL)
        # A process that is stuck in a driver may never end.
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.2)
        job.output, job.seconds = self.output(), time.monotonic() - self.start
        if status == 0:
            job.outcome = Outcome.PASSED
        elif status is not None and self.last_words is None:
            job.outcome = Outcome.FAILED
            job.output += f"\nIt ended with status {status}."
        else:
            printed = job.output if self.last_words is None else self.last_words
            has_faults = re.search(r"\b(FAILED|ERROR)\b", printed)
            job.outcome = Outcome.FAILED if has_faults else Outcome.CUT_SHORT
            job.output += "\nIt was stopped before its end."
        self.file.close()


class Pool:
    """The run's time, and a place to work. `finished` is called with each job that has ended."""

    def __init__(self, seconds, folder, finished):
        self.seconds, self.folder, self.finished = seconds, folder, finished
        self.end = time.monotonic() + seconds - GRACE_SECONDS

    def run(self, steps, workers):
        """The steps share the workers evenly, so that none takes all the time."""
        start, running = time.monotonic(), []
        waiting = [(step, job) for step in steps for job in step.jobs]

        def deadline_of(step):
            return min(self.end, start + step.share * self.seconds)

        try:
            while waiting or running:
                waiting = [pair for pair in waiting if time.monotonic() < deadline_of(pair[0])]
                while waiting and len(running) < workers:
                    loads = [sum(r.step is step for r in running) for step, _ in waiting]
                    step, job = waiting.pop(loads.index(min(loads)))
                    try:
                        running.append(Running(step, job, deadline_of(step), self.folder))
                    except OSError as error:
                        job.outcome, job.output = Outcome.FAILED, str(error)
                        self.finished(job)
                time.sleep(0.02)
                for over in [r for r in running if r.is_over()]:
                    running.remove(over)
                    over.finish()
                    self.finished(over.job)
        finally:
            for stopped in running:
                stopped.finish()
                self.finished(stopped.job)
