"""Kills, interrupts and crowds `peepsmith learn`, and checks that the database loses nothing.

Each trial ends in the rules and counts of one undisturbed run on the same inputs.
"""

import random
import resource
import signal
import sqlite3
import subprocess
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tooling import corpus
from tooling.process import require, run
from tooling.project import peepsmith

Rules = dict[str, int]


@dataclass
class Trials:
    inputs: list[Path]
    folder: Path

    def start(self, name: str, *options: str, prepare: Callable[[], None] | None = None) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [peepsmith(), "learn", "--effort", "quick", "--db", self.folder / name, *options, *self.inputs],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=prepare,  # noqa: PLW1509 (no other thread holds a lock)
        )

    def read(self, name: str) -> tuple[Rules, int]:
        """The rules with their counts, and the number of fragments searched, after a check of the whole file."""
        with closing(sqlite3.connect(self.folder / name)) as db:
            require(db.execute("PRAGMA integrity_check").fetchall() == [("ok",)], f"{name} is damaged")
            if not db.execute("SELECT 1 FROM sqlite_schema").fetchone():
                return {}, 0
            orphans = db.execute("SELECT rule FROM searched WHERE rule NOT NULL EXCEPT SELECT id FROM rules").fetchone()
            require(not orphans, f"{name} remembers a fragment whose rule is gone")
            rules = dict(db.execute("SELECT rule, occurrences FROM rules"))
            return rules, db.execute("SELECT count(*) FROM searched").fetchone()[0]

    def finish(self, name: str) -> Rules:
        wait(self.start(name))
        return self.read(name)[0]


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


def crowd(trials: Trials, expected: Rules, sharded: bool) -> None:
    name = f"crowded-{sharded}.db"
    writers = [trials.start(name, "-j1", *([f"--shard={index}/4"] if sharded else [])) for index in range(1, 5)]
    reads = 0
    while any(writer.poll() is None for writer in writers):
        if (trials.folder / name).exists():
            reader = run([peepsmith(), "opt", trials.inputs[0], "--db", trials.folder / name, "-o", "/dev/null"])
            require(not reader.stderr, f"opt failed: {reader.stderr}")
            reads += 1
        time.sleep(0.05)
    for writer in writers:
        wait(writer)
    require(trials.finish(name) == expected, f"{name} ended with other rules or counts")
    print(f"four {'shards' if sharded else 'whole runs'} on one database, read {reads} times: same rules and counts")


def options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for crashes")
    group.add_argument(
        "--inputs", nargs="+", type=Path, metavar="FILE", help="LLVM files to learn from (default: zlib)"
    )


def crashes(args: Namespace) -> None:
    """`learn` is killed, interrupted, crowded and left without room, and its database loses nothing."""
    random.seed(args.seed)
    # A shell has its background jobs ignore SIGINT, and `learn` would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    trials, kills = Trials(args.inputs or corpus.files("O2", "zlib"), args.scratch), args.count or 100
    peepsmith()  # It is built before the clock starts.
    start = time.monotonic()
    expected = trials.finish("whole.db")
    seconds = time.monotonic() - start
    require(expected, "the inputs give no rule, so there is nothing to lose")
    print(f"undisturbed: {len(expected)} rules, {sum(expected.values())} occurrences")
    kill(trials, expected, signal.SIGKILL, kills, seconds * 0.7)
    kill(trials, expected, signal.SIGINT, max(1, kills // 10), seconds * 0.7)
    fill_disk(trials, expected)
    for sharded in (True, False):
        crowd(trials, expected, sharded)
