"""`search` on Minotaur's tests, one process a test, and Minotaur beside it if its plugin is at hand.

The folder's results.tsv says what Minotaur makes of each test: `file`, `status` (`done` if it finishes), and
`insts_before` and `insts_after`, which count every instruction but `ret`.
"""

import csv
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tooling.process import Command, Run, run
from tooling.project import peepsmith

CAP_SECONDS = 20
SLOWEST_SHOWN = 5
# What Minotaur's test driver passes to opt.
OPTIONS = [
    "-passes=minotaur",
    "-minotaur-enable-caching=false",
    "-minotaur-ignore-machine-cost=true",
    "-minotaur-debug-enumerator=true",
    "-minotaur-debug-tv=true",
]


@dataclass(frozen=True)
class Test:
    name: str
    file: Path
    # The size of Minotaur's result. Where it has none, any shorter program will do.
    wanted: int | None


@dataclass(frozen=True)
class Attempt:
    test: Test
    cpu_seconds: float
    # Why the result is not short enough, if it is not.
    exception: str | None


def values(text: str) -> int:
    """The instructions that have a result."""
    return len(re.findall(r"^\s*%\S+\s*=", text, re.MULTILINE))


def read(folder: Path) -> list[Test]:
    """The tests that Minotaur shortens or does not finish."""
    tests = []
    for row in csv.DictReader((folder / "results.tsv").read_text().splitlines(), delimiter="\t"):
        file = folder / row["file"]
        if row["status"] != "done":
            tests.append(Test(row["file"], file, None))
        elif (saved := int(row["insts_before"]) - int(row["insts_after"])) > 0:
            # Minotaur leaves `br`, `store` and `unreachable` alone. The table counts them and `search` does not.
            tests.append(Test(row["file"], file, values(file.read_text()) - saved))
    return tests


def capped(command: Command) -> Run:
    """Both tools have the same cap. It is on CPU time, so that a busy machine takes no result from either."""
    return run(["prlimit", f"--cpu={CAP_SECONDS}", *command], check=False)


def failure(result: Run) -> str:
    if result.status == -signal.SIGKILL:
        return f"killed after {result.cpu_seconds:.1f} s"
    return f"exit status {result.status}: {' '.join(result.stderr.splitlines()[-1:])}"


def search(test: Test, effort: str) -> Attempt:
    result = capped([peepsmith(), "search", "-j1", "--json", "--effort", effort, test.file])
    if result.status != 0:
        return Attempt(test, result.cpu_seconds, failure(result))
    [record] = result.records()
    before, after = record["insts_before"], record["insts_after"]
    exception: str | None
    if record["status"] != "found":
        exception = f"{record['status']}: {record['reason']}"
    elif test.wanted is None:
        exception = None if after < before else f"cheaper but not shorter, {before} to {after}"
    else:
        exception = None if after <= test.wanted else f"{before} to {after}, where {test.wanted} will do"
    return Attempt(test, result.cpu_seconds, exception)


def minotaur(test: Test, plugin: Path) -> Attempt:
    result = capped(["opt-22", f"-load-pass-plugin={plugin.resolve()}", *OPTIONS, "-S", test.file])
    if result.status != 0:
        exception = failure(result)
    elif test.wanted is not None and (after := values(result.stdout)) != test.wanted:
        # A shorter result is listed too, since `search` is then held to a size that is out of date.
        exception = f"{after} instructions, where results.tsv has {test.wanted}"
    else:
        exception = None
    return Attempt(test, result.cpu_seconds, exception)


def seconds(attempts: Sequence[Attempt]) -> float:
    return sum(attempt.cpu_seconds for attempt in attempts)


def report(title: str, attempts: Sequence[Attempt]) -> None:
    missed = [attempt for attempt in attempts if attempt.exception]
    print(f"{title}: {len(attempts) - len(missed)} of {len(attempts)} in {seconds(attempts):.1f} s")
    for attempt in missed:
        print(f"  {attempt.test.name}: {attempt.exception}")
    slowest = sorted(attempts, key=lambda attempt: -attempt.cpu_seconds)[:SLOWEST_SHOWN]
    print("  slowest:", ", ".join(f"{each.test.name} {each.cpu_seconds:.2f} s" for each in slowest), flush=True)


def compare(folder: Path, plugin: Path | None) -> None:
    tests = read(folder)
    shortened = [test for test in tests if test.wanted is not None]
    ours = [search(test, "normal") for test in shortened]
    report("normal effort, as short as Minotaur's result", ours)
    if plugin:
        theirs = [minotaur(test, plugin) for test in shortened]
        report("Minotaur, as in results.tsv", theirs)
        print(f"search is {seconds(theirs) / seconds(ours):.1f} times as fast")
        # A test that is refused takes no time, and one that is capped takes all of it.
        if both := [pair for pair in zip(ours, theirs, strict=True) if not any(each.exception for each in pair)]:
            our_time, their_time = map(seconds, zip(*both, strict=True))
            print(f"  on the {len(both)} that both solve, {their_time / our_time:.1f}:", end=" ")
            print(f"{our_time:.1f} s and {their_time:.1f} s", flush=True)
    unfinished = [search(test, "deep") for test in tests if test.wanted is None]
    report("deep effort, shorter where Minotaur times out or fails", unfinished)
