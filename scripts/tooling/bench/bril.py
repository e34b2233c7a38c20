"""Checks and measures peepsmith on a checkout of Bril, which holds `benchmarks/` and `test/`."""

import re
import statistics
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path

from tooling import measure, process
from tooling.process import Run, require
from tooling.project import peepsmith

LONG = 1_000_000
REPEATS = 5


@dataclass(frozen=True)
class Case:
    path: Path
    name: str

    def arguments(self) -> list[str]:
        found = re.search(r"#\s*ARGS:(.*)", self.path.read_text())
        return found[1].split() if found else []

    def expected(self, suffix: str) -> str | None:
        path = self.path.with_suffix(suffix)
        return path.read_bytes().decode() if path.exists() else None

    def interpret(self, program: Path | None = None) -> Run:
        return process.run([peepsmith(), "run", program or self.path, "--profile", *self.arguments()], check=False)

    def output(self) -> str:
        expected = self.expected(".out")
        return self.interpret().stdout if expected is None else expected

    def count(self) -> int:
        return executed(self.expected(".prof") or self.interpret().stderr)

    def check(self, result: Run, how: str) -> None:
        require(result.status == 0 and result.stdout == self.output(), f"{self.name} {how}: {result.stderr}")


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--checkout", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--brilirs", type=Path, help="the fast interpreter's binary")
    parser.add_argument("--brili", type=Path, help="the reference interpreter's command")
    parser.add_argument("--only", default="", metavar="REGEX", help="take only the programs whose names match")


def executed(report: str) -> int:
    found = re.search(r"total_dyn_inst: (\d+)", report)
    return int(found[1]) if found else 0


def cases(args: Namespace, folder: str = "benchmarks") -> list[Case]:
    root = args.checkout / folder
    found = [Case(path, str(path.relative_to(root).with_suffix(""))) for path in sorted(root.rglob("*.bril"))]
    require(found, f"{root} holds no Bril program")
    return [case for case in found if re.search(args.only, case.name)]


def run(args: Namespace) -> None:
    """Every program gives its expected output or error, and its expected instruction count."""
    chosen, refused = cases(args) + cases(args, "test/interp") + cases(args, "test/interp-error"), 0
    for case in chosen:
        result = case.interpret()
        if "extension, which is not supported" in result.stderr:
            refused += 1
        elif case.expected(".err") is not None:
            require(result.status == 2 and result.stderr.startswith("error: "), f"{case.name} gives no error")
        else:
            case.check(result, "under run")
            require(case.count() == executed(result.stderr), f"{case.name} has another count")
    print(f"{len(chosen) - refused} programs checked, {refused} refused for their extension")


def opt(args: Namespace) -> None:
    """Instructions executed after `opt`; with --brili, the results run there too."""
    ratios, optimized = [], args.scratch / "optimized.json"
    for case in cases(args):
        process.run([peepsmith(), "opt", case.path, "-o", optimized])
        result = case.interpret(optimized)
        case.check(result, "after opt")
        before, after = case.count(), executed(result.stderr)
        if args.brili and "brilirs-only" not in case.name and case.expected(".out") is not None:
            with_input = ["sh", "-c", 'exec "$@" < "$0"', str(optimized)]
            result = process.run([*with_input, args.brili, "-p", *case.arguments()], check=False)
            case.check(result, "under brili")
            require(executed(result.stderr) == after, f"{case.name} has another count under brili")
        ratios.append(max(after, 1) / before)
        print(f"{case.name:42} {before:>12,} {after:>12,} {ratios[-1]:6.3f}")
    mean, grown = statistics.geometric_mean(ratios), sum(ratio > 1 for ratio in ratios)
    print(f"{len(ratios)} benchmarks execute {mean:.3f} of their instructions; {grown} execute more")


def native(args: Namespace) -> None:
    """Every benchmark gives its expected output after `compile --emit exe`."""
    chosen, program = cases(args), args.scratch / "program"
    for case in chosen:
        process.run([peepsmith(), "compile", case.path, "--emit", "exe", "-o", program])
        case.check(process.run([program, *case.arguments()], check=False), "natively")
    print(f"{len(chosen)} benchmarks checked")


def speed(args: Namespace) -> None:
    """CPU time of `run` beside --brilirs, on the benchmarks that execute a million instructions or more."""
    if not args.brilirs:
        return print("skipped: needs --brilirs")
    empty = args.scratch / "empty.bril"
    empty.write_text("@main { }")
    print(f"{'start-up alone':55} {measure.cpu_seconds([peepsmith(), 'run', empty], REPEATS):7.3f} s")
    ratios = []
    for case in cases(args):
        if (count := case.count()) >= LONG:
            ours = measure.cpu_seconds([peepsmith(), "run", case.path, *case.arguments()], REPEATS)
            peer = measure.cpu_seconds([args.brilirs, "-t", "-f", case.path, *case.arguments()], REPEATS)
            ratios.append(peer / ours)
            print(f"{case.name:42} {count:>12,} {ours:7.3f} s, brilirs {peer:7.3f} s {ratios[-1]:6.2f}")
    print(f"run is {statistics.geometric_mean(ratios):.2f} times as fast as brilirs")


PARTS = [run, opt, native, speed]
