//! Inline assembly that holds no instruction, and what its constraints say.

use super::attributes::Marks;
use super::handle::Val;
use super::types::Types;
use crate::ir::{Barrier, BarrierOutput};

/// The constraint letters that leave the compiler a choice of place.
const FREE_PLACES: &str = "rqQRlxvgimnoVX<>&%|";

/// What a call of inline assembly does, or what to call it if that is not modelled.
pub fn barrier(call: Val, types: &mut Types) -> Result<Barrier, String> {
    if !is_blank(&String::from_utf8_lossy(call.callee().template())) || call.bundle_count() > 0 {
        return Err("inline assembly that is not empty".to_owned());
    }
    let refusal = |constraint: &str| format!("inline assembly with the constraint `{}`", constraint.escape_debug());
    let constraints = String::from_utf8_lossy(call.callee().constraints());
    let (mut barrier, mut places, mut operand) = (Barrier::default(), Vec::new(), 0);
    for constraint in constraints.split_terminator(',') {
        if let Some(clobber) = constraint.strip_prefix('~') {
            barrier.clobbers.push(clobber.trim_matches(['{', '}']).to_lowercase());
        } else if let Some(place) = constraint.strip_prefix('=') {
            let address = place.starts_with('*').then_some(operand);
            operand += u32::from(address.is_some());
            barrier.outputs.push(BarrierOutput { address, source: None });
            places.push(place.trim_start_matches(['*', '&']));
        } else {
            if let Some(index) = shared_output(constraint, &places).ok_or_else(|| refusal(constraint))? {
                let output = &mut barrier.outputs[index];
                let fills = |address: u32| {
                    let stored = call.call_attribute(address + 1, Marks::ELEMENTTYPE.kind());
                    stored.is_some_and(|ty| types.size(ty.type_value()) == types.size(call.operand(operand).ty()))
                };
                if output.source.replace(operand).is_some() || !output.address.is_none_or(fills) {
                    return Err(refusal(constraint));
                }
            }
            operand += 1;
        }
    }
    // Such an output would show whatever a particular register or flag happens to hold.
    let peeks = |(output, place): &(&BarrierOutput, &str)| {
        output.source.is_none() && !place.chars().all(|letter| FREE_PLACES.contains(letter))
    };
    match barrier.outputs.iter().zip(places).find(peeks) {
        Some((_, place)) => Err(refusal(&format!("={place}"))),
        None => Ok(barrier),
    }
}

/// Which of the outputs at `places` an input shares its place with. `None` if that depends on a choice.
fn shared_output(input: &str, places: &[&str]) -> Option<Option<usize>> {
    let input = input.trim_start_matches('%');
    if input.contains('{') || !input.contains(|letter: char| letter.is_ascii_digit()) {
        return Some(places.iter().position(|&place| place == input && input.starts_with('{')));
    }
    let first = input.split('|').next().filter(|&first| input.split('|').all(|other| other == first))?;
    first.parse().ok().filter(|&index| index < places.len()).map(Some)
}

/// Whether `template` has only white space and comments.
fn is_blank(mut template: &str) -> bool {
    loop {
        template = template.trim_start();
        template = match (template.strip_prefix('#'), template.strip_prefix("/*")) {
            (Some(comment), _) => comment.split_once(['\n', '\r']).map_or("", |(_, rest)| rest),
            (_, Some(comment)) if let Some((_, rest)) = comment.split_once("*/") => rest,
            _ => return template.is_empty(),
        };
    }
}
