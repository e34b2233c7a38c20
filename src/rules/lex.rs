//! The words, numbers and operators of the text of rules, of either kind.

use crate::ir::Op;

/// How tightly an infix operator binds. As in Rust, `&` and `|` bind tighter than comparisons.
pub(crate) type Precedence = u8;

/// That of `&&`, which also separates conditions.
pub(crate) const CONJUNCTION: Precedence = 2;
/// That of comparisons.
pub(super) const COMPARISON: Precedence = 3;
/// That of `+` and `-`.
pub(super) const SUM: Precedence = 8;

/// The infix operators. One comes before any that is a prefix of it.
pub(super) const INFIX: &[(&str, Op, Precedence)] = &[
    ("||", Op::Or, 1),
    ("&&", Op::And, CONJUNCTION),
    ("==", Op::Eq, COMPARISON),
    ("!=", Op::Ne, COMPARISON),
    ("<=u", Op::Ule, COMPARISON),
    ("<=s", Op::Sle, COMPARISON),
    (">=u", Op::Uge, COMPARISON),
    (">=s", Op::Sge, COMPARISON),
    ("<u", Op::Ult, COMPARISON),
    ("<s", Op::Slt, COMPARISON),
    (">u", Op::Ugt, COMPARISON),
    (">s", Op::Sgt, COMPARISON),
    ("|", Op::Or, 4),
    ("^", Op::Xor, 5),
    ("&", Op::And, 6),
    ("<<", Op::Shl, 7),
    (">>u", Op::LShr, 7),
    (">>s", Op::AShr, 7),
    ("+", Op::Add, SUM),
    ("-", Op::Sub, SUM),
    ("*", Op::Mul, 9),
    ("/u", Op::UDiv, 9),
    ("/s", Op::SDiv, 9),
    ("%u", Op::URem, 9),
    ("%s", Op::SRem, 9),
];

/// Why a line is no rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("column {column}: {message}")]
pub struct ParseError {
    /// The place, in characters from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
}

pub(crate) type Parsed<T> = Result<T, ParseError>;

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// A position in a line of text, always at the start of a token.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    line: &'a str,
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(line: &'a str) -> Self {
        Cursor { line, rest: line.trim_start() }
    }

    /// The number of bytes before the next token.
    pub fn offset(&self) -> usize {
        self.line.len() - self.rest.len()
    }

    pub fn error_at(&self, offset: usize, message: impl ToString) -> ParseError {
        ParseError { column: self.line[..offset].chars().count() + 1, message: message.to_string() }
    }

    /// The error that the next token is not `what`.
    pub fn expected(&self, what: &str) -> ParseError {
        let message = match self.peek() {
            None => format!("expected {what}, but the line ends"),
            Some('%') if self.sees_llvm_name() => "write names without `%`, and operations as `add(x, y)`".into(),
            Some(found) => match ["<=", ">=", ">>", "<", ">", "/", "%"].iter().find(|sign| self.sees(sign)) {
                Some(sign) if self.infix().is_none() => {
                    format!("say whether this is signed or unsigned: `{sign}s` or `{sign}u`, with a space after it")
                }
                _ if self.sees("=>") => format!("expected {what}, found `=>`"),
                _ if is_word(found) => format!("expected {what}, found `{}`", self.next_word()),
                _ => format!("expected {what}, found `{}`", found.escape_debug()),
            },
        };
        self.error_at(self.offset(), message)
    }

    /// The next character, unless the line ends or a comment starts.
    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next().filter(|&c| c != '#')
    }

    /// Whether `token` comes next, and not as the start of a longer word.
    pub fn sees(&self, token: &str) -> bool {
        self.rest.as_bytes().first() == token.as_bytes().first()
            && self
                .rest
                .strip_prefix(token)
                .is_some_and(|after| !(token.ends_with(is_word) && after.starts_with(is_word)))
    }

    /// Passes `token` if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.rest = self.rest[token.len()..].trim_start();
        }
        seen
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// The name or number that comes next, or an empty string.
    pub fn next_word(&self) -> &'a str {
        &self.rest[..self.rest.bytes().position(|byte| !is_word(byte.into())).unwrap_or(self.rest.len())]
    }

    /// Passes the next word, and gives what `read` makes of it. `what` says which words it accepts.
    pub fn take<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let word = self.next_word();
        let value = read(word).ok_or_else(|| self.expected(what))?;
        self.rest = self.rest[word.len()..].trim_start();
        Ok(value)
    }

    /// Passes any word.
    pub fn word(&mut self, what: &str) -> Parsed<&'a str> {
        self.take(what, |word| Some(word).filter(|word| !word.is_empty()))
    }

    pub fn sees_number(&self) -> bool {
        self.rest.strip_prefix('-').map_or(self.rest, str::trim_start).starts_with(|c: char| c.is_ascii_digit())
    }

    /// Passes an integer with its sign, in decimal or hexadecimal.
    pub fn number(&mut self) -> Parsed<i128> {
        let (at, sign, word) = (self.offset(), if self.eat("-") { -1 } else { 1 }, self.word("a number")?);
        let magnitude = word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| u128::from_str_radix(hex, 16));
        let magnitude = magnitude.map_err(|_| self.error_at(at, format!("`{word}` is no number of up to 128 bits")))?;
        Ok(magnitude.cast_signed().wrapping_mul(sign))
    }

    /// Passes a float with its sign, if one comes next: `1.5`, `-2e-3`, `inf`, `nan` or `nan(0x1)`.
    pub fn float(&mut self) -> Option<&'a str> {
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        let is_sign = |at: usize| unsigned[..at].ends_with('e') && unsigned[at..].starts_with(['+', '-']);
        let mut length = unsigned
            .char_indices()
            .find(|&(at, c)| !is_word(c) && c != '.' && !is_sign(at))
            .map_or(unsigned.len(), |(at, _)| at);
        let word = &unsigned[..length];
        let is_decimal =
            word.starts_with(|c: char| c.is_ascii_digit()) && !word.starts_with("0x") && word.contains(['.', 'e']);
        (is_decimal || word == "inf" || word == "nan").then_some(())?;
        if unsigned.starts_with("nan(") {
            length = unsigned.find(')')? + 1;
        }
        let (float, rest) = self.rest.split_at(self.rest.len() - unsigned.len() + length);
        self.rest = rest.trim_start();
        Some(float)
    }

    /// Whether the rest of the line, which is a `for` clause, names a vector.
    pub fn has_vector_type(&self) -> bool {
        self.rest.split('#').next().is_some_and(|clause| clause.contains('<'))
    }

    /// Whether a name comes next as LLVM writes it, where no operand ends that `%` could take the remainder of.
    fn sees_llvm_name(&self) -> bool {
        let before = self.line[..self.offset()].trim_end();
        self.rest.strip_prefix('%').is_some_and(|name| name.starts_with(is_word))
            && !before.ends_with(|c| is_word(c) || c == ')')
    }

    /// Whether a list in parentheses comes next, and then `in`.
    pub fn has_header(&self) -> bool {
        self.sees("(") && self.rest.split_once(')').is_some_and(|(_, after)| Cursor::new(after).sees("in"))
    }

    /// The infix operator that comes next.
    pub fn infix(&self) -> Option<(&'static str, Op, Precedence)> {
        self.peek().filter(|&c| !matches!(c, ',' | ')') && !is_word(c))?;
        INFIX.iter().copied().find(|(token, ..)| self.sees(token))
    }
}
