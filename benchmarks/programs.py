"""Runs programs, and returns what they print."""

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path


class MeasurementError(Exception):
    """A program is missing, failed or gave a wrong result."""


def output_of(command: list[str | Path], environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command, env=os.environ | (environment or {}), capture_output=True, text=True
        )
    except OSError as error:
        raise MeasurementError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise MeasurementError(f"{command[0]} ended with status {done.returncode}\n{done.stderr}")
    return done.stdout


def outputs_in_turns(commands: list[list[str | Path]], environment: dict[str, str]) -> list[str]:
    """Runs one program at a time, each until it stops itself, in a circle until all have ended."""
    with ExitStack() as stack:
        outputs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in commands]
        processes = []
        for command, output in zip(commands, outputs, strict=True):
            try:
                process = subprocess.Popen(command, env=os.environ | environment, stdout=output)
            except OSError as error:
                raise MeasurementError(f"cannot run {command[0]}: {error.strerror}") from error
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
            wait_for_stop(process)
        while running := [process for process in processes if process.returncode is None]:
            for process in running:
                process.send_signal(signal.SIGCONT)
                wait_for_stop(process)
        for output in outputs:
            output.seek(0)
        return [output.read() for output in outputs]


def wait_for_stop(process: subprocess.Popen[bytes]) -> None:
    event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    if (event is None or event.si_code != os.CLD_STOPPED) and process.wait() != 0:
        raise MeasurementError(f"{process.args!r} ended with status {process.returncode}")
