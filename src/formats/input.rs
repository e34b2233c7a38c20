//! Reading a file or standard input, and telling which format it is in.

use std::io::{self, Read};
use std::path::Path;
use std::{fmt, fs};

const BITCODE: &[u8] = b"BC\xc0\xde";
const WRAPPED_BITCODE: &[u8] = b"\xde\xc0\x17\x0b";
const SQLITE: &[u8] = b"SQLite format 3\0";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A format that some command reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// LLVM IR as text.
    LlvmText,
    /// LLVM bitcode.
    LlvmBitcode,
    /// Bril as text.
    BrilText,
    /// Bril as JSON.
    BrilJson,
    /// Souper's fragments and rewrites.
    Souper,
    /// x86-64 assembly for the GNU assembler.
    Assembly,
    /// peepsmith's rules as text.
    Rules,
}

impl Format {
    /// The format that files with this path's extension have.
    pub fn of_extension(path: &Path) -> Option<Format> {
        Some(match path.extension()?.to_str()? {
            "ll" => Format::LlvmText,
            "bc" => Format::LlvmBitcode,
            "bril" => Format::BrilText,
            "json" => Format::BrilJson,
            "opt" | "souper" => Format::Souper,
            "s" => Format::Assembly,
            "rule" | "rules" => Format::Rules,
            _ => return None,
        })
    }

    /// Whether it is LLVM IR, as text or bitcode.
    pub fn is_llvm(self) -> bool {
        matches!(self, Format::LlvmText | Format::LlvmBitcode)
    }

    /// Whether it is Bril, as text or JSON.
    pub fn is_bril(self) -> bool {
        matches!(self, Format::BrilText | Format::BrilJson)
    }

    /// The format that a line shows, if no other has lines like it.
    fn of_line(line: &str) -> Option<Format> {
        const LLVM: [&str; 6] = ["; ModuleID", "source_filename", "target ", "define ", "declare ", "attributes #"];
        const SOUPER: [&str; 3] = ["infer ", "cand ", "result "];
        const DIRECTIVES: [&str; 7] = [".text", ".file", ".globl", ".section", ".intel_syntax", ".p2align", ".type"];
        let first_word = line.split_whitespace().next()?;
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        Some(if starts_with_any(&LLVM) {
            Format::LlvmText
        } else if line.starts_with([';', '#']) {
            return None;
        } else if starts_with_any(&SOUPER) {
            Format::Souper
        } else if DIRECTIVES.contains(&first_word) {
            Format::Assembly
        } else if line.starts_with('{') {
            Format::BrilJson
        } else if line.starts_with('@') {
            // An LLVM global has its `=` before any bracket; a Bril function has none there.
            let head = line.split(['(', '{']).next().unwrap_or(line);
            if head.contains('=') { Format::LlvmText } else { Format::BrilText }
        } else if line.contains("=>") {
            Format::Rules
        } else {
            return None;
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Format::LlvmText => "LLVM IR",
            Format::LlvmBitcode => "LLVM bitcode",
            Format::BrilText => "Bril",
            Format::BrilJson => "Bril JSON",
            Format::Souper => "Souper IR",
            Format::Assembly => "assembly",
            Format::Rules => "rule text",
        })
    }
}

/// Why an input could not be read, or is in no known format. Each names the input.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// The system refused.
    #[error("cannot read {0}")]
    Unreadable(String, #[source] io::Error),
    /// It holds nothing.
    #[error("{0} is empty")]
    Empty(String),
    /// It is not UTF-8 from this line on.
    #[error("{0}:{1}: not UTF-8 text")]
    NotText(String, usize),
    /// It is a program's source, which this command would compile to bitcode.
    #[error("{name} is {language} source; compile it first, with `{command}`")]
    Source {
        /// The input.
        name: String,
        /// Its language.
        language: &'static str,
        /// The compiler and its options.
        command: &'static str,
    },
    /// It is a kind of file that is known, but holds no IR.
    #[error("{0} is {1}")]
    Foreign(String, &'static str),
    /// It is an object or an archive without LLVM bitcode.
    #[error(
        "{name} holds {}, not LLVM bitcode; compile with `clang-22 -flto`, or Rust with RUSTFLAGS=--emit=llvm-bc",
        if *has_gcc_ir { "GCC's intermediate code" } else { "only machine code" }
    )]
    NoBitcode {
        /// The input.
        name: String,
        /// Whether it was made by `gcc -flto`.
        has_gcc_ir: bool,
    },
    /// It is an object or an archive that cannot be taken apart, for this reason.
    #[error("{0} is truncated or damaged: {1}")]
    Damaged(String, String),
    /// Nothing about it is familiar.
    #[error("{0} is in no format that peepsmith reads (LLVM .ll or .bc, Bril, Souper .opt, assembly .s, .rules)")]
    Unknown(String),
}

/// The contents of a file, with the name to use for it in messages.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its path as the user gave it, or `<stdin>`.
    pub name: String,
    /// Its contents. Text has no byte order mark, and its lines end in a bare line feed.
    pub bytes: Vec<u8>,
}

impl Input {
    /// Reads the file at `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Input, InputError> {
        let (name, bytes) = if path == Path::new("-") {
            let mut bytes = Vec::new();
            ("<stdin>".to_owned(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), fs::read(path))
        };
        match bytes {
            Ok(bytes) => Ok(Input::new(name, bytes)),
            Err(cause) => Err(InputError::Unreadable(name, cause)),
        }
    }

    /// An input that is already in memory.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Input {
        let mut bytes = bytes.into();
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        if !is_bitcode(&bytes) && !bytes.starts_with(b"!<") && !bytes.contains(&0) && bytes.contains(&b'\r') {
            bytes.dedup_by(|next, kept| {
                let ends_line = (*kept, *next) == (b'\r', b'\n');
                if ends_line {
                    *kept = b'\n';
                }
                ends_line
            });
        }
        Input { name: name.into(), bytes }
    }

    /// The contents as text.
    pub fn text(&self) -> Result<&str, InputError> {
        str::from_utf8(&self.bytes).map_err(|error| {
            let lines_before = self.bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            InputError::NotText(self.name.clone(), lines_before + 1)
        })
    }

    /// Its format: by its first bytes if it is binary, else by its extension, else by its lines.
    pub fn format(&self) -> Result<Format, InputError> {
        if is_bitcode(&self.bytes) {
            return Ok(Format::LlvmBitcode);
        }
        let name = || self.name.clone();
        if let Some(what) = foreign_kind(&self.bytes) {
            return Err(InputError::Foreign(name(), what));
        }
        let path = Path::new(&self.name);
        let named = Format::of_extension(path);
        if self.bytes.trim_ascii().is_empty() && !matches!(named, Some(Format::Rules | Format::Assembly)) {
            return Err(InputError::Empty(name()));
        }
        // `clang -S -emit-llvm -o x.bc` and `-o x.s` write LLVM's text whatever the name says.
        if self.bytes.starts_with(b"; ModuleID") {
            return Ok(Format::LlvmText);
        }
        if let Some(format) = named.filter(|&format| format != Format::LlvmBitcode) {
            return Ok(format);
        }
        let text = String::from_utf8_lossy(&self.bytes);
        if let Some((language, command)) = source_language(path, &text) {
            return Err(InputError::Source { name: name(), language, command });
        }
        match text.lines().find_map(|line| Format::of_line(line.trim_start())) {
            Some(format) if !self.bytes.contains(&0) => Ok(format),
            _ if named.is_some() => Err(InputError::Foreign(name(), "not LLVM bitcode: its first bytes are wrong")),
            _ => Err(InputError::Unknown(name())),
        }
    }
}

/// What the SQLite file at `path` says that it is for. Nothing is taken from a pipe.
pub fn application_id(path: &Path) -> Option<[u8; 4]> {
    let mut header = [0; 72];
    path.is_file().then(|| fs::File::open(path)?.read_exact(&mut header))?.ok()?;
    header.strip_prefix(SQLITE)?.last_chunk().copied()
}

/// Whether `bytes` start as LLVM bitcode does.
pub(super) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(BITCODE) || bytes.starts_with(WRAPPED_BITCODE)
}

fn foreign_kind(bytes: &[u8]) -> Option<&'static str> {
    const KINDS: [(&[u8], &str); 6] = [
        (b"\x7fELF", "machine code, not IR; compile with `clang-22 -c -emit-llvm` or `-flto`"),
        (b"!<arch>\n", "an archive; only `learn` and `report` look inside those"),
        (SQLITE, "a database; name it with --db, or take its rules with `rules merge`"),
        (b"\x1f\x8b", "compressed with gzip; unpack it first"),
        (b"\xff\xfe", "UTF-16 text; save it as UTF-8"),
        (b"\xfe\xff", "UTF-16 text; save it as UTF-8"),
    ];
    KINDS.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|&(_, what)| what)
}

/// The language of a source file, and the command that turns such a file into bitcode.
pub(super) fn source_language(path: &Path, text: &str) -> Option<(&'static str, &'static str)> {
    const C: (&str, &str) = ("C", "clang-22 -O2 -c -emit-llvm");
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("c" | "h" | "i") => Some(C),
        Some("cc" | "cpp" | "cxx" | "hpp" | "C") => Some(("C++", "clang++-22 -O2 -c -emit-llvm")),
        Some("rs") => Some(("Rust", "rustc -O --emit=llvm-bc")),
        _ => text.lines().any(|line| line.starts_with("#include") || line.starts_with("int main(")).then_some(C),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_told_apart_without_a_name() {
        for (text, format) in [
            ("; a comment\ndefine i8 @f() {\n", Format::LlvmText),
            ("@g = global i8 0\n", Format::LlvmText),
            ("# => a comment\n@main(x: int) {\n", Format::BrilText),
            ("@main { a: int = const 1; }", Format::BrilText),
            ("\u{feff} {\"functions\": []}", Format::BrilJson),
            ("%0:i8 = var\ninfer %0\n", Format::Souper),
            ("\t.text\nf:\n", Format::Assembly),
            ("add(x, 0) => x\n", Format::Rules),
        ] {
            assert_eq!(Input::new("<stdin>", text).format().unwrap(), format, "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        let message = |name, text: &str| Input::new(name, text).format().unwrap_err().to_string();
        assert!(message("a.c", "int f(void);").contains("is C source"));
        assert!(message("<stdin>", "#include <stdio.h>\n{\n").contains("is C source"));
        assert!(message("a.o", "\x7fELF").contains("machine code"));
        assert!(message("a.ll", " \n").contains("empty"));
        assert!(message("a.bc", "BC").contains("not LLVM bitcode"));
    }

    #[test]
    fn text_is_cleaned_and_bitcode_is_not() {
        assert_eq!(Input::new("a", "\u{feff}a\r\n\r\n\nb\r").bytes, b"a\n\n\nb\r");
        assert_eq!(Input::new("a", *b"BC\xc0\xde\r\n").bytes, b"BC\xc0\xde\r\n");
    }
}
