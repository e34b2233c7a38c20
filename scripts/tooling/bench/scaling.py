"""How time and memory grow: each shape of program at a tenth of its size, and at the full size."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from tooling.generate.shapes import Shapes


def options(parser: ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="REGEX", help="for `scale`, the shapes whose names match")
    parser.add_argument("--size", type=float, default=1, help="for `scale`, a factor on every size")


def table(args: Namespace, shapes: Shapes, figures: Callable[[Path], str]) -> None:
    source = args.scratch / "huge"
    for shape, full in shapes:
        if re.search(args.only, shape.__name__):
            largest = round(full * args.size)
            print(f"{shape.__name__:18}", end="")
            for size in [largest // 10, largest]:
                source.write_text(shape(size))
                print(f"{size:>12,} {figures(source)}", end="", flush=True)
            print()


def cell(seconds: float, megabytes: float) -> str:
    return f"{seconds:7.2f} s {megabytes:6.0f} MB"
