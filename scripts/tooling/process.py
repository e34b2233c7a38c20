"""Running a command, and recording what it did."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    """What one command did. Its CPU time and memory include the children that it waited for."""

    status: int
    stdout: str
    stderr: str
    cpu_seconds: float
    peak_megabytes: float

    def records(self) -> list[dict[str, Any]]:
        """The output as JSON, one object a line."""
        return [json.loads(line) for line in self.stdout.splitlines()]


def run(
    command: Command,
    *,
    check: bool = True,
    timeout: float | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Run:
    """Runs `command`, and kills it after `timeout` seconds. With `check`, a failure ends the script."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, cwd=cwd, env={**os.environ, **(env or {})}
        )
        # `Popen.kill` would reap a child that has just ended, and its usage would be lost.
        killer = threading.Timer(timeout or threading.TIMEOUT_MAX, os.kill, [process.pid, signal.SIGKILL])
        killer.daemon = True
        killer.start()
        # Until it is reaped, its number can name no other process.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        killer.cancel()
        killer.join()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        stdout, stderr = (stream.read().decode(errors="replace") for stream in (out, err))
    if check and process.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} ended with status {process.returncode}:\n{stderr}")
    return Run(process.returncode, stdout, stderr, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def require(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {complaint}")
