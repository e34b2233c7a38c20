"""The pass plugin in real builds.

PEEPSMITH_DB names more rules to apply.
"""

import re
import shlex
import shutil
import statistics
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

from tooling import corpus, measure
from tooling.corpus import PROGRAMS, sources
from tooling.process import Command, require, run
from tooling.project import PLUGIN_POSITIONS, plugin, setup

CLANG = ["clang-22", "-O2", "-c"]
SMALL_REPEATS = 101


class Result(NamedTuple):
    rewrites: int
    text: int
    executed: int


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--programs", nargs="+", choices=corpus.C_PROGRAMS, default=["zlib", "lua", "sqlite"])
    parser.add_argument("--repeats", type=int, default=3, help="runs of each compilation; the least time counts")


def flag() -> str:
    return f"-fpass-plugin={plugin()}"


def new_folder(args: Namespace) -> Path:
    return Path(tempfile.mkdtemp(dir=args.scratch))


def count_rewrites(log: str) -> int:
    return len(re.findall(r"\(rule \w+\)|folded to a constant|removed a phi of one value", log))


def print_change(label: str, before: Result, after: Result) -> None:
    text, executed = after.text - before.text, after.executed - before.executed
    print(
        f"{label:28}{after.rewrites:6} rewrites  .text {before.text:9,} {text:+7,} {text / before.text:+7.2%}"
        f"  executed {before.executed:14,} {executed / before.executed:+8.3%}",
        flush=True,
    )


def overhead(args: Namespace) -> None:
    """CPU time that it adds to clang -O2, on whole programs and on an empty file."""
    for name, text in [("an empty file", ""), ("one function", "int f(int x, int y) { return (x & 7) + y * 3; }")]:
        (args.scratch / "small.c").write_text(text)
        small: Command = [*CLANG, args.scratch / "small.c", "-o", args.scratch / "small.o"]
        added = [run([*small, flag()]).cpu_seconds - run(small).cpu_seconds for _ in range(SMALL_REPEATS)]
        print(f"{name}: {statistics.median(added) * 1000:+.1f} ms", flush=True)
    # Two runs of clang differ by more than the plugin costs, so the pass is also timed within one run.
    print(f"{'':8}{'clang':>9}{'with plugin':>13}{'change':>9}{'in the pass':>13}")
    for program in args.programs:
        without, with_plugin, in_pass, timed = 0.0, 0.0, 0.0, 0.0
        for command in corpus.compilations(program, CLANG, args.scratch):
            pairs = [(run(command), run([*command, flag()])) for _ in range(args.repeats)]
            without += min(plain.cpu_seconds for plain, _ in pairs)
            with_plugin += min(other.cpu_seconds for _, other in pairs)
            report = run([*command, flag(), "-Xclang", "-ftime-report-json"])
            times = re.findall(r'"time\.pass\.peepsmith\.(?:user|sys)": ([^,\n]+)', report.stderr)
            in_pass, timed = in_pass + sum(map(float, times)), timed + report.cpu_seconds
        print(
            f"{program:8}{without:7.2f} s{with_plugin:11.2f} s{with_plugin / without - 1:+9.1%}"
            f"{in_pass / min(timed, without):13.1%}",
            flush=True,
        )


def build(args: Namespace, program: str, position: str | None) -> tuple[Result, str]:
    """The program built with the plugin at `position`, or without it, and what its workload prints."""
    objects = new_folder(args)
    flags, env = ([flag(), "-Rpass=peepsmith"], {"PEEPSMITH_POSITION": position}) if position else ([], {})
    log = "".join(run([*command, *flags], env=env).stderr for command in corpus.compilations(program, CLANG, objects))
    executable = corpus.link(program, sorted(objects.glob("*.o")), args.scratch / "exe")
    command: Command = [executable, corpus.COUNTED_SCALE]
    text = measure.text_bytes(objects.glob("*.o"))
    return Result(count_rewrites(log), text, measure.instructions(command)), run(command).stdout


def positions(args: Namespace) -> None:
    """Rewrites, .text and instructions executed, at each position in LLVM's pipeline."""
    for program in args.programs:
        before, expected = build(args, program, None)
        for position in PLUGIN_POSITIONS:
            after, printed = build(args, program, position)
            require(printed == expected, f"{program} prints something else with the plugin at {position}")
            print_change(f"{program}, {position}", before, after)


def make(args: Namespace, with_plugin: bool) -> Result:
    folder = new_folder(args)
    shutil.copytree(sources("bzip2"), folder, dirs_exist_ok=True)
    compiler = f"clang-22 {shlex.quote(flag())} -Rpass=peepsmith" if with_plugin else "clang-22"
    log = run(["make", "-j2", f"CC={compiler}", "bzip2", "test"], cwd=folder).stderr
    run(["strip", "--strip-debug", folder / "bzip2"])  # Debian's valgrind cannot read clang's DWARF 5.
    executed = measure.instructions([folder / "bzip2", "--keep", "sample2.ref"], cwd=folder)
    return Result(count_rewrites(log), measure.text_bytes([folder / "bzip2"]), executed)


def cmake(args: Namespace, with_plugin: bool) -> Result:
    # The corpus holds lz4's library alone; its CMake project and its program are elsewhere in the crate.
    package, folder = new_folder(args), new_folder(args)
    run(["cargo", "init", "--lib", "--vcs", "none", "--name", "fetch"], cwd=package)
    run(["cargo", "add", PROGRAMS["lz4"]["crate"].split("+")[0].replace("@", "@=")], cwd=package)
    run(["cargo", "vendor", "--respect-source-config"], cwd=package)
    flags = f"{shlex.quote(flag())} -Rpass=peepsmith" if with_plugin else ""
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_COMPILER=clang-22", f"-DCMAKE_C_FLAGS={flags}"]
    project = package / "vendor/lz4-sys/liblz4/build/cmake"
    run(["cmake", "-S", project, "-B", folder, "-DBUILD_SHARED_LIBS=OFF", *options])
    log = run(["cmake", "--build", folder, "-j2", "--target", "lz4cli"]).stderr
    original = sources("sqlite") / "sqlite3.h"
    executed = measure.instructions([folder / "lz4", "-9", original, folder / "packed"])
    executed += measure.instructions([folder / "lz4", "-d", folder / "packed", folder / "unpacked"])
    require((folder / "unpacked").read_bytes() == original.read_bytes(), "lz4 does not give back what it compressed")
    return Result(count_rewrites(log), measure.text_bytes([folder / "lz4"]), executed)


def cargo(args: Namespace, with_plugin: bool) -> Result:
    folder = new_folder(args)
    shutil.copytree(sources("num-bigint"), folder, dirs_exist_ok=True)
    flags = ["-Clinker-plugin-lto", "-Clinker=clang-22", "-Clink-arg=-fuse-ld=lld-22"]
    if with_plugin:
        flags += [f"-Clink-arg=-Wl,--load-pass-plugin={plugin()},-mllvm,-pass-remarks=peepsmith"]
    env = {"CARGO_ENCODED_RUSTFLAGS": "\x1f".join([*flags, "-Wlinker-messages"]), "CARGO_TARGET_DIR": "target"}
    test = ["cargo", "test", "--release", "--target", "host-tuple", "--test", "modpow", "--test", "biguint"]
    records = run([*test, "--no-run", "--message-format=json"], cwd=folder, env=env).records()
    log = "".join(record["message"]["message"] for record in records if record["reason"] == "compiler-message")
    tests = [Path(record["executable"]) for record in records if record.get("executable")]
    for path in tests:
        run([path])
    # Valgrind rounds twice in converting an integer to a float, which fails those tests.
    executed = sum(measure.instructions([path, "--test-threads=1", "--skip=convert_f"]) for path in tests)
    return Result(count_rewrites(log), measure.text_bytes(tests), executed)


def builds(args: Namespace) -> None:
    """bzip2 by make, lz4 by CMake and num-bigint by Cargo, as the guides do it, with their tests."""
    setup("make", "cmake")
    for label, build in [("bzip2, by make", make), ("lz4, by CMake", cmake), ("num-bigint, by Cargo", cargo)]:
        print_change(label, build(args, False), build(args, True))


PARTS = [overhead, positions, builds]
