//! From what either parser read to a [`Program`]: names become indices, and types are checked.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::program::{BOOL, Block, CHAR, FLOAT, Function, INT, Instr, Opcode, Program, Syntax, Type, Var, Variable};
use super::{Error, Place, Problem};

/// A function as it is written.
pub(super) struct RawFunction<'a> {
    pub name: &'a str,
    pub params: Vec<(&'a str, Type)>,
    pub result: Option<Type>,
    /// Each with its [`Instr::place`].
    pub items: Vec<(u32, Item<'a>)>,
    pub place: u32,
}

pub(super) enum Item<'a> {
    Label(&'a str),
    Instr(Box<RawInstr<'a>>),
}

pub(super) struct RawInstr<'a> {
    pub op: Opcode,
    pub dest: Option<(&'a str, Type)>,
    pub args: SmallVec<&'a str, 2>,
    pub funcs: SmallVec<&'a str, 1>,
    pub labels: SmallVec<&'a str, 2>,
    pub bits: u64,
}

/// The bits of the value of type `ty` that `text` spells, in a `const` or on the command line.
pub(super) fn parse_value(text: &str, ty: Type) -> Result<u64, Problem> {
    let bits = match ty {
        INT => text.parse::<i64>().ok().map(i64::cast_unsigned),
        BOOL => text.parse::<bool>().ok().map(u64::from),
        FLOAT => text.parse::<f64>().ok().filter(|value| !value.is_nan()).map(f64::to_bits),
        CHAR => text.parse::<char>().ok().map(u64::from),
        _ => None,
    };
    bits.ok_or_else(|| Problem::Literal { literal: format!("`{text}`"), ty })
}

pub(super) fn resolve(raw: &[RawFunction], syntax: Syntax) -> Result<Program, Error> {
    let mut numbers = FxHashMap::default();
    for (number, function) in raw.iter().enumerate() {
        if numbers.insert(function.name, number).is_some() {
            let problem = Problem::Duplicate { what: "function", name: function.name.to_owned() };
            return Err(problem.at(Place::new(syntax, function.name, function.place)));
        }
    }
    let functions = raw.iter().map(|function| {
        let (variables, names, labels) = Default::default();
        let mut scope =
            Scope { all: raw, numbers: &numbers, function, variables, names, labels, place: function.place };
        scope.function().map_err(|problem| problem.at(Place::new(syntax, function.name, scope.place)))
    });
    Ok(Program { syntax, functions: functions.collect::<Result<_, _>>()? })
}

struct Scope<'a, 'b> {
    all: &'b [RawFunction<'a>],
    numbers: &'b FxHashMap<&'a str, usize>,
    function: &'b RawFunction<'a>,
    variables: Vec<Variable>,
    /// By name, and whether it is the shadow variable of that name.
    names: FxHashMap<(&'a str, bool), Var>,
    labels: FxHashMap<&'a str, u32>,
    /// The place to blame for a problem.
    place: u32,
}

impl<'a> Scope<'a, '_> {
    fn function(&mut self) -> Result<Function, Problem> {
        let raw = self.function;
        for &(name, ty) in &raw.params {
            if self.names.contains_key(&(name, false)) {
                return Err(Problem::Duplicate { what: "parameter", name: name.to_owned() });
            }
            self.declare(name, false, ty)?;
        }
        let (mut blocks, mut instrs, mut ended) = (vec![Block::default()], Vec::new(), false);
        for (place, item) in &raw.items {
            self.place = *place;
            match item {
                Item::Label(name) => {
                    if self.labels.insert(name, blocks.len() as u32).is_some() {
                        return Err(Problem::Duplicate { what: "label", name: (*name).to_owned() });
                    }
                    blocks.push(Block { label: Some((*name).to_owned()), code: Vec::new() });
                    ended = false;
                }
                Item::Instr(instr) => {
                    if std::mem::replace(&mut ended, instr.op.ends_block()) {
                        blocks.push(Block::default());
                    }
                    if let Some((name, ty)) = instr.dest {
                        self.declare(name, false, ty)?;
                    }
                    instrs.push((blocks.len() - 1, *place, instr));
                }
            }
        }
        for (block, place, instr) in instrs {
            self.place = place;
            let instr = self.instr(instr)?;
            self.check(&instr)?;
            blocks[block].code.push(instr);
        }
        let variables = std::mem::take(&mut self.variables);
        Ok(Function { name: raw.name.to_owned(), param_count: raw.params.len(), result: raw.result, variables, blocks })
    }

    fn declare(&mut self, name: &'a str, shadow: bool, ty: Type) -> Result<Var, Problem> {
        let var = match self.names.entry((name, shadow)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.variables.push(Variable { name: name.to_owned(), ty });
                *entry.insert(self.variables.len() as Var - 1)
            }
        };
        match self.ty(var) {
            first if first == ty => Ok(var),
            first => {
                let expected = format!("{first} throughout the function");
                Err(Problem::Mismatch { subject: format!("`{name}`"), expected, found: ty })
            }
        }
    }

    fn ty(&self, var: Var) -> Type {
        self.variables[var as usize].ty
    }

    fn var(&self, name: &str) -> Result<Var, Problem> {
        self.names.get(&(name, false)).copied().ok_or_else(|| Problem::Unset(name.to_owned()))
    }

    fn instr(&mut self, raw: &RawInstr<'a>) -> Result<Instr, Problem> {
        let op = raw.op;
        let count = |what, expected, found| count(|| format!("`{}`", op.name()), what, expected, found);
        count("function", usize::from(op == Opcode::Call), raw.funcs.len())?;
        count("label", op.label_count(), raw.labels.len())?;
        let mut instr = Instr { bits: raw.bits, place: self.place, ..Instr::new(op, None, &[]) };
        for (target, &name) in instr.targets.iter_mut().zip(&raw.labels) {
            let unknown = || Problem::Unknown { what: "label", name: format!(".{name}") };
            *target = *self.labels.get(name).ok_or_else(unknown)?;
        }
        if let Some(&name) = raw.funcs.first() {
            let unknown = || Problem::Unknown { what: "function", name: format!("@{name}") };
            instr.targets[0] = *self.numbers.get(name).ok_or_else(unknown)? as u32;
        }
        match (op, raw.dest) {
            (Opcode::Set, dest) => {
                count("destination", 0, dest.iter().len())?;
                count("argument", 2, raw.args.len())?;
                let source = self.var(raw.args[1])?;
                instr.args.push(source);
                instr.dest = Some(self.declare(raw.args[0], true, self.ty(source))?);
            }
            (Opcode::Get, dest) => {
                count("destination", 1, dest.iter().len())?;
                count("argument", 0, raw.args.len())?;
                if let Some((name, ty)) = dest {
                    instr.args.push(self.declare(name, true, ty)?);
                    instr.dest = Some(self.var(name)?);
                }
            }
            (_, dest) => {
                instr.dest = dest.map(|(name, _)| self.var(name)).transpose()?;
                instr.args = raw.args.iter().map(|name| self.var(name)).collect::<Result<_, _>>()?;
            }
        }
        Ok(instr)
    }

    fn check(&self, instr: &Instr) -> Result<(), Problem> {
        let subject = || match instr.op {
            Opcode::Call => format!("@{}", self.all[instr.targets[0] as usize].name),
            Opcode::Ret => format!("`ret` in @{}", self.function.name),
            op => format!("`{}`", op.name()),
        };
        let mismatch = |part: &str, var: Var, expected: String| Problem::Mismatch {
            subject: format!("the {part} `{}` of {}", self.variables[var as usize].name, subject()),
            expected,
            found: self.ty(var),
        };
        // A missing operand gets any type here, and is reported by the counts below.
        let ty = |var: Option<Var>| var.map_or(INT, |var| self.ty(var));
        let pointee = |part, var: Option<Var>| match var {
            Some(var) => self.ty(var).pointee().ok_or_else(|| mismatch(part, var, "a pointer".to_owned())),
            None => Ok(INT),
        };
        let first = instr.args.first().copied();
        let list = |types: &[Type]| SmallVec::<Type, 4>::from(types);
        let (args, result) = match (instr.op.fixed(), instr.op) {
            (Some(fixed), _) => (list(fixed.args), Some(fixed.result)),
            (_, Opcode::Const | Opcode::Undef) => (list(&[]), Some(ty(instr.dest))),
            (_, Opcode::Id | Opcode::Set | Opcode::Get) => (list(&[ty(first)]), Some(ty(first))),
            (_, Opcode::Print) => (instr.args.iter().map(|&var| self.ty(var)).collect(), None),
            (_, Opcode::Call) => {
                let callee = &self.all[instr.targets[0] as usize];
                (callee.params.iter().map(|&(_, ty)| ty).collect(), callee.result)
            }
            (_, Opcode::Br) => (list(&[BOOL]), None),
            (_, Opcode::Ret) => (list(self.function.result.as_slice()), None),
            (_, Opcode::Alloc) => pointee("destination", instr.dest).map(|_| (list(&[INT]), Some(ty(instr.dest))))?,
            (_, Opcode::Free) => pointee("argument", first).map(|_| (list(&[ty(first)]), None))?,
            (_, Opcode::Load) => (list(&[ty(first)]), Some(pointee("argument", first)?)),
            (_, Opcode::Store) => (list(&[ty(first), pointee("argument", first)?]), None),
            (_, Opcode::PtrAdd) => pointee("argument", first).map(|_| (list(&[ty(first), INT]), Some(ty(first))))?,
            _ => (list(&[]), None),
        };
        count(subject, "argument", args.len(), instr.args.len())?;
        count(subject, "destination", result.iter().len(), instr.dest.iter().len())?;
        let args = instr.args.iter().zip(args).map(|(&var, ty)| ("argument", var, ty));
        let dest = instr.dest.zip(result).map(|(var, ty)| ("destination", var, ty));
        match args.chain(dest).find(|&(_, var, ty)| self.ty(var) != ty) {
            Some((part, var, ty)) => Err(mismatch(part, var, ty.to_string())),
            None => Ok(()),
        }
    }
}

pub(super) fn count(
    subject: impl Fn() -> String,
    what: &'static str,
    expected: usize,
    found: usize,
) -> Result<(), Problem> {
    if expected == found { Ok(()) } else { Err(Problem::Count { subject: subject(), what, expected, found }) }
}
