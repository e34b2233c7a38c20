"""Huge programs of many shapes, in Bril or in LLVM IR, to show how time and memory grow."""

from collections.abc import Callable, Iterator

# Each shape with its full size.
Shapes = list[tuple[Callable[[int], str], int]]


def bril(body: Iterator[str]) -> str:
    return "@main(x: int, y: int) {\none: int = const 1;\n" + "\n".join(body) + "\n.end: print x y;\n}\n"


def straight(size: int) -> str:
    steps = ["x: int = mul x y;", "y: int = add y x;", "z: int = mul y x;", "x: int = sub x z;", "z: int = id one;"]
    return bril(steps[i % len(steps)] for i in range(size))


def diamonds(size: int) -> str:
    step = "c: bool = lt x y; br c .a{0} .b{0}; .a{0}: x: int = mul x y; jmp .j{0}; .b{0}: y: int = add y x; .j{0}:"
    return bril(step.format(i) for i in range(size))


def exits(size: int) -> str:
    return bril(f"c: bool = eq x y; br c .end .a{i}; .a{i}: x: int = mul x y;" for i in range(size))


def nested_conditions(size: int) -> str:
    opening = [f"c: bool = lt x y; br c .a{i} .j{i}; .a{i}: x: int = mul x y;" for i in range(size)]
    return bril(iter(opening + [f".j{i}: y: int = add y x;" for i in reversed(range(size))]))


def loops(size: int) -> str:
    step = ".t{0}: c: bool = lt x y; br c .b{0} .e{0}; .b{0}: z: int = mul y y; x: int = add x z; jmp .t{0}; .e{0}:"
    return bril(step.format(i) + " y: int = add y x;" for i in range(size))


def nested_loops(size: int) -> str:
    closing = [f"c: bool = lt x y; br c .t{i} .e{i}; .e{i}: y: int = add y x;" for i in reversed(range(size))]
    return bril(iter([f".t{i}: x: int = mul x y;" for i in range(size)] + closing))


def counters(size: int) -> str:
    """Each loop of a nest has a counter, which is live through all the loops inside."""
    opening = [f"i{i}: int = const 0; .t{i}:" for i in range(size)]
    step = "i{0}: int = add i{0} one; c: bool = lt i{0} y; br c .t{0} .e{0}; .e{0}:"
    return bril(iter([*opening, "x: int = mul x y;", *map(step.format, reversed(range(size)))]))


def entries(size: int) -> str:
    """One cycle can be entered at each of its blocks."""
    tests = [f"x: int = add x one; c: bool = lt x y; br c .t{i} .e{i}; .e{i}:" for i in range(size)]
    step = ".t{0}: x: int = mul x y; c: bool = lt x y; br c .t{1} .u{0}; .u{0}:"
    return bril(iter(tests + [step.format(i, max(i - 1, 0)) for i in range(size)]))


def ladder(size: int) -> str:
    """Each test enters a chain one step further on, so the dominance frontiers are quadratic in size."""
    tests = [f"x: int = add x y; c: bool = lt x y; br c .t{i} .e{i}; .e{i}:" for i in range(size)]
    return bril(iter(tests + [f".t{i}: x: int = mul x y;" for i in range(size)]))


def calls(size: int) -> str:
    step = "@f{}(x: int): int {{ print x; y: int = mul x x; z: int = call @f{} y; z: int = sub z x; ret z; }}\n"
    chain = "".join(step.format(i, i + 1) for i in range(size))
    return chain + f"@f{size}(x: int): int {{ ret x; }}\n" + bril(iter(["x: int = call @f0 y;"]))


def slots(size: int) -> str:
    """What a front end makes of many variables."""
    lines = [f"%s{i} = alloca i64\nstore i64 %x, ptr %s{i}" for i in range(size // 8 + 1)]
    for i in range(size // 8):
        lines.append(f"%a{i} = load i64, ptr %s{i}\n%p{i} = getelementptr i64, ptr %p, i64 %a{i}")
        lines.append(f"%b{i} = load i64, ptr %p{i}\nstore i64 %b{i}, ptr %s{i + 1}")
        lines.append(f"store i64 %b{i}, ptr %p\n%c{i} = load i64, ptr %p")
    return "define void @f(i64 %x, ptr %p) {\n" + "\n".join(lines) + "\nret void }\n"


def switch(size: int) -> str:
    """A third of the cases are empty, a third set a variable, and a third fall into the next."""
    lines = ["declare void @use(i32)", "define i32 @f(i32 %x) {", "%r = alloca i32", "store i32 0, ptr %r"]
    lines += ["switch i32 %x, label %end [", *(f"i32 {i}, label %c{i}" for i in range(size)), "]"]
    arms = ["br label %end", "store i32 {0}, ptr %r\nbr label %end", "call void @use(i32 {0})\nbr label %c{1}"]
    lines += [f"c{i}: " + arms[i % 3].format(i, i + 1) for i in range(size)]
    return "\n".join([*lines, f"c{size}: br label %end", "end: %v = load i32, ptr %r", "ret i32 %v }"])


def chain(size: int) -> str:
    """Each value is made from the last."""
    steps = [f"%v{i + 1} = {['mul', 'xor', 'add'][i % 3]} i32 %v{i}, {['%y', 2 * i + 3][i % 2]}" for i in range(size)]
    return "\n".join(["define i32 @f(i32 %v0, i32 %y) {", *steps, f"ret i32 %v{size} }}"])


def crowded(size: int) -> str:
    """A hundred values are live across each call."""
    lines = ["declare i64 @next(i64)", "define void @f(i64 %x) {"]
    lines += [f"%v{i} = call i64 @next(i64 {f'%v{i - 100}' if i >= 100 else '%x'})" for i in range(size)]
    return "\n".join([*lines, "ret void }"])


SHAPES: Shapes = [
    (straight, 1_000_000),
    (slots, 1_000_000),
    (switch, 10_000),
    *((shape, 100_000) for shape in [ladder, counters, entries]),
    *((shape, 100_000) for shape in [chain, crowded, diamonds, exits, nested_conditions, loops, nested_loops, calls]),
]
