"""Holds a rule database to tools that share no code with peepsmith."""

import bisect
import random
import re
import shutil
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path

from tooling.process import require, run
from tooling.project import ROOT, peepsmith, setup

SAMPLE = 200


def options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for the checks of rules")
    group.add_argument("--db", type=Path, default=ROOT / "rules.db", help="the database (default: the shipped one)")
    group.add_argument("--tool", help="the command of the solver, Lean or Souper (default: cvc5, lean, souper-check)")
    group.add_argument("--one-width", action="store_true", help="give Lean each rule at one of its widths, at random")
    group.add_argument("--timeout", type=int, default=10, help="the tool's limit, in seconds")


def installed(command: str) -> str:
    require(shutil.which(command.split()[0]), f"{command} is not installed; see --help for how to give its path")
    return command


def tally(verdicts: Iterable[tuple[str, list[str]]]) -> None:
    """Counts the verdicts on each rule's instances. A rule is as good as its worst instance."""
    rules: Counter[str] = Counter()
    instances: Counter[str] = Counter()
    for rule, found in verdicts:
        worst = min(found, key=["failed", "timeout", "proved"].index, default="failed")
        rules[worst] += 1
        instances.update(found)
        if worst != "proved":
            print(f"{rule}: {dict(Counter(found))}", flush=True)
    print(f"{rules.total()} rules: {dict(rules)}; {instances.total()} instances: {dict(instances)}")
    require(not rules["failed"], "a rule was not accepted")


def sample(args: Namespace) -> list[str]:
    """The ids of a seeded sample of the IR rules. It changes little when rules are added."""
    listed = run([peepsmith(), "rules", "--db", args.db, "list", "--kind", "ir", "--sort", "id", "--json"])
    ids = [record["id"] for record in listed.records()]
    return sorted(ids, key=lambda id: random.Random(f"{args.seed} {id}").random())[: args.count or SAMPLE]


def export(args: Namespace, name: str, *ids: str) -> Path:
    """Each rule at each of its widths, in the format that the name's extension stands for."""
    path: Path = args.scratch / name
    result = run([peepsmith(), "rules", "--db", args.db, "export", "--output", path, *ids])
    if "left out" in result.stderr:
        print(result.stderr, end="")
    return path


def each_rule(args: Namespace, extension: str, verdicts: Callable[[Path], list[str]]) -> None:
    tally((rule, verdicts(export(args, f"rule.{extension}", rule))) for rule in sample(args))


def alive2(args: Namespace) -> None:
    """Alive2 judges a sample of the IR rules."""

    def verdicts(path: Path) -> list[str]:
        limit = f"--smt-to={args.timeout * 1000}"
        output = run([installed(args.alive or "alive-tv"), "--disable-undef-input", limit, path], check=False).stdout
        pairs = path.read_text().count(" @src_")
        proved, timeouts = output.count("seems to be correct"), output.count("ERROR: Timeout")
        return ["proved"] * proved + ["timeout"] * timeouts + ["failed"] * (pairs - proved - timeouts)

    each_rule(args, "ll", verdicts)


def lean(args: Namespace) -> None:
    """Lean proves a sample of the IR rules."""
    # All theorems go in one file, since starting Lean costs more than most proofs.
    path, rng = export(args, "rules.lean", *sample(args)), random.Random(args.seed)
    text, *rules = path.read_text().split("\n-- ")
    owners: list[tuple[int, str]] = []
    for rule in rules:
        theorems = rule.split("\ntheorem ")[1:]
        for theorem in [rng.choice(theorems)] if args.one_width else theorems:
            owners.append((text.count("\n") + 2, rule.split(":")[0]))
            text += "\ntheorem " + theorem.replace("bv_decide", f"bv_decide (timeout := {args.timeout})")
    path.write_text(text)
    result = run([installed(args.tool or "lean"), "--threads=1", "-DmaxErrors=0", path], check=False)
    verdicts = ["proved"] * len(owners)
    errors = re.findall(r":(\d+):\d+: (?:error|warning: declaration uses .sorry)(.*)", result.stdout)
    require(result.status == bool(errors), f"Lean ended with status {result.status}:\n{result.stdout}{result.stderr}")
    for line, error in errors:
        index = bisect.bisect(owners, int(line), key=lambda owner: owner[0]) - 1
        if verdicts[index] != "failed":
            verdicts[index] = "timeout" if re.search("timed out|timeout", error) else "failed"
        if verdicts[index] == "failed":
            print(f"{owners[index][1]}{error}")
    by_rule = groupby(zip(owners, verdicts, strict=True), key=lambda pair: pair[0][1])
    tally((rule, [verdict for _, verdict in pairs]) for rule, pairs in by_rule)


def souper(args: Namespace) -> None:
    """Souper judges a sample of the IR rules."""

    def verdicts(path: Path) -> list[str]:
        result = run([installed(args.tool or "souper-check"), f"-solver-timeout={args.timeout}", path], check=False)
        # A query that times out still prints one of the two verdicts.
        total, timeouts = path.read_text().count("\nresult "), result.stderr.count("timed out")
        failed = max(total - result.stdout.count("LGTM") - timeouts, 0)
        return ["proved"] * (total - timeouts - failed) + ["timeout"] * timeouts + ["failed"] * failed

    each_rule(args, "opt", verdicts)


def solver(args: Namespace) -> None:
    """A second SMT solver proves every rule, on a copy of the database."""
    if not args.tool:
        setup("cvc5")
    second = ["--solver", installed(args.tool or "cvc5"), "--timeout", str(args.timeout)]
    result = run([peepsmith(), "rules", "--db", shutil.copy(args.db, args.scratch), "check", *second], check=False)
    print(result.stdout + result.stderr, end="")
    require(result.status == 0, "a rule was not accepted")
