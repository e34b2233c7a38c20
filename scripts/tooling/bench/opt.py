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
from tooling.project import ONE_THREAD, cargo, peepsmith, plugin

INSTCOMBINE = "instcombine<no-verify-fixpoint>"
CLEAN_UP = "early-cse,adce"
MODES = {"opt": [], "rules alone": ["--passes", "rules"]}
WORKLOAD_SCALE = "0.05"
REPEATS = 5
FLAVOURS = {"v3": ["-O2", "-march=x86-64-v3"], "O2": ["-O2"]}


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--programs", nargs="+", choices=corpus.C_PROGRAMS, default=corpus.C_PROGRAMS)
    parser.add_argument("--flavour", choices=FLAVOURS, default="v3", help="for `code`: x86-64-v3, or the baseline")
    parser.add_argument("--plugin", action="store_true", help="for `code`: use clang and the plugin, not opt and llc")
    parser.add_argument("--learn", metavar="EFFORT", help="for `code`: also apply rules learned from the program")
    scaling.options(parser)


def count(module: Path, passes: str = "verify") -> int:
    """The number of instructions that are left after LLVM's `passes`."""
    text = run(["opt-22", f"-passes={passes}", "-S", module]).stdout
    return len(re.findall(r"^  [%a-z]", text, re.MULTILINE))


def rewritten(args: Namespace, module: Path, *options: str) -> Path:
    output: Path = args.scratch / "rewritten.bc"
    run([peepsmith(), "opt", module, *options, "-o", output], env=ONE_THREAD)
    return output


def apply(args: Namespace, module: Path, *options: str) -> tuple[float, Run]:
    """The CPU seconds that loading and applying the rules takes, and the whole run."""
    result = run([peepsmith(), "opt", module, *options, "--stats", "-o", args.scratch / "out.bc"], env=ONE_THREAD)
    return float(re.findall(r"([\d.]+) ms of CPU", result.stderr)[-1]) / 1000, result


def removed(args: Namespace) -> None:
    """Instructions removed from lightly optimized IR."""
    print(f"{'':8}{'light':>9}{'InstCombine':>13}{'opt':>14}{'rules alone':>14}")
    for program in args.programs:
        light = corpus.joined("light", program, args.scratch)
        size = count(light)
        theirs = count(light, f"{INSTCOMBINE},{CLEAN_UP}") - size
        ours = [count(rewritten(args, light, *options), CLEAN_UP) - size for options in MODES.values()]
        print(f"{program:8}{size:9,}{theirs:13,}", *(f"{it:9,}{it / theirs:5.0%}" for it in ours), sep="", flush=True)


def objects_by_opt(args: Namespace, program: str, old: Path, new: Path, env: dict[str, str]) -> None:
    module, better = corpus.joined(args.flavour, program, args.scratch), args.scratch / "better.bc"
    run([peepsmith(), "opt", module, "-o", better], env=env)
    run(corpus.llc(module, old / "whole.o"))
    run(corpus.llc(better, new / "whole.o"))


def objects_by_plugin(args: Namespace, program: str, old: Path, new: Path, env: dict[str, str]) -> None:
    clang = ["clang-22", "-c", *FLAVOURS[args.flavour]]
    for compiler, outputs in [(clang, old), ([*clang, f"-fpass-plugin={plugin()}"], new)]:
        for command in corpus.compilations(program, compiler, outputs):
            run(command, env=env)


def code(args: Namespace) -> None:
    """Instructions executed after -O2, and the functions that shrink and grow, with and without peepsmith."""
    table = measure.Ratios(["executed", ".text", "shrink : grow"])
    for program in args.programs:
        folders = [args.scratch / program / side for side in ["old", "new"]]
        for folder in folders:
            folder.mkdir(parents=True)
        env = {}
        if args.learn:
            env["PEEPSMITH_DB"] = str(args.scratch / f"{program}.db")
            run([peepsmith(), "learn", "--effort", args.learn, corpus.folder(args.flavour, program)], env=env)
        (objects_by_plugin if args.plugin else objects_by_opt)(args, program, folders[0], folders[1], env)

        objects = [sorted(folder.glob("*.o")) for folder in folders]
        commands: list[Command] = [
            [corpus.link(program, its, folder / program), WORKLOAD_SCALE]
            for its, folder in zip(objects, folders, strict=True)
        ]
        require(run(commands[0]).stdout == run(commands[1]).stdout, f"{program} prints something else")
        executed, text = list(map(measure.instructions, commands)), list(map(measure.text_bytes, objects))
        old, new = map(measure.function_sizes, objects)
        note = ""
        for unit in ["instructions", "bytes"]:
            changes = [new[name][unit] - size[unit] for name, size in old.items()]
            note += f"  {sum(it < 0 for it in changes)} : {sum(it > 0 for it in changes)} in {unit}"
        table.add(program, [executed[1] / executed[0], text[1] / text[0]], note)
    table.add_mean()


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
