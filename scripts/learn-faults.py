#!/usr/bin/env python3
"""Kills, interrupts and crowds `peepsmith learn`, and checks that the database loses nothing.

Each trial ends in the rules and counts of one undisturbed run on the same inputs.
"""

import argparse
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

Rules = dict[str, int]


@dataclass
class Trials:
    binary: str
    inputs: list[str]
    folder: Path

    def start(self, name: str, *options: str, prepare: Callable[[], None] | None = None) -> subprocess.Popen[str]:
        command = [self.binary, "learn", "--effort", "quick", "--db", str(self.folder / name), *options, *self.inputs]
        return subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=prepare,  # noqa: PLW1509 (this script has one thread)
        )

    def read(self, name: str) -> tuple[Rules, int]:
        """The rules with their counts, and the number of fragments searched, after a check of the whole file."""
        with closing(sqlite3.connect(self.folder / name)) as db:
            require(db.execute("PRAGMA integrity_check").fetchall() == [("ok",)], f"{name} is damaged")
            if not db.execute("SELECT 1 FROM sqlite_schema").fetchone():
                return {}, 0
            orphans = db.execute("SELECT 1 FROM searched WHERE rule NOT IN (SELECT id FROM rules)").fetchone()
            require(not orphans, f"{name} remembers a fragment whose rule is gone")
            rules = dict(db.execute("SELECT rule, occurrences FROM rules"))
            return rules, db.execute("SELECT count(*) FROM searched").fetchone()[0]

    def finish(self, name: str) -> Rules:
        wait(self.start(name))
        return self.read(name)[0]


def require(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {complaint}")


def wait(process: subprocess.Popen[str]) -> None:
    message = process.communicate()[1]
    require(process.returncode == 0, f"learn failed: {message}")


def kill(trials: Trials, expected: Rules, how: signal.Signals, count: int, seconds: float) -> None:
    kills = finishes = 0
    while kills < count:
        name, kept, searched = f"{how.name}-{finishes}.db", set[str](), 0
        while True:
            process = trials.start(name)
            try:
                process.wait(random.uniform(0, seconds) if kills < count else None)
                break
            except subprocess.TimeoutExpired:
                process.send_signal(how)
                process.communicate()
            kills += process.returncode == -how
            rules, now_searched = trials.read(name)
            require(now_searched >= searched, f"{name} forgot fragments")
            require(kept <= rules.keys(), f"{name} lost a rule")
            # The others will be dropped for more general ones.
            kept, searched = rules.keys() & expected.keys(), now_searched
        wait(process)
        require(trials.read(name)[0] == expected, f"{name} ended with other rules or counts")
        finishes += 1
    print(f"{how.name}: {kills} runs killed; {finishes} databases resumed to the same rules and counts")


def fill_disk(trials: Trials, expected: Rules) -> None:
    limit = (trials.folder / "whole.db").stat().st_size * 3 // 4

    def limit_files() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    process = trials.start("full.db", prepare=limit_files)
    message = process.communicate()[1].strip()
    require(process.returncode == 2 and "full.db" in message, f"a full disk gave {process.returncode}: {message}")
    trials.read("full.db")
    require(trials.finish("full.db") == expected, "full.db ended with other rules or counts")
    print(f"no room to write: exit 2 with {message!r}; resumed to the same rules and counts")


def crowd(trials: Trials, expected: Rules, program: str, sharded: bool) -> None:
    name = f"crowded-{sharded}.db"
    writers = [trials.start(name, "-j1", *([f"--shard={index}/4"] if sharded else [])) for index in range(1, 5)]
    reads = 0
    while any(writer.poll() is None for writer in writers):
        if (trials.folder / name).exists():
            command = [trials.binary, "opt", program, "--db", str(trials.folder / name), "-o", "/dev/null"]
            reader = subprocess.run(command, capture_output=True, text=True, check=False)
            require((reader.returncode, reader.stderr) == (0, ""), f"opt failed: {reader.stderr}")
            reads += 1
        time.sleep(0.05)
    for writer in writers:
        wait(writer)
    require(trials.finish(name) == expected, f"{name} ended with other rules or counts")
    print(f"four {'shards' if sharded else 'whole runs'} on one database, read {reads} times: same rules and counts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="LLVM files that take a few seconds to learn from")
    parser.add_argument("--peepsmith", default="target/release/peepsmith", help="the binary")
    parser.add_argument("--kills", type=int, default=100, help="how many runs get SIGKILL")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    random.seed(args.seed)
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(args.peepsmith, args.inputs, Path(folder))
        start = time.monotonic()
        expected = trials.finish("whole.db")
        seconds = time.monotonic() - start
        require(bool(expected), "the inputs give no rule, so there is nothing to lose")
        print(f"undisturbed: {len(expected)} rules, {sum(expected.values())} occurrences")
        kill(trials, expected, signal.SIGKILL, args.kills, seconds * 0.7)
        kill(trials, expected, signal.SIGINT, max(1, args.kills // 10), seconds * 0.7)
        fill_disk(trials, expected)
        for sharded in (True, False):
            crowd(trials, expected, args.inputs[0], sharded)


if __name__ == "__main__":
    main()
