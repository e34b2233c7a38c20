"""Huge LLVM functions that give the rewriter work, to show how its time and memory grow."""

from tooling.generate.shapes import Shapes


def function(*lines: str) -> str:
    return "\n".join(["define i32 @f(i32 %v0, i32 %y) {", *lines, "}\n"])


def chain(size: int) -> str:
    """Additions that all fold into one."""
    return function(*(f"%v{n + 1} = add nsw i32 %v{n}, {n % 7}" for n in range(size)), f"ret i32 %v{size}")


def mixed(size: int) -> str:
    """One block, of which about half can go."""
    step = "%a{0} = trunc i32 %v{0} to i8\n%b{0} = zext i8 %a{0} to i32\n%c{0} = and i32 %b{0}, 255\n"
    step += "%d{0} = mul i32 %c{0}, %y\n%v{1} = xor i32 %d{0}, %v{0}"
    return function(*(step.format(n, n + 1) for n in range(size // 5)), f"ret i32 %v{size // 5}")


def switch(size: int) -> str:
    lines = ["switch i32 %v0, label %other [", *(f"i32 {n}, label %c{n}" for n in range(size)), "]"]
    lines += ["other: br label %end"]
    lines += [f"c{n}: %a{n} = mul i32 %v0, 3\n%b{n} = add i32 %a{n}, %y\nbr label %end" for n in range(size)]
    incoming = "".join(f", [%b{n}, %c{n}]" for n in range(size))
    return function(*lines, f"end: %r = phi i32 [0, %other]{incoming}", "ret i32 %r")


def nest(size: int) -> str:
    """Tests of one value, each under the last."""
    step = "b{0}: %t{0} = icmp ne i32 %v0, {2}\n%v{1} = xor i32 %v{0}, %y\nbr i1 %t{0}, label %b{1}, label %out"
    steps = (step.format(n, n + 1, n * 3) for n in range(size))
    return function("br label %b0", *steps, f"b{size}: ret i32 %v{size}", "out: ret i32 0")


def loops(size: int) -> str:
    """Loops in a row, each starting where the last ended."""
    step = "b{1}: %i{1} = phi i32 [%v{0}, %b{0}], [%v{1}, %b{1}]\n%m{1} = and i32 %i{1}, 1023\n"
    step += "%v{1} = add nuw i32 %m{1}, 1\n%t{1} = icmp ult i32 %v{1}, %y\nbr i1 %t{1}, label %b{1}, label %b{2}"
    steps = (step.format(n, n + 1, n + 2) for n in range(size))
    return function("br label %b0", "b0: br label %b1", *steps, f"b{size + 1}: ret i32 %v{size}")


SHAPES: Shapes = [(chain, 100_000), (mixed, 1_000_000), (switch, 10_000), (nest, 10_000), (loops, 10_000)]
