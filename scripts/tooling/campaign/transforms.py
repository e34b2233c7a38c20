"""LLVM's own tests of its passes, as inputs to `opt`. They hold every construct of the IR, and many odd corners.

The tests come from a checkout, or from Debian's source package of the installed LLVM, which is kept under target/.
"""

import random
import re
import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tooling.campaign.functions import ALL_PASSES, judge
from tooling.process import Command, require, run
from tooling.project import TARGET, peepsmith

CACHE = TARGET / "llvm-transforms"
SECONDS_EACH = 60
# How many of the functions that change Alive2 decides.
JUDGED = 1000
DEFINITION = re.compile(r"^define [^\n]*?@([\w.$-]+)\(.*?^}", re.MULTILINE | re.DOTALL)


def fetched() -> Path:
    """apt gets lists of its own, so this needs no root and changes nothing of the system."""
    if not CACHE.exists():
        mirror, place = run(["apt-cache", "madison", "llvm-22"]).stdout.split("|")[2].split()[:2]
        TARGET.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=TARGET) as name:
            folder = Path(name)
            (folder / "partial").mkdir()
            (folder / "partial/sources.list").write_text(f"deb-src {mirror} {place.replace('/', ' ')}\n")
            settings = [f"Etc::SourceList={folder}/partial/sources.list", "Etc::SourceParts=-"]
            apt = ["apt-get", *(f"-oDir::{it}" for it in [*settings, f"State::Lists={folder}", f"Cache={folder}"])]
            run([*apt, "update", "--no-list-cleanup"])
            run([*apt, "source", "--download-only", "llvm-toolchain-22"], cwd=folder)
            run(["tar", "xf", *folder.glob("*.orig.tar.*"), "--wildcards", "*/llvm/test/Transforms"], cwd=folder)
            next(folder.glob("*/llvm/test/Transforms")).rename(CACHE)
    return CACHE


@dataclass
class Outcome:
    """What became of one file, and Alive2's arguments for each function that changed."""

    word: str
    changed: list[Command] = field(default_factory=list)


def bodies(text: str) -> dict[str, str]:
    """Each function by name, without the numbers of its metadata and attributes, which shift when others change."""
    return {match[1]: re.sub(r"[!#]\d+", "", match[0]) for match in DEFINITION.finditer(text)}


def attempt(test: Path, output: Path, passes: list[str]) -> Outcome:
    def failure(complaint: str) -> Outcome:
        print(f"{test}: {complaint.strip()}", flush=True)
        return Outcome("failed")

    # With its type map, opt alone among LLVM's tools merges debug types and lets some broken ones pass.
    reference = run(["opt-22", "-S", "--disable-debug-info-type-map", test], check=False)
    untouched = run([peepsmith(), "opt", test, "--passes", "none"], check=False, timeout=SECONDS_EACH)
    if reference.status != 0:
        return Outcome("invalid") if untouched.status in (0, 2) else failure(f"status {untouched.status}")
    if untouched.stdout != reference.stdout:
        return failure(f"`--passes none` differs from `opt-22 -S` {untouched.stderr}")
    rewritten = run([peepsmith(), "opt", test, *passes], check=False, timeout=SECONDS_EACH)
    if rewritten.status != 0:
        return failure(f"status {rewritten.status} with {passes}: {rewritten.stderr}")
    if rewritten.stdout == reference.stdout:
        return Outcome("unchanged")
    output.write_text(rewritten.stdout)
    if (verified := run(["llvm-as-22", "--disable-output", output], check=False)).status != 0:
        return failure(f"invalid output with {passes}: {verified.stderr}")
    before, after = bodies(reference.stdout), bodies(rewritten.stdout)
    # Alive2 does not look into a callee, and `opt` does.
    leaves = [name for name, body in before.items() if not before.keys() & re.findall(r"@([\w.$-]+)\(", body)[1:]]
    return Outcome("changed", [[f"--func={name}", test, output] for name in leaves if before[name] != after[name]])


def options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for transforms")
    group.add_argument("--transforms", type=Path, metavar="FOLDER", help="llvm/test/Transforms (default: Debian's)")


def transforms(args: Namespace) -> None:
    """LLVM's transform tests through opt, against LLVM's reader and verifier, and Alive2."""
    tests = sorted((args.transforms or fetched()).rglob("*.ll"))
    require(tests, "there are no .ll files in that folder")
    chance = random.Random(args.seed)
    tests = chance.sample(tests, min(len(tests), args.count or (200 if args.quick else len(tests))))
    outputs = [args.scratch / f"{number}-{test.name}" for number, test in enumerate(tests)]
    peepsmith()  # It is built once, before the threads ask for it.
    with ThreadPoolExecutor(args.jobs) as pool:
        outcomes = list(pool.map(attempt, tests, outputs, [chance.choice([[], ALL_PASSES]) for _ in tests]))
    tally = Counter(outcome.word for outcome in outcomes)
    print(f"{len(tests)} files: {', '.join(f'{count} {word}' for word, count in sorted(tally.items()))}", flush=True)
    if args.alive:
        changed = [case for outcome in outcomes for case in outcome.changed]
        chance.shuffle(changed)
        judge(args, f"{len(changed)} changed functions", changed, min(JUDGED, len(tests)))
    require(not tally["failed"], f"{tally['failed']} of LLVM's tests went wrong")
