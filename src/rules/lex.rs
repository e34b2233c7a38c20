//! The words and operators of the text form.

use crate::ir::Op;

/// How tightly an infix operator binds. As in Rust, `&` and `|` bind tighter than comparisons.
pub(super) type Precedence = u8;

/// That of `&&`, which also separates conditions.
pub(super) const CONJUNCTION: Precedence = 2;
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

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// A position in a line of text, always at the start of a token.
pub(super) struct Cursor<'a> {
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

    /// The column, from 1, of the character at `offset`.
    pub fn column(&self, offset: usize) -> usize {
        self.line[..offset].chars().count() + 1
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

    /// Passes a name or a number, if one comes next.
    pub fn word(&mut self) -> Option<&'a str> {
        let (word, rest) = self.rest.split_at(self.rest.find(|c| !is_word(c)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        Some(word).filter(|word| !word.is_empty())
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
    pub fn sees_llvm_name(&self) -> bool {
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
