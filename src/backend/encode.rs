//! A listing as bytes, with each jump as short as it can be.

use cranelift_entity::SecondaryMap;
use iced_x86::{ConditionCode, Encoder};

use super::context::Failure;
use super::line::{CODE_ALIGN, Line, Unwind};
use super::listing::Listing;
use super::vcode::Pools;
use crate::x86::code::{Label, Reference};

/// After this many rounds of lengthening jumps, all are made long, so that the time stays linear.
const MAX_ROUNDS: usize = 12;

/// The sequence that finds a thread-local symbol. The linker shortens it only if it is exactly this.
/// Its fields, at 4 and 12, are the symbol's index and `__tls_get_addr`.
const TLS_SEQUENCE: [u8; 16] = [0x66, 0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0];

/// What takes its place for a symbol in a thread's static block: `mov %fs:0, %rax`, and an `add` of the symbol's
/// offset, which the field at 12 finds in the global offset table.
pub const STATIC_TLS_SEQUENCE: [u8; 16] = [0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0x48, 0x03, 0x05, 0, 0, 0, 0];

/// The recommended `nop` of each length.
const NOPS: [&[u8]; 9] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

/// Four bytes that are to hold the distance from themselves to something, plus `addend`.
pub struct Fixup {
    pub offset: u32,
    pub reference: Reference,
    pub addend: i64,
}

/// A function's machine code.
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    pub unwind: Vec<(u32, Unwind)>,
    pub labels: SecondaryMap<Label, u32>,
    pub pools: Pools,
}

/// A line whose size or place is not known yet, after `start` bytes of instructions whose size is.
struct Mark {
    start: u32,
    kind: MarkKind,
    size: u32,
}

enum MarkKind {
    Label(Label),
    Jump(ConditionCode, Label),
    Align,
    Unwind(Unwind),
    Fixup(Reference, i64),
}

pub fn encode(listing: Listing) -> Result<Encoded, Failure> {
    let (fixed, mut marks) = encode_instructions(&listing.lines)?;
    let mut labels = SecondaryMap::with_capacity(listing.label_count);
    for round in 0.. {
        let mut added = 0;
        for mark in &mut marks {
            let offset = mark.start + added;
            match mark.kind {
                MarkKind::Label(label) => labels[label] = offset,
                MarkKind::Align => mark.size = offset.next_multiple_of(CODE_ALIGN) - offset,
                _ => {}
            }
            added += mark.size;
        }
        let (mut added, mut is_settled) = (0, true);
        for mark in &mut marks {
            added += mark.size;
            if let (&MarkKind::Jump(condition, target), 2) = (&mark.kind, mark.size)
                && (round == MAX_ROUNDS
                    || i8::try_from(i64::from(labels[target]) - i64::from(mark.start + added)).is_err())
            {
                (mark.size, is_settled) = (if condition == ConditionCode::None { 5 } else { 6 }, false);
            }
        }
        if is_settled {
            break;
        }
    }
    let bytes = Vec::with_capacity(fixed.len() + 2 * marks.len());
    let mut encoded = Encoded { bytes, fixups: Vec::new(), unwind: Vec::new(), labels, pools: listing.pools };
    let mut copied = 0;
    for mark in marks {
        encoded.bytes.extend(&fixed[copied..mark.start as usize]);
        copied = mark.start as usize;
        encoded.add(mark);
    }
    encoded.bytes.extend(&fixed[copied..]);
    Ok(encoded)
}

fn encode_instructions(lines: &[Line]) -> Result<(Vec<u8>, Vec<Mark>), Failure> {
    let (mut encoder, mut marks, mut start) = (Encoder::new(64), Vec::with_capacity(lines.len() / 2), 0);
    encoder.set_buffer(Vec::with_capacity(4 * lines.len()));
    for line in lines {
        let (kind, size) = match *line {
            Line::Label(label) => (MarkKind::Label(label), 0),
            Line::Jump(condition, target) => (MarkKind::Jump(condition, target), 2),
            Line::Align => (MarkKind::Align, 0),
            Line::Unwind(change) => (MarkKind::Unwind(change), 0),
            Line::Inst(machine) => {
                let (length, field) = if let Some(Reference::TlsIndex(_)) = machine.reference {
                    TLS_SEQUENCE.into_iter().for_each(|byte| encoder.write_u8(byte));
                    (TLS_SEQUENCE.len() as u32, None)
                } else {
                    let length = encoder.encode(&machine.inst, 0).map_err(|error| {
                        Failure::Internal(format!("cannot encode {:?}: {error}", machine.inst.code()))
                    })?;
                    let has_operand = machine.reference.is_some() && machine.inst.is_ip_rel_memory_operand();
                    (length as u32, has_operand.then(|| encoder.get_constant_offsets().displacement_offset() as u32))
                };
                if let Some(reference) = machine.reference {
                    let (field, addend) = match (reference, field) {
                        (Reference::TlsIndex(_), _) => (4, -4),
                        (_, Some(field)) => {
                            (field, machine.inst.memory_displacement64() as i64 - i64::from(length - field))
                        }
                        (_, None) => (length - 4, -4),
                    };
                    marks.push(Mark { start: start + field, kind: MarkKind::Fixup(reference, addend), size: 0 });
                }
                start += length;
                continue;
            }
        };
        marks.push(Mark { start, kind, size });
    }
    Ok((encoder.take_buffer(), marks))
}

impl Encoded {
    fn add(&mut self, mark: Mark) {
        let offset = self.bytes.len() as u32;
        match mark.kind {
            MarkKind::Label(_) => {}
            MarkKind::Unwind(change) => self.unwind.push((offset, change)),
            MarkKind::Fixup(reference, addend) => self.fixups.push(Fixup { offset, reference, addend }),
            MarkKind::Align => {
                let first = (mark.size as usize).min(NOPS.len() - 1);
                self.bytes.extend(NOPS[first].iter().chain(NOPS[mark.size as usize - first]));
            }
            MarkKind::Jump(condition, target) => {
                let distance = self.labels[target].wrapping_sub(offset + mark.size).to_le_bytes();
                let (opcode, distance): (&[u8], &[u8]) = match (condition as u8, mark.size) {
                    (0, 2) => (&[0xeb], &distance[..1]),
                    (0, _) => (&[0xe9], &distance),
                    (condition, 2) => (&[0x70 + condition - 1], &distance[..1]),
                    (condition, _) => (&[0x0f, 0x80 + condition - 1], &distance),
                };
                self.bytes.extend(opcode.iter().chain(distance));
            }
        }
    }
}
