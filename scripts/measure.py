"""Measuring commands for the benchmark scripts: CPU time, peak memory and executed instructions."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    """What one command did. Its CPU time and memory include the children that it waited for."""

    status: int
    stdout: str
    stderr: str
    cpu_seconds: float
    peak_megabytes: float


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
        killer = threading.Timer(timeout or threading.TIMEOUT_MAX, process.kill)
        killer.daemon = True
        killer.start()
        _, status, usage = os.wait4(process.pid, 0)
        killer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        stdout, stderr = (stream.read().decode(errors="replace") for stream in (out, err))
    if check and process.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} ended with status {process.returncode}:\n{stderr}")
    return Run(process.returncode, stdout, stderr, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def cpu_seconds(command: Command, repeats: int = 3) -> float:
    """The median CPU time of `command`."""
    return statistics.median(run(command).cpu_seconds for _ in range(repeats))


def best_times(commands: list[Command], repeats: int) -> list[float]:
    """The least CPU time of each. They take turns, so that other load falls on all, and must print the same."""
    rounds = [[run(command) for command in commands] for _ in range(repeats)]
    if len({result.stdout for results in rounds for result in results}) > 1:
        sys.exit(f"{commands[0][0]} and the other builds print different things")
    return [min(result.cpu_seconds for result in results) for results in zip(*rounds, strict=True)]


def instructions(command: Command, cwd: Path | None = None) -> int:
    """The number of instructions that `command` and its forks execute, as callgrind counts them."""
    report = run(["valgrind", "--tool=callgrind", f"--callgrind-out-file={os.devnull}", *command], cwd=cwd).stderr
    return sum(int(count) for count in re.findall(r"Collected : (\d+)", report))


def text_bytes(objects: Iterable[Path]) -> int:
    """The total size of the code sections of ELF files."""
    sections = run(["size", "-A", *objects]).stdout
    return sum(int(size) for size in re.findall(r"^\.text\S*\s+(\d+)", sections, re.MULTILINE))


def peepsmith() -> Path:
    """The binary that PEEPSMITH names, or else a fresh release build."""
    if named := os.environ.get("PEEPSMITH"):
        return Path(named).resolve()
    run([ROOT / "scripts/setup"])
    run(["cargo", "build", "--release", "--locked"], cwd=ROOT)
    return ROOT / "target/release/peepsmith"


def plugin(binary: Path) -> Path:
    """The pass plugin that was built with `binary`."""
    return binary.with_name("libpeepsmith_plugin.so")
