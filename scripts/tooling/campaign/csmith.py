"""Builds random C programs from Csmith by way of peepsmith, and compares their checksums with clang's.

A program's seed decides how it is optimized before peepsmith sees it. Programs, bitcode, assembly and clang's checksums
are kept under target/, so a second run costs only peepsmith's part.
"""

import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import TypeVar

from tooling.process import Command, require, run
from tooling.project import PLUGIN_POSITIONS, TARGET, peepsmith, plugin, setup

CACHE = TARGET / "csmith-programs"
LEARNED = TARGET / "campaign.db"
LIMITS = ["--max-funcs", "4", "--max-block-depth", "4", "--max-array-dim", "2", "--no-argc"]
C_FLAGS = ["-w", "-fPIC", "-I/usr/include/csmith"]
# The last leaves all the arithmetic in place: in registers for odd seeds, and in stack slots for the others.
LEVELS = ["-O0", "-O1", "-O2", "-O3", "-O2 -Xclang -disable-llvm-passes"]
COMPILERS = ["gcc -O0", "gcc -O1", "gcc -O2", "clang-22 -O2"]
PLUGIN_LEVELS = ["-O1", "-O2", "-Os"]
# Csmith's programs need not end. One that takes clang's build more CPU time than this is skipped.
SECONDS = 0.1

T = TypeVar("T")


def pick(seed: int, choices: list[T]) -> T:
    return choices[seed % len(choices)]


@dataclass(frozen=True)
class Trial:
    """One generated program, the tool to try on it, and the rules to use: the shipped ones, or a database alone."""

    seed: int
    database: Path | None

    def file(self, name: str) -> Path:
        return CACHE / str(self.seed) / name

    def command(self, name: str, *arguments: str | Path) -> Command:
        rules: Command = ["--db", self.database, "--no-shipped-rules"] if self.database else []
        return [peepsmith(), name, *rules, *arguments]


def by_compile(trial: Trial, executable: Path) -> list[Command]:
    """Every third program goes by way of assembly text."""
    compile = trial.command("compile", trial.file("program.bc"), "--cpu", pick(trial.seed, ["x86-64", "native"]))
    if trial.seed % 3:
        return [[*compile, "--verify", "--emit", "exe", "-o", executable]]
    text = executable.with_suffix(".s")
    return [[*compile, "--emit", "asm", "-o", text], ["gcc", text, "-o", executable]]


def by_opt(trial: Trial, executable: Path) -> list[Command]:
    better = executable.with_suffix(".bc")
    return [trial.command("opt", trial.file("program.bc"), "-o", better), ["clang-22", "-w", better, "-o", executable]]


def by_plugin(trial: Trial, executable: Path) -> list[Command]:
    settings = [f"PEEPSMITH_POSITION={pick(trial.seed, PLUGIN_POSITIONS)}"]
    settings += [f"PEEPSMITH_DB={trial.database}", "PEEPSMITH_NO_SHIPPED_RULES=1"] if trial.database else []
    options = [*C_FLAGS, pick(trial.seed, PLUGIN_LEVELS), f"-fpass-plugin={plugin()}"]
    return [["env", *settings, "clang-22", *options, trial.file("program.c"), "-o", executable]]


def by_machine_rules(trial: Trial, executable: Path) -> list[Command]:
    """Another compiler's assembly through `opt`. The seed decides the processor and the goal."""
    target = pick(trial.seed, [[], ["--cpu", "native"], ["--goal", "size"]])
    better = executable.with_suffix(".s")
    assembler = pick(trial.seed, COMPILERS).split()[0]
    return [trial.command("opt", trial.file("program.s"), *target, "-o", better), [assembler, better, "-o", executable]]


# Each route gives the commands that make an executable of a program.
ROUTES: Mapping[str, Callable[[Trial, Path], list[Command]]] = {
    "opt": by_opt,
    "compile": by_compile,
    "plugin": by_plugin,
    "assembly": by_machine_rules,
}


def prepare(seed: int) -> bool:
    """Makes the program of `seed`, and says whether it ends. One that does gets a checksum, bitcode and assembly."""
    folder = CACHE / str(seed)
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=CACHE))
        source, bitcode, reference = draft / "program.c", draft / "program.bc", draft / "reference"
        run(["csmith", "--seed", str(seed), *LIMITS, "--output", source], cwd=draft)
        # Csmith drops this in the folder that it runs in.
        (draft / "platform.info").unlink(missing_ok=True)
        run(["clang-22", *C_FLAGS, source, "-o", reference])
        result = run([reference], check=False, timeout=5 * SECONDS)
        reference.unlink()
        if result.status == 0 and result.cpu_seconds < SECONDS:
            (draft / "checksum").write_text(result.stdout)
            level = pick(seed, LEVELS)
            run(["clang-22", *C_FLAGS, *level.split(), "-c", "-emit-llvm", source, "-o", bitcode])
            if level == LEVELS[-1] and seed % 2:
                run(["opt-22", "-passes=cgscc(inline),function(sroa,simplifycfg)", bitcode, "-o", bitcode])
            run([*pick(seed, COMPILERS).split(), *C_FLAGS, "-S", source, "-o", draft / "program.s"])
        draft.rename(folder)
    return (folder / "checksum").exists()


def programs(pool: ThreadPoolExecutor, first: int, count: int) -> list[int]:
    """The seeds of the first `count` programs that end."""
    CACHE.mkdir(parents=True, exist_ok=True)
    seeds: list[int] = []
    while len(seeds) < count:
        batch = range(first, first + count - len(seeds))
        seeds += [seed for seed, ends in zip(batch, pool.map(prepare, batch), strict=True) if ends]
        first = batch.stop
    return seeds


def learn(trials: list[Trial], database: Path) -> None:
    """Learns rules of IR from the programs' bitcode, and machine rules from their assembly."""
    for name in ["program.bc", "program.s"]:
        files = [trial.file(name) for trial in trials]
        run([peepsmith(), "learn", "--db", database, "--effort", "quick", "--program", "csmith", *files])
    rules = run([peepsmith(), "rules", "list", "--db", database, "--json"]).records()
    print(f"learned {len(rules)} rules from {len(trials)} programs", flush=True)


def agrees(trial: Trial, route: str) -> bool:
    """Builds and runs one program by one route. A failure is printed with the commands that repeat it."""
    expected = trial.file("checksum").read_text()
    with tempfile.TemporaryDirectory() as scratch:
        executable = Path(scratch) / "program"
        commands = [*ROUTES[route](trial, executable), [executable]]
        for command in commands:
            result = run(command, check=False, timeout=60)
            if result.status != 0:
                break
    if result.status == 0 and result.stdout == expected:
        return True
    got = f"status {result.status}, {(result.stdout + result.stderr).strip()!r}"
    steps = "".join(f"\n  {' '.join(map(str, command))}" for command in commands)
    print(f"seed {trial.seed}, {route}: {got} where clang's build prints {expected.strip()!r}{steps}", flush=True)
    return False


def options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for csmith")
    group.add_argument("--route", action="append", choices=ROUTES, help="may be repeated (default: all)")
    group.add_argument("--rules", action="append", choices=["shipped", "learned"], help="the same (default: both)")
    group.add_argument("--resume", action="store_true", help="keep the rules that an earlier run learned")
    # The database of what was learned from the programs, once there is one. Later parts apply it too.
    parser.set_defaults(learned=None)


def csmith(args: Namespace) -> None:
    """Random C programs through opt, compile, the plugin and the assembly pass, against clang's checksums."""
    setup("csmith", "libcsmith-dev")
    peepsmith()  # It is built once, before the threads ask for it.
    failed = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        seeds = programs(pool, args.seed, args.count or (20 if args.quick else 3000))
        for rules in args.rules or ["shipped", "learned"]:
            trials = [Trial(seed, LEARNED if rules == "learned" else None) for seed in seeds]
            if rules == "learned":
                if not args.resume:
                    LEARNED.unlink(missing_ok=True)
                learn(trials, LEARNED)
                args.learned = LEARNED
            for route in args.route or ROUTES:
                tally = Counter(pool.map(agrees, trials, repeat(route)))
                print(f"{rules} rules, {route}: {tally[True]} agreed, {tally[False]} failed", flush=True)
                failed += tally[False]
    require(not failed, f"{failed} builds differ from clang's")
