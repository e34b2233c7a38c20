"""Synthesis problems whose answer is a known 64-bit program of a known size.

Each problem comes in three forms of the same specification:
  NAME.ll     LLVM IR, function @src
  NAME.sl     SyGuS 2 (cvc5)
  NAME.v1.sl  SyGuS 1 (DryadSynth)
NAME is size<K>-<n>: a program of K instructions over OPS and CONSTANTS exists.
A new seed gives a new set, so nothing is gained by tuning to one.
"""

import random
from pathlib import Path

MASK = 2**64 - 1
CONSTANTS = [0, 1, 8, 63, MASK]
INPUTS = ["x", "y"]
ARITHMETIC = ["add", "sub", "and", "or", "xor"]
SHIFTS = ["shl", "lshr", "ashr"]
OPS = ARITHMETIC + SHIFTS
SIZES = range(3, 9)
PROBLEMS_OF_EACH_SIZE = 5

Operand = str | int
Program = list[tuple[str, Operand, Operand]]


def signed(value: int) -> int:
    return value - 2**64 if value >> 63 else value


def apply(op: str, a: int, b: int) -> int:
    match op:
        case "add":
            return (a + b) & MASK
        case "sub":
            return (a - b) & MASK
        case "and":
            return a & b
        case "or":
            return a | b
        case "xor":
            return a ^ b
        case "shl":
            return (a << b) & MASK
        case "lshr":
            return a >> b
        case _:
            return (signed(a) >> b) & MASK


def run(program: Program, x: int, y: int) -> int:
    values = {"x": x, "y": y}
    for index, (op, *operands) in enumerate(program):
        a, b = (values[o] if isinstance(o, str) else o for o in operands)
        values[f"t{index}"] = apply(op, a, b)
    return values[f"t{len(program) - 1}"]


def random_program(rng: random.Random, size: int) -> Program:
    program: Program = []
    for index in range(size):
        names = INPUTS + [f"t{i}" for i in range(index)]
        a, b = rng.sample(names, 2)
        shape = rng.random()
        if shape < 0.2:
            program.append((rng.choice(SHIFTS), a, rng.choice([1, 8, 63])))
        elif shape < 0.35:
            unary: Program = [("add", a, 1), ("add", a, MASK), ("xor", a, MASK), ("sub", 0, a)]
            program.append(rng.choice(unary))
        else:
            program.append((rng.choice(ARITHMETIC), a, b))
    return program


def is_tight(program: Program, samples: list[tuple[int, int]]) -> bool:
    """Both inputs matter, and no instruction can be bypassed by an earlier value or a constant."""
    used = {operand for _, *operands in program for operand in operands}
    if any(f"t{i}" not in used for i in range(len(program) - 1)):
        return False
    expected = [run(program, x, y) for x, y in samples]
    if expected in ([run(program, x, 0) for x, _ in samples], [run(program, 0, y) for _, y in samples]):
        return False
    for index in range(len(program)):
        available: list[Operand] = [*INPUTS, *CONSTANTS, *(f"t{i}" for i in range(index))]
        for earlier in available:
            shorter = [*program[:index], ("or", earlier, 0), *program[index + 1 :]]
            if all(run(shorter, x, y) == want for (x, y), want in zip(samples, expected)):
                return False
    return True


def as_llvm(program: Program) -> str:
    def text(operand: Operand) -> str:
        return f"%{operand}" if isinstance(operand, str) else str(signed(operand))

    body = "".join(f"  %t{i} = {op} i64 {text(a)}, {text(b)}\n" for i, (op, a, b) in enumerate(program))
    return f"define i64 @src(i64 noundef %x, i64 noundef %y) {{\n{body}  ret i64 %t{len(program) - 1}\n}}\n"


def as_sygus(program: Program, version: int) -> str:
    def text(operand: Operand) -> str:
        if isinstance(operand, int):
            return f"#x{operand:016x}"
        if operand in INPUTS:
            return operand
        op, a, b = program[int(operand[1:])]
        return f"(bv{op} {text(a)} {text(b)})"

    sort = "(_ BitVec 64)" if version == 2 else "(BitVec 64)"
    signature = f"((x {sort}) (y {sort})) {sort}"
    rules = [f"(bv{op} Start Start)" for op in OPS] + ["(bvnot Start)", "(bvneg Start)"]
    rules += INPUTS + [text(c) for c in CONSTANTS]
    nonterminals = f"((Start {sort})) " if version == 2 else ""
    return (
        "(set-logic BV)\n"
        f"(define-fun spec {signature} {text(f't{len(program) - 1}')})\n"
        f"(synth-fun f {signature} {nonterminals}((Start {sort} ({' '.join(rules)}))))\n"
        f"(declare-var x {sort})\n(declare-var y {sort})\n"
        "(constraint (= (spec x y) (f x y)))\n(check-synth)\n"
    )


def write(folder: Path, seed: int) -> list[Path]:
    """Gives the LLVM file of each problem."""
    rng = random.Random(seed)
    samples = [(rng.getrandbits(64), rng.getrandbits(64)) for _ in range(24)]
    for size in SIZES:
        for number in range(1, PROBLEMS_OF_EACH_SIZE + 1):
            program = random_program(rng, size)
            while not is_tight(program, samples):
                program = random_program(rng, size)
            stem = f"size{size}-{number}"
            (folder / f"{stem}.ll").write_text(as_llvm(program))
            (folder / f"{stem}.sl").write_text(as_sygus(program, 2))
            (folder / f"{stem}.v1.sl").write_text(as_sygus(program, 1))
    return sorted(folder.glob("*.ll"))
