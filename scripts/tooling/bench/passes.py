"""The classical passes."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from tooling import corpus
from tooling.bench import scaling
from tooling.generate.shapes import SHAPES
from tooling.measure import best_times
from tooling.process import run
from tooling.project import peepsmith

COMPILERS: dict[str, corpus.Compiler] = {
    "clang -O2": lambda module, output: ["clang-22", "-O2", "-fPIC", "-c", module, "-o", output],
    "peepsmith": lambda module, output: [peepsmith(), "compile", module, "-o", output],
    "--no-shipped-rules": lambda module, output: [peepsmith(), "compile", "--no-shipped-rules", module, "-o", output],
}


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--programs", nargs="+", choices=corpus.C_PROGRAMS, default=["lua"])
    parser.add_argument("--repeats", type=int, default=5, help="runs of each timed program (default: 5)")
    scaling.options(parser)


def programs(args: Namespace) -> None:
    """C programs compiled from unoptimized bitcode, with and without rules, beside clang -O2."""
    for program in args.programs:
        modules = corpus.files("raw", program)
        builds = [corpus.Build(program, modules, tool, args.scratch / name) for name, tool in COMPILERS.items()]
        times = best_times([[build.executable, "1"] for build in builds], args.repeats)
        counts = [build.executed() for build in builds]
        for name, time, count in zip(COMPILERS, times, counts, strict=True):
            print(f"{program:7} {name:19} {time:6.3f} s {time / times[0]:6.3f}", end="")
            print(f" {count:>14,} instructions {count / counts[0]:6.3f}")


def rereading(count: int) -> str:
    """A loop that calls a function, which reads `count` immutable items before and after an unknown call."""

    def reads(name: str, start: str) -> Iterator[str]:
        for i in range(count):
            yield f"%{name}at{i} = getelementptr i64, ptr %items, i64 {i}"
            yield f"%{name}item{i} = load i64, ptr %{name}at{i}"
            yield f"%{name}{i} = {['add', 'xor'][i % 2]} i64 {f'%{name}{i - 1}' if i else start}, %{name}item{i}"

    lines = [
        "@items = global [16 x i64] zeroinitializer",
        "define weak i64 @unknown(i64 %x) { ret i64 %x }",
        "define i64 @work(ptr noalias readonly %items, i64 %x) noinline {",
        *reads("a", "%x"),
        f"%y = call i64 @unknown(i64 %a{count - 1})",
        *reads("b", "%y"),
        f"ret i64 %b{count - 1} }}",
        "define i32 @main() { start: br label %loop",
        "loop: %i = phi i64 [ 0, %start ], [ %next, %loop ]",
        "call i64 @work(ptr @items, i64 %i)",
        "%next = add i64 %i, 1",
        "%more = icmp ne i64 %next, 30000000",
        "br i1 %more, label %loop, label %end",
        "end: ret i32 0 }",
    ]
    return "\n".join(lines)


def immutable(args: Namespace) -> None:
    """What it costs to keep loads of immutable data alive across a call."""
    scratch = args.scratch
    for count in [1, 2, 4, 8, 16]:
        source = scratch / "rereading.ll"
        source.write_text(rereading(count))
        for passes in ["dce", "gvn,dce"]:
            run([peepsmith(), "compile", source, "--passes", passes, "--emit", "exe", "-o", scratch / passes])
        again, reused = best_times([[scratch / "dce"], [scratch / "gvn,dce"]], args.repeats)
        print(f"{count:2} loads: {again:.3f} s to load again, {reused:.3f} s after gvn {reused / again:6.2f}")


def scale(args: Namespace) -> None:
    """CPU time and memory on huge functions of many shapes."""

    def optimized(source: Path) -> str:
        """Bril goes through `opt`, all of which counts. Of `compile` on LLVM IR, reading and optimizing count."""
        command = ["compile", "-j1", "--stats"] if "define " in source.read_text() else ["opt"]
        result = run([peepsmith(), *command, source, "-o", args.scratch / "result"])
        part = re.search(r"([\d.]+) ms of CPU to read and optimize", result.stderr)
        return scaling.cell(float(part[1]) / 1000 if part else result.cpu_seconds, result.peak_megabytes)

    scaling.table(args, SHAPES, optimized)


PARTS = [programs, immutable, scale]
