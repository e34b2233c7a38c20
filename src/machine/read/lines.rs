//! What little is read from the text of assembly: which lines are lone instructions, and which operands hold symbols.

use rustc_hash::FxHashSet;

/// What a line is to the code around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A comment, a line number, or a label that only debug information names.
    Idle,
    /// A label or a directive, which instructions must not pass.
    Boundary,
    /// Anything that may read or do more: inline assembly, a macro, or unwind information that names a register.
    Opaque,
    /// One instruction, if the assembler agrees.
    Instruction,
}

/// A line of assembly.
pub struct Line<'a> {
    /// All of it, with its line feed.
    pub bytes: &'a [u8],
    /// What it is.
    pub role: Role,
    /// An instruction's text, without its comment.
    pub text: &'a str,
    /// The `.intel_syntax` directive in force.
    pub intel: Option<&'a str>,
    /// Whether gcc's exception table covers it. With `-fnon-call-exceptions`, a fault here leads to a handler.
    pub is_guarded: bool,
    /// Whether a compiler marked it as the user's own.
    pub is_inline: bool,
    /// Whether it uses a macro.
    pub calls_macro: bool,
}

/// How gcc, clang and CompCert mark the start and the end of the user's own assembly.
const INLINE_MARKS: [[&str; 2]; 3] = [
    ["#APP", "#NO_APP"],
    ["# Start of file scope inline assembly", "# End of file scope inline assembly"],
    ["# begin inline assembly", "# end inline assembly"],
];

/// How the operand of gcc's `.ident` starts.
pub const GCC_IDENT: &str = "\"GCC: ";

/// The directives of the C preprocessor that change the text. To the assembler they are comments.
const PREPROCESSOR: [&str; 5] = ["include", "define", "if", "ifdef", "ifndef"];

/// The names and numbers in `text`.
pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || !c.is_ascii() || "_.$%".contains(c);
    text.split(move |c| !is_word(c)).map(|word| word.trim_start_matches('$')).filter(|word| !word.is_empty())
}

/// The lines of `source`. If it changes what lines mean in ways that cannot be seen here, none is an instruction,
/// and the index of the first line that does so comes with them.
pub fn lines(source: &[u8]) -> (Vec<Line<'_>>, Option<usize>) {
    let (mut inline, mut nesting, mut intel, mut debug, mut frozen_at) = (None, 0usize, None, false, None);
    let (mut macros, mut named, mut labels) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    // `doubts` counts the open conditions and comments, within which a directive may have no effect.
    let (mut lines, mut is_guarded, mut doubts) = (Vec::<Line>::new(), false, 0usize);
    for bytes in source.split_inclusive(|&byte| byte == b'\n') {
        let readable = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let whole = readable.trim();
        inline = inline.or_else(|| INLINE_MARKS.iter().find(|marks| whole.starts_with(marks[0])).map(|marks| marks[1]));
        // gcc writes no closing mark if the file ends in the user's assembly.
        inline.take_if(|_| whole.strip_prefix(".ident").is_some_and(|rest| rest.trim_start().starts_with(GCC_IDENT)));
        let (is_marked, was_debug, is_shielded) = (inline.is_some(), debug, inline.is_some() || nesting > 0);
        inline = inline.filter(|&end| !whole.starts_with(end));
        let after_hash = whole.strip_prefix('#').and_then(|rest| words(rest).next());
        let mut frozen = !is_shielded && after_hash.is_some_and(|word| PREPROCESSOR.contains(&word));

        let has_strings = whole.contains(['"', '\'']) && !whole.starts_with('#');
        let text = if has_strings { whole } else { whole.split('#').next().unwrap_or("").trim_end() };
        let first = text.split_whitespace().next().unwrap_or("");
        let is_compound = !has_strings && text.contains([';', '/', '\\'])
            || readable.len() < bytes.len() && text.len() == whole.len();
        if is_compound {
            doubts = (doubts + text.matches("/*").count()).saturating_sub(text.matches("*/").count());
        }
        // A directive may follow a label or another statement.
        for statement in
            text.split([';', ':']).take(if has_strings && !is_shielded { 1 } else { usize::MAX }).map(str::trim)
        {
            let mut parts = statement.split([' ', '\t', ',']).filter(|part| !part.is_empty());
            match parts.next().filter(|word| word.starts_with('.')).unwrap_or("").to_ascii_lowercase().as_str() {
                ".macro" => {
                    macros.extend(parts.next().map(str::to_ascii_lowercase));
                    nesting += 1;
                }
                ".rept" | ".rep" | ".irp" | ".irpc" => nesting += 1,
                ".endm" | ".endr" => nesting = nesting.saturating_sub(1),
                ".endif" => doubts = doubts.saturating_sub(1),
                word if word.starts_with(".if") => doubts += 1,
                ".include" | ".code16" | ".code16gcc" | ".code32" | ".org" => frozen = true,
                ".intel_syntax" | ".att_syntax" if nesting + doubts > 0 => frozen = true,
                ".intel_syntax" => intel = Some(statement),
                ".att_syntax" => intel = None,
                ".section" => debug = doubts == 0 && parts.next().is_some_and(|name| name.starts_with(".debug_")),
                ".text" | ".data" | ".bss" | ".previous" | ".pushsection" | ".popsection" => debug = false,
                _ => {}
            }
        }
        let is_label = first == text && first.ends_with(':');
        let is_macro = |word: &str| macros.contains(&word.to_ascii_lowercase());
        let calls_macro = !macros.is_empty() && text.split([';', ':']).filter_map(|it| words(it).next()).any(is_macro);
        let role = match first {
            _ if is_shielded || is_compound => Role::Opaque,
            "" | ".loc" => Role::Idle,
            ".cfi_def_cfa" | ".cfi_def_cfa_register" | ".cfi_register" | ".cfi_escape" => Role::Opaque,
            _ if calls_macro => Role::Opaque,
            _ if is_label || first.starts_with('.') && !first.contains(':') => Role::Boundary,
            _ if has_strings
                || first.contains(':')
                || text.contains('=')
                || text[first.len()..].trim_start().starts_with(':') =>
            {
                Role::Opaque
            }
            _ => Role::Instruction,
        };
        if role == Role::Boundary && is_label {
            labels.push((lines.len(), first.trim_end_matches(':')));
        } else if !debug && role != Role::Idle && text.contains(".L") {
            named.extend(words(text).filter(|word| word.starts_with(".L")));
        }
        is_guarded = is_guarded && !first.starts_with(".LEHE") || first.starts_with(".LEHB");
        // Nor does it close the mark before it writes debug information.
        let is_debug = was_debug && debug || first == ".loc" || is_label && first.starts_with(".LVL");
        let is_inline = is_marked && !is_debug;
        frozen_at = frozen_at.or(frozen.then_some(lines.len()));
        lines.push(Line { bytes, role, text, intel, is_guarded, is_inline, calls_macro });
    }
    // A macro can put a label's name together.
    for (index, _) in
        labels.into_iter().filter(|(_, name)| name.starts_with(".L") && macros.is_empty() && !named.contains(name))
    {
        lines[index].role = Role::Idle;
    }
    if frozen_at.is_some() {
        lines.iter_mut().for_each(|line| line.role = Role::Opaque);
    }
    (lines, frozen_at)
}

impl<'a> Line<'a> {
    /// Its labels and statements, each as a label or not.
    fn pieces(&self) -> impl Iterator<Item = (bool, &'a str)> + use<'a> {
        let mut rest = self.text;
        std::iter::from_fn(move || {
            rest = Some(rest.trim_start_matches([' ', '\t', ';']))
                .filter(|rest| !rest.is_empty() && !rest.starts_with('#'))?;
            let is_name = |name: &str| !name.trim_end().contains([' ', '\t', ';']) || name.starts_with('"');
            let label = rest.split_once(':').filter(|(name, _)| is_name(name));
            // A string may hold a semicolon.
            let statement = || rest.split_once(';').filter(|(first, _)| !first.contains('"')).unwrap_or((rest, ""));
            let (piece, after) = label.unwrap_or_else(statement);
            rest = after;
            Some((label.is_some(), piece.trim_end()))
        })
    }

    /// The labels that it defines.
    pub fn labels(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.pieces().filter_map(|(is_label, piece)| is_label.then_some(piece))
    }

    /// Its instructions and directives.
    pub fn statements(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.pieces().filter_map(|(is_label, piece)| (!is_label).then_some(piece))
    }

    /// The instruction's operands.
    pub fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut depth = 0;
        let is_separator = move |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        };
        self.text.split_once(char::is_whitespace).map_or("", |(_, rest)| rest).split(is_separator).map(str::trim)
    }

    /// Whether `operand` holds more than registers and numbers. Its value may then change when code shrinks.
    pub fn is_symbolic(&self, operand: &str, is_register: impl Fn(&str) -> bool) -> bool {
        let is_number = |word: &str| match word.strip_prefix("0x") {
            Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
            None => word.bytes().all(|byte| byte.is_ascii_digit()),
        };
        let is_keyword =
            |word: &str| ["byte", "word", "dword", "qword", "ptr"].iter().any(|key| key.eq_ignore_ascii_case(word));
        words(operand).any(|word| {
            !(word.starts_with('%')
                || is_number(word)
                || self.intel.is_some() && (is_keyword(word) || is_register(word)))
        })
    }

    /// Whether it names the place where it stands, or an offset from a label that it jumps to.
    pub fn counts_bytes(&self, is_jump: bool) -> bool {
        self.operands().any(|operand| words(operand).any(|word| word == ".") || is_jump && operand.contains(['+', '-']))
    }
}
