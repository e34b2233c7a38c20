"""Shows that the tests can fail: plants each fault of tests/cases/faults.toml, and looks for a test that catches it.

A copy of the source is built once with every fault behind a switch, and then one switch is on at a time.
"""

import os
import re
import shutil
import signal
import subprocess
import tomllib
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

from tooling.process import require, run
from tooling.project import ROOT, TARGET

COPY = TARGET / "planted-faults"
SWITCH = """
#[allow(missing_docs)]
pub fn planted(number: usize) -> bool {
    static ON: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("PLANTED_FAULT").ok()?.parse().ok());
    *ON == Some(number)
}
"""


class Fault(NamedTuple):
    area: str
    name: str
    tests: list[str]
    file: str
    right: str
    wrong: str


def planted_sources(faults: list[Fault]) -> dict[str, str]:
    """The text of each file under src/ that changes."""
    sources = {"lib.rs": (ROOT / "src/lib.rs").read_text() + SWITCH}
    for number, fault in enumerate(faults):
        text = sources.get(fault.file) or (ROOT / "src" / fault.file).read_text()
        count = text.count(fault.right)
        require(count == 1, f"`{fault.right}` stands {count} times in src/{fault.file}, not once")
        switch = f"(if crate::planted({number}) {{ {fault.wrong} }} else {{ {fault.right} }})"
        sources[fault.file] = text.replace(fault.right, switch)
    return sources


def build(sources: dict[str, str]) -> list[str]:
    """The test binaries of a copy of the project that has these sources."""
    shutil.rmtree(COPY, ignore_errors=True)
    for name in run(["git", "ls-files"], cwd=ROOT).stdout.splitlines():
        (COPY / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, COPY / name)
    for name, text in sources.items():
        (COPY / "src" / name).write_text(text)
    cargo = ["cargo", "test", "--locked", "--no-run", "-p", "peepsmith", "--lib", "--test", "suite"]
    # Its own folder for results keeps the faulty binary away from the real one.
    options: list[str | Path] = ["--message-format=json", "--target-dir", COPY.with_name("planted-faults-build")]
    messages = run([*cargo, *options], cwd=COPY).records()
    return [message["executable"] for message in messages if message.get("profile", {}).get("test")]


def first_failure(binaries: list[str], filters: list[str], fault: int | None) -> str | None:
    """The first test to fail with this fault on."""
    env = {**os.environ, "PLANTED_FAULT": str(fault)}
    for binary in binaries:
        with subprocess.Popen(
            [binary, *filters], cwd=COPY, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as tests:
            for line in tests.stdout or []:
                if failed := re.match(r"test (\S+) \.\.\. FAILED", line):
                    os.killpg(tests.pid, signal.SIGKILL)
                    return failed[1]
        if tests.returncode != 0:
            return f"a crash of {Path(binary).name}"
    return None


def options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for faults")
    group.add_argument("--only", default="", metavar="REGEX", help="try the faults whose `AREA: NAME` matches")


def listed() -> list[Fault]:
    areas = tomllib.loads((ROOT / "tests/cases/faults.toml").read_text())
    return [Fault(area, name, it["tests"], **edit) for area, it in areas.items() for name, edit in it["faults"].items()]


def faults(args: Namespace) -> None:
    """A test catches each planted fault. With --quick, only: each still has its place in the source."""
    faults = listed()
    sources = planted_sources(faults)
    if args.quick:
        return print(f"{len(faults)} faults have their places")
    binaries = build(sources)
    chosen = {
        number: fault for number, fault in enumerate(faults) if re.search(args.only, f"{fault.area}: {fault.name}")
    }
    broken = first_failure(binaries, sorted({test for fault in chosen.values() for test in fault.tests}), None)
    require(not broken, f"{broken} fails with no fault planted")
    caught = 0
    for number, fault in chosen.items():
        failure = first_failure(binaries, fault.tests, number)
        print(f"{fault.area}: {fault.name}: {f'caught by {failure}' if failure else 'NOT CAUGHT'}", flush=True)
        caught += failure is not None
    print(f"{caught} of {len(chosen)} faults caught")
    require(caught == len(chosen), "a fault went unnoticed")
