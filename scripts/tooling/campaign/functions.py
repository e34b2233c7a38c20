"""The test suite's random functions and Bril programs, in greater numbers and with Alive2 as a second judge.

Half the functions are rewritten by tests/cases/traps.rules, and half by the shipped rules with those that the csmith
part has just learned, or else those of PEEPSMITH_DB. A tenth as many again have floats and vectors, and are
judged by the prover.
"""

import random
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

from tooling import corpus
from tooling.process import Command, require, run
from tooling.project import cargo, peepsmith

SOLVER_MILLISECONDS = 1000
SECONDS_EACH = 4
# Alive2 decides one in so many of the random functions.
JUDGED_ONE_IN = 20
# Every pass of `opt` on LLVM IR, with the two that run only when they are asked for.
ALL_PASSES = ["--passes", "promote,fold,sccp,copy,gvn,rules,dse,dce,address,sink,licm"]


def verdict(alive: str, case: Command) -> str:
    # Undef inputs are left to our own runs: with them, Alive2 decides far fewer.
    command: Command = [alive, f"--smt-to={SOLVER_MILLISECONDS}", "--disable-undef-input", *case]
    report = run(command, check=False, timeout=SECONDS_EACH).stdout
    if "Transformation doesn't verify!" in report and re.search(r"^ +1 incorrect", report, re.MULTILINE):
        print(*command, report, flush=True)
        return "refuted"
    return "proved" if "Transformation seems to be correct!" in report else "undecided"


def judge(args: Namespace, title: str, cases: list[Command], wanted: int) -> None:
    """Has Alive2 judge cases until it has decided as many as `wanted`."""
    verdicts: Counter[str] = Counter()
    with ThreadPoolExecutor(args.jobs) as pool:
        while batch := cases[verdicts.total() :][: wanted - verdicts["proved"] - verdicts["refuted"]]:
            verdicts.update(pool.map(verdict, repeat(args.alive), batch))
    counts = ", ".join(f"{verdicts[kind]} {kind}" for kind in ["proved", "undecided", "refuted"])
    print(f"Alive2 on {title}: {counts}", flush=True)
    require(not verdicts["refuted"], f"Alive2 refutes a rewrite of {title}")
    require(verdicts["proved"], f"Alive2 decides none of {title}")


def changed_in_zlib(scratch: Path) -> Iterator[Command]:
    for flavour in ["O2", "light"]:
        for module in corpus.files(flavour, "zlib"):
            before, after = (scratch / f"{flavour}-{module.stem}.{end}" for end in ["ll", "new.ll"])
            # Alive2 refuses a function that has type-based alias metadata.
            before.write_text(re.sub(r", !tbaa[.\w]* !\d+", "", run(["llvm-dis-22", module, "-o", "-"]).stdout))
            explanation = run([peepsmith(), "opt", before, "--explain", "-o", after]).stderr
            for function in sorted(set(re.findall(r"^\d+: @([\w.]+)", explanation, re.MULTILINE))):
                yield [f"--func={function}", before, after]


def fuzz(args: Namespace, count: int, *tests: str, **env: str) -> str:
    env |= {"FUZZ_FIRST": str(args.seed), "FUZZ_COUNT": str(count)}
    return cargo("test", "--release", "--test", "suite", "--", "--nocapture", *tests, env=env)


def functions(args: Namespace) -> None:
    """Random functions, run before and after rewriting with poison and undef among their inputs."""
    count = args.count or (4000 if args.quick else 100_000)
    env = {"FUZZ_KEEP": str(args.scratch)} if args.alive else {}
    env |= {"PEEPSMITH_DB": str(args.learned)} if args.learned else {}
    report = fuzz(args, count, "--ignored", "random_functions::campaign", **env)
    print("\n".join(re.findall(r"[\w ]+ rules: .*|.* rules fired.*", report)), flush=True)
    if args.alive:
        for title, names in [("random functions", "[0-9]*.ll"), ("random floats and vectors", "typed-*.ll")]:
            pairs: list[Command] = [[pair] for pair in sorted(args.scratch.glob(names))]
            random.Random(args.seed).shuffle(pairs)
            judge(args, title, pairs, count // JUDGED_ONE_IN)


def zlib(args: Namespace) -> None:
    """Alive2 judges every function of zlib that the shipped rules change."""
    if not args.alive:
        return print("skipped: needs --alive")
    changed = list(changed_in_zlib(args.scratch))
    judge(args, "zlib", changed, len(changed))


def bril(args: Namespace) -> None:
    """Random Bril programs, optimized, against the interpreter on their source."""
    count = args.count or (1000 if args.quick else 20_000)
    fuzz(args, count, "random_bril")
    print(f"{count} programs agreed with the interpreter")
