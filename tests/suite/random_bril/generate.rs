//! Random Bril programs that end, and use memory rightly. Only division and `int2char` may fail.
//!
//! Few variables and few constants make twins, copies and decided branches common. Jumps go forward, also into the
//! middle of loops, which makes those irreducible.

use fastrand::Rng;

/// The parameters of every function but for its pointer. `depth` bounds recursion.
const PARAMS: &str = "depth: int, i0: int, i1: int, b0: bool";
const INTS: [i64; 14] = [0, 0, 1, 1, 2, 3, -1, -2, 5, 8, 100, 1 << 32, i64::MAX, i64::MIN];
const FLOATS: [&str; 8] = ["0", "-0.0", "1", "0.5", "-3", "0.1", "1e300", "1e-310"];
/// The most trips of a loop, and the items behind every pointer variable.
const SPAN: usize = 4;

/// What a function may do, so that some are pure.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Power {
    Computes,
    Reads,
    Writes,
    Prints,
}

struct Writer<'a> {
    rng: &'a mut Rng,
    lines: Vec<String>,
    /// The power of each function so far. The last is this one.
    powers: &'a [Power],
    is_main: bool,
    owns_memory: bool,
    names: usize,
    /// The counters of the loops around this point.
    counters: Vec<String>,
    all_counters: Vec<String>,
    /// Labels that are jumped to, and not yet placed.
    ahead: Vec<String>,
    calls_left: usize,
}

macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.lines.push(line);
    }};
}

/// Arguments for the `@main` of any [`program`].
pub fn arguments(rng: &mut Rng) -> [String; 4] {
    let mut int = || if rng.bool() { rng.i64(-4..9) } else { INTS[rng.usize(..INTS.len())] }.to_string();
    ["2".to_owned(), int(), int(), rng.bool().to_string()]
}

pub fn program(rng: &mut Rng) -> String {
    let (count, mut powers, mut text) = (rng.usize(..4), Vec::new(), String::new());
    for number in 0..=count {
        let is_main = number == count;
        let power = [Power::Computes, Power::Reads, Power::Writes, Power::Prints][rng.usize(..4)];
        powers.push(if is_main { Power::Prints } else { power });
        let owns_memory = is_main || power >= Power::Writes && rng.bool();
        let (lines, counters, all_counters, ahead) = Default::default();
        let powers = &powers;
        let writer =
            Writer { rng, lines, powers, is_main, owns_memory, names: 0, counters, all_counters, ahead, calls_left: 3 };
        text += &writer.function();
    }
    text
}

impl Writer<'_> {
    fn function(mut self) -> String {
        let own = self.powers.len() - 1;
        let head =
            if self.is_main { format!("@main({PARAMS})") } else { format!("@f{own}({PARAMS}, p0: ptr<int>): int") };
        self.prologue();
        let start = self.lines.len();
        let size = self.rng.usize(1..14);
        self.statements(size, 3);
        self.ahead.drain(..).for_each(|label| self.lines.push(format!("{label}:")));
        self.leave();
        self.lines.splice(start..start, self.all_counters.iter().map(|name| format!("{name}: int = const 0;")));
        format!("{head} {{\n{}\n}}\n", self.lines.join("\n"))
    }

    fn prologue(&mut self) {
        emit!(self, "zero: int = const 0; one: int = const 1; b1: bool = lt i0 i1; c0: char = const 'a';");
        emit!(self, "i2: int = const {}; i3: int = id i0; b2: bool = const {};", self.literal(), self.rng.bool());
        emit!(self, "f0: float = const 1.5; f1: float = const {}; c1: char = const 'é';", self.pick(&FLOATS));
        let unset = "maybe: int = undef; somewhere: ptr<int> = undef;";
        emit!(self, "is_set: bool = const false; jmp {}; .undef: {unset} .unset:", self.pick(&[".undef", ".unset"]));
        if self.owns_memory {
            emit!(self, "size: int = const {}; own: ptr<int> = alloc size; p1: ptr<int> = id own;", 2 * SPAN);
            for _ in 0..2 * SPAN {
                emit!(self, "store p1 {}; p1: ptr<int> = ptradd p1 one;", self.int());
            }
            emit!(self, "cell: ptr<ptr<int>> = alloc one;");
        }
        emit!(self, "p1: ptr<int> = id {};", if self.owns_memory { "own" } else { "p0" });
        if self.is_main {
            emit!(self, "p0: ptr<int> = ptradd own one;");
        }
        if self.owns_memory {
            emit!(self, "store cell p0;");
        }
    }

    fn leave(&mut self) {
        if self.is_main {
            emit!(self, "last: int = load p0; print i0 i1 i2 b0 f0 c0 last;");
        }
        if self.owns_memory {
            emit!(self, "free own; free cell;");
        }
        emit!(self, "ret {};", if self.is_main { String::new() } else { self.int() });
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn literal(&mut self) -> i64 {
        self.pick(&INTS)
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn variable(&mut self, letter: char) -> String {
        let count = match letter {
            'i' => 4,
            'b' => 3,
            _ => 2,
        };
        format!("{letter}{}", self.rng.usize(..count))
    }

    /// An operand: a variable, a loop's counter, or a constant that this sets first.
    fn int(&mut self) -> String {
        match self.rng.u8(..8) {
            0 if !self.counters.is_empty() => self.counters[self.rng.usize(..self.counters.len())].clone(),
            1 | 2 => {
                let name = self.fresh("k");
                emit!(self, "{name}: int = const {};", self.literal());
                name
            }
            _ => self.variable('i'),
        }
    }

    /// Sets `at` to the address of an item.
    fn address(&mut self) {
        let index = match self.rng.choice(&self.counters) {
            Some(counter) if self.rng.bool() => counter.clone(),
            _ => self.pick(&["zero", "one"]).to_owned(),
        };
        let base = if self.owns_memory && self.rng.bool() { "own".to_owned() } else { self.variable('p') };
        emit!(self, "at: ptr<int> = ptradd {base} {index};");
    }

    fn condition(&mut self) -> String {
        let name = self.variable('b');
        if self.rng.bool() {
            emit!(self, "{name}: bool = {} {} {};", self.pick(&["eq", "lt", "gt", "le", "ge"]), self.int(), self.int());
        }
        name
    }

    fn statements(&mut self, count: usize, depth: usize) {
        for _ in 0..count {
            if !self.ahead.is_empty() && self.rng.u8(..4) == 0 {
                emit!(self, "{}:", self.ahead.swap_remove(self.rng.usize(..self.ahead.len())));
            }
            match self.rng.u8(..20) {
                0..3 if depth > 0 => self.diamond(depth - 1),
                3 | 4 if depth > 0 => self.repeat(depth - 1),
                5 => self.jump_ahead(),
                19 => self.guarded(),
                6 | 7 if self.calls_left > 0 => self.call(),
                8..12 => self.effect(),
                _ => self.assignment(),
            }
        }
    }

    fn nested(&mut self, depth: usize) {
        let count = self.rng.usize(..5);
        self.statements(count, depth);
    }

    fn diamond(&mut self, depth: usize) {
        let [on, off, join] = [(); 3].map(|()| self.fresh(".l"));
        let merged = (self.rng.u8(..5) == 0).then(|| self.variable('i'));
        emit!(self, "br {} {on} {off};", self.condition());
        for arm in [on, off] {
            emit!(self, "{arm}:");
            self.nested(depth);
            if let Some(name) = &merged {
                emit!(self, "set {name} {};", self.int());
            }
            emit!(self, "jmp {join};");
        }
        emit!(self, "{join}:");
        merged.iter().for_each(|name| emit!(self, "{name}: int = get;"));
    }

    /// A counted loop, which tests at its top or its bottom.
    fn repeat(&mut self, depth: usize) {
        let [top, body, end] = [(); 3].map(|()| self.fresh(".l"));
        let (counter, trips, tests_first) = (self.fresh("n"), self.rng.usize(..=SPAN), self.rng.bool());
        let test = format!("bound: int = const {trips}; more: bool = lt {counter} bound; br more {body} {end};");
        emit!(self, "{counter}: int = const 0; {top}: {}\n{body}:", if tests_first { &test } else { "" });
        self.all_counters.push(counter.clone());
        self.counters.push(counter.clone());
        self.nested(depth);
        self.counters.pop();
        emit!(self, "{counter}: int = add {counter} one;");
        emit!(self, "{}\n{end}: {counter}: int = const 0;", if tests_first { format!("jmp {top};") } else { test });
    }

    fn jump_ahead(&mut self) {
        let [target, next] = [(); 2].map(|()| self.fresh(".l"));
        emit!(self, "br {} {target} {next};", self.condition());
        if self.rng.u8(..4) == 0 {
            emit!(self, "{target}:");
            self.leave();
        } else {
            self.ahead.push(target);
        }
        emit!(self, "{next}:");
    }

    /// Sets `maybe`, or uses it if it has been set.
    fn guarded(&mut self) {
        if self.rng.bool() {
            return emit!(
                self,
                "maybe: int = id {}; somewhere: ptr<int> = id p1; is_set: bool = const true;",
                self.int()
            );
        }
        let [set, next] = [(); 2].map(|()| self.fresh(".l"));
        emit!(self, "br is_set {set} {next}; {set}: {}: int = mul maybe {};", self.variable('i'), self.variable('i'));
        emit!(self, "p1: ptr<int> = ptradd somewhere zero; {next}:");
    }

    fn call(&mut self) {
        let (own, callee) = (self.powers.len() - 1, self.rng.usize(..self.powers.len()));
        if self.powers[callee] > self.powers[own] || callee == own && self.is_main {
            return;
        }
        self.calls_left -= 1;
        let [go, done] = [(); 2].map(|()| self.fresh(".l"));
        let operands = [self.int(), self.int(), self.variable('b'), self.variable('p')].join(" ");
        if callee == own || !self.counters.is_empty() {
            emit!(self, "deep: bool = le depth zero; br deep {done} {go}; {go}:");
        }
        emit!(self, "less: int = sub depth one; got: int = call @f{callee} less {operands};");
        match self.rng.u8(..6) {
            0 | 1 if !self.owns_memory => {
                let op = self.pick(&["id", "add", "mul", "sub"]);
                emit!(self, "got: int = {op} got {}; ret got;", if op == "id" { String::new() } else { self.int() });
            }
            2 => emit!(self, "{}: int = call @f{callee} less {operands};", self.variable('i')),
            _ => emit!(self, "{}: int = id got;", self.variable('i')),
        }
        emit!(self, "{done}:");
    }

    fn effect(&mut self) {
        let power = self.powers[self.powers.len() - 1];
        match self.rng.u8(..12) {
            0..4 if power >= Power::Reads => {
                self.address();
                emit!(self, "{}: int = load at;", self.variable('i'));
            }
            4..7 if power >= Power::Writes => {
                self.address();
                emit!(self, "store at {};", self.int());
            }
            7 if self.owns_memory => match self.rng.u8(..3) {
                0 => emit!(self, "store cell {};", self.variable('p')),
                1 => emit!(self, "{}: ptr<int> = load cell;", self.variable('p')),
                _ => emit!(self, "{}: ptr<int> = ptradd own one;", self.variable('p')),
            },
            8 => emit!(self, "spare: ptr<int> = id p0; p0: ptr<int> = id p1; p1: ptr<int> = id spare;"),
            _ if power == Power::Prints => {
                let letter = self.pick(&['i', 'i', 'i', 'b', 'f', 'c']);
                emit!(self, "print {};", self.variable(letter));
            }
            _ => self.assignment(),
        }
    }

    fn assignment(&mut self) {
        let [int, truth, float, char] = ['i', 'b', 'f', 'c'].map(|letter| self.variable(letter));
        let mut two = |letter| [self.variable(letter), self.variable(letter)].join(" ");
        let [truths, floats, chars] = ['b', 'f', 'c'].map(&mut two);
        match self.rng.u8(..32) {
            0..3 => emit!(self, "{int}: int = id {};", self.int()),
            3 => emit!(self, "held: int = id i0; i0: int = id {int}; {int}: int = id held;"),
            4 => emit!(self, "{truth}: bool = const {};", self.rng.bool()),
            5 => emit!(self, "{truth}: bool = not {};", self.condition()),
            6 | 7 => emit!(self, "{truth}: bool = {} {truths};", self.pick(&["and", "or"])),
            8 => emit!(self, "{truth}: bool = {} {floats};", self.pick(&["feq", "flt", "fgt", "fle", "fge"])),
            9 => emit!(self, "{truth}: bool = {} {chars};", self.pick(&["ceq", "clt", "cgt", "cle", "cge"])),
            10..13 => emit!(self, "{float}: float = {} {floats};", self.pick(&["fadd", "fsub", "fmul", "fdiv"])),
            13 => emit!(self, "{float}: float = bits2float {};", self.int()),
            14 => {
                // Which NaN an operation gives is up to the machine.
                let [number, next] = [(); 2].map(|()| self.fresh(".l"));
                emit!(self, "same: bool = feq {float} {float}; br same {number} {next};");
                emit!(self, "{number}: {int}: int = float2bits {float}; {next}:");
            }
            15 => emit!(self, "{int}: int = char2int {char};"),
            16 if self.rng.bool() => emit!(self, "{char}: char = int2char {};", self.int()),
            17 | 18 => emit!(self, "{int}: int = div {} {};", self.int(), self.int()),
            _ => {
                emit!(self, "{int}: int = {} {} {};", self.pick(&["add", "add", "sub", "mul"]), self.int(), self.int())
            }
        }
    }
}
