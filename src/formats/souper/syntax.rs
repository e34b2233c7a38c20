//! Splitting Souper text into statements. Line ends mean nothing but the end of a comment.

use super::Error;

/// A word or a punctuation mark, with its place.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: usize,
    pub column: usize,
}

impl Token<'_> {
    pub fn invalid(self, name: &str, cause: impl Into<String>) -> Error {
        Error::Invalid { name: name.to_owned(), line: self.line, column: self.column, cause: cause.into() }
    }
}

/// `%name` or a number, and the `iN` after its colon if it has one.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    pub value: Token<'a>,
    pub ty: Option<Token<'a>>,
}

/// What stands in parentheses: a word, and the values after its `=`.
#[derive(Clone, Debug)]
pub struct Attribute<'a> {
    pub key: Token<'a>,
    pub values: Vec<Token<'a>>,
}

/// `[%name[:iN] =] word operands (attributes)`
#[derive(Clone, Debug)]
pub struct Statement<'a> {
    pub defined: Option<Operand<'a>>,
    pub word: Token<'a>,
    pub operands: Vec<Operand<'a>>,
    pub attributes: Vec<Attribute<'a>>,
    /// The statement as it was written.
    pub text: &'a str,
}

struct Parser<'a> {
    name: &'a str,
    /// It ends with an empty token.
    tokens: Vec<Token<'a>>,
    position: usize,
}

pub fn statements<'a>(name: &'a str, text: &'a str) -> Result<Vec<Statement<'a>>, Error> {
    let mut parser = Parser { name, tokens: tokens(text), position: 0 };
    let offset = |token: Token| token.text.as_ptr() as usize - text.as_ptr() as usize;
    let mut statements = Vec::new();
    while !parser.peek().text.is_empty() {
        let start = offset(parser.peek());
        let statement = parser.statement()?;
        let last = parser.tokens[parser.position - 1];
        statements.push(Statement { text: &text[start..offset(last) + last.text.len()], ..statement });
    }
    Ok(statements)
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let is_word = |letter: char| letter.is_alphanumeric() || "_.%-".contains(letter);
    let mut tokens = Vec::new();
    let mut end = Token { text: "", line: 1, column: 1 };
    for (line, whole) in (1..).zip(text.lines()) {
        let code = whole.split(';').next().unwrap_or(whole);
        let mut rest = code.trim_start();
        while let Some(first) = rest.chars().next() {
            let length = if is_word(first) {
                rest.find(|letter| !is_word(letter)).unwrap_or(rest.len())
            } else {
                first.len_utf8()
            };
            let column = code.len() - rest.len() + 1;
            tokens.push(Token { text: &rest[..length], line, column });
            end = Token { text: "", line, column: column + length };
            rest = rest[length..].trim_start();
        }
    }
    tokens.push(end);
    tokens
}

fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.position]
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, what: &str, fits: impl Fn(&str) -> bool) -> Result<Token<'a>, Error> {
        let token = self.peek();
        if token.text.is_empty() {
            return Err(token.invalid(self.name, format!("expected {what}, but the file ends")));
        } else if !fits(token.text) {
            return Err(token.invalid(self.name, format!("expected {what}, found `{}`", token.text.escape_debug())));
        }
        self.position += 1;
        Ok(token)
    }

    fn mark(&mut self, mark: &str) -> Result<(), Error> {
        self.expect(&format!("`{mark}`"), |text| text == mark).map(|_| ())
    }

    fn word(&mut self, what: &str) -> Result<Token<'a>, Error> {
        self.expect(what, |text| text.starts_with(|first: char| first.is_ascii_alphabetic()))
    }

    fn operand(&mut self) -> Result<Operand<'a>, Error> {
        let value =
            self.expect("a `%name` or a number", |text| text.len() > 1 && text.starts_with('%') || is_number(text))?;
        let is_type = |text: &str| text.strip_prefix('i').is_some_and(is_number);
        let ty = self.accept(":").then(|| self.expect("a type such as `i32`", is_type)).transpose()?;
        Ok(Operand { value, ty })
    }

    fn statement(&mut self) -> Result<Statement<'a>, Error> {
        let defined = self.peek().text.starts_with('%').then(|| self.operand()).transpose()?;
        if defined.is_some() {
            self.mark("=")?;
        }
        let word = self.word(if defined.is_some() { "an instruction" } else { "a statement" })?;
        let count = match (word.text, defined) {
            ("var" | "reservedconst" | "reservedinst" | "hole", Some(_)) => 0,
            (_, Some(_)) | ("infer" | "result", None) => 1,
            ("pc" | "cand", None) => 2,
            ("blockpc", None) => 4,
            (other, None) => return Err(word.invalid(self.name, format!("`{other}` starts no Souper statement"))),
        };
        let mut operands = (0..count).map(|_| self.operand()).collect::<Result<Vec<_>, _>>()?;
        while defined.is_some() && count > 0 && self.accept(",") {
            operands.push(self.operand()?);
        }
        let mut attributes = Vec::new();
        while self.accept("(") {
            attributes.push(self.attribute()?);
        }
        Ok(Statement { defined, word, operands, attributes, text: "" })
    }

    fn attribute(&mut self) -> Result<Attribute<'a>, Error> {
        let (key, mut values) = (self.word("a fact")?, Vec::new());
        if self.accept("=") {
            if self.accept("[") {
                values.push(self.expect("a number", is_number)?);
                self.mark(",")?;
                values.push(self.expect("a number", is_number)?);
                self.mark(")")?;
            } else {
                values.push(self.expect("a value", |text| text.starts_with(char::is_alphanumeric))?);
            }
        }
        self.mark(")")?;
        Ok(Attribute { key, values })
    }
}
