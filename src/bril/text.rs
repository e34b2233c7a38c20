//! Bril's text form.

use std::fmt;

use super::program::{BOOL, CHAR, FLOAT, Function, Instr, Opcode, Program, Syntax, Type};
use super::resolve::{Item, RawFunction, RawInstr, parse_value, resolve};
use super::{Error, Place, Problem};

const ESCAPES: [(char, char); 8] =
    [('0', '\0'), ('a', '\x07'), ('b', '\x08'), ('t', '\t'), ('n', '\n'), ('v', '\x0b'), ('f', '\x0c'), ('r', '\r')];

pub(super) fn parse(text: &str) -> Result<Program, Error> {
    let mut parser = Parser { rest: text, line: 1, token_line: 1 };
    let mut functions = Vec::new();
    while !parser.skip_space().is_empty() {
        functions.push(parser.function().map_err(|problem| problem.at(Place::Line(parser.token_line)))?);
    }
    resolve(&functions, Syntax::Text)
}

fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_' || c == '%'
}

fn continues_word(c: char) -> bool {
    starts_word(c) || c.is_ascii_digit() || c == '.'
}

/// Fails if `program` has a name that only JSON can hold.
pub(super) fn check_names(program: &Program) -> Result<(), Error> {
    for function in &program.functions {
        let labels = function.blocks.iter().filter_map(|block| block.label.as_ref());
        let mut names = function.variables.iter().map(|variable| &variable.name).chain(labels).chain([&function.name]);
        if let Some(name) = names.find(|name| !name.starts_with(starts_word) || !name.chars().all(continues_word)) {
            let problem = Problem::Inexpressible(format!("the name `{name}` in text; write JSON instead"));
            return Err(problem.at(Place::Function(function.name.clone())));
        }
    }
    Ok(())
}

struct Parser<'a> {
    rest: &'a str,
    line: u32,
    /// The line of the last token taken, which is where a missing `;` belongs.
    token_line: u32,
}

impl<'a> Parser<'a> {
    fn skip_space(&mut self) -> &'a str {
        loop {
            let length = match self.rest.as_bytes().first() {
                Some(b'#') => self.rest.find(['\n', '\r']).unwrap_or(self.rest.len()),
                Some(&byte) if byte.is_ascii_whitespace() => {
                    self.line += u32::from(byte == b'\n');
                    1
                }
                _ => return self.rest,
            };
            self.rest = &self.rest[length..];
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        (self.rest, self.token_line) = (rest, self.line);
        token
    }

    fn eat(&mut self, mark: char) -> bool {
        self.skip_space().starts_with(mark) && !self.take(1).is_empty()
    }

    fn unexpected(&mut self, expected: &'static str) -> Problem {
        let found = match self.skip_space().split_ascii_whitespace().next() {
            Some(word) => format!("`{}`", word.chars().take(20).collect::<String>().replace(char::is_control, "?")),
            None => "the end of the file".to_owned(),
        };
        if expected != "`;`" {
            self.token_line = self.line;
        }
        Problem::Syntax { expected, found }
    }

    fn expect(&mut self, mark: char, expected: &'static str) -> Result<(), Problem> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn word(&mut self) -> Option<&'a str> {
        let rest = self.skip_space();
        let length = rest.find(|c| !continues_word(c)).unwrap_or(rest.len());
        rest.starts_with(starts_word).then(|| self.take(length))
    }

    fn name(&mut self, expected: &'static str) -> Result<&'a str, Problem> {
        self.word().ok_or_else(|| self.unexpected(expected))
    }

    fn ty(&mut self) -> Result<Type, Problem> {
        let (mut name, mut pointers) = (self.name("a type")?, 0);
        while name == "ptr" {
            self.expect('<', "`<`")?;
            (name, pointers) = (self.name("a type")?, pointers + 1);
        }
        let base = Type::from_name(name).ok_or_else(|| Problem::unknown("type", name))?;
        (0..pointers).try_for_each(|_| self.expect('>', "`>`"))?;
        Ok(Type { pointers, ..base })
    }

    fn function(&mut self) -> Result<RawFunction<'a>, Problem> {
        if !self.eat('@') {
            let problem = self.unexpected("a function, such as `@main { ... }`");
            return Err(match self.word() {
                Some(word @ ("from" | "struct")) => Problem::unknown("declaration", word),
                _ => problem,
            });
        }
        let (place, name) = (self.line, self.name("a function's name")?);
        let mut params = Vec::new();
        if self.eat('(') {
            while !self.eat(')') {
                if !params.is_empty() {
                    self.expect(',', "`,` or `)`")?;
                }
                let name = self.name("a parameter")?;
                self.expect(':', "`:` and a type")?;
                params.push((name, self.ty()?));
            }
        }
        let result = self.eat(':').then(|| self.ty()).transpose()?;
        self.expect('{', "`{`")?;
        let mut items = Vec::new();
        while !self.eat('}') {
            items.push((self.line, self.item()?));
        }
        Ok(RawFunction { name, params, result, items, place })
    }

    fn item(&mut self) -> Result<Item<'a>, Problem> {
        if self.eat('.') {
            let label = self.name("a label")?;
            return self.expect(':', "`:`").map(|()| Item::Label(label));
        }
        let (mut word, mut dest) = (self.name("an instruction, a label or `}`")?, None);
        if self.eat(':') {
            dest = Some((word, self.ty()?));
            self.expect('=', "`=`")?;
            word = self.name("an operation")?;
        } else if self.eat('=') {
            return Err(Problem::Untyped(word.to_owned()));
        }
        let op = Opcode::from_name(word).ok_or_else(|| Problem::unknown("operation", word))?;
        let (args, funcs, labels) = Default::default();
        let mut instr = RawInstr { op, dest, args, funcs, labels, bits: 0 };
        if let (Opcode::Const, Some((_, ty))) = (op, dest) {
            instr.bits = self.literal(ty)?;
            self.expect(';', "`;`")?;
            return Ok(Item::Instr(Box::new(instr)));
        }
        while !self.eat(';') {
            if self.eat('@') {
                instr.funcs.push(self.name("a function's name")?);
            } else if self.eat('.') {
                instr.labels.push(self.name("a label")?);
            } else {
                instr.args.push(self.name("`;`")?);
            }
        }
        Ok(Item::Instr(Box::new(instr)))
    }

    fn literal(&mut self, ty: Type) -> Result<u64, Problem> {
        let rest = self.skip_space();
        if ty == CHAR {
            let mut chars = rest.chars();
            let (value, length) = match [chars.next(), chars.next(), chars.next(), chars.next()] {
                [Some('\''), Some(c), Some('\''), _] if c != '\n' => (Some(c), c.len_utf8() + 2),
                [Some('\''), Some('\\'), Some(c), Some('\'')] => {
                    (ESCAPES.iter().find(|escape| escape.0 == c).map(|escape| escape.1), 4)
                }
                _ => (None, 0),
            };
            let value = value.ok_or_else(|| self.unexpected("one character in single quotes"))?;
            self.take(length);
            return Ok(value.into());
        }
        match rest.find(|c: char| c.is_ascii_whitespace() || c == ';' || c == '#').unwrap_or(rest.len()) {
            0 => Err(self.unexpected("a value")),
            length => match self.take(length) {
                word @ "nullptr" => Err(Problem::unknown("value", word)),
                word => parse_value(word, ty),
            },
        }
    }
}

/// The value of a `const` other than a character, as both forms write it.
pub(super) fn number_or_truth(bits: u64, ty: Type) -> String {
    match (ty, f64::from_bits(bits)) {
        (BOOL, _) => (bits != 0).to_string(),
        // Neither form has a word for infinity, but this number rounds to it.
        (FLOAT, value) if value.is_infinite() => format!("{}e999", value.signum()),
        (FLOAT, value) => format!("{value:?}"),
        _ => bits.cast_signed().to_string(),
    }
}

pub(super) fn print(program: &Program, f: &mut fmt::Formatter) -> fmt::Result {
    for (index, function) in program.functions.iter().enumerate() {
        write!(f, "{}@{}", if index == 0 { "" } else { "\n" }, function.name)?;
        let params: Vec<_> = function.params().iter().map(|param| format!("{}: {}", param.name, param.ty)).collect();
        if !params.is_empty() {
            write!(f, "({})", params.join(", "))?;
        }
        function.result.iter().try_for_each(|ty| write!(f, ": {ty}"))?;
        writeln!(f, " {{")?;
        for block in &function.blocks {
            block.label.iter().try_for_each(|label| writeln!(f, ".{label}:"))?;
            block.code.iter().try_for_each(|instr| print_instr(program, function, instr, f))?;
        }
        writeln!(f, "}}")?;
    }
    Ok(())
}

fn print_instr(program: &Program, function: &Function, instr: &Instr, f: &mut fmt::Formatter) -> fmt::Result {
    let parts = program.spell(function, instr);
    f.write_str("  ")?;
    parts.dest.iter().try_for_each(|dest| write!(f, "{}: {} = ", dest.name, dest.ty))?;
    f.write_str(instr.op.name())?;
    match parts.dest.filter(|_| instr.op == Opcode::Const).map(|dest| dest.ty) {
        Some(CHAR) => {
            let c = super::character(instr.bits);
            match ESCAPES.iter().find(|escape| escape.1 == c) {
                Some((letter, _)) => write!(f, " '\\{letter}'")?,
                None => write!(f, " '{c}'")?,
            }
        }
        Some(ty) => write!(f, " {}", number_or_truth(instr.bits, ty))?,
        None => {}
    }
    parts.callee.iter().try_for_each(|name| write!(f, " @{name}"))?;
    parts.args.iter().try_for_each(|name| write!(f, " {name}"))?;
    parts.labels.iter().try_for_each(|name| write!(f, " .{name}"))?;
    writeln!(f, ";")
}
