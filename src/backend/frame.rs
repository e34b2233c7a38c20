//! The stack frame: where its parts lie, and the code that sets it up and takes it down.
//!
//! From the return address down it holds the saved registers, the stack objects from the largest to the smallest,
//! the spill slots, any objects of variable size, and the arguments of calls.

use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand, Register};

use super::line::{Line, Unwind};
use super::vcode::{Area, FrameNeeds};
use crate::x86::abi::{CALLEE_SAVED, STACK_ALIGN};
use crate::x86::code::{Label, RegSet};

/// The bytes below the stack pointer that a function without calls may use.
const RED_ZONE: u64 = 128;

/// The least size of the guard below a stack.
const PAGE: u32 = 4096;

/// The largest frame. With any displacement that selection makes, an offset in it fits 32 bits.
const MAX_BYTES: u64 = i32::MAX as u64 - (1 << 25);

pub struct Frame {
    /// The registers that are pushed, in order.
    saved: Vec<Register>,
    has_pointer: bool,
    is_dynamic: bool,
    is_probed: bool,
    /// The offset of each object from the bottom.
    objects: Vec<u32>,
    spill_slots: Vec<u32>,
    outgoing_bytes: u32,
    /// The bytes below the saved registers.
    bytes: u32,
    /// How many of those lie above the stack pointer.
    reserved: u32,
}

impl Frame {
    /// The frame of a function that writes the registers `used`, unless it would be too large.
    /// Each of `slots` is how often a spill slot is named, and its size.
    pub fn new(needs: &FrameNeeds, slots: &[(u32, u32)], used: RegSet) -> Option<Frame> {
        let has_pointer = needs.keeps_pointer();
        let is_saved =
            |&register: &Register| used.meets(RegSet::of(register)) || has_pointer && register == Register::RBP;
        let saved: Vec<Register> = CALLEE_SAVED.into_iter().filter(is_saved).collect();
        let outgoing_bytes =
            needs.outgoing_bytes.next_multiple_of(if needs.is_dynamic { STACK_ALIGN.into() } else { 8 });
        // The busiest slots come first, where a displacement takes one byte.
        let mut by_uses: Vec<usize> = (0..slots.len()).collect();
        by_uses.sort_by_key(|&index| std::cmp::Reverse(slots[index].0));
        let (mut end, mut spill_slots) = (outgoing_bytes, vec![0; slots.len()]);
        for index in by_uses {
            spill_slots[index] = end as u32;
            end += u64::from(slots[index].1);
        }
        let mut by_size: Vec<usize> = (0..needs.objects.len()).collect();
        by_size.sort_by_key(|&index| needs.objects[index].size);
        let mut objects = vec![0; by_size.len()];
        for index in by_size {
            let start = end.next_multiple_of(needs.objects[index].align.into());
            objects[index] = start as u32;
            end = start.checked_add(needs.objects[index].size.max(1)).filter(|&end| end <= MAX_BYTES)?;
        }
        let is_aligned = needs.makes_calls || needs.is_dynamic || needs.objects.iter().any(|object| object.align > 8);
        let pushed = 8 * (saved.len() as u64 + 1);
        let bytes = (end + pushed).next_multiple_of(if is_aligned { STACK_ALIGN.into() } else { 8 }) - pushed;
        let has_red_zone = !needs.makes_calls && !needs.is_dynamic && !needs.shuns_red_zone;
        let reserved = if has_red_zone && bytes <= RED_ZONE { 0 } else { bytes as u32 };
        let (is_dynamic, outgoing_bytes) = (needs.is_dynamic, outgoing_bytes as u32);
        (bytes <= MAX_BYTES).then_some(Frame {
            saved,
            has_pointer,
            is_dynamic,
            is_probed: needs.is_probed,
            objects,
            spill_slots,
            outgoing_bytes,
            bytes: bytes as u32,
            reserved,
        })
    }

    /// The registers whose values belong to the caller or to the frame throughout.
    pub fn preserved(&self) -> RegSet {
        let is_kept =
            |register: &Register| !self.saved.contains(register) || self.has_pointer && *register == Register::RBP;
        CALLEE_SAVED.into_iter().filter(is_kept).fold(RegSet::of(Register::RSP), |all, one| all | RegSet::of(one))
    }

    /// Whether there is no prologue.
    pub fn is_empty(&self) -> bool {
        self.saved.is_empty() && self.reserved == 0
    }

    /// The distance from the stack pointer after the pushes to where it was before the call.
    fn pushed(&self) -> i32 {
        8 * (self.saved.len() as i32 + 1)
    }

    /// The base register and displacement of the place `offset` bytes above the frame's bottom.
    fn above_bottom(&self, offset: i64) -> (Register, i64) {
        match self.is_dynamic {
            true => (Register::RBP, offset - i64::from(self.bytes) - i64::from(self.pushed()) + 16),
            false => (Register::RSP, offset - i64::from(self.bytes - self.reserved)),
        }
    }

    pub fn area(&self, area: Area) -> (Register, i64) {
        match area {
            Area::Object(index) => self.above_bottom(self.objects[index as usize].into()),
            Area::Incoming => self.above_bottom(i64::from(self.bytes) + i64::from(self.pushed())),
            Area::Outgoing => (Register::RSP, 0),
            Area::Dynamic => (Register::RSP, self.outgoing_bytes.into()),
        }
    }

    pub fn spill_slot(&self, index: usize) -> (Register, i64) {
        self.above_bottom(self.spill_slots[index].into())
    }

    /// Lowers the stack pointer by `bytes` a page at a time, and touches each page. `again` is a label for the loop.
    fn probe(&self, bytes: u32, again: Label, lines: &mut Vec<Line>) {
        let end = MemoryOperand::with_base_displ(Register::RSP, -i64::from(bytes));
        lines.push(Line::of(Instruction::with2(Code::Lea_r64_m, Register::R11, end)));
        self.track(Register::R11, self.pushed() + bytes as i32, lines);
        lines.extend([
            Line::Label(again),
            move_stack_pointer(Code::Sub_rm64_imm8, Code::Sub_rm64_imm32, PAGE),
            Line::of(Instruction::with2(Code::Mov_rm32_imm32, MemoryOperand::with_base(Register::RSP), 0)),
            Line::of(Instruction::with2(Code::Cmp_rm64_r64, Register::RSP, Register::R11)),
            Line::Jump(ConditionCode::ne, again),
        ]);
    }

    /// Tells unwinders that `base` is `depth` below the caller's stack pointer, unless they go by the frame pointer.
    fn track(&self, base: Register, depth: i32, lines: &mut Vec<Line>) {
        lines.extend((!self.has_pointer).then_some(Line::Unwind(Unwind::Frame(base, depth))));
    }

    /// Sets the frame up. `spare` is a label that no block has.
    pub fn prologue(&self, spare: Label, lines: &mut Vec<Line>) {
        for (&register, depth) in self.saved.iter().zip((16..).step_by(8)) {
            lines.push(Line::of(Instruction::with1(Code::Push_r64, register)));
            if !self.has_pointer || register == Register::RBP {
                lines.push(Line::Unwind(Unwind::Frame(Register::RSP, depth)));
            }
            lines.push(Line::Unwind(Unwind::Saved(register, -depth)));
            if self.has_pointer && register == Register::RBP {
                lines.push(Line::of(Instruction::with2(Code::Mov_rm64_r64, Register::RBP, Register::RSP)));
                lines.push(Line::Unwind(Unwind::Frame(Register::RBP, depth)));
            }
        }
        if self.reserved == 0 {
            return;
        }
        let rest = if self.is_probed { self.reserved % PAGE } else { self.reserved };
        if rest < self.reserved {
            self.probe(self.reserved - rest, spare, lines);
        }
        match rest {
            0 => {}
            8 => lines.push(Line::of(Instruction::with1(Code::Push_r64, Register::RAX))),
            _ => lines.push(move_stack_pointer(Code::Sub_rm64_imm8, Code::Sub_rm64_imm32, rest)),
        }
        self.track(Register::RSP, self.pushed() + self.reserved as i32, lines);
    }

    /// Takes the frame down and leaves by `exit`.
    pub fn epilogue(&self, exit: Line, lines: &mut Vec<Line>) {
        if self.is_empty() {
            return lines.push(exit);
        }
        lines.push(Line::Unwind(Unwind::Remember));
        if self.is_dynamic {
            let last_saved = MemoryOperand::with_base_displ(Register::RBP, (16 - self.pushed()).into());
            lines.push(Line::of(Instruction::with2(Code::Lea_r64_m, Register::RSP, last_saved)));
        } else if self.reserved > 0 {
            lines.push(move_stack_pointer(Code::Add_rm64_imm8, Code::Add_rm64_imm32, self.reserved));
            self.track(Register::RSP, self.pushed(), lines);
        }
        for (index, &register) in self.saved.iter().enumerate().rev() {
            lines.push(Line::of(Instruction::with1(Code::Pop_r64, register)));
            if !self.has_pointer || register == Register::RBP {
                lines.push(Line::Unwind(Unwind::Frame(Register::RSP, 8 * (index as i32 + 1))));
            }
        }
        lines.extend([exit, Line::Unwind(Unwind::Restore)]);
    }
}

fn move_stack_pointer(short: Code, long: Code, bytes: u32) -> Line {
    Line::of(Instruction::with2(if bytes < 128 { short } else { long }, Register::RSP, bytes))
}
