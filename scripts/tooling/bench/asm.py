"""The shipped machine rules, on the corpus's C programs.

For a compiler's flavour, its assembly goes through `peepsmith opt`. For `own`, the bitcode is compiled by peepsmith with
and without machine rules. Both builds run the program's workload, and must print the same.
"""

import re
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tooling import corpus, measure
from tooling.process import Command, require, run
from tooling.project import peepsmith

FLAVOURS = ["own", "gcc-O0", "gcc-O1", "gcc-O2", "clang-O2"]
# Ends the name of an object that clang made because `compile` refuses the module. It is linked, but not counted.
FOREIGN = ".clang.o"


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--programs", nargs="+", choices=corpus.C_PROGRAMS, default=corpus.C_PROGRAMS)
    parser.add_argument("--flavour", action="append", choices=FLAVOURS, help="may be repeated (default: all)")
    parser.add_argument("--repeats", type=int, default=1, help="time each workload, as the best of so many runs")
    parser.add_argument("--measure", action="append", default=[], choices=["executed", "pass"], help="slow figures")
    parser.add_argument("--option", action="append", default=[], help="one for peepsmith: --option=--goal=size")


def through_opt(args: Namespace, flavour: str, program: str, old: Path, new: Path) -> float | None:
    """Fills both folders with objects, and gives the pass's share of the compiler's time."""
    compiler, level = flavour.replace("clang", "clang-22").rsplit("-", 1)
    seconds = 0.0
    for source in corpus.files(flavour, program):
        seconds += run([peepsmith(), "opt", *args.option, source, "-o", new / source.name]).cpu_seconds
        for text, folder in [(source, old), (new / source.name, new)]:
            run([compiler, "-c", text, "-o", folder / f"{source.stem}.o"])
    if "pass" not in args.measure:
        return None
    compilations = corpus.compilations(program, [compiler, f"-{level}", "-S"], args.scratch)
    return seconds / sum(run(command).cpu_seconds for command in compilations)


def through_compile(args: Namespace, program: str, old: Path, new: Path) -> float | None:
    """The same for peepsmith's own back end, where the share is of the time without machine rules."""
    seconds = [0.0, 0.0]
    for module in corpus.files("novec", program):
        runs = [
            run([peepsmith(), "compile", "-j1", *options, module, "-o", folder], check=False)
            for folder, options in [(old, ["--no-machine-rules"]), (new, args.option)]
        ]
        if "does not support" in runs[0].stderr:
            for folder in (old, new):
                run(["clang-22", "-O1", "-fPIC", "-c", module, "-o", folder / f"{module.stem}{FOREIGN}"])
        else:
            require(all(each.status == 0 for each in runs), "".join(each.stderr for each in runs))
        seconds = [total + each.cpu_seconds for total, each in zip(seconds, runs, strict=True)]
    return seconds[1] / seconds[0] - 1


def figures(args: Namespace, program: str, folder: Path) -> list[int]:
    """The instructions of the objects, padding aside; their size; and the instructions executed, or 0."""
    objects = sorted(folder.glob("*.o"))
    counted: Command = [corpus.link(program, objects, folder / program), corpus.COUNTED_SCALE]
    ours = [path for path in objects if not path.name.endswith(FOREIGN)]
    listing = run(["objdump", "--disassemble", "--no-show-raw-insn", *ours]).stdout
    count = len(re.findall(r"^ *[0-9a-f]+:\t(?!.*nop|xchg +%ax,%ax|int3)", listing, re.MULTILINE))
    return [count, measure.text_bytes(ours), measure.instructions(counted) if "executed" in args.measure else 0]


def rules(args: Namespace) -> None:
    """The build with the rules over the build without, so lower is better, and the pass's share of compile time."""
    for flavour in args.flavour or FLAVOURS:
        table = measure.Ratios(["instructions", ".text", "executed", "run CPU"])
        for program in args.programs:
            old, new = folders = [Path(tempfile.mkdtemp(dir=args.scratch)) for _ in range(2)]
            own = flavour == "own"
            share = through_compile(args, program, old, new) if own else through_opt(args, flavour, program, old, new)
            pairs = zip(figures(args, program, old), figures(args, program, new), strict=True)
            ratios = [after / before if before else None for before, after in pairs]
            before, after = measure.best_times([[folder / program, "1"] for folder in folders], args.repeats)
            note = "" if share is None else f"   (the pass: {share:.4f})"
            table.add(f"{flavour} {program}", [*ratios, after / before if args.repeats > 1 else None], note)
        table.add_mean()


PARTS = [rules]
