"""CPU time, executed instructions and size of code, and tables of their ratios."""

import os
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from tooling.process import Command, require, run
from tooling.project import setup


def cpu_seconds(command: Command, repeats: int = 3) -> float:
    """The median CPU time of `command`."""
    return statistics.median(run(command).cpu_seconds for _ in range(repeats))


def best_times(commands: list[Command], repeats: int) -> list[float]:
    """The least CPU time of each. They take turns, so that other load falls on all, and must print the same."""
    rounds = [[run(command) for command in commands] for _ in range(repeats)]
    outputs = {result.stdout for results in rounds for result in results}
    require(len(outputs) == 1, f"{commands[0][0]} and the other builds print different things")
    return [min(result.cpu_seconds for result in results) for results in zip(*rounds, strict=True)]


def instructions(command: Command, cwd: Path | None = None) -> int:
    """The number of instructions that `command` and its forks execute, as callgrind counts them."""
    setup("valgrind")
    report = run(["valgrind", "--tool=callgrind", f"--callgrind-out-file={os.devnull}", *command], cwd=cwd).stderr
    return sum(int(count) for count in re.findall(r"Collected : (\d+)", report))


def text_bytes(objects: Iterable[Path]) -> int:
    """The total size of the code sections of ELF files."""
    sections = run(["size", "-A", *objects]).stdout
    return sum(int(size) for size in re.findall(r"^\.text\S*\s+(\d+)", sections, re.MULTILINE))


def function_sizes(objects: Iterable[Path]) -> dict[tuple[str, str], dict[str, int]]:
    """The `bytes` of each function, and its `instructions` without padding, by the name of its file and its own."""
    sizes = {}
    for path in objects:
        symbols = re.findall(r"^\S+ (\S+) [tTW] (\S+)$", run(["nm", "-S", path]).stdout, re.MULTILINE)
        listing = run(["objdump", "-d", "--no-show-raw-insn", path]).stdout
        bodies = dict(re.findall(r"^\S+ <(\S+)>:\n((?:.+\n)*)", listing, re.MULTILINE))
        for size, name in symbols:
            lines = bodies.get(name, "").splitlines()
            instructions = sum(not re.search(r"\bnop|xchg +%ax,%ax", line) for line in lines)
            sizes[path.name, name] = {"bytes": int(size, 16), "instructions": instructions}
    return sizes


class Ratios:
    """A table that is printed row by row. None stands for a figure that was not taken."""

    def __init__(self, headings: Sequence[str]) -> None:
        self.rows: list[Sequence[float | None]] = []
        print(" " * 24 + "".join(f"{heading:>14}" for heading in headings))

    def add(self, name: str, ratios: Sequence[float | None], note: str = "") -> None:
        self.rows.append(ratios)
        cells = (" " * 14 if ratio is None else f"{ratio:14.4f}" for ratio in ratios)
        print(f"{name:24}{''.join(cells)}{note}", flush=True)

    def add_mean(self) -> None:
        columns = [[ratio for ratio in column if ratio is not None] for column in zip(*self.rows, strict=True)]
        self.add("  geometric mean", [statistics.geometric_mean(column) if column else None for column in columns])
