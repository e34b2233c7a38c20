//! Runs x86 instructions on this processor, on any state of the registers, the flags and memory.

use std::ffi::c_void;

use iced_x86::{Code, Encoder, Instruction, MemoryOperand, Register};
use peepsmith::semantics::{Outcome, evaluate};
use peepsmith::x86::semantics::{Machine, Source};

const PAGE: u64 = 4096;
/// Where each of `Flag::ALL` stands in `rflags`.
const FLAG_BITS: [u32; 6] = [11, 7, 6, 4, 0, 2];

unsafe extern "C" {
    fn mmap(address: *mut c_void, length: usize, protection: i32, flags: i32, file: i32, offset: i64) -> *mut c_void;
    fn munmap(address: *mut c_void, length: usize) -> i32;
}

/// Two fresh pages that can be read, written and run.
struct Pages(*mut u8);

impl Pages {
    /// At `address`, if that is free, or anywhere.
    fn map(address: Option<u64>) -> Option<Pages> {
        const PRIVATE_ANONYMOUS: i32 = 0x22;
        const FIXED_NOREPLACE: i32 = 0x10_0000;
        let flags = PRIVATE_ANONYMOUS | address.map_or(0, |_| FIXED_NOREPLACE);
        // SAFETY: these flags never replace a mapping.
        let start = unsafe { mmap(address.unwrap_or(0) as *mut c_void, 2 * PAGE as usize, 7, flags, -1, 0) };
        let pages = (start as isize != -1).then(|| Pages(start.cast()))?;
        address.is_none_or(|address| address == start as u64).then_some(pages)
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this long, and is borrowed with `self`.
        unsafe { std::slice::from_raw_parts_mut(self.0, 2 * PAGE as usize) }
    }

    /// The eight bytes at `address`, if they lie here.
    fn word(&mut self, address: u64) -> Option<&mut [u8; 8]> {
        let offset = address.checked_sub(self.0 as u64)?;
        self.bytes().get_mut(offset as usize..)?.first_chunk_mut()
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        unsafe { munmap(self.0.cast(), 2 * PAGE as usize) };
    }
}

/// What instructions can read and write. `rsp` is neither loaded nor saved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub registers: [u64; 16],
    pub flags: [bool; 6],
    /// Addresses, and the eight bytes at each.
    pub memory: Vec<(u64, u64)>,
    /// Whether a final conditional jump was taken.
    pub taken: bool,
}

/// A corner value at some width, a small number, or any number.
pub fn interesting(random: &mut fastrand::Rng) -> u64 {
    let above = if random.bool() { 0 } else { random.u64(..) << [8, 16, 32][random.usize(..3)] };
    let near = |value: u64, random: &mut fastrand::Rng| value.wrapping_add_signed(random.i64(-1..=1));
    match random.u8(..6) {
        0 => near(0, random) ^ above,
        1 => near(1 << [7, 8, 15, 16, 31, 32, 63][random.usize(..7)], random) ^ above,
        2 => random.u64(..70) ^ above,
        3 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    }
}

impl Snapshot {
    /// Registers are often equal, since chance would never make them so.
    pub fn random(random: &mut fastrand::Rng) -> Snapshot {
        let common = interesting(random);
        let mut registers = std::array::from_fn(|_| if random.u8(..3) == 0 { common } else { interesting(random) });
        registers[4] = 0;
        Snapshot { registers, flags: std::array::from_fn(|_| random.bool()), ..Snapshot::default() }
    }

    /// Gives memory to each access of `machine`, and says what it predicts for each of its nodes.
    /// `loads` has a value for each access.
    pub fn predict(&mut self, machine: &Machine, loads: &[u64]) -> Vec<Outcome> {
        let value = |&(source, _): &(Source, _)| match source {
            Source::Register(number) => self.registers[usize::from(number)],
            Source::Flag(flag) => self.flags[flag as usize].into(),
            Source::Load(index) => loads[usize::from(index)],
            Source::Symbol(_) | Source::Constant(_) => unreachable!("the instructions are concrete"),
        };
        let inputs: Vec<Outcome> =
            machine.sources().iter().map(|source| Outcome::Value(value(source).into())).collect();
        let values = evaluate(&machine.fragment.graph, &inputs);
        self.memory.clear();
        for (access, &load) in machine.state.accesses.iter().zip(loads) {
            let address = values[access.address.index()].value().unwrap_or(0) as u64;
            if self.memory.iter().all(|&(other, _)| other != address) {
                self.memory.push((address, load));
            }
        }
        values
    }
}

/// Instructions between code that loads a snapshot and code that saves one.
pub struct Program(Pages);

impl Program {
    /// The instructions must leave `rsp` alone. Only the last may jump, and its target is ignored.
    pub fn new(instructions: &[Instruction]) -> Program {
        let mut pages = Pages::map(None).unwrap();
        let start = pages.0 as u64;
        let slot = |index: u64| MemoryOperand::with_base_displ(Register::RIP, (start + PAGE + 8 * index) as i64);
        let registers = || (0..16u32).filter(|&number| number != 4).map(|n| (Register::RAX + n, slot(n.into())));
        let mut code: Vec<_> = registers().map(|(register, _)| Instruction::with1(Code::Push_r64, register)).collect();
        code.extend([Instruction::with1(Code::Push_rm64, slot(16)), Ok(Instruction::with(Code::Popfq))]);
        code.extend(registers().map(|(register, slot)| Instruction::with2(Code::Mov_r64_rm64, register, slot)));
        code.extend(instructions.iter().copied().map(Ok));
        code.push(Instruction::with2(Code::Mov_rm8_imm8, slot(17), 0));
        code.extend(registers().map(|(register, slot)| Instruction::with2(Code::Mov_rm64_r64, slot, register)));
        code.extend([Ok(Instruction::with(Code::Pushfq)), Instruction::with1(Code::Pop_rm64, slot(16))]);
        code.extend(registers().rev().map(|(register, _)| Instruction::with1(Code::Pop_r64, register)));
        code.push(Ok(Instruction::with(Code::Retnq)));

        let (mut encoder, mut at) = (Encoder::new(64), start);
        for mut instruction in code.into_iter().map(Result::unwrap) {
            if instruction.is_jcc_short_or_near() {
                // Over its own two bytes, and the seven of the store that says "not taken".
                instruction.as_short_branch();
                instruction.set_near_branch64(at + 2 + 7);
            }
            at += encoder.encode(&instruction, at).unwrap() as u64;
        }
        let bytes = encoder.take_buffer();
        pages.bytes()[..bytes.len()].copy_from_slice(&bytes);
        Program(pages)
    }

    /// The state after a run from `start`, unless its memory cannot be mapped.
    ///
    /// # Safety
    /// From `start`, the instructions must not fault, and must touch only the memory that it lists.
    pub unsafe fn run(&mut self, start: &Snapshot) -> Option<Snapshot> {
        let mut mapped: Vec<Pages> = Vec::new();
        for &(address, value) in &start.memory {
            if mapped.iter_mut().all(|pages| pages.word(address).is_none()) {
                mapped.push(Pages::map(Some(Some(address & !(PAGE - 1)).filter(|&page| page >= 1 << 16)?))?);
            }
            *mapped.iter_mut().find_map(|pages| pages.word(address))? = value.to_le_bytes();
        }
        let flags = start.flags.iter().zip(FLAG_BITS).map(|(&set, bit)| u64::from(set) << bit).sum();
        let data = self.0.0 as u64 + PAGE;
        for (index, value) in (0..).zip(start.registers.into_iter().chain([flags, 1])) {
            *self.0.word(data + 8 * index)? = value.to_le_bytes();
        }
        // SAFETY: the code restores every register, and the caller vouches for what lies in between.
        unsafe { std::mem::transmute::<*mut u8, extern "sysv64" fn()>(self.0.0)() };
        let mut saved = |index: usize| u64::from_le_bytes(*self.0.word(data + 8 * index as u64).unwrap());
        let mut read = |at| u64::from_le_bytes(*mapped.iter_mut().find_map(|pages| pages.word(at)).unwrap());
        Some(Snapshot {
            registers: std::array::from_fn(&mut saved),
            flags: FLAG_BITS.map(|bit| saved(16) >> bit & 1 == 1),
            memory: start.memory.iter().map(|&(address, _)| (address, read(address))).collect(),
            taken: saved(17) == 1,
        })
    }
}
