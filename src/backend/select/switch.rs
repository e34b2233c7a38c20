//! A switch as a search tree whose leaves are jump tables, bit tests and comparisons.

use iced_x86::{Code, ConditionCode, Register};
use regalloc2::VReg;
use smallvec::SmallVec;

use super::Selector;
use super::branch::Target;
use super::emit::{Address, Alu, Arg, Base, Size, Source};
use crate::ir::{Block, Kind, Requests, Value, Width, bits};
use crate::x86::code::{Exit, Reference};

/// The fewest ranges that get a jump table.
const MIN_TABLE_RANGES: usize = 4;

/// The most entries that a jump table spends on each range.
const MAX_SPARSENESS: u64 = 10;

/// The most ranges that are tested one after another.
const MAX_CHAIN: usize = 3;

/// Consecutive cases with one target.
#[derive(Clone, Copy)]
struct Range {
    low: i64,
    high: i64,
    target: Block,
}

/// What is being switched on.
#[derive(Clone, Copy)]
struct Subject {
    vreg: VReg,
    size: Size,
    is_clean: bool,
    default: Block,
    /// Whether a value that is no case is undefined behaviour.
    is_exhaustive: bool,
}

impl Selector<'_> {
    pub fn switch(&mut self, block: Block, value: Value, cases: &[u128]) {
        let (function, width) = (self.function, self.width(value));
        let (successors, size) = (function.successors(block), Size::computing(width));
        let default = successors[0];
        let key = |case| if width == size.bits() { bits::signed(case, width as Width) as i64 } else { case as i64 };
        let mut ranges: Vec<Range> = (cases.iter().zip(&successors[1..]))
            .filter(|(_, target)| **target != default)
            .map(|(&case, &target)| Range { low: key(case), high: key(case), target })
            .collect();
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, range| {
            let continues = next.target == range.target && next.low - 1 == range.high;
            range.high = if continues { next.high } else { range.high };
            continues
        });
        if ranges.is_empty() {
            return self.jump(default);
        }
        let subject = Subject {
            vreg: self.extended(value, false, size),
            size,
            is_clean: width != 32 || self.is_clean(value),
            default,
            is_exhaustive: function
                .insts(default)
                .next()
                .is_some_and(|first| function[first].kind == Kind::Unreachable),
        };
        self.search(subject, &ranges);
    }

    fn search(&mut self, subject: Subject, ranges: &[Range]) {
        let span = ranges[ranges.len() - 1].high.abs_diff(ranges[0].low);
        let mut targets: SmallVec<Block, 4> = SmallVec::new();
        for range in ranges.iter().take(64) {
            if !targets.contains(&range.target) {
                targets.push(range.target);
            }
        }
        let is_dense = ranges.len() >= MIN_TABLE_RANGES && span / MAX_SPARSENESS < ranges.len() as u64;
        if span < 64 && targets.len() <= 3 && ranges.len() > targets.len() + 1 {
            self.test_bits(subject, ranges, &targets);
        } else if is_dense && !self.is_asked(Requests::NO_JUMP_TABLES) {
            self.table(subject, ranges, span);
        } else if ranges.len() <= MAX_CHAIN {
            self.chain(subject, ranges);
        } else {
            // Splitting at the widest gap near the middle keeps dense runs whole, and the tree shallow.
            let candidates = ranges.len().div_ceil(8)..=ranges.len() - ranges.len().div_ceil(8);
            let merit =
                |&at: &usize| (ranges[at].low.abs_diff(ranges[at - 1].high).ilog2() / 3, at.min(ranges.len() - at));
            let (below, above) = ranges.split_at(candidates.max_by_key(merit).unwrap_or(1));
            let parts = [self.part(), self.part()];
            self.compare_subject(subject.size, subject.vreg, above[0].low);
            self.branch(ConditionCode::l, parts.map(Target::Part), below.len() as f32 / ranges.len() as f32);
            for (part, ranges) in parts.into_iter().zip([below, above]) {
                self.begin(part);
                self.search(subject, ranges);
            }
        }
    }

    fn constant_source(&mut self, size: Size, constant: i64) -> Source {
        match i32::try_from(constant) {
            Err(_) if size == Size::Qword => Source::Reg(self.number(constant as u64)),
            _ => Source::Imm(constant as i32),
        }
    }

    fn compare_subject(&mut self, size: Size, vreg: VReg, constant: i64) {
        if constant == 0 {
            self.emit(size.of(Code::Test_rm32_r32), &[Arg::Twice(vreg, size)]);
        } else {
            let constant = self.constant_source(size, constant);
            self.emit_alu(Alu::CMP, size, Arg::Any(vreg, size), constant);
        }
    }

    /// The subject less `low`, with zeros above it.
    fn distance(&mut self, subject: Subject, low: i64) -> VReg {
        match self.constant_source(subject.size, low.wrapping_neg()) {
            _ if low == 0 && subject.is_clean => subject.vreg,
            Source::Imm(displacement) => {
                self.lea(subject.size, Address { displacement, ..Base::Reg(subject.vreg).into() })
            }
            source => self.alu(Alu::ADD, subject.size, subject.vreg, source),
        }
    }

    /// Goes on in a new block with the subject less `low`, if the subject is within `low..=high`.
    fn check_bounds(&mut self, subject: Subject, low: i64, high: i64, cases: usize) -> VReg {
        let distance = self.distance(subject, low);
        if !subject.is_exhaustive {
            let inside = self.part();
            self.compare_subject(subject.size, distance, high - low);
            self.branch(
                ConditionCode::a,
                [Target::Block(subject.default), Target::Part(inside)],
                1.0 / (cases + 1) as f32,
            );
            self.begin(inside);
        }
        distance
    }

    /// Branches to `target`, and goes on in a new block unless this is the last of `left` tests.
    fn test(&mut self, subject: Subject, condition: ConditionCode, target: Block, left: usize) {
        let next = if left == 1 { Target::Block(subject.default) } else { Target::Part(self.part()) };
        self.branch(condition, [Target::Block(target), next], 1.0 / (left + 1) as f32);
        if let Target::Part(next) = next {
            self.begin(next);
        }
    }

    fn chain(&mut self, subject: Subject, ranges: &[Range]) {
        for (index, &Range { low, high, target }) in ranges.iter().enumerate() {
            let left = ranges.len() - index;
            if left == 1 && subject.is_exhaustive {
                self.jump(target);
            } else if low == high {
                self.compare_subject(subject.size, subject.vreg, low);
                self.test(subject, ConditionCode::e, target, left);
            } else {
                let distance = self.distance(Subject { is_clean: true, ..subject }, low);
                self.compare_subject(subject.size, distance, high - low);
                self.test(subject, ConditionCode::be, target, left);
            }
        }
    }

    fn test_bits(&mut self, subject: Subject, ranges: &[Range], targets: &[Block]) {
        let (low, high) = (ranges[0].low, ranges[ranges.len() - 1].high);
        let low = if low > 0 && high < 64 { 0 } else { low };
        let position = self.check_bounds(Subject { is_clean: true, ..subject }, low, high, targets.len());
        let size = Size::computing((high - low + 1) as u32);
        for (index, &target) in targets.iter().enumerate() {
            let cases = ranges.iter().filter(|range| range.target == target).flat_map(|range| range.low..=range.high);
            let mask = self.number(cases.fold(0, |mask, case| mask | 1 << (case - low)));
            self.emit(size.of(Code::Bt_rm32_r32), &[Arg::Use(mask, size), Arg::Use(position, size)]);
            self.test(subject, ConditionCode::b, target, targets.len() - index);
        }
    }

    fn table(&mut self, subject: Subject, ranges: &[Range], span: u64) {
        // A few more entries are cheaper than a subtraction.
        let low = if (0..4).contains(&ranges[0].low) { 0 } else { ranges[0].low };
        let high = ranges[0].low + span as i64;
        let index = self.check_bounds(subject, low, high, ranges.len());
        let mut targets = vec![subject.default; (high - low + 1) as usize];
        ranges
            .iter()
            .for_each(|range| targets[(range.low - low) as usize..=(range.high - low) as usize].fill(range.target));
        // The allocator needs a block of its own on each edge of an indirect jump.
        let (share, mut landings) = (self.frequency() / (ranges.len() + 1) as f32, rustc_hash::FxHashMap::default());
        let entries =
            targets.into_iter().map(|target| *landings.entry(target).or_insert_with(|| self.part())).collect();
        let mut landings: Vec<_> = landings.into_iter().map(|(target, label)| (label, target)).collect();
        landings.sort_unstable();
        let table = Base::Rip(Reference::Table(self.code.pools.tables.len() as u32));
        self.code.pools.tables.push(entries);

        let start = self.lea(Size::Qword, table.into());
        let entry = Source::Mem(Address { index: Some((index, 4)), ..Base::Reg(start).into() });
        let distance = self.widen(entry, Size::Dword, true, Size::Qword);
        let address = self.alu(Alu::ADD, Size::Qword, distance, Source::Reg(start));
        let labels = landings.iter().map(|&(label, _)| label).collect();
        self.end(Exit::Indirect(Register::None, labels), &[Arg::Use(address, Size::Qword)]);
        for (label, target) in landings {
            self.code.blocks[label].frequency = share;
            self.begin(label);
            self.jump(target);
        }
    }
}
