"""Random LLVM functions with loops, aliasing memory, atomics, metadata and call attributes.

A function is of one of two kinds. A *defined* one has no poison, no undefined behaviour and only true promises, so
running it gives one right answer. Any other makes promises at random and is for Alive2, so it has nothing that
Alive2 lacks: no atomics, `noalias` or type-based alias metadata, and no call whose effects only the callee's body shows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

# The bytes that may be accessed through each pointer parameter, global and stack slot.
OBJECT_SIZE = 16
WIDTHS = [8, 8, 16]
MAX_DEPTH = 2
MAX_TRIPS = 3

HEADER = f"""target triple = "x86_64-unknown-linux-gnu"
%S = type {{ i8, i16 }}
@g = global [{OBJECT_SIZE} x i8] zeroinitializer, align 8
@k = constant [{OBJECT_SIZE} x i8] c"0123456789abcdef", align 8
!0 = !{{}}
!1 = !{{i8 0, i8 100}}
!2 = !{{i8 -3, i8 5, i8 64, i8 70}}
!3 = !{{!"branch_weights", i32 1, i32 2000}}
!4 = !{{!"root"}}
!5 = !{{!"char", !4, i64 0}}
!6 = !{{!5, !5, i64 0}}
"""
# In a defined module these have bodies, and each call states what it likes of their true effects.
EFFECTS = {"pure": "memory(none)", "reads": "memory(argmem: read)", "writes": "memory(readwrite)"}
DECLARATIONS = "".join(f"declare i8 @{name}(i8, ptr)\n" for name in EFFECTS)
DEFINITIONS = """
define i8 @pure(i8 %x, ptr %p) { %v = mul i8 %x, 37  ret i8 %v }
define i8 @reads(i8 %x, ptr %p) noinline { %m = load i8, ptr %p  %v = sub i8 %m, %x  ret i8 %v }
define i8 @writes(i8 %x, ptr %p) { %m = load i8, ptr %p  store i8 %x, ptr @g  store i8 %x, ptr %p  ret i8 %m }
"""
FLAGS = {"add": "nuw nsw", "sub": "nuw nsw", "mul": "nuw nsw", "or": "disjoint", "and": "", "xor": ""}


@dataclass(frozen=True)
class Pointer:
    """An address, with how many bytes after it may be accessed."""

    name: str
    room: int
    is_writable: bool


@dataclass
class Scope:
    """What dominates the point that is being written."""

    bytes: list[str]
    pointers: list[Pointer]
    # Each writes an earlier instruction again, with new promises, for value numbering to merge.
    twins: list[Callable[[], str]] = field(default_factory=list)

    def copy(self) -> "Scope":
        return Scope(self.bytes.copy(), self.pointers.copy(), self.twins.copy())


class Writer:
    """Writes the body of one function."""

    def __init__(self, random: Random, is_defined: bool) -> None:
        self.random, self.is_defined = random, is_defined
        self.lines: list[str] = ["entry:"]
        self.count, self.block = 0, "entry"
        objects = {"%p": True, "%q": True, "@g": True, "%r": False, "@k": False}
        self.scope = Scope(["%x", "%y"], [Pointer(name, OBJECT_SIZE, writable) for name, writable in objects.items()])

    def fresh(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def value(self, text: str) -> str:
        name = f"%{self.fresh()}"
        self.lines.append(f"  {name} = {text}")
        return name

    def emit(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def start(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block

    def maybe(self, *texts: str) -> str:
        return "".join(text for text in texts if self.random.random() < 0.25)

    def promise(self, *texts: str) -> str:
        """Some of these, which need not be true."""
        return "" if self.is_defined else self.maybe(*texts)

    def byte(self) -> str:
        if self.random.random() < 0.15:
            return self.random.choice(["0", "1", "-1", "7", "-128", *([] if self.is_defined else ["undef", "poison"])])
        return self.random.choice(self.scope.bytes[-self.random.choice([2, 4, 20]) :])

    def pointer(self, size: int = 1, *, to_write: bool = False) -> Pointer:
        fits = [it for it in self.scope.pointers if it.room >= size and (it.is_writable or not to_write)]
        return self.random.choice(fits[-self.random.choice([2, 4, 20]) :])

    def condition(self) -> str:
        return self.value(f"icmp {self.random.choice(['eq', 'ne', 'ult', 'slt'])} i8 {self.byte()}, {self.byte()}")

    def repeatable(self, write: Callable[[], str]) -> None:
        self.scope.twins.append(write)
        self.scope.bytes.append(write())

    def operation(self) -> Callable[[str], str]:
        """Chooses an operation and its second operand. The result applies it to a first."""
        other, op = self.byte(), self.random.choice([*FLAGS, "freeze", "freeze", "umin", "sadd.sat", "udiv"])

        def apply(first: str) -> str:
            if op == "freeze":
                return self.value(f"freeze i8 {first}")
            if op == "udiv":
                divisor = self.value(f"or i8 {other}, 1") if self.is_defined else other
                return self.value(f"udiv {self.promise('exact ')}i8 {first}, {divisor}")
            if op in FLAGS:
                flags = self.promise(*(f"{flag} " for flag in FLAGS[op].split()))
                return self.value(f"{op} {flags}i8 {first}, {other}")
            return self.value(f"call {self.byte_attributes()}i8 @llvm.{op}.i8({self.argument(first)}, i8 {other})")

        return apply

    def byte_attributes(self) -> str:
        return self.maybe("noundef ") if self.is_defined else self.promise("noundef ", "range(i8 0, 100) ")

    def argument(self, byte: str) -> str:
        return f"i8 {self.byte_attributes()}{byte}"

    def arithmetic(self) -> None:
        apply, first = self.operation(), self.byte()
        self.repeatable(lambda: apply(first))

    def twin(self) -> None:
        if self.scope.twins:
            self.scope.bytes.append(self.random.choice(self.scope.twins)())

    def address(self) -> None:
        base, other = self.pointer(OBJECT_SIZE), self.pointer()
        gep, room, is_writable = f"getelementptr {self.maybe('inbounds ', 'nuw ')}", base.room, base.is_writable
        match self.random.randrange(5 if self.is_defined else 4):
            case 0:
                offset = self.random.randrange(4)
                name, room = self.value(f"{gep}i8, ptr {base.name}, i64 {offset}"), room - offset
            case 1 | 2 as step:
                index = self.value(f"add {self.maybe('nsw ')}i8 {self.value(f'and i8 {self.byte()}, 1')}, {step - 1}")
                wide = self.value(f"sext i8 {index} to i64")
                name, room = self.value(f"{gep}%S, ptr {base.name}, i64 {wide}, i32 1"), room - 10
            case 3:
                name = self.value(f"select i1 {self.condition()}, ptr {base.name}, ptr {other.name}")
                room, is_writable = min(room, other.room), is_writable and other.is_writable
            case _:
                name = self.value(f"inttoptr i64 {self.value(f'ptrtoint ptr {base.name} to i64')} to ptr")
        self.scope.pointers.append(Pointer(name, room, is_writable))

    def access_metadata(self) -> str:
        return self.maybe(", !tbaa !6") if self.is_defined else ""

    def load(self) -> None:
        width = self.random.choice(WIDTHS)
        source = self.pointer(width // 8).name

        def write() -> str:
            ranges = self.promise(f", !range !{self.random.choice([1, 2])}") if width == 8 else ""
            invariant = self.maybe(", !invariant.load !0") if source == "@k" else ""
            metadata = ranges + invariant + self.maybe(", !noundef !0") + self.access_metadata()
            loaded = self.value(f"load i{width}, ptr {source}, align 1{metadata}")
            return loaded if width == 8 else self.value(f"trunc i16 {self.value(f'lshr i16 {loaded}, 4')} to i8")

        self.repeatable(write)

    def store(self) -> None:
        width, stored = self.random.choice(WIDTHS), self.byte()
        stored = stored if width == 8 else self.value(f"sext i8 {stored} to i16")
        target = self.pointer(width // 8, to_write=True).name
        self.emit(f"store i{width} {stored}, ptr {target}, align 1{self.access_metadata()}")

    def call(self) -> None:
        callee = self.random.choice(list(EFFECTS))
        byte, pointer = self.byte(), self.pointer(to_write=callee == "writes").name

        def write() -> str:
            effects = EFFECTS[callee] if self.random.random() < 0.7 else ""
            returns = self.random.choice(["", " nounwind", " nounwind willreturn", " nounwind willreturn"])
            single = self.maybe(" convergent", " noduplicate") if self.is_defined else ""
            promises = self.maybe("nonnull ", "noundef ") + self.promise("align 2 ", "dereferenceable(4) ")
            arguments = f"{self.argument(byte)}, ptr {promises}{pointer}"
            return self.value(f"call {self.byte_attributes()}i8 @{callee}({arguments}) {effects}{returns}{single}")

        self.repeatable(write)

    def copy(self) -> None:
        target, source = self.pointer(2, to_write=True).name, self.pointer(2).name
        self.emit(f"call void @llvm.memmove.p0.p0.i64(ptr {target}, ptr {source}, i64 2, i1 false)")

    def atomic(self) -> None:
        at, byte = f"ptr {self.pointer(to_write=True).name}", f"i8 {self.byte()}"
        match self.random.randrange(6):
            case 0:
                self.repeatable(lambda: self.value(f"load atomic i8, {at} acquire, align 1"))
            case 1:
                self.emit(f"store atomic {byte}, {at} {self.random.choice(['unordered', 'seq_cst'])}, align 1")
            case 2:
                op = self.random.choice(["xchg", "add", "nand", "umax", "min"])
                self.repeatable(lambda: self.value(f"atomicrmw {op} {at}, {byte} monotonic"))
            case 3:
                pair = self.value(f"cmpxchg {at}, {byte}, i8 {self.byte()} seq_cst monotonic")
                self.scope.bytes.append(self.value(f"extractvalue {{ i8, i1 }} {pair}, 0"))
            case 4:
                self.repeatable(lambda: self.value(f"load volatile i8, {at}"))
            case _:
                self.emit("fence acq_rel")

    def branch(self, depth: int) -> None:
        """Two arms that end in the same operation, each on its own operand, in the arm or before the branch."""
        outer, apply, (yes, no, join) = self.scope, self.operation(), (self.fresh() for _ in range(3))
        early = [apply(self.byte()) if self.random.random() < 0.3 else None for _ in range(2)]
        self.emit(f"br i1 {self.condition()}, label %{yes}, label %{no}{self.maybe(', !prof !3')}")
        edges = []
        for arm, given in zip([yes, no], early, strict=True):
            self.scope = outer.copy()
            self.start(arm)
            self.statements(self.random.randrange(3), depth + 1)
            result = given or (apply(self.byte()) if self.random.random() < 0.7 else self.byte())
            edges.append((result, self.pointer(), self.block))
            self.emit(f"br label %{join}")
        self.scope = outer
        self.start(join)
        outer.bytes.append(self.value("phi i8 " + ", ".join(f"[ {byte}, %{block} ]" for byte, _, block in edges)))
        merged = self.value("phi ptr " + ", ".join(f"[ {it.name}, %{block} ]" for _, it, block in edges))
        pointers = [pointer for _, pointer, _ in edges]
        outer.pointers.append(Pointer(merged, min(it.room for it in pointers), all(it.is_writable for it in pointers)))

    def loop(self, depth: int) -> None:
        """A counted loop that tests at its top or its bottom, and carries a value and the one before it."""
        apply, (header, body, done) = self.operation(), (self.fresh() for _ in range(3))
        first, invariant = apply(self.byte()), apply(self.byte()) if self.random.random() < 0.4 else None
        trips = self.value(f"and i8 {self.byte()}, {MAX_TRIPS - 1}") if self.maybe("varies") else str(MAX_TRIPS - 1)
        counter, carried, previous = (f"%{self.fresh()}" for _ in range(3))
        entry, tests_at_top = self.block, self.random.random() < 0.5
        self.emit(f"br label %{header}")
        self.start(header)
        place = len(self.lines)
        self.scope.bytes += [counter, previous, carried]
        self.statements(self.random.randrange(2 if tests_at_top else 5), depth + 1)
        outer = self.scope.copy()
        if tests_at_top:
            self.emit(f"br i1 {self.value(f'icmp ult i8 {counter}, {trips}')}, label %{body}, label %{done}")
            self.start(body)
            self.statements(self.random.randrange(1, 4), depth + 1)
        following, step = invariant or apply(self.byte()), self.value(f"add nuw i8 {counter}, 1")
        if tests_at_top:
            self.emit(f"br label %{header}")
        else:
            self.emit(f"br i1 {self.value(f'icmp ult i8 {counter}, {trips}')}, label %{header}, label %{done}")
        phis = [(counter, "0", step), (carried, first, following), (previous, "0", carried)]
        self.lines[place:place] = [f"  {it} = phi i8 [ {a}, %{entry} ], [ {b}, %{self.block} ]" for it, a, b in phis]
        self.scope = outer
        self.start(done)
        self.scope.bytes.append(self.value(f"xor i8 {carried}, {previous}"))

    def statements(self, count: int, depth: int) -> None:
        kinds = 3 * [self.arithmetic, self.twin, self.load, self.store] + 2 * [self.address, self.call] + [self.copy]
        kinds += 2 * [self.atomic] if self.is_defined else []
        kinds += 2 * [lambda: self.branch(depth), lambda: self.loop(depth)] if depth < MAX_DEPTH else []
        for _ in range(count):
            self.random.choice(kinds)()

    def slots(self) -> None:
        """A stack slot of one byte, which can become a value, and at times a larger one."""
        self.scope.pointers.append(Pointer(self.value("alloca i8"), 1, True))
        self.emit(f"store i8 %x, ptr {self.scope.pointers[-1].name}")
        if self.maybe("large"):
            slot = self.value(f"alloca [{OBJECT_SIZE} x i8], align 8")
            self.emit(f"call void @llvm.lifetime.start.p0(ptr {slot})")
            if self.is_defined:
                self.emit(f"call void @llvm.memset.p0.i64(ptr {slot}, i8 %y, i64 {OBJECT_SIZE}, i1 false)")
            self.scope.pointers.append(Pointer(slot, OBJECT_SIZE, True))
        self.random.shuffle(self.scope.pointers)


def function(name: str, seed: int, *, is_defined: bool) -> str:
    """The function of this seed. It needs `HEADER`, and `DEFINITIONS` if it is defined or else `DECLARATIONS`."""
    writer = Writer(Random(seed), is_defined)
    writer.slots()
    # Alive2 decides only small functions, and so meets only one level of nesting.
    writer.statements(*((24, 0) if is_defined else (6, MAX_DEPTH - 1)))
    result = "0"
    for byte in writer.scope.bytes[-(12 if is_defined else 3) :]:
        result = writer.value(f"{writer.random.choice(['add', 'xor'])} i8 {result}, {byte}")
    parameters = f"i8 %x, i8 %y, ptr %p, ptr %q, ptr {'noalias readonly ' if is_defined else ''}%r"
    return "\n".join([f"define i8 @{name}({parameters}) {{", *writer.lines, f"  ret i8 {result}", "}\n"])
