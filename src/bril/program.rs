//! A well-formed Bril program, with every name resolved, and the table of Bril's operations.

use std::fmt;

use smallvec::SmallVec;

use crate::ir::{FloatOp, FloatPredicate, Op};

/// What a type is, or points to in the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Int,
    Bool,
    Float,
    Char,
}

/// A Bril type: `base` behind `pointers` levels of `ptr<>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub(super) base: Base,
    pub(super) pointers: u32,
}

pub(super) const INT: Type = Type { base: Base::Int, pointers: 0 };
pub(super) const BOOL: Type = Type { base: Base::Bool, pointers: 0 };
pub(super) const FLOAT: Type = Type { base: Base::Float, pointers: 0 };
pub(super) const CHAR: Type = Type { base: Base::Char, pointers: 0 };

impl Type {
    pub(super) fn from_name(name: &str) -> Option<Type> {
        [INT, BOOL, FLOAT, CHAR].into_iter().find(|ty| ty.base_name() == name)
    }

    pub(super) fn base_name(self) -> &'static str {
        match self.base {
            Base::Int => "int",
            Base::Bool => "bool",
            Base::Float => "float",
            Base::Char => "char",
        }
    }

    pub(super) fn pointee(self) -> Option<Type> {
        Some(Type { pointers: self.pointers.checked_sub(1)?, ..self })
    }

    pub(super) fn is_pointer(self) -> bool {
        self.pointers > 0
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let depth = self.pointers as usize;
        write!(f, "{}{}{}", "ptr<".repeat(depth), self.base_name(), ">".repeat(depth))
    }
}

/// The instruction of the IR that means the same as an operation on fixed types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Int(Op),
    Float(FloatOp),
    Bitcast,
    /// It takes more than the one instruction with the same operands.
    Special,
}

const fn compare(outcomes: u8) -> Meaning {
    Meaning::Float(FloatOp::Cmp(FloatPredicate::from_bits_retain(outcomes)))
}

const EQUAL: u8 = FloatPredicate::EQUAL.bits();
const GREATER: u8 = FloatPredicate::GREATER.bits();
const LESS: u8 = FloatPredicate::LESS.bits();

/// The typing and meaning of an operation whose types are always the same.
#[derive(Clone, Copy)]
pub(super) struct Fixed {
    pub args: &'static [Type],
    pub result: Type,
    pub meaning: Meaning,
}

macro_rules! opcodes {
    (@fixed) => { None };
    (@fixed [$($arg:ident)*] $result:ident $meaning:expr) => {
        Some(Fixed { args: &[$($arg),*], result: $result, meaning: $meaning })
    };
    ($($op:ident $name:literal $([$($arg:ident)*] $result:ident $meaning:expr)?;)*) => {
        /// An operation of the core language or of a supported extension.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Opcode { $($op,)* }

        impl Opcode {
            pub const ALL: &[Opcode] = &[$(Opcode::$op,)*];

            pub fn name(self) -> &'static str {
                match self { $(Opcode::$op => $name,)* }
            }

            pub fn from_name(name: &str) -> Option<Opcode> {
                match name { $($name => Some(Opcode::$op),)* _ => None }
            }

            pub fn fixed(self) -> Option<Fixed> {
                match self { $(Opcode::$op => opcodes!(@fixed $([$($arg)*] $result $meaning)?),)* }
            }
        }
    };
}

opcodes! {
    Add "add" [INT INT] INT Meaning::Int(Op::Add);
    Sub "sub" [INT INT] INT Meaning::Int(Op::Sub);
    Mul "mul" [INT INT] INT Meaning::Int(Op::Mul);
    Div "div" [INT INT] INT Meaning::Special;
    Eq "eq" [INT INT] BOOL Meaning::Int(Op::Eq);
    Lt "lt" [INT INT] BOOL Meaning::Int(Op::Slt);
    Gt "gt" [INT INT] BOOL Meaning::Int(Op::Sgt);
    Le "le" [INT INT] BOOL Meaning::Int(Op::Sle);
    Ge "ge" [INT INT] BOOL Meaning::Int(Op::Sge);
    Not "not" [BOOL] BOOL Meaning::Special;
    And "and" [BOOL BOOL] BOOL Meaning::Int(Op::And);
    Or "or" [BOOL BOOL] BOOL Meaning::Int(Op::Or);
    Fadd "fadd" [FLOAT FLOAT] FLOAT Meaning::Float(FloatOp::Add);
    Fsub "fsub" [FLOAT FLOAT] FLOAT Meaning::Float(FloatOp::Sub);
    Fmul "fmul" [FLOAT FLOAT] FLOAT Meaning::Float(FloatOp::Mul);
    Fdiv "fdiv" [FLOAT FLOAT] FLOAT Meaning::Float(FloatOp::Div);
    Feq "feq" [FLOAT FLOAT] BOOL compare(EQUAL);
    Flt "flt" [FLOAT FLOAT] BOOL compare(LESS);
    Fgt "fgt" [FLOAT FLOAT] BOOL compare(GREATER);
    Fle "fle" [FLOAT FLOAT] BOOL compare(LESS | EQUAL);
    Fge "fge" [FLOAT FLOAT] BOOL compare(GREATER | EQUAL);
    Ceq "ceq" [CHAR CHAR] BOOL Meaning::Int(Op::Eq);
    Clt "clt" [CHAR CHAR] BOOL Meaning::Int(Op::Ult);
    Cgt "cgt" [CHAR CHAR] BOOL Meaning::Int(Op::Ugt);
    Cle "cle" [CHAR CHAR] BOOL Meaning::Int(Op::Ule);
    Cge "cge" [CHAR CHAR] BOOL Meaning::Int(Op::Uge);
    CharToInt "char2int" [CHAR] INT Meaning::Int(Op::ZExt);
    IntToChar "int2char" [INT] CHAR Meaning::Special;
    FloatToBits "float2bits" [FLOAT] INT Meaning::Bitcast;
    BitsToFloat "bits2float" [INT] FLOAT Meaning::Bitcast;
    Const "const";
    Id "id";
    Nop "nop";
    Print "print";
    Call "call";
    Jmp "jmp";
    Br "br";
    Ret "ret";
    Alloc "alloc";
    Free "free";
    Load "load";
    Store "store";
    PtrAdd "ptradd";
    Set "set";
    Get "get";
    Undef "undef";
}

impl Opcode {
    pub fn ends_block(self) -> bool {
        matches!(self, Opcode::Jmp | Opcode::Br | Opcode::Ret)
    }

    pub fn is_copy(self) -> bool {
        matches!(self, Opcode::Id | Opcode::Set | Opcode::Get)
    }

    pub fn label_count(self) -> usize {
        match self {
            Opcode::Jmp => 1,
            Opcode::Br => 2,
            _ => 0,
        }
    }
}

/// An index into a function's variables.
pub(super) type Var = u32;

/// One instruction. `set` and `get` are copies to and from a shadow variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Instr {
    pub op: Opcode,
    pub dest: Option<Var>,
    pub args: SmallVec<Var, 2>,
    /// The blocks of a `jmp` or `br`, or first the function of a `call`.
    pub targets: [u32; 2],
    /// The value of a `const`: an integer, 0 or 1, a float's bits or a code point.
    pub bits: u64,
    /// Its line in text, or its number in its function in JSON.
    pub place: u32,
}

impl Instr {
    pub fn new(op: Opcode, dest: Option<Var>, args: &[Var]) -> Instr {
        Instr { op, dest, args: args.into(), targets: [0; 2], bits: 0, place: 0 }
    }

    pub fn labels(&self) -> &[u32] {
        &self.targets[..self.op.label_count()]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Variable {
    pub name: String,
    pub ty: Type,
}

/// Straight-line code. Unless its last instruction ends it, it falls into the next block, or off the function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Block {
    pub label: Option<String>,
    pub code: Vec<Instr>,
}

impl Block {
    pub fn terminator(&self) -> Option<&Instr> {
        self.code.last().filter(|last| last.op.ends_block())
    }
}

/// A function. Its parameters are its first variables, and nothing jumps to its first block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Function {
    pub name: String,
    pub param_count: usize,
    pub result: Option<Type>,
    pub variables: Vec<Variable>,
    pub blocks: Vec<Block>,
}

impl Function {
    pub fn params(&self) -> &[Variable] {
        &self.variables[..self.param_count]
    }

    pub fn variable(&self, var: Var) -> &Variable {
        &self.variables[var as usize]
    }

    pub fn instrs(&self) -> impl Iterator<Item = &Instr> {
        self.blocks.iter().flat_map(|block| &block.code)
    }

    pub fn successors(&self, block: usize) -> SmallVec<u32, 2> {
        match self.blocks[block].terminator() {
            Some(last) => last.labels().into(),
            None => (block as u32 + 1..self.blocks.len() as u32).take(1).collect(),
        }
    }
}

/// Which of Bril's two forms a program is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// The form that people write.
    Text,
    /// The canonical form, which Bril's tools exchange.
    Json,
}

/// A Bril program whose names all resolve and whose types all agree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub(super) syntax: Syntax,
    pub(super) functions: Vec<Function>,
}

/// The parts of an instruction as either form writes them.
pub(super) struct Spelling<'a> {
    pub dest: Option<&'a Variable>,
    pub callee: Option<&'a str>,
    pub args: SmallVec<&'a str, 4>,
    pub labels: SmallVec<&'a str, 2>,
}

impl Program {
    /// The index of `@main`.
    pub(super) fn main(&self) -> Option<usize> {
        self.functions.iter().position(|function| function.name == "main")
    }

    pub(super) fn spell<'a>(&'a self, function: &'a Function, instr: &Instr) -> Spelling<'a> {
        let shadow = instr.dest.filter(|_| instr.op == Opcode::Set);
        let args = shadow.iter().chain(&instr.args).filter(|_| instr.op != Opcode::Get);
        Spelling {
            dest: instr.dest.filter(|_| shadow.is_none()).map(|var| function.variable(var)),
            callee: (instr.op == Opcode::Call).then(|| &*self.functions[instr.targets[0] as usize].name),
            args: args.map(|&var| &*function.variable(var).name).collect(),
            labels: instr.labels().iter().filter_map(|&to| function.blocks[to as usize].label.as_deref()).collect(),
        }
    }
}
