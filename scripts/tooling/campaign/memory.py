"""Random functions with loops, aliasing memory, atomics, metadata and call attributes, through `opt` and `compile`.

Those whose behaviour is defined are run. Those with poison and promises that may be false go to Alive2.
"""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

from tooling.campaign.functions import ALL_PASSES, judge
from tooling.generate.memory import DECLARATIONS, DEFINITIONS, HEADER, MAX_TRIPS, OBJECT_SIZE, function
from tooling.process import Command, require, run
from tooling.project import peepsmith

# Starting the compilers costs more than a function does, so this many share a module.
BATCH = 50
# Alive2 is given one function for so many that are run.
JUDGED_ONE_IN = 10
SECONDS_EACH = 60

# Calls each function with `p` and `q` equal, overlapping and apart, and prints a hash of its results and of memory.
DRIVER = f"""
#include <stdio.h>
typedef unsigned char byte;
extern byte g[{OBJECT_SIZE}], (*const functions[{BATCH}])(byte, byte, byte *, byte *, const byte *);
int main(void) {{
  for (int f = 0; f < {BATCH}; f++) {{
    unsigned long state = 1;
    for (int trial = 0; trial < 48; trial++) {{
      byte memory[3 * {OBJECT_SIZE}], *others[] = {{memory, memory + 1, memory + 2, memory + {OBJECT_SIZE}, g, g}};
      for (int i = 0; i < sizeof memory; i++) g[i % sizeof g] = memory[i] = (state = state * 69069 + 1) >> 24;
      byte x = trial % 5 ? state >> 32 : 0, y = trial % 7 ? state >> 40 : x;
      state = state * 31 + functions[f](x, y, memory, others[trial % 6], memory + 2 * {OBJECT_SIZE});
      for (int i = 0; i < sizeof memory; i++) state = (state * 31 + memory[i]) * 31 + g[i % sizeof g];
    }}
    printf("%lx\\n", state);
  }}
}}
"""


def wrong_results(first: int, scratch: Path) -> int:
    """Builds the batch that starts at this seed by each route, and counts the results that differ from llc's."""
    seeds = range(first, first + BATCH)
    source, better, built, program = (scratch / f"{first}.{end}" for end in ["ll", "bc", "o", "exe"])
    table = f"@functions = constant [{BATCH} x ptr] [{', '.join(f'ptr @f{seed}' for seed in seeds)}]\n"
    source.write_text(HEADER + DEFINITIONS + table + "".join(function(f"f{it}", it, is_defined=True) for it in seeds))
    llc: Command = ["llc-22", "-O0", "-relocation-model=pic", "-filetype=obj", "-o", built]

    def results(*steps: Command) -> list[str]:
        link: Command = ["gcc", scratch / "driver.o", built, "-o", program]
        for step in [*steps, link]:
            run(step, timeout=SECONDS_EACH)
        return run([program], timeout=SECONDS_EACH).stdout.split()

    expected, count = results([*llc, source]), 0
    passes = ALL_PASSES if first // BATCH % 2 else []
    routes: dict[str, list[Command]] = {
        " ".join(["opt", *passes]): [[peepsmith(), "opt", source, *passes, "-o", better], [*llc, better]],
        "compile": [[peepsmith(), "compile", source, "--verify", "-o", built]],
    }
    for route, steps in routes.items():
        for seed, right, got in zip(seeds, expected, results(*steps), strict=True):
            if got != right:
                count += 1
                print(f"seed {seed} goes wrong in `{route}`:\n{function('f', seed, is_defined=True)}", flush=True)
    return count


def rewritten(seed: int, scratch: Path) -> Command | None:
    """Alive2's arguments for the function of this seed, if `opt` does more to it than remove what is dead."""
    source, before, after = (scratch / f"alive-{seed}.{end}" for end in ["ll", "before.ll", "after.ll"])
    source.write_text(HEADER + DECLARATIONS + function(f"f{seed}", seed, is_defined=False))
    run([peepsmith(), "opt", source, "--passes", "dce", "-o", before])
    run([peepsmith(), "opt", source, *(ALL_PASSES if seed % 2 else []), "-o", after])
    unrolling = [f"--{side}-unroll={MAX_TRIPS}" for side in ["src", "tgt"]]
    return [*unrolling, source, after] if before.read_text() != after.read_text() else None


def memory(args: Namespace) -> None:
    """Random functions with loops, aliasing, atomics and attributes, against llc's builds of them, and Alive2."""
    count = args.count or (500 if args.quick else 10_000)
    (args.scratch / "driver.c").write_text(DRIVER)
    run(["gcc", "-O1", "-c", "driver.c"], cwd=args.scratch)
    peepsmith()  # It is built once, before the threads ask for it.
    batches = range(args.seed, args.seed + count, BATCH)
    with ThreadPoolExecutor(args.jobs) as pool:
        wrong = sum(pool.map(wrong_results, batches, repeat(args.scratch)))
        print(f"{len(batches) * BATCH} functions were run after opt and after compile: {wrong} wrong", flush=True)
        require(not wrong, f"{wrong} results differ from llc's")
        if args.alive:
            seeds = range(args.seed, args.seed + count // JUDGED_ONE_IN)
            cases = [case for case in pool.map(rewritten, seeds, repeat(args.scratch)) if case]
            judge(args, "functions that use memory", cases, len(cases))
