"""Links objects of a corpus program with its driver, and runs a fixed workload.

The output is checksums of what the program produced, so every correct build of it prints the same.
"""

import shlex
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tooling import corpus
from tooling.process import run


def options(parser: ArgumentParser) -> None:
    parser.add_argument("program", choices=corpus.C_PROGRAMS)
    parser.add_argument("objects", nargs="+", type=Path, metavar="OBJECT")
    parser.add_argument(
        "--scale", default="1", help="a factor on the work; at 1 an optimized build takes under a second"
    )
    parser.add_argument("--keep", type=Path, metavar="EXE", help="link to EXE, and only print the command that runs it")
    parser.set_defaults(main=main)


def main(args: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        executable = corpus.link(args.program, args.objects, args.keep or Path(scratch) / args.program)
        command = [str(executable.resolve()), args.scale]
        print(shlex.join(command) if args.keep else run(command).stdout.rstrip("\n"))
