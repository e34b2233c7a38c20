//! Instruction selection: one pass over a legalized function, from its last instruction to its first.
//!
//! Users are seen before what they use, so a pattern can absorb its operands, and a value gets instructions of its
//! own only if something has asked for its register. Bits above a value's width are arbitrary unless [`Facts`] says
//! that they are zero. The flags are set just before they are read, and never live from one pattern to the next.

mod address;
mod barrier;
mod branch;
mod call;
mod condition;
mod emit;
mod facts;
mod float;
mod integer;
mod memory;
mod operand;
mod switch;

use cranelift_entity::{EntityRef, SecondaryMap};
use regalloc2::{Operand, RegClass, VReg};
use rustc_hash::FxHashMap;

use super::context::Context;
use super::vcode::{VBlock, VCode};
use crate::analysis::{Cfg, Dominators, Frequencies, Loops};
use crate::ir::{Block, Function, Kind, Requests, Type, Value};
use crate::x86::Features;
use crate::x86::abi::{Arguments, is_sse};
use crate::x86::code::Label;
use facts::Facts;

/// Until its instruction has been selected, a value's register has this number plus the value's own.
const PENDING: usize = 1 << 29;

struct Selector<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    features: Features,
    loops: &'a Loops,
    frequencies: &'a Frequencies,
    facts: Facts,
    arguments: Arguments,
    code: VCode,
    labels: SecondaryMap<Block, Label>,
    /// Whether an instruction selected so far reads the value's register.
    demanded: SecondaryMap<Value, bool>,
    results: SecondaryMap<Value, VReg>,
    constants: FxHashMap<(u128, u8), u32>,
    /// The instruction that is being selected.
    root: Value,
    /// The machine block that its terminator is adding to, and where the additions began.
    open: (Label, u32),
    /// The machine block for each edge out of this block that carries values.
    edges: FxHashMap<Block, Label>,
    /// The stack object in which a variadic function saves its argument registers.
    register_save_area: Option<u32>,
    refusal: Option<&'static str>,
}

/// Selects instructions for `function`, or says what in it cannot be compiled.
pub fn select(function: &Function, context: &Context, features: Features, cfg: &Cfg) -> Result<VCode, &'static str> {
    let loops = Loops::new(cfg, &Dominators::new(cfg));
    let frequencies = Frequencies::new(function, cfg, &loops);
    let mut code = VCode::default();
    let mut labels = SecondaryMap::with_default(Label::new(0));
    for &block in &frequencies.order {
        labels[block] = code.blocks.push(VBlock::new(frequencies.block(block)));
    }
    let arguments = Arguments::new(&function.signature, context.aggregates);
    let values = function.values().len();
    code.insts.reserve(values);
    let mut selector = Selector {
        facts: Facts::new(function, &frequencies.order, &arguments, &mut code.frame),
        function,
        context,
        features,
        loops: &loops,
        frequencies: &frequencies,
        arguments,
        code,
        labels,
        demanded: SecondaryMap::with_capacity(values),
        results: SecondaryMap::with_default(VReg::invalid()),
        constants: FxHashMap::default(),
        root: Value::new(0),
        open: (Label::new(0), 0),
        edges: FxHashMap::default(),
        register_save_area: None,
        refusal: None,
    };
    selector.demanded.resize(values);
    selector.results.resize(values);
    // Each block, last first, with the machine blocks that its terminator added.
    let spans: Vec<_> = frequencies.order.iter().rev().map(|&block| selector.block(block)).collect();
    selector.resolve_addresses();
    selector.resolve_registers();
    let Selector { mut code, refusal, .. } = selector;
    code.seal(spans.into_iter().rev().flat_map(|(first, added)| std::iter::once(first).chain(added)));
    refusal.map_or(Ok(code), Err)
}

impl Selector<'_> {
    fn block(&mut self, block: Block) -> (Label, Vec<Label>) {
        let (function, label) = (self.function, self.labels[block]);
        let (last, added) = self.terminator(block);
        let start = self.code.insts.len();
        let mut next = function.prev(last);
        while let Some(value) = next.filter(|&value| !matches!(function[value].kind, Kind::Phi(_))) {
            if self.demanded[value] || !function[value].kind.is_removable() {
                self.root = value;
                self.backwards(|this| this.inst(value));
            }
            next = function.prev(value);
        }
        if block == function.entry() {
            self.backwards(Self::entry);
        }
        self.code.blocks[label].body = start as u32..self.code.insts.len() as u32;
        for phi in self.live_phis(block) {
            self.results[phi] = self.fresh(class(function[phi].ty));
            self.code.blocks[label].params.push(self.results[phi]);
        }
        (label, added)
    }

    /// Runs a pattern, which emits in order, for a block that grows at its front.
    fn backwards(&mut self, pattern: impl FnOnce(&mut Self)) {
        let start = self.code.insts.len();
        pattern(self);
        self.code.insts[start..].reverse();
    }

    fn inst(&mut self, value: Value) {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let result = match &inst.kind {
            // The registers of a value in several pieces are defined where it is.
            Kind::ExtractValue(_) if !matches!(self.function[args[0]].kind, Kind::Op(..)) => {
                self.demanded[args[0]] = true;
                return;
            }
            Kind::ExtractValue(_) => Some(self.multiply_high(args[0])),
            Kind::Op(op, _) => Some(self.integer(value, *op, args)),
            Kind::Float(op) => Some(self.float(value, *op, args)),
            Kind::Bitcast | Kind::PtrToInt | Kind::IntToPtr => Some(self.bitcast(args[0], inst.ty)),
            Kind::ExtractElement => Some(self.half(args[0], args[1])),
            Kind::InsertElement => Some(self.join_halves(args[0], args[1])),
            Kind::Gep(_) => Some(self.gep(value)),
            Kind::Alloca { size, .. } => Some(self.dynamic_alloca(*size, args[0])),
            Kind::Load(access) => Some(self.load(value, *access)),
            Kind::Store(access) => self.store(*access, args[0], args[1]),
            Kind::AtomicRmw(op, _) => self.atomic_update(*op, args[0], args[1]),
            Kind::CmpXchg(_) => Some(self.compare_exchange(args)),
            Kind::Fence(ordering) => self.fence(*ordering),
            Kind::Call(call) => match self.context.runtime.intrinsic(self.function, args[0]) {
                Some(intrinsic) => self.intrinsic(intrinsic, &args[1..]),
                None => self.call(value, call),
            },
            kind if let Some(barrier) = kind.barrier() => self.barrier(barrier, inst.ty, args.first().copied()),
            kind => unreachable!("{kind:?} is not legal"),
        };
        if let Some(result) = result {
            self.results[value] = result;
        }
    }

    fn fresh(&mut self, class: RegClass) -> VReg {
        self.code.fresh(class)
    }

    fn is_asked(&self, request: Requests) -> bool {
        self.context.symbols[self.function.symbol].requests.contains(request)
    }

    fn refuse(&mut self, what: &'static str) {
        self.refusal = Some(what);
    }

    /// Puts each value's register in the place of the number that stood for it.
    fn resolve_registers(&mut self) {
        let resolve = |results: &SecondaryMap<Value, VReg>, vreg: VReg| match vreg.vreg().checked_sub(PENDING) {
            Some(index) if vreg != VReg::invalid() => results[Value::new(index)],
            _ => vreg,
        };
        // A cast has the register of its operand, which comes earlier.
        for value in self.frequencies.order.iter().flat_map(|&block| self.function.insts(block)) {
            self.results[value] = resolve(&self.results, self.results[value]);
        }
        for operand in &mut self.code.operands {
            let vreg = resolve(&self.results, operand.vreg());
            *operand = Operand::new(vreg, operand.constraint(), operand.kind(), operand.pos());
        }
        for arg in self.code.blocks.values_mut().flat_map(|block| &mut block.args) {
            *arg = resolve(&self.results, *arg);
        }
    }
}

fn class(ty: Type) -> RegClass {
    if is_sse(ty) { RegClass::Float } else { RegClass::Int }
}
