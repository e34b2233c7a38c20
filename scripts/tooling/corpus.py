"""The real programs that scripts/corpus builds, and the workloads that run them."""

import csv
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from tooling import measure
from tooling.process import Command, run
from tooling.project import ROOT

with (ROOT / "corpus/programs.tsv").open() as table:
    PROGRAMS = {row["program"]: row for row in csv.DictReader(table, delimiter="\t")}
C_PROGRAMS = [name for name, row in PROGRAMS.items() if row["language"] == "c"]
# Callgrind is some fifty times slower than the processor, so it gets this share of a workload.
COUNTED_SCALE = "0.1"

# Gives the command that compiles a file to an object.
Compiler = Callable[[Path, Path], Command]


def llc(module: Path, output: Path) -> Command:
    return ["llc-22", "-O2", "-relocation-model=pic", "-filetype=obj", module, "-o", output]


def folder(flavour: str, program: str) -> Path:
    return Path(run([ROOT / "scripts/corpus", flavour, program]).stdout.strip())


def files(flavour: str, program: str) -> list[Path]:
    """The program's bitcode, or its assembly."""
    return sorted(path for path in folder(flavour, program).iterdir() if path.suffix in (".bc", ".s"))


def joined(flavour: str, program: str, scratch: Path) -> Path:
    """The whole program as one module."""
    output = scratch / f"{program}-{flavour}.bc"
    run(["llvm-link-22", *files(flavour, program), "-o", output])
    return output


def sources(program: str) -> Path:
    path = ROOT / "corpus/build/src" / program
    if not path.is_dir():
        folder("O2", program)
    return path


def compilations(program: str, compiler: Command, outputs: Path) -> list[Command]:
    """The commands that compile each C file of the program into the folder `outputs`."""
    row, root = PROGRAMS[program], sources(program)
    # Folders of headers are named from the folder that holds all the programs.
    flags = ["-fPIC", "-w", *(re.sub("^-I", f"-I{root.parent}/", flag) for flag in row["flags"].split() if flag != "-")]
    patterns = row["sources"].split()
    excluded = {path for pattern in patterns if pattern[0] == "!" for path in root.rglob(pattern[1:])}
    paths = sorted({path for pattern in patterns for path in root.glob(pattern)} - excluded)
    return [[*compiler, *flags, path, "-o", outputs / f"{path.stem}.o"] for path in paths]


def link(program: str, objects: Iterable[Path], executable: Path) -> Path:
    """Links the objects with the program's driver, whose one argument is a factor on the size of its work."""
    workloads = ROOT / "corpus/workloads"
    options: Command = ["-O2", "-Wall", "-Wextra", "-I", sources(program), f'-DWORKLOADS="{workloads}"']
    wrap = ["-Wl,--wrap=main"] if program == "bzip2" else []
    run(["gcc", *options, *wrap, workloads / f"{program}.c", *objects, "-lm", "-ldl", "-pthread", "-o", executable])
    return executable


class Build:
    """A program whose modules went through one compiler, linked with its driver."""

    def __init__(self, program: str, modules: list[Path], compiler: Compiler, executable: Path) -> None:
        objects = [executable.with_name(f"{module.stem}.o") for module in modules]
        self.runs = [run(compiler(module, output)) for module, output in zip(modules, objects, strict=True)]
        self.text_bytes = measure.text_bytes(objects)
        self.executable = link(program, objects, executable)

    def executed(self, scale: str = COUNTED_SCALE) -> int:
        return measure.instructions([self.executable, scale])

    def printed(self, scale: str = "1") -> str:
        return run([self.executable, scale]).stdout
