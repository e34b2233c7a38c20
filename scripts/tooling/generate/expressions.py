"""Writes small integer expressions, as LLVM IR, for `peepsmith learn` to read.

Real programs hold only some of the algebra of one, two and three operations. This lists the forms without regard to
which can be simplified: most cannot, and finding the others is left to the search.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

LOGIC = ["and", "or", "xor"]
SHIFTS = ["shl", "lshr", "ashr"]
ARITHMETIC = ["add", "sub", "mul"]
DIVISIONS = ["udiv", "sdiv", "urem", "srem"]
EXTREMES = ["umin", "umax", "smin", "smax"]
FLAGGED = ["add nsw", "add nuw", "sub nsw", "mul nsw", "shl nsw", "shl nuw", "lshr exact", "ashr exact", "sdiv exact"]
STRICT = ["eq", "ne", "ult", "ugt", "slt", "sgt"]
PREDICATES = [*STRICT, "ule", "uge", "sle", "sge"]
EXTENSIONS = ["zext", "sext"]
CORE = ARITHMETIC + LOGIC + SHIFTS


@dataclass(frozen=True)
class Expression:
    """An operation, or a parameter if there are no operands."""

    name: str
    width: int
    operands: tuple["Expression | int", ...] = ()


Operand = Expression | int


def width_of(*operands: Operand) -> int:
    return next((operand.width for operand in operands if isinstance(operand, Expression)), 32)


def apply(name: str, left: Operand, right: Operand) -> Expression:
    return Expression(name, 1 if name in PREDICATES else width_of(left, right), (left, right))


def select(condition: Expression, chosen: Operand, other: Operand) -> Expression:
    return Expression("select", width_of(chosen, other), (condition, chosen, other))


def cast(name: str, value: Expression, width: int) -> Expression:
    return Expression(name, width, (value,))


def parameters(width: int) -> tuple[Expression, Expression, Expression]:
    return Expression(f"x{width}", width), Expression(f"y{width}", width), Expression(f"z{width}", width)


def both_ways(name: str, left: Operand, right: Operand) -> Iterator[Expression]:
    yield apply(name, left, right)
    if name.startswith("sub"):
        yield apply(name, right, left)


def single_operations() -> Iterator[Expression]:
    x, y, _ = parameters(32)
    p, q, _ = parameters(1)
    for name in CORE + DIVISIONS + EXTREMES + PREDICATES + FLAGGED:
        yield apply(name, x, x)
        for constant in (0, 1, -1, 8, -(2**31), 2**31 - 1):
            yield apply(name, x, constant)
            yield apply(name, constant, x)
    operands: tuple[Operand, ...] = (p, 0, -1)
    for name, operand in product(ARITHMETIC + LOGIC + PREDICATES, operands):
        yield apply(name, p, operand)
    yield from (select(p, x, x), select(p, 1, 0), select(p, -1, 0))
    truths: tuple[Operand, ...] = (p, q, 0, -1)
    yield from (Expression("select", 1, (p, a, b)) for a, b in product(truths, truths))
    for name in DIVISIONS + ["ashr"]:
        yield apply(name, apply("lshr", x, 1), 8)
    yield from (apply(name, x, apply("shl", 1, y)) for name in ("mul", "udiv", "urem"))


def pairs_of_operations() -> Iterator[Expression]:
    x, y, _ = parameters(32)
    constants = [(3, 3), (12, 5), (5, 12), (-1, -1), (-1, 1), (12, 0)]
    for inner, outer in product(CORE + FLAGGED, CORE + STRICT + ["sle", "sge", "sdiv", "udiv"]):
        # Proofs about products and quotients with other constants seldom end.
        is_hard = any(name.startswith(("mul", "sdiv", "udiv")) for name in (inner, outer))
        for first, second in [(8, 4), (4, 8), (12, 0)] if is_hard else constants:
            yield from (each for value in both_ways(inner, x, first) for each in both_ways(outer, value, second))
    for inner, outer in product(CORE + FLAGGED + EXTREMES, CORE + PREDICATES + EXTREMES):
        for other in (x, y, 0):
            yield from both_ways(outer, apply(inner, x, y), other)
    yield from (apply(outer, apply("add", x, x), 6) for outer in ARITHMETIC + SHIFTS)
    for outer, other in product(ARITHMETIC + LOGIC + ["eq", "ne"], (x, y)):
        yield from both_ways(outer, apply("sub", 0, x), other)
        yield from both_ways(outer, apply("xor", x, -1), other)


def shared_operands() -> Iterator[Expression]:
    x, y, z = parameters(32)
    for inner, outer in product(ARITHMETIC + LOGIC + SHIFTS, ["add", "sub", *LOGIC, "eq", "ne"]):
        yield apply(outer, apply(inner, x, z), apply(inner, y, z))
        yield apply(outer, apply(inner, x, 3), apply(inner, y, 3))
        yield apply(outer, apply(inner, x, 3), apply(inner, x, 12))
        yield apply(outer, apply(inner, x, -1), apply(inner, y, -1))
    for left, right, outer in product(LOGIC, LOGIC, ["add", "sub", *LOGIC]):
        yield apply(outer, apply(left, x, y), apply(right, x, y))


def triples_of_operations() -> Iterator[Expression]:
    x, y, _ = parameters(32)
    for inner, outer in product(["add", "sub"], repeat=2):
        yield from (apply(outer, apply(scale, apply(inner, x, 5), 3), 12) for scale in ("mul", "shl"))
        yield from (apply(outer, apply(middle, apply(inner, x, 5), y), 12) for middle in ("add", "sub"))


def casts() -> Iterator[Expression]:
    for narrow in (1, 8):
        x, y, _ = parameters(narrow)
        for extension in EXTENSIONS:
            wide_x, wide_y = cast(extension, x, 32), cast(extension, y, 32)
            yield from (cast(name, wide_x, 64) for name in EXTENSIONS)
            yield from (cast("trunc", wide_x, width) for width in (1, 8, 16))
            others: tuple[Operand, ...] = (wide_y, 0, 1, -1, 6)
            for name, other in product(CORE + PREDICATES, others):
                result = apply(name, wide_x, other)
                yield result
                if result.width > 1:
                    yield from (cast("trunc", result, narrow), apply("eq", result, 0), apply("ne", result, 0))
                    yield from (cast(name, result, 64) for name in EXTENSIONS)
            z = parameters(32)[2]
            for name, other in product(CORE, (z, apply("shl", wide_y, 3), apply("lshr", wide_y, 3))):
                yield from (cast("trunc", value, narrow) for value in both_ways(name, wide_x, other))
            for name, predicate, constant in product(["and", "or", "lshr"], ["eq", "ne"], (0, 4)):
                yield apply(predicate, apply(name, wide_x, 6 if name in LOGIC else 2), constant)
            for name in ("add nsw", "sub nsw", "mul nsw", "shl nsw"):
                yield from (cast(outer, apply(name, wide_x, 3), 64) for outer in EXTENSIONS)
            for name, width in product(SHIFTS, (8, 16)):
                yield cast("trunc", apply(name, cast(extension, parameters(16)[0], 32), 8), width)
    x, _, _ = parameters(32)
    for name in ("trunc", "trunc nuw", "trunc nsw"):
        low = cast(name, x, 16)
        yield cast("trunc", low, 8)
        for value in (low, apply("and", low, 12), apply("lshr", low, 3)):
            yield from (cast(extension, value, width) for extension, width in product(EXTENSIONS, (32, 64)))


def conditions() -> Iterator[Expression]:
    x, y, z = parameters(32)
    p, q, _ = parameters(1)
    for first, second, name in product(PREDICATES, PREDICATES, ["and", "or"]):
        yield apply(name, apply(first, x, y), apply(second, x, y))
    for first, second, name in product(STRICT, STRICT, ["and", "or"]):
        yield apply(name, apply(first, x, 3), apply(second, x, 10))
    for predicate in PREDICATES:
        test = apply(predicate, x, y)
        yield from (apply("xor", test, -1), select(test, x, y), select(test, y, x))
        yield from (select(apply(predicate, x, 0), x, other) for other in (0, apply("sub", 0, x)))
        for chosen, other in ((1, 0), (0, 1), (5, 12)):
            yield from (apply(predicate, select(p, chosen, other), constant) for constant in (0, 5, 12))
    for on, off in product((5, 0), (12, 0, 1)):
        choice = select(p, on, off)
        yield from (apply(name, choice, 3) for name in CORE)
        yield from (cast("trunc", choice, 8), cast("zext", choice, 64), cast("sext", choice, 64))
    yield from (select(apply("xor", p, -1), x, y), select(p, select(p, x, y), z), select(p, x, select(p, y, z)))
    yield from (select(p, x, select(q, x, y)), select(p, select(q, x, y), y))


def function(number: int, root: Expression) -> str:
    names: dict[Expression, str] = {}
    lines: list[str] = []

    def spell(operand: Operand, width: int) -> str:
        if isinstance(operand, int):
            return str(operand) if width > 1 else str(operand != 0).lower()
        if operand not in names:
            if operand.operands:
                text = instruction(operand)
                lines.append(f"  %v{len(lines)} = {text}")
            names[operand] = f"%v{len(lines) - 1}" if operand.operands else f"%{operand.name}"
        return names[operand]

    def instruction(value: Expression) -> str:
        width = value.width if value.name == "select" else width_of(*value.operands)
        *others, last = (spell(operand, width) for operand in value.operands)
        if not others:
            return f"{value.name} i{width} {last} to i{value.width}"
        if value.name == "select":
            return f"select i1 {others[0]}, i{width} {others[1]}, i{width} {last}"
        if value.name in EXTREMES:
            return f"call i{width} @llvm.{value.name}.i{width}(i{width} {others[0]}, i{width} {last})"
        return f"{'icmp ' * (value.name in PREDICATES)}{value.name} i{width} {others[0]}, {last}"

    result = spell(root, root.width)
    inputs = ", ".join(f"i{value.width} {name}" for value, name in names.items() if not value.operands)
    return "\n".join([f"define i{root.width} @e{number}({inputs}) {{", *lines, f"  ret i{root.width} {result}", "}\n"])


def main() -> None:
    families = (
        single_operations(),
        pairs_of_operations(),
        triples_of_operations(),
        shared_operands(),
        casts(),
        conditions(),
    )
    sys.stdout.write('source_filename = "expressions"\n')
    for number, expression in enumerate(dict.fromkeys(each for family in families for each in family)):
        sys.stdout.write(function(number, expression))


if __name__ == "__main__":
    main()
