//! Writes one function's instructions, constants and the copies that its phis still need.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::super::Problem;
use super::super::helper::{Helper, helper_of};
use super::super::lift::ITEM_SIZE;
use super::super::program::{self, CHAR, INT, Instr, Meaning, Opcode, Type, Var, Variable};
use super::coalesce::{Classes, sink_updates};
use super::constants::Placer;
use super::layout::{END, Exit, Piece, arrange};
use super::types::Types;
use super::{Source, function_index, opcode};
use crate::analysis::{Cfg, Dominators, Frequencies, Loops};
use crate::ir::{self, Block, Constant, Flags, Function, Inst, Kind, Op, Use, Value};

/// The bits of a constant, and its type. An undefined value is written as zero.
type Literal = (u64, Type);

pub(super) fn function(mut function: Function, source: &Source) -> Result<program::Function, Problem> {
    for value in function.values() {
        expand(&mut function, value);
    }
    let cfg = Cfg::new(&function);
    sink_updates(&mut function, &cfg);
    let (function, dominators) = (&function, Dominators::new(&cfg));
    let loops = Loops::new(&cfg, &dominators);
    let frequencies = Frequencies::new(function, &cfg, &loops);
    let mut emitter = Emitter::new(function, source, Classes::new(function, &cfg, &frequencies));

    let order = cfg.reverse_postorder();
    let piece_of = |block| cfg.position(block).map_or(END, |position| position as usize + 1);
    let mut pieces: Vec<Piece> = (0..=order.len()).map(|_| Piece::default()).collect();
    for &block in order {
        let mut piece = emitter.block(block)?;
        piece.frequency = frequencies.block(block);
        let mut targets = [END; 2];
        for (target, &to) in targets.iter_mut().zip(function.successors(block)) {
            let (code, frequency) = (emitter.edge(block, to)?, frequencies.edge(block, to));
            *target = pieces.len();
            pieces.push(Piece { code, exit: Exit::Jump(piece_of(to)), frequency });
        }
        piece.exit = match piece.exit {
            Exit::Branch(condition, _) => Exit::Branch(condition, targets),
            Exit::Jump(_) => Exit::Jump(targets[0]),
            exit => exit,
        };
        pieces[piece_of(block)] = piece;
    }

    let mut placer = Placer::new(&cfg, &dominators, &loops, &frequencies);
    let mut preludes = BTreeMap::<usize, Vec<Instr>>::new();
    for (var, (literal, users)) in std::mem::take(&mut emitter.users) {
        for block in placer.place(&users) {
            emitter.set(var, literal, preludes.entry(piece_of(block)).or_default());
        }
    }
    preludes.into_iter().for_each(|(piece, prelude)| _ = pieces[piece].code.splice(..0, prelude));

    let original = source.function(function.symbol);
    Ok(program::Function {
        name: original.name.clone(),
        param_count: original.param_count,
        result: original.result,
        variables: emitter.variables,
        blocks: arrange(pieces, original.result.is_some()),
    })
}

/// Spells the two operations that rules may add and Bril lacks.
fn expand(function: &mut Function, value: Value) {
    let replacement = match (&function[value].kind, function[value].ty, function.args(value)) {
        (Kind::Op(Op::Freeze, _), _, &[arg]) => arg,
        (Kind::Op(Op::Xor, _), ir::Type::Int(1), &[a, b]) if function.as_int(a).or(function.as_int(b)).is_none() => {
            let truth = function.int(1, 1);
            let mut apply = |op, args: [Value; 2]| {
                function.insert_before(value, Inst::new(Kind::Op(op, Flags::empty()), ir::Type::Int(1)), &args)
            };
            let (either, both) = (apply(Op::Or, [a, b]), apply(Op::And, [a, b]));
            let not_both = apply(Op::Xor, [both, truth]);
            apply(Op::And, [either, not_both])
        }
        _ => return,
    };
    function.replace_uses(value, replacement);
    function.remove(value);
}

struct Emitter<'a> {
    function: &'a Function,
    source: &'a Source<'a>,
    classes: Classes,
    types: Types,
    variables: Vec<Variable>,
    /// Each name taken, and how many variables have been named after it.
    names: FxHashMap<String, u32>,
    /// The variable of each class, by its leader.
    vars: SecondaryMap<Value, Option<Var>>,
    /// The leaders of the classes that must hold a value on every path, because an instruction that was not in the
    /// program, or not there, may read them.
    initialized: FxHashSet<Value>,
    /// The operand that each phi takes on the edge from each block.
    entries: FxHashMap<(Value, Block), usize>,
    constants: FxHashMap<Literal, Var>,
    /// What each variable of `constants` holds, and the blocks that read it.
    users: BTreeMap<Var, (Literal, Vec<Block>)>,
}

impl<'a> Emitter<'a> {
    fn new(function: &'a Function, source: &'a Source, classes: Classes) -> Self {
        let (variables, names, vars, initialized, entries, constants, users) = Default::default();
        let types = Types::new(function, source);
        let mut this = Emitter {
            function,
            source,
            classes,
            types,
            variables,
            names,
            vars,
            initialized,
            entries,
            constants,
            users,
        };
        for (value, param) in function.params().zip(source.function(function.symbol).params()) {
            this.vars[this.classes.leader(value)] = Some(this.variable(&param.name, param.ty));
        }
        for value in function.all_insts() {
            let leader = this.classes.leader(value);
            let dest = function[value].origin.and_then(|origin| source.dests[origin.0 as usize]);
            if let (None, Some(dest)) = (this.vars[leader], dest) {
                this.vars[leader] = Some(this.variable(&dest.name, dest.ty));
            }
            this.entries.extend(function.incoming(value).enumerate().map(|(index, (from, _))| ((value, from), index)));
            let read = function.args(value).iter().map(|&arg| this.classes.leader(arg));
            match &function[value].kind {
                Kind::Phi(_) => this.initialized.extend(read.filter(|&class| class != leader)),
                Kind::Store(_) | Kind::Return | Kind::Branch => {}
                Kind::Call(call) if call.effects.memory == ir::MemoryEffect::Write => {}
                _ => this.initialized.extend(read),
            }
        }
        this
    }

    fn variable(&mut self, hint: &str, ty: Type) -> Var {
        let mut name = hint.to_owned();
        while self.names.contains_key(&name) {
            let count = self.names.entry(hint.to_owned()).or_default();
            *count += 1;
            name = format!("{hint}.{count}");
        }
        self.names.insert(name.clone(), 0);
        self.variables.push(Variable { name, ty });
        self.variables.len() as Var - 1
    }

    /// The variable of a value that is not a constant, unless it has no type.
    fn var(&mut self, value: Value) -> Option<Var> {
        let (leader, ty) = (self.classes.leader(value), self.types.of(self.function, value)?);
        if self.vars[leader].is_none() {
            self.vars[leader] = Some(self.variable("t", ty));
        }
        self.vars[leader]
    }

    /// The literal in `slot`, if there is one.
    fn literal(&self, slot: Use) -> Result<Option<Literal>, Problem> {
        let value = self.function.args(slot.user)[slot.index as usize];
        match (&self.function[value].kind, self.types.of(self.function, value)) {
            (_, None) if self.function[value].ty != ir::Type::Ptr => Err(self.inexpressible(value)),
            (_, None) => Ok(Some((0, self.types.wanted(self.function, self.source, slot)))),
            (&Kind::Const(Constant::Bits(bits)), Some(ty)) if ty != CHAR || super::super::is_character(bits as u64) => {
                Ok(Some((bits as u64, ty)))
            }
            (Kind::Const(Constant::Undef | Constant::Poison), Some(ty)) => Ok(Some((0, ty))),
            (Kind::Const(_), _) => Err(self.inexpressible(value)),
            _ => Ok(None),
        }
    }

    fn inexpressible(&self, value: Value) -> Problem {
        Problem::Inexpressible(format!("{:?} of type {:?}", self.function[value].kind, self.function[value].ty))
    }

    fn operand(&mut self, user: Value, index: usize, block: Block) -> Result<Var, Problem> {
        let Some(literal @ (bits, ty)) = self.literal(Use { user, index: index as u32 })? else {
            let value = self.function.args(user)[index];
            return self.var(value).ok_or_else(|| self.inexpressible(value));
        };
        let var = self.constants.get(&literal).copied().unwrap_or_else(|| match ty {
            INT => self.variable(&format!("c{}", bits.cast_signed()).replace('-', "_"), ty),
            _ => self.variable("k", ty),
        });
        self.constants.insert(literal, var);
        self.users.entry(var).or_insert((literal, Vec::new())).1.push(block);
        Ok(var)
    }

    /// Appends to `code` what sets `var` to a literal.
    fn set(&mut self, var: Var, (bits, ty): Literal, code: &mut Vec<Instr>) {
        let constant = |var, bits| Instr { bits, ..Instr::new(Opcode::Const, Some(var), &[]) };
        let value = bits.cast_signed();
        if ty.is_pointer() {
            // Bril has no null, so an undefined pointer is one to freed memory.
            let one = self.variable("one", INT);
            let (alloc, free) = (Instr::new(Opcode::Alloc, Some(var), &[one]), Instr::new(Opcode::Free, None, &[var]));
            code.extend([constant(one, 1), alloc, free]);
        } else if ty == INT && value as f64 as i128 != value.into() && !self.source.integers.contains(&bits) {
            // The reference interpreter reads numbers as doubles, so this one comes in two exact parts.
            let (low, low_bits) = (self.variable("low", INT), bits & (u64::MAX >> f64::MANTISSA_DIGITS));
            let sum = Instr::new(Opcode::Add, Some(var), &[var, low]);
            code.extend([constant(var, bits - low_bits), constant(low, low_bits), sum]);
        } else {
            code.push(constant(var, bits));
        }
    }

    /// The code of `block`, and an exit that has no targets yet.
    fn block(&mut self, block: Block) -> Result<Piece, Problem> {
        let (function, mut piece) = (self.function, Piece { exit: Exit::Jump(END), ..Piece::default() });
        for value in function.insts(block) {
            match (&function[value].kind, function.args(value)) {
                (Kind::Phi(_) | Kind::Jump | Kind::Unreachable, _) | (Kind::Return, []) => {}
                (Kind::Branch, _) => piece.exit = Exit::Branch(self.operand(value, 0, block)?, [END; 2]),
                (Kind::Return, _) => piece.exit = Exit::Return(self.operand(value, 0, block)?),
                // Reaching the end is that failure.
                _ if helper_of(function, value) == Some(Helper::NoResult) => {}
                _ => {
                    let (op, slots) = self.select(value).ok_or_else(|| self.inexpressible(value))?;
                    let mut instr = Instr::new(op, self.var(value), &[]);
                    for index in slots {
                        instr.args.push(self.operand(value, index, block)?);
                    }
                    if let (Opcode::Call, Some(callee)) = (op, function.callee(value)) {
                        instr.targets[0] = self.source.numbers[function_index(callee)];
                    }
                    piece.code.push(instr);
                }
            }
        }
        Ok(piece)
    }

    /// The operation that computes `value`, and which of its operands that takes.
    fn select(&self, value: Value) -> Option<(Opcode, SmallVec<usize, 4>)> {
        let (function, args) = (self.function, self.function.args(value));
        let (all, operand) = ((0..args.len()).collect(), function[*args.first()?].ty);
        Some(match (&function[value].kind, operand) {
            (Kind::Op(Op::Xor, _), ir::Type::Int(1)) => {
                let constant = (0..2).rfind(|&index| function.as_int(args[index]).is_some())?;
                let op = if function.as_int(args[constant]) == Some(1) { Opcode::Not } else { Opcode::Id };
                (op, [1 - constant][..].into())
            }
            (Kind::Op(Op::SDiv, _), ir::Type::Int(64)) => (Opcode::Div, all),
            (&Kind::Op(op, _), _) => (opcode(Meaning::Int(op), operand)?, all),
            (&Kind::Float(op), _) => (opcode(Meaning::Float(op), operand)?, all),
            (Kind::Bitcast, _) => (opcode(Meaning::Bitcast, operand)?, all),
            (Kind::Gep(gep), _) if gep.offset == 0 && gep.scales[..] == [ITEM_SIZE] => (Opcode::PtrAdd, all),
            (Kind::Load(_), _) => (Opcode::Load, all),
            (Kind::Store(_), _) => (Opcode::Store, [1, 0][..].into()),
            (Kind::Call(_), _) => {
                let op = match helper_of(function, value) {
                    Some(Helper::Div) => Opcode::Div,
                    Some(Helper::IntToChar) => Opcode::IntToChar,
                    Some(Helper::Print) => Opcode::Print,
                    Some(Helper::Alloc) => Opcode::Alloc,
                    Some(Helper::Free) => Opcode::Free,
                    Some(Helper::NoResult) | None => Opcode::Call,
                };
                (op, (1..args.len()).collect())
            }
            _ => return None,
        })
    }

    /// The copies that give the phis of `to` their values when control comes from `from`.
    fn edge(&mut self, from: Block, to: Block) -> Result<Vec<Instr>, Problem> {
        let (function, mut copies, mut literals) = (self.function, BTreeMap::new(), Vec::new());
        for phi in function.phis(to) {
            let (Some(dest), Some(&index)) = (self.var(phi), self.entries.get(&(phi, from))) else { continue };
            let arg = function.args(phi)[index];
            let undefined = !matches!(function[arg].kind, Kind::Const(Constant::Bits(_)));
            match self.literal(Use { user: phi, index: index as u32 })? {
                Some(_) if undefined && !self.initialized.contains(&self.classes.leader(phi)) => {}
                Some(literal) => literals.push((dest, literal)),
                None => copies.extend(self.var(arg).filter(|&source| source != dest).map(|source| (dest, source))),
            }
        }
        let mut code = self.sequence(copies);
        literals.into_iter().for_each(|(dest, literal)| self.set(dest, literal, &mut code));
        Ok(code)
    }

    /// Orders copies that are meant to happen at once. They are given by their destinations.
    fn sequence(&mut self, mut copies: BTreeMap<Var, Var>) -> Vec<Instr> {
        let mut readers = FxHashMap::<Var, usize>::default();
        copies.values().for_each(|&source| *readers.entry(source).or_default() += 1);
        let mut ready: Vec<Var> = copies.keys().copied().filter(|dest| !readers.contains_key(dest)).collect();
        let (mut code, mut saved) = (Vec::new(), None);
        while let Some(&first) = copies.keys().next() {
            // When every destination left is still to be read, they form cycles, and one steps aside.
            let dest = ready.pop().unwrap_or_else(|| {
                let spare = self.variable("t", self.variables[first as usize].ty);
                code.push(Instr::new(Opcode::Id, Some(spare), &[first]));
                saved = Some((first, spare));
                first
            });
            let Some(source) = copies.remove(&dest) else { continue };
            let holder = saved.filter(|&(var, _)| var == source).map_or(source, |(_, spare)| spare);
            code.push(Instr::new(Opcode::Id, Some(dest), &[holder]));
            let left = readers.entry(source).or_default();
            *left -= 1;
            ready.extend((*left == 0).then_some(source));
        }
        code
    }
}
