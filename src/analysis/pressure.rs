//! Whether a function needs more registers than there are.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::{Block, Function, Kind, Type, Value};

/// Whether more than `registers` integers and pointers are live where some block starts.
///
/// Each value is followed from its uses back to its definition. No block is entered more than `registers` times.
pub fn exceeds_registers(function: &Function, cfg: &Cfg, registers: u32) -> bool {
    let mut live = SecondaryMap::<Block, (u32, Option<Value>)>::new();
    let mut pending = Vec::new();
    let insts = cfg.reverse_postorder().iter().flat_map(|&block| function.insts(block));
    for value in function.params().chain(insts).filter(|&value| takes_register(function, value)) {
        let home = function.block(value).unwrap_or(function.entry());
        pending.extend(function.uses(value).iter().filter_map(|slot| match &function[slot.user].kind {
            Kind::Phi(sources) => Some(sources[slot.index as usize]),
            _ => function.block(slot.user),
        }));
        while let Some(block) = pending.pop() {
            let (count, last) = &mut live[block];
            if block != home && last.replace(value) != Some(value) {
                *count += 1;
                if *count > registers {
                    return true;
                }
                pending.extend(cfg.predecessors(block));
            }
        }
    }
    false
}

/// The address of a stack slot or of a field is worked out again wherever it is used.
fn takes_register(function: &Function, value: Value) -> bool {
    matches!(function[value].ty, Type::Int(_) | Type::Ptr)
        && !matches!(function[value].kind, Kind::Alloca { .. })
        && function.displacement(value).is_none()
}
