"""`peepsmith compile`, beside llc and on huge functions."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from tooling import corpus, measure
from tooling.bench import scaling
from tooling.corpus import Build, Compiler
from tooling.generate.shapes import SHAPES
from tooling.process import Command, require, run
from tooling.project import peepsmith

PROGRAMS = ["zlib", "bzip2", "lz4", "lua", "sqlite"]


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--programs", nargs="+", choices=corpus.C_PROGRAMS, default=PROGRAMS)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each timed workload (default: 5)")
    parser.add_argument("--option", action="append", default=[], help="one for peepsmith: --option=--no-shipped-rules")
    scaling.options(parser)


def ours(args: Namespace, module: Path, output: Path) -> Command:
    return [peepsmith(), "compile", "-j1", *args.option, module, "-o", output]


def figures(program: str, compiler: Compiler, executable: Path) -> list[float]:
    build = Build(program, corpus.files("novec", program), compiler, executable)
    whole = build.runs[0]
    if len(build.runs) > 1:
        whole = run(compiler(corpus.joined("novec", program, executable.parent), executable.with_suffix(".o")))
    separate = sum(each.cpu_seconds for each in build.runs)
    return [whole.cpu_seconds, separate, whole.peak_megabytes, build.text_bytes, build.executed()]


def llc(args: Namespace) -> None:
    """Each figure over that of `llc-22 -O2` on the same bitcode, so lower is better."""
    table = measure.Ratios(["compile CPU", "file by file", "peak memory", ".text", "instructions", "run CPU"])
    executables = [args.scratch / "ours", args.scratch / "theirs"]
    for program in args.programs:
        mine, other = (
            figures(program, partial(ours, args), executables[0]),
            figures(program, corpus.llc, executables[1]),
        )
        times = measure.best_times([[path, "1"] for path in executables], args.repeats)
        ratios = [one / two for one, two in zip([*mine, times[0]], [*other, times[1]], strict=True)]
        table.add(program, ratios, f"   ({mine[0]:.2f} s to compile, llc {other[0]:.2f} s)")
    table.add_mean()


def output(args: Namespace) -> None:
    """Whether builds from -O0 and from plain -O2 bitcode print what clang's build prints."""

    def printed(program: str, flavour: str, compiler: Compiler) -> str:
        return Build(program, corpus.files(flavour, program), compiler, args.scratch / "program").printed()

    for program in args.programs:
        expected = printed(program, "O0", lambda module, output: ["clang-22", "-fPIC", "-c", module, "-o", output])
        for flavour in ["O0", "O2"]:
            is_same = printed(program, flavour, partial(ours, args)) == expected
            require(is_same, f"{program} from -{flavour} bitcode prints something else than clang's build")
        print(f"{program}: the same {len(expected.splitlines())} lines from -O0 and from -O2", flush=True)


def scale(args: Namespace) -> None:
    """CPU time and memory on huge functions of many shapes."""

    def compiled(source: Path) -> str:
        result = run(ours(args, source, args.scratch / "huge.o"))
        return scaling.cell(result.cpu_seconds, result.peak_megabytes)

    scaling.table(args, SHAPES, compiled)


PARTS = [llc, output, scale]
