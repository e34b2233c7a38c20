"""Random Cranelift functions that are made of instances of ISLE patterns.

The conditions of a rule are not read. Constants are drawn from a few related numbers, so that some instances meet
the conditions and others just miss them.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

WIDTHS = [8, 16, 32, 64]
COMPARISONS = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]
DIVISIONS = ["udiv", "sdiv", "urem", "srem"]
CASTS = ["uextend", "sextend", "ireduce", "bmask"]
PARAMETERS = WIDTHS * 2

Tree = str | list["Tree"]


@dataclass(frozen=True)
class Pattern:
    """The left side of the rule that begins on `line`, and the widths that its guards name, by type variable."""

    line: int
    tree: Tree
    widths: list[dict[str, int]]


def parse(tokens: list[str]) -> Tree:
    """Takes a term from the end of `tokens`. `name @ term` becomes ["@", name, term]."""
    token = tokens.pop()
    if token != "(":
        return [tokens.pop(), token, parse(tokens)] if tokens[-1] == "@" else token
    items = []
    while tokens[-1] != ")":
        items.append(parse(tokens))
    tokens.pop()
    return items


def patterns(isle: str, first_line: int) -> list[Pattern]:
    found = []
    for rule in re.finditer(r"^\(rule \(simplify\w* (.*)((?:\n .*)*)", isle, re.MULTILINE):
        widths = [{name: int(bits) for bits, name in re.findall(r"\(if-let \$I(\d+) (\w+)\)", rule[2])}]
        if table := re.search(r"\(if-let true \((\w+) ([\w ]+)\)", rule[2]):
            rows = re.findall(rf"\({table[1]} (\$[^)]*)\) true", isle)
            widths = [dict(zip(table[2].split(), map(int, re.findall(r"\d+", row)), strict=True)) for row in rows]
        tree = parse(re.findall(r"[()]|[^\s()]+", rule[1])[::-1])
        found.append(Pattern(isle.count("\n", 0, rule.start()) + first_line, tree, widths))
    return found


def related_numbers(rng: random.Random, width: int) -> list[int]:
    """A mask, a shift amount and a random number, and what is near them."""
    amount, other = rng.randrange(1, width), rng.choice([rng.randrange(width), rng.getrandbits(width)])
    seeds = [amount, width - amount, 1 << amount, (1 << width) - 1 >> amount, other, other << amount, 1 << width - 1, 0]
    chosen = rng.sample(seeds, 2)
    return [amount, *chosen, *(rng.choice([~it, -it, it + 1, it - 1]) for it in chosen)]


class IllTyped(Exception):
    pass


class Function:
    """A function under construction. Each instance adds to a checksum, which is the result."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.lines: list[str] = []
        self.widths: dict[str, int] = {}
        self.blocks = 0
        # The values whose definitions dominate the end of the text.
        self.scope: list[str] = []
        self.checksum = ""

    def value(self, width: int) -> str:
        name = f"v{len(self.widths)}"
        self.widths[name] = width
        return name

    def emit(self, width: int, text: str) -> str:
        name = self.value(width)
        self.lines.append(f"  {name} = {text}")
        return name

    def constant(self, width: int, number: int) -> str:
        return self.emit(width, f"iconst.i{width} {number % 2**width:#x}")

    def pick(self, width: int, rng: random.Random | None = None) -> str:
        return (rng or self.rng).choice([name for name in self.scope if self.widths[name] == width])

    def new_block(self) -> str:
        self.blocks += 1
        return f"block{self.blocks - 1}"

    def begin(self, block: str, widths: Sequence[int]) -> list[str]:
        """Starts a block whose parameters are the checksum and values of these widths."""
        self.checksum, *names = parameters = [self.value(width) for width in [64, *widths]]
        self.lines.append(f"{block}({', '.join(f'{name}: i{self.widths[name]}' for name in parameters)}):")
        self.scope += names
        return names

    def call(self, block: str, *values: str) -> str:
        return f"{block}({', '.join([self.checksum, *values])})"

    def instance(self, pattern: Pattern, seed: int) -> None:
        """One seed gives the same constants, and often the same operands, so that blocks have code in common."""
        rng, start = random.Random(seed), len(self.lines)
        try:
            root = Instance(self, pattern, rng).build(pattern.tree, None)
        except IllTyped:
            del self.lines[start:]
            return
        self.scope.append(root)
        wide = root if self.widths[root] == 64 else self.emit(64, f"uextend.i64 {root}")
        turned = self.emit(64, f"rotl {self.checksum}, {self.constant(64, 7)}")
        self.checksum = self.emit(64, f"iadd {turned}, {wide}")


class Instance:
    """The choices of types, constants and operands for one pattern."""

    def __init__(self, function: Function, pattern: Pattern, rng: random.Random) -> None:
        self.function, self.rng = function, rng
        # One instance in eight ignores the guards on types, which must then hold it back.
        self.types = dict(rng.choice(pattern.widths)) if rng.randrange(8) else {}
        self.values: dict[str, str] = {}
        self.numbers: dict[str, int] = {}
        self.pool: list[int] = []

    def width(self, ty: Tree) -> int:
        assert isinstance(ty, str)
        return int(ty[2:]) if ty.startswith("$I") else self.types.setdefault(ty, self.rng.choice(WIDTHS))

    def build(self, tree: Tree, implied: int | None) -> str:
        """The value of `tree`, to which its user gives the width `implied`, if any."""
        function = self.function
        match tree:
            case str(name) if name in self.values:
                return self.values[name]
            case str(name) if implied:
                return self.values.setdefault(name, function.pick(implied, self.rng))
            case ["@", str(name), ["value_type", ty]]:
                return self.build(name, self.width(ty))
            case ["@", str(name), term]:
                self.values[name] = self.build(term, implied)
                return self.values[name]
            case ["iconst_s", ty, str(number)]:
                return function.constant(self.width(ty), int(number))
            case ["iconst", ty, str(name)]:
                self.pool = self.pool or related_numbers(self.rng, self.width(ty))
                return function.constant(self.width(ty), self.numbers.setdefault(name, self.rng.choice(self.pool)))
            case [str(op), left, right] if op in DIVISIONS:
                dividend = self.build(left, None)
                width = function.widths[dividend]
                return function.emit(width, f"{op} {dividend}, {self.build(right, width)}")
            case [str(op), ty, operand] if op in CASTS:
                width, value = self.width(ty), self.build(operand, None)
                change = width - function.widths[value]
                if op != "bmask" and (change >= 0 if op == "ireduce" else change <= 0):
                    raise IllTyped
                return function.emit(width, f"{op}.i{width} {value}")
            case [str(op), ty, *operands]:
                width = self.width(ty)
                values = ", ".join(self.build(operand, width) for operand in operands)
                if op in COMPARISONS:
                    return function.emit(8, f"icmp {op} {values}")
                return function.emit(width, f"{op} {values}")
        raise ValueError(f"cannot make an instance of {tree}")


def function(seed: int, chosen: Sequence[Pattern]) -> str:
    """A diamond and a loop, each of whose blocks holds instances of the chosen patterns."""
    rng = random.Random(seed)
    f = Function(rng)
    instances = [(pattern, rng.getrandbits(32)) for pattern in chosen]

    def fill() -> None:
        for instance in rng.sample(instances, min(3, len(instances))):
            f.instance(*instance)

    def some_values() -> list[str]:
        return [f.pick(width) for width in WIDTHS]

    def diamond() -> None:
        left, right, join = f.new_block(), f.new_block(), f.new_block()
        test = f.emit(8, f"icmp ult {f.pick(32)}, {f.pick(32)}")
        f.lines.append(f"  brif {test}, {f.call(left, *some_values())}, {f.call(right, *some_values())}")
        outer = len(f.scope)
        for block in (left, right):
            f.begin(block, WIDTHS)
            fill()
            f.lines.append(f"  jump {f.call(join, *some_values())}")
            del f.scope[outer:]
        f.begin(join, WIDTHS)

    def loop() -> None:
        body, after = f.new_block(), f.new_block()
        f.lines.append(f"  jump {f.call(body, f.constant(8, 2), *some_values())}")
        counter, *_ = f.begin(body, [8, *WIDTHS])
        fill()
        left = f.emit(8, f"isub {counter}, {f.constant(8, 1)}")
        f.lines.append(f"  brif {left}, {f.call(body, left, *some_values())}, {f.call(after)}")
        f.begin(after, [])

    f.begin(f.new_block(), PARAMETERS)
    for region in rng.sample([diamond, loop], 2):
        fill()
        region()
    fill()
    signature = ", ".join(f"i{width}" for width in [64, *PARAMETERS])
    return "\n".join([f"function %seed{seed}({signature}) -> i64 {{", *f.lines, f"  return {f.checksum}", "}\n"])
