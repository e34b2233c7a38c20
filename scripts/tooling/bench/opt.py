"""`peepsmith opt`, beside LLVM's InstCombine.

PEEPSMITH_DB names more rules to apply.
"""

import re
import statistics
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tooling import corpus, measure
from tooling.bench import scaling
from tooling.generate import rewritable
from tooling.process import Command, Run, require, run
from tooling.project import ONE_THREAD, cargo, peepsmith

INSTCOMBINE = "instcombine<no-verify-fixpoint>"
CLEAN_UP = "early-cse,adce"
MODES = {"opt": [], "rules alone": ["--passes", "rules"]}
WORKLOAD_SCALE = "0.05"
REPEATS = 5


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--programs", nargs="+", choices=corpus.C_PROGRAMS, default=corpus.C_PROGRAMS)
    scaling.options(parser)


def count(module: Path, passes: str = "verify") -> int:
    """The number of instructions that are left after LLVM's `passes`."""
    text = run(["opt-22", f"-passes={passes}", "-S", module]).stdout
    return len(re.findall(r"^  [%a-z]", text, re.MULTILINE))


def change(before: int, after: int) -> str:
    return f"{before:>12,} {after - before:>+10,} {(after - before) / before:>+9.3%}"


def rewritten(args: Namespace, module: Path, *options: str) -> Path:
    output: Path = args.scratch / "rewritten.bc"
    run([peepsmith(), "opt", module, *options, "-o", output], env=ONE_THREAD)
    return output


def apply(args: Namespace, module: Path, *options: str) -> tuple[float, Run]:
    """The CPU seconds that loading and applying the rules takes, and the whole run."""
    result = run([peepsmith(), "opt", module, *options, "--stats", "-o", args.scratch / "out.bc"], env=ONE_THREAD)
    return float(re.findall(r"([\d.]+) ms of CPU", result.stderr)[-1]) / 1000, result


def removed(args: Namespace) -> None:
    """Instructions removed from lightly optimized IR, and from IR after -O2."""
    print(f"{'':8}{'light':>9}{'InstCombine':>13}{'opt':>14}{'rules alone':>14}{'after -O2':>12}{'opt':>8}{'alone':>8}")
    for program in args.programs:
        light, optimized = (corpus.joined(flavour, program, args.scratch) for flavour in ["light", "O2"])
        size, optimized_size = count(light), count(optimized)
        theirs = count(light, f"{INSTCOMBINE},{CLEAN_UP}") - size
        ours = [count(rewritten(args, light, *options), CLEAN_UP) - size for options in MODES.values()]
        after = [count(rewritten(args, optimized, *options)) - optimized_size for options in MODES.values()]
        print(f"{program:8}{size:9,}{theirs:13,}", *(f"{it:9,}{it / theirs:5.0%}" for it in ours), sep="", end="")
        print(f"{optimized_size:12,}", *(f"{gain:+8,}" for gain in after), sep="", flush=True)


def code(args: Namespace) -> None:
    """.text and instructions executed, after -O2 and llc, with and without the rules."""

    def with_rules(module: Path, output: Path) -> Command:
        return corpus.llc(rewritten(args, module), output)

    print(f"{'':8}{'.text':>12}{'':21}{'executed':>14}")
    totals = [0, 0, 0, 0]
    for program in args.programs:
        modules = corpus.files("O2", program)
        old = corpus.Build(program, modules, corpus.llc, args.scratch / "old")
        new = corpus.Build(program, modules, with_rules, args.scratch / "new")
        require(old.printed(WORKLOAD_SCALE) == new.printed(WORKLOAD_SCALE), f"{program} prints something else")
        row = [old.text_bytes, new.text_bytes, old.executed(WORKLOAD_SCALE), new.executed(WORKLOAD_SCALE)]
        totals = [total + figure for total, figure in zip(totals, row, strict=True)]
        print(f"{program:8}{change(*row[:2])}  {change(*row[2:])}", flush=True)
    print(f"{'total':8}{change(*totals[:2])}  {change(*totals[2:])}")


def time(args: Namespace) -> None:
    """CPU time to apply the rules to SQLite, and to a ten-line file."""
    for flavour in ["light", "O2"]:
        module = corpus.joined(flavour, "sqlite", args.scratch)
        llvm: Command = ["opt-22", "-disable-output", "-disable-verify", module]
        rows = []
        for _ in range(REPEATS):
            whole, reading = (run([*llvm, f"-passes={it}"]).cpu_seconds for it in [INSTCOMBINE, "no-op-module"])
            rows.append([whole - reading, *(apply(args, module, *options)[0] for options in MODES.values())])
        theirs, *ours = (statistics.median(column) for column in zip(*rows, strict=True))
        figures = (f"{mode} {it * 1000:.0f} ms ({it / theirs:.2f})" for mode, it in zip(MODES, ours, strict=True))
        print(f"SQLite, {flavour}: InstCombine {theirs * 1000:.0f} ms", *figures, sep=", ", flush=True)
    small = args.scratch / "small.ll"
    small.write_text(rewritable.chain(7))
    print(f"ten lines, whole process: {measure.cpu_seconds([peepsmith(), 'opt', small], 21) * 1000:.1f} ms")


def rules(args: Namespace) -> None:
    """Matching time with ten times the rules."""
    print(cargo("bench", "--bench", "matching", "--", corpus.joined("light", "sqlite", args.scratch)), end="")


def scale(args: Namespace) -> None:
    """Seconds of applying and of the whole run, and memory, on huge functions and on ten SQLites."""

    def figures(module: Path) -> str:
        seconds, whole = apply(args, module)
        return f"{seconds:8.3f} s{scaling.cell(whole.cpu_seconds, whole.peak_megabytes)}"

    scaling.table(args, rewritable.SHAPES, figures)
    if re.search(args.only, "sqlite"):
        sqlite, tenfold = corpus.joined("O2", "sqlite", args.scratch), args.scratch / "tenfold.ll"
        print(f"{'SQLite':31}{figures(sqlite)}", flush=True)
        text = run(["opt-22", "-S", sqlite]).stdout
        bodies = "".join(re.findall(r"^define .*?^}\n", text, re.MULTILINE | re.DOTALL))
        copies = (re.sub(r"^(define [^@]*@)", rf"\1copy{n}.", bodies, flags=re.MULTILINE) for n in range(9))
        tenfold.write_text(text + "".join(copies))
        run(["opt-22", tenfold, "-o", sqlite])
        print(f"{'ten SQLites':31}{figures(sqlite)}")


PARTS = [removed, code, time, rules, scale]
