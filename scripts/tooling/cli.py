"""The command line of a benchmark or of the campaign: names of parts, then options.

A part is a function of the parsed options, among which `scratch` is an empty folder. It is called by its name, with
hyphens, and the first line of its docstring is its help. It fails by `require`, which ends the run with status 1.
"""

import tempfile
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path

Part = Callable[[Namespace], None]
ENVIRONMENT = "PEEPSMITH names a binary, with the plugin beside it, to use in place of a fresh build."


def name(part: Part) -> str:
    return part.__name__.replace("_", "-")


def summary(documented: object) -> str:
    return (documented.__doc__ or "").partition("\n")[0]


def describe(parser: ArgumentParser, parts: Sequence[Part], default: Sequence[Part]) -> None:
    listing = "".join(f"  {name(part):17}{summary(part)}\n" for part in parts)
    parser.epilog, parser.formatter_class = f"parts:\n{listing}\n{ENVIRONMENT}", RawDescriptionHelpFormatter
    by_name = {name(part): part for part in parts}

    def find(word: str) -> Part:
        return by_name.get(word) or parser.error(f"there is no part {word}; choose from {', '.join(by_name)}")

    usual = f"default: {' '.join(map(name, default))}"
    parser.add_argument("parts", nargs="*", metavar="PART", type=find, default=default, help=usual)


def run_parts(args: Namespace) -> None:
    for part in args.parts:
        print(f"== {name(part)}: {summary(part)}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            args.scratch = Path(scratch)
            part(args)
