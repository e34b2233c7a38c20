//! The small functions in which an expression is compiled.
//!
//! They are made from the text that the graph's printer gives, and take their types from it.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::formats::llvm::Printer;
use crate::ir::{Definedness, Fragment, NodeId};

/// Loaded operands lie this many bytes apart, so that no two loads merge into one.
const STRIDE: usize = 128;

/// Where an expression's operands come from, and what becomes of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the types say it")]
pub struct Context {
    pub operands: Operands,
    pub result: Use,
}

/// Where operands come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operands {
    /// They are the function's parameters.
    Registers,
    /// They are loaded. An `i1` comes from comparing a loaded number, since real code seldom keeps one in memory.
    Loaded,
}

/// What becomes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    /// It is returned.
    Returned,
    /// A branch tests whether it is zero. Only for an integer.
    Branch,
    /// It is the offset of a load, or the pointer itself. Only for a pointer, or an integer wider than `i1`.
    Address,
    /// It selects between two numbers. Only for an `i1`.
    Selector,
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let result = match self.result {
            Use::Returned => "returned",
            Use::Branch => "branched on",
            Use::Address => "as an address",
            Use::Selector => "in a select",
        };
        f.pad(&format!(
            "{result}, {}",
            if self.operands == Operands::Loaded { "from memory" } else { "from registers" }
        ))
    }
}

/// A value, as LLVM spells it.
struct Typed {
    ty: String,
    value: String,
}

impl Typed {
    /// Reads `<4 x i32> %x` or `<2 x i8> <i8 1, i8 2>`.
    fn read(text: &str) -> Typed {
        let end = if text.starts_with('<') { text.find('>').map(|at| at + 1) } else { text.find(' ') };
        let (ty, value) = text.split_at(end.expect("the printer gives a type and a value"));
        Typed { ty: ty.to_owned(), value: value.trim_start().to_owned() }
    }
}

/// The instructions that compute one value of a fragment.
pub(super) struct Expression {
    inputs: Vec<Typed>,
    body: String,
    result: Typed,
}

impl Expression {
    /// The expression of `root`, and of the fragment's shared nodes, which are stored so that they stay.
    ///
    /// Conditions and facts are left out. They cost nothing where the rule applies, and the back end, which sees one
    /// block at a time, would not know them there. Undemanded bits are masked, as some user of the value must do.
    pub fn new(fragment: &Fragment, root: NodeId) -> Expression {
        let mut bare = Fragment { root, conditions: Vec::new(), relations: Vec::new(), ..fragment.clone() };
        bare.shared.retain(|&id| id != fragment.root);
        for input in &mut bare.inputs {
            (input.facts, input.definedness) = (Vec::new(), Definedness::MaybeUndef);
        }
        let mut printer = Printer::default();
        printer.fragment("f", &bare, &[]);
        let text = printer.finish();
        let lines: Vec<&str> = text.lines().map(str::trim).take_while(|&line| line != "}").collect();
        let [header, instructions @ .., last] = &lines[..] else {
            unreachable!("a function has a header and a return")
        };
        let arguments =
            |line: &str| line[line.find('(').map_or(0, |at| at + 1)..line.rfind(')').unwrap_or(0)].to_owned();
        let instruction = |line: &&str| match line.starts_with("call void @use.") {
            true => format!("store volatile {}, ptr %out\n", arguments(line)),
            false => format!("{line}\n"),
        };
        Expression {
            inputs: arguments(header).split_terminator(", ").map(Typed::read).collect(),
            body: instructions.iter().map(instruction).collect(),
            result: Typed::read(last.trim_start_matches("ret ")),
        }
    }

    /// The contexts that suit its type. The first is the plain function of its inputs.
    pub fn contexts(&self) -> impl Iterator<Item = Context> {
        let uses: &[Use] = match self.result.ty.as_str() {
            "i1" => &[Use::Returned, Use::Branch, Use::Selector],
            "ptr" => &[Use::Returned, Use::Address],
            ty if ty.starts_with('i') => &[Use::Returned, Use::Branch, Use::Address],
            _ => &[Use::Returned],
        };
        let with = move |operands| uses.iter().map(move |&result| Context { operands, result });
        [Operands::Registers, Operands::Loaded].into_iter().flat_map(with)
    }

    /// The function that computes it in `context`, with `@` where its name belongs.
    pub fn function(&self, context: Context) -> String {
        let (mut params, mut loads) = (Vec::new(), String::new());
        match context.operands {
            Operands::Registers => params.extend(self.inputs.iter().map(|Typed { ty, value }| format!("{ty} {value}"))),
            Operands::Loaded => {
                params.push("ptr %in".to_owned());
                for (at, Typed { ty, value }) in self.inputs.iter().enumerate() {
                    _ = writeln!(loads, "%at{at} = getelementptr inbounds i8, ptr %in, i64 {}", at * STRIDE);
                    _ = match ty.as_str() {
                        "i1" => writeln!(loads, "%n{at} = load i32, ptr %at{at}\n{value} = icmp ult i32 %n{at}, 100"),
                        _ => writeln!(loads, "{value} = load {ty}, ptr %at{at}"),
                    };
                }
            }
        }
        params.extend(["ptr %out", "i32 %yes", "i32 %no"].map(str::to_owned));
        let (result, ending) = self.ending(context.result);
        format!("define {result} @({}) nounwind {{\n{loads}{}{ending}\n}}\n", params.join(", "), self.body)
    }

    /// The function's result type, and its instructions after the expression.
    fn ending(&self, result: Use) -> (&str, String) {
        const LOAD: &str = "%r = load i32, ptr %p\nret i32 %r";
        let Typed { ty, value } = &self.result;
        match result {
            // A caller reads all of a truth value's register.
            Use::Returned if ty == "i1" => ("zeroext i1", format!("ret i1 {value}")),
            Use::Returned => (ty, format!("ret {ty} {value}")),
            // The empty assembly costs nothing, and keeps the branch from being removed or made a select.
            Use::Branch => (
                "void",
                format!(
                    "%c = icmp ne {ty} {value}, 0\nbr i1 %c, label %taken, label %end\n\
                     taken:\ncall void asm sideeffect \"\", \"\"()\nbr label %end\nend:\nret void"
                ),
            ),
            Use::Selector => ("i32", format!("%r = select i1 {value}, i32 %yes, i32 %no\nret i32 %r")),
            Use::Address if ty == "ptr" => ("i32", LOAD.replace("%p", value)),
            Use::Address => {
                let cast = match ty[1..].parse::<u32>() {
                    Ok(..64) => "zext",
                    Ok(64) => "bitcast",
                    _ => "trunc",
                };
                ("i32", format!("%i = {cast} {ty} {value} to i64\n%p = getelementptr i8, ptr %out, i64 %i\n{LOAD}"))
            }
        }
    }
}
