"""Builds Cranelift with the exported ISLE rules, and holds its mid-end to its interpreter.

Cranelift is fetched through cargo into target/. `cranelift.rs` is the program that is built on it.
"""

import random
import re
import shutil
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from tooling.campaign.rules import export
from tooling.generate import clif
from tooling.process import require, run
from tooling.project import TARGET

CRANELIFT = "0.139.1"
# The interpreter is edited to build against the version above, which has one more opcode.
INTERPRETER = "0.137.1"
INTERPRETER_EDITS = [
    ("Cargo.toml", INTERPRETER, CRANELIFT),
    ("src/step.rs", "Opcode::SequencePoint => unimpl", "Opcode::SequencePoint | Opcode::InterruptPoll => unimpl"),
]
PROJECT = TARGET / f"cranelift-{CRANELIFT}"
# The rules go at the end of one of Cranelift's own files, which spares a change to its list of files.
HOST_FILE = "src/opts/vector.isle"
ROUND = 100
PATTERNS_IN_A_FUNCTION = 6

PACKAGE = """
[package]
name = "compare"
edition = "2024"
[[bin]]
name = "compare"
path = "main.rs"
[workspace]
[dependencies]
"""
FETCH = f"""
cranelift-codegen = "={CRANELIFT}"
cranelift-interpreter = "={INTERPRETER}"
"""
# Some back end must be built, though none runs.
BUILD = f"""
cranelift-codegen = {{ path = "codegen", default-features = false, features = ["std", "riscv64", "trace-log"] }}
cranelift-interpreter = {{ path = "interpreter" }}
cranelift-reader = "={CRANELIFT}"
fastrand = "2"
log = "0.4"
[patch.crates-io]
cranelift-codegen = {{ path = "codegen" }}
[profile.dev]
debug = false
"""


def options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for cranelift")
    group.add_argument("--isle", type=Path, metavar="FILE", help="an export to try, in place of a new one of --db")


def fetch(scratch: Path) -> None:
    (scratch / "Cargo.toml").write_text(PACKAGE + FETCH)
    run(["cargo", "vendor", "--respect-source-config", "--versioned-dirs"], cwd=scratch)
    draft = scratch / "project"
    shutil.copytree(scratch / f"vendor/cranelift-codegen-{CRANELIFT}", draft / "codegen")
    shutil.copytree(scratch / f"vendor/cranelift-interpreter-{INTERPRETER}", draft / "interpreter")
    shutil.copy(draft / "codegen" / HOST_FILE, draft / "original.isle")
    for name, old, new in INTERPRETER_EDITS:
        path = draft / "interpreter" / name
        path.write_text(path.read_text().replace(old, new))
    TARGET.mkdir(exist_ok=True)
    shutil.move(draft, PROJECT)


def build(isle: str) -> Path:
    main = Path(__file__).with_suffix(".rs").read_text()
    for name, text in [("Cargo.toml", PACKAGE + BUILD), ("main.rs", main), (f"codegen/{HOST_FILE}", isle)]:
        # Cargo goes by the time of a file, and Cranelift takes minutes to build.
        if not (PROJECT / name).exists() or (PROJECT / name).read_text() != text:
            (PROJECT / name).write_text(text)
    run(["cargo", "build", "--quiet", "--bin", "compare", "--target-dir", "target"], cwd=PROJECT)
    return PROJECT / "target/debug/compare"


def cranelift(args: Namespace) -> None:
    """Cranelift, built with the ISLE export, optimizes random functions, and its interpreter compares the results."""
    if not PROJECT.exists():
        fetch(args.scratch)
    own = (PROJECT / "original.isle").read_text()
    rules = (args.isle or export(args, "rules.isle")).read_text()
    binary, source = build(own + rules), args.scratch / "functions.clif"
    patterns = clif.patterns(rules, own.count("\n") + 1)
    rng, lines = random.Random(args.seed), {pattern.line for pattern in patterns}
    fired: Counter[int] = Counter()
    verdicts: Counter[bool] = Counter()
    seeds = range(args.seed, args.seed + (args.count or (ROUND if args.quick else 3000)))
    for start in range(0, len(seeds), ROUND):
        # Half of the patterns are of rules that have not fired yet.
        idle, half = [it for it in patterns if not fired[it.line]] or patterns, PATTERNS_IN_A_FUNCTION // 2
        chosen = ((seed, rng.choices(patterns, k=half) + rng.choices(idle, k=half)) for seed in seeds[start:][:ROUND])
        source.write_text("".join(clif.function(*each) for each in chosen))
        result = run([binary, source])
        print(result.stderr, end="")
        for record in result.records():
            # ISLE counts lines from 0.
            found = (int(line) + 1 for line in re.findall(rf"{HOST_FILE} line (\d+)", " ".join(record["fired"])))
            ours = [line for line in found if line in lines]
            fired.update(ours)
            verdicts[record["agrees"]] += 1
            if not record["agrees"]:
                print(f"a failure, with the rules on lines {sorted(set(ours))} of {PROJECT}/codegen/{HOST_FILE}")
    print(f"Cranelift {CRANELIFT}: {verdicts[True]} functions agreed, {verdicts[False]} failed")
    print(f"{len(fired)} of {len(patterns)} ISLE rules fired, {fired.total()} times")
    require(fired and not verdicts[False], "a function changed its meaning, or no rule fired")
