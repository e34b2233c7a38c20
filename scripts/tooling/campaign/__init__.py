"""Hunts wrong results. It stops with status 1 after the first part in which anything fails.

To add a part, write a function as `tooling.cli` describes, and list it in one of the two lists below. It takes its
size from `args.count` and `args.quick`, and its randomness from `args.seed`.
"""

import os
from argparse import ArgumentParser

from tooling import cli
from tooling.campaign import (
    cranelift,
    crashes,
    csmith,
    faults,
    functions,
    memory,
    objects,
    report,
    rules,
    torture,
    transforms,
)

# These run when no part is named. CI runs them with --quick.
USUAL = [csmith.csmith, functions.functions, memory.memory, functions.zlib, functions.bril, objects.objects]
ON_REQUEST = [
    torture.torture,
    transforms.transforms,
    faults.faults,
    crashes.crashes,
    rules.solver,
    rules.alive2,
    rules.lean,
    rules.souper,
    cranelift.cranelift,
    report.browser,
]
OPTIONS = [csmith.options, transforms.options, faults.options, crashes.options, rules.options, cranelift.options]


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    cli.describe(parser, USUAL + ON_REQUEST, USUAL)
    parser.add_argument("--quick", action="store_true", help="a slice: the default parts take about a minute")
    parser.add_argument("--count", type=int, help="how many programs, functions, rules or kills each part takes")
    parser.add_argument("--seed", type=int, default=1, help="the first seed of each generator (default: 1)")
    parser.add_argument("--alive", metavar="ALIVE_TV", help="Alive2, which then also judges what opt changes")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    for add in OPTIONS:
        add(parser)
    cli.run_parts(parser.parse_args())
