"""`peepsmith search` and `learn`, beside the peers that are at hand.

cvc5 is run if it is on the PATH. Souper's fragments and tests and Minotaur's tests are other people's files, so their
folders must be named.
"""

import re
import shutil
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tooling import corpus
from tooling.bench import minotaur as minotaur_tests
from tooling.bench import souper_tests
from tooling.generate import synthesis
from tooling.process import run
from tooling.project import ROOT, peepsmith

PLANTED_OPS = ",".join(synthesis.OPS)
SOUPER_OPTIONS = ["-infer-rhs", "-souper-enumerative-synthesis-max-instructions=1", "-souper-dataflow-pruning"]


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--souper", type=Path, metavar="BINARY", help="souper-check")
    parser.add_argument("--souper-harvest", type=Path, metavar="FOLDER", help="fragments in Souper's format")
    parser.add_argument("--souper-tests", type=Path, metavar="FOLDER", help="the test folder of Souper's sources")
    parser.add_argument("--minotaur", type=Path, metavar="PLUGIN", help="Minotaur's plugin for opt-22")
    parser.add_argument("--minotaur-tests", type=Path, metavar="FOLDER", help="Minotaur's tests, with results.tsv")
    parser.add_argument("--dryadsynth", type=Path, metavar="BINARY", help="a command that takes a SyGuS 1 file")
    parser.add_argument("--no-cvc5", action="store_true", help="leave out cvc5, which takes some 9 minutes a seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="for the planted programs")


def search(files: Sequence[Path], *options: str) -> tuple[list[dict[str, Any]], float]:
    result = run([peepsmith(), "search", "-j1", "--json", *options, *files])
    return result.records(), result.cpu_seconds


def size(text: str, function: str) -> int:
    """The instructions of an LLVM function that compute something, as `search` counts them."""
    body = text.split(f"@{function}(", 1)[1].split("\n}", 1)[0]
    return len(re.findall(r"= (?!freeze|extractvalue)", body))


def harvest(args: Namespace) -> None:
    """Fragments that Souper harvested from real programs."""
    if not args.souper_harvest:
        return print("skipped: needs --souper-harvest")
    files = sorted(args.souper_harvest.glob("*.opt"))
    theirs, seconds = set(), 0.0
    for file in files if args.souper else []:
        cap = "2" if file.name.startswith("small-") else "10"
        result = run(["timeout", cap, args.souper, *SOUPER_OPTIONS, file], check=False)
        # The time of a solver that is killed is not reported, so a fragment that reaches its cap counts as the cap.
        seconds += float(cap) if result.status == 124 else result.cpu_seconds
        theirs |= {file.name} if "RHS inferred successfully" in result.stdout else set()
    if args.souper:
        print(f"Souper: {len(theirs)} of {len(files)} improved in {seconds:.1f} s")
    for effort in ["quick", "normal"]:
        records, spent = search(files, "--effort", effort)
        found = {Path(record["file"]).name for record in records if record["status"] == "found"}
        shorter = sum(record["insts_after"] < record["insts_before"] for record in records)
        print(f"{effort}: {len(found)} cheaper, {shorter} of them shorter, in {spent:.2f} s")
        if args.souper:
            print(f"  {seconds / spent:.0f} times as fast; only Souper improves {sorted(theirs - found)}")


def pairs(folder: Path) -> None:
    files = sorted(folder.glob("*.ll"))
    records, spent = search(files, "--timeout", "10")
    reached = by_opt = 0
    for file, record in zip(files, records, strict=True):
        wanted = size(file.read_text(), "tgt")
        if record["status"] == "found" and record["insts_after"] <= wanted:
            reached += 1
        else:
            print(f"  {file.stem}: {record['insts_before']} to {record['insts_after']}, where {wanted} will do")
        by_opt += size(run(["opt-22", "-O2", "-S", file]).stdout, "src") <= wanted
    print(f"{reached} of {len(files)} reach the size of @tgt, in {spent:.1f} s; opt-22 -O2 does on {by_opt}")


def missed(args: Namespace) -> None:
    """Optimizations that were reported missing from LLVM, 10 s each."""
    pairs(ROOT / "tests/cases/missed")


def hackers_delight(args: Namespace) -> None:
    """Classic bit tricks written the long way, 10 s each."""
    pairs(ROOT / "corpus/hackers-delight")


def typed(args: Namespace) -> None:
    """Optimizations of vectors and floats that were reported missing from LLVM, 10 s each."""
    pairs(ROOT / "tests/cases/typed")


def sygus_size(answer: str) -> int | None:
    """The number of distinct operations in a SyGuS solver's answer."""
    if "define-fun" not in answer:
        return None
    starts, terms = [], set()
    for index, character in enumerate(answer):
        if character == "(":
            starts.append(index)
        elif character == ")" and starts and (term := answer[starts.pop() : index]).startswith("(bv"):
            terms.add(term)
    return len(terms)


def planted(args: Namespace) -> None:
    """Random programs of 3 to 8 instructions, to be found again from their behaviour, 20 s each."""
    for seed in args.seeds:
        files = synthesis.write(args.scratch, seed)
        records, _ = search(files, "--from-scratch", "--ops", PLANTED_OPS, "--timeout", "20")
        results = {"peepsmith": [(record["insts_after"], record["cpu_seconds"]) for record in records]}
        peers = [("cvc5", None if args.no_cvc5 else shutil.which("cvc5"), ["--lang=sygus2"], ".sl")]
        for name, binary, options, suffix in [*peers, ("DryadSynth", args.dryadsynth, [], ".v1.sl")]:
            if binary:
                commands = [[binary, *options, file.with_suffix(suffix)] for file in files]
                runs = [run(command, check=False, timeout=20) for command in commands]
                results[name] = [(sygus_size(each.stdout), each.cpu_seconds) for each in runs]
        for name, answers in results.items():
            sizes = [int(file.name[4:].split("-")[0]) for file in files]
            solved = [size for size, (found, _) in zip(sizes, answers) if found is not None and found <= size]
            by_size = " ".join(str(solved.count(size)) for size in sorted(set(sizes)))
            small = sum(seconds for size, (_, seconds) in zip(sizes, answers) if size <= 5)
            print(f"seed {seed}, {name}: {len(solved)} of {len(files)} ({by_size}); sizes 3 to 5 in {small:.1f} s")


def tests(args: Namespace) -> None:
    """Souper's own tests."""
    if not args.souper_tests:
        return print("skipped: needs --souper-tests")
    souper_tests.check(args.souper_tests)


def minotaur(args: Namespace) -> None:
    """Minotaur's own tests, 20 s each."""
    if not args.minotaur_tests:
        return print("skipped: needs --minotaur-tests")
    minotaur_tests.compare(args.minotaur_tests, args.minotaur)


def rate(args: Namespace) -> None:
    """Candidates tested per second, in a deep search of a 32-bit hash that has no shorter form."""
    for name, options in [("every operation", []), (PLANTED_OPS, ["--ops", PLANTED_OPS])]:
        [record], _ = search([ROOT / "tests/cases/search/hash.ll"], "--from-scratch", *options)
        print(f"{name}: {record['candidates'] / record['cpu_seconds'] / 1e6:.0f} million a second, solver included")


def learn(args: Namespace) -> None:
    """learn on SQLite at normal effort: on one thread, again, and on two. The speed-up needs an idle machine."""
    sqlite = corpus.folder("O2", "sqlite")
    rules = []
    for name, jobs in [("one thread", "1"), ("again", "1"), ("two threads", "2")]:
        database, start = ["--db", f"{args.scratch}/{jobs}.db"], time.monotonic()
        result = run([peepsmith(), "learn", sqlite, "-j", jobs, *database])
        print(f"{name}: {result.cpu_seconds:.1f} s, {time.monotonic() - start:.1f} s by the clock")
        rules.append(run([peepsmith(), "rules", "list", "--json", *database]).stdout)
    print(f"{len(rules[0].splitlines())} rules, {'the same' if len(set(rules)) == 1 else 'DIFFERENT'} each time")


PARTS = [rate, harvest, missed, hackers_delight, typed, planted, tests, minotaur, learn]
