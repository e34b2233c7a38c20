"""Runs gcc's torture tests by way of `opt` and of `compile`. Each is a C program that aborts on a wrong result.

The tests come from Debian's gcc-12-source and are kept under target/, with their bitcode and LLVM's own objects. One
counts only if clang takes it and LLVM's build of that same bitcode passes.
"""

import re
import tempfile
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tooling.campaign.objects import REFUSED, Summary, differences
from tooling.corpus import llc
from tooling.process import Command, require, run
from tooling.project import TARGET, peepsmith

CACHE = TARGET / "torture"
PACKAGE = "gcc-12-source"
# Many tests are in the C of 1989, for which clang has warnings that count as errors.
C_FLAGS = ["-Wno-everything", "-fPIC"]
# The options that change the meaning of C, which a test asks for in a comment.
DIALECT = re.compile(r"-fwrapv|-fno-strict-(?:aliasing|overflow)|-fgnu89-inline|-std=gnu\d\d|-fno-builtin(?![\w-])")
# The tests take these in turn, from the seed on, so three seeds cover all. The second leaves every fold to peepsmith.
LEVELS = ["-O2", "-O2 -Xclang -disable-llvm-passes", "-O0"]
# A limit for each command, which only a hang should reach, however busy the machine is.
SECONDS = 300


def sources() -> list[Path]:
    folder = CACHE / "execute"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            draft = Path(scratch)
            run(["apt-get", "download", PACKAGE], cwd=draft)
            run(["dpkg-deb", "--extract", *draft.glob("*.deb"), draft])
            archive = next(draft.glob("usr/src/gcc-12/gcc-*.tar.xz"))
            run(["tar", "-xf", archive, "--wildcards", "*/gcc.c-torture/execute"], cwd=draft)
            next(draft.glob("*/gcc/testsuite/gcc.c-torture/execute")).rename(folder)
    return sorted([*folder.glob("*.c"), *folder.glob("ieee/*.c")])


def failure(commands: list[Command]) -> str | None:
    """Runs the commands in turn, and tells what the first to fail said."""
    for command in commands:
        result = run(command, check=False, timeout=SECONDS)
        if result.status != 0:
            return f"{Path(command[0]).name} ended with status {result.status}: {result.stderr.strip()}"
    return None


def link_and_run(object_file: Path, scratch: Path) -> list[Command]:
    return [["gcc", object_file, "-lm", "-o", scratch / "test"], [scratch / "test"]]


def prepare(source: Path, level: int, scratch: Path) -> tuple[Path, Path] | None:
    """The test's bitcode and LLVM's object, if that passes."""
    folder = CACHE / str(level) / source.parent.name / source.stem
    module, reference, verdict = folder / "test.bc", folder / "test.o", folder / "failure"
    if not verdict.exists():
        folder.mkdir(parents=True, exist_ok=True)
        flags = [*C_FLAGS, *DIALECT.findall(source.read_text(errors="replace")), *LEVELS[level].split()]
        front: Command = ["clang-22", *flags, "-c", "-emit-llvm", source, "-o", module]
        verdict.write_text(failure([front, llc(module, reference), *link_and_run(reference, scratch)]) or "")
    return None if verdict.read_text() else (module, reference)


def attempt(source: Path, level: int) -> list[str]:
    """What became of one test on each route. A failure is printed."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not (prepared := prepare(source, level, scratch)):
            return ["passed over"]
        (module, reference), better, output = prepared, scratch / "better.bc", scratch / "test.o"
        routes: dict[str, list[Command]] = {
            "opt": [[peepsmith(), "opt", module, "-o", better], llc(better, output)],
            "compile": [[peepsmith(), "compile", "--verify", module, "-o", output]],
        }
        found = {route: failure([*commands, *link_and_run(output, scratch)]) for route, commands in routes.items()}
        if not found["compile"]:
            found["objects"] = "; ".join(differences(Summary(output), Summary(reference)))
    verdicts = []
    for route, complaint in found.items():
        if complaint and (cause := re.search(f" uses (.*), {REFUSED}", complaint)):
            verdicts += [f"{route}: refused", f"{route}: refused for {re.sub('[(`].*', '', cause[1]).strip()}"]
            continue
        if complaint:
            print(f"{module} ({LEVELS[level]}), {route}: {complaint}", flush=True)
        verdicts.append(f"{route}: {'failed' if complaint else 'passed'}")
    return verdicts


def torture(args: Namespace) -> None:
    """gcc's torture tests through opt and compile, and their objects against llc's. It downloads 80 MB once."""
    peepsmith()  # It is built once, before the threads ask for it.
    every = sources()
    count = min(args.count or (30 if args.quick else len(every)), len(every))
    tests = [(every[index * len(every) // count], (args.seed + index) % len(LEVELS)) for index in range(count)]
    with ThreadPoolExecutor(args.jobs) as pool:
        verdicts = pool.map(lambda test: attempt(*test), tests)
        tally = Counter(verdict for each in verdicts for verdict in each)
    for verdict, times in sorted(tally.items()):
        print(f"{times:6} {verdict}")
    require(tally["compile: passed"] and not any(it.endswith("failed") for it in tally), "some tests fail")
