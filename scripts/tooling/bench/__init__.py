"""Measures peepsmith. The docs have the figures, each with its command. Times are CPU seconds on one thread."""

from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Protocol

from tooling import cli
from tooling.bench import asm, bril, commands, compile, opt, passes, plugin, search, workload


class Subject(Protocol):
    """A module of this package. Its docstring is its help."""

    __name__: str

    @property
    def PARTS(self) -> Sequence[cli.Part]: ...

    def options(self, parser: ArgumentParser) -> None: ...


SUBJECTS: list[Subject] = [search, opt, plugin, passes, compile, asm, bril, commands]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    subjects = parser.add_subparsers(required=True, metavar="SUBJECT")
    for subject in SUBJECTS:
        name = subject.__name__.rpartition(".")[2]
        own = subjects.add_parser(name, help=cli.summary(subject), description=subject.__doc__)
        own.set_defaults(main=cli.run_parts)
        subject.options(own)
        cli.describe(own, subject.PARTS, subject.PARTS)
    workload.options(subjects.add_parser("workload", help=cli.summary(workload), description=workload.__doc__))
    args = parser.parse_args()
    args.main(args)
