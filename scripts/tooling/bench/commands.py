"""Whole processes of each command, and of the plugin."""

import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tooling import corpus, measure
from tooling.bench.opt import INSTCOMBINE
from tooling.process import Command, run
from tooling.project import ONE_THREAD, ROOT, TARGET, cargo, peepsmith, plugin

# A command that takes longer than this is run only once.
SLOW_SECONDS = 1.0
QUERIES = [
    "list --limit 20",
    "list --missed-by-llvm --limit 20",
    "list --op select --width 32 --sort saving --limit 20",
    "list --fact pow2",
    "list --program name3 --limit 20",
    "list --sort op --limit 20",
    "find '(x + y) - y'",
    "find '((x >s 3) & (x >s 10)) ^ (y == 0)'",
    "find '(zext(x) & 1) + 4 == 5'",
    "show FIRST",
    "stats",
]


def options(parser: ArgumentParser) -> None:
    names = ["lfunc", "lua", "zstd"]
    parser.add_argument("--inputs", nargs="+", choices=names, default=names, help="lfunc is one file of Lua")


def seconds(command: Command, fresh: Path) -> float:
    """The least CPU time of a few runs, before each of which `fresh` is removed."""
    times: list[float] = []
    while len(times) < 5 and min(times, default=0) < SLOW_SECONDS:
        fresh.unlink(missing_ok=True)
        times.append(run(command, env=ONE_THREAD).cpu_seconds)
    return min(times)


def llvm(args: Namespace) -> None:
    """Each beside the LLVM tool that does the nearest job, on code that the shipped rules were not learned from."""
    out, assembly = args.scratch / "out", args.scratch / "input.s"

    def row(name: str, ours: Command, theirs: Command) -> None:
        mine, other = seconds(ours, out), seconds(theirs, out)
        print(f"  {name:22}{mine:8.3f} s{other:8.3f} s{mine / other:8.2f}  beside {theirs[0]}", flush=True)

    for title in args.inputs:
        print(title)
        is_whole = title in corpus.PROGRAMS
        bitcode = (
            corpus.joined("novec", title, args.scratch) if is_whole else corpus.folder("novec", "lua") / "lfunc.bc"
        )
        run(["llc-22", "-O2", "-relocation-model=pic", bitcode, "-o", assembly])
        combine: Command = ["opt-22", f"-passes={INSTCOMBINE}", bitcode, "-o", out]
        llc: Command = ["llc-22", "-O2", "-filetype=obj", bitcode, "-o", out]
        assemble: Command = ["llvm-mc-22", "-filetype=obj", assembly, "-o", out]
        row("opt", [peepsmith(), "opt", bitcode, "-o", out], combine)
        row("the plugin", ["opt-22", f"-load-pass-plugin={plugin()}", "-passes=peepsmith", bitcode, "-o", out], combine)
        row("report", [peepsmith(), "report", bitcode, "-o", out], combine)
        # zstd has inline assembly, which `compile` refuses.
        if title != "zstd":
            row("compile", [peepsmith(), "compile", bitcode, "-o", out], llc)
        row("opt on assembly", [peepsmith(), "opt", assembly, "-o", out], assemble)
        learn: Command = [peepsmith(), "learn", "-j1", "--effort", "quick", "--db", out]
        row("learn, quick", [*learn, bitcode], llc)
        row("learn on assembly", [*learn, assembly], llc)


def shipped(args: Namespace) -> None:
    """`rules` on the shipped rules, and `prove` on the pairs of the tests."""
    exports = ["text", "json", "alive2", "souper", "lean", "smtlib"]
    for arguments in [["list"], ["stats"], *(["export", "--format", name] for name in exports)]:
        spent = seconds([peepsmith(), "rules", *arguments], args.scratch / "out")
        print(f"rules {' '.join(arguments):24}{spent:8.3f} s", flush=True)
    for name in ["missed", "unsound"]:
        pairs = sorted((ROOT / "tests/cases" / name).glob("*.ll"))
        spent = run([peepsmith(), "prove", *pairs], check=False, env=ONE_THREAD).cpu_seconds
        print(f"prove, {len(pairs)} {name} pairs: {spent:.3f} s")


def queries(args: Namespace) -> None:
    """Queries on a database of 100,000 rules."""
    large = TARGET / "large.db"
    if not large.exists():
        cargo("bench", "--bench", "large_database", "--", ROOT / "rules.db", args.scratch / "large.db")
        shutil.move(args.scratch / "large.db", large)
    rules: Command = [peepsmith(), "rules", "--db", large]
    [first] = run([*rules, "list", "--limit", "1", "--json"]).records()
    print(f"{measure.cpu_seconds([peepsmith(), '--version'], 9) * 1000:6.0f} ms  starting the process")
    for query in QUERIES:
        spent = measure.cpu_seconds([*rules, *shlex.split(query.replace("FIRST", first["id"]))], 9)
        print(f"{spent * 1000:6.0f} ms  rules {query}")


PARTS = [llvm, shipped, queries]
