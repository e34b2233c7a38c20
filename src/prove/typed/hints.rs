//! What a source should choose where a float operation leaves it a choice: whatever the replacement comes to.
//!
//! In `fmul(x, 1.0) => x`, the product of a NaN may be that NaN or some others, and only one of them matches `x`.

use z3::ast::{Ast, BV};

use crate::ir::{FloatFormat, ValueType, Width, bits};
use crate::semantics::{Domain, Smt, Val};

/// Likely values for the choice `variable`, likeliest first: the replacement's lane that the choice reaches in the
/// source, and that with the other sign. Both sides have the type `ty`.
pub fn hints(variable: &BV, source: &[Val<Smt>], replacement: &[Val<Smt>], ty: ValueType) -> Vec<BV> {
    let width = variable.get_size() as Width;
    let zero = Smt::constant(width, 0);
    let reached = source.iter().position(|lane| lane.bits.substitute(&[(variable, &zero)]) != lane.bits);
    let hint = reached.map(|lane| &replacement[lane].bits).and_then(|lane| match ty.width == width {
        true => Some(lane.clone()),
        false => ty.has_floats().then(|| converted(lane, FloatFormat::of(ty.width), FloatFormat::of(width))),
    });
    hint.into_iter()
        .flat_map(|hint| [hint.clone(), hint.bvxor(Smt::constant(width, bits::signed_min(width)))])
        .collect()
}

/// A NaN or a zero in another format, with its sign and the top of its payload.
fn converted(value: &BV, from: FloatFormat, to: FloatFormat) -> BV {
    let (top, kept) = (u32::from(from.width) - 1, from.fraction.min(to.fraction));
    let exponent = value.extract(top - 1, top - 1).sign_ext((to.width - to.fraction - 2).into());
    let high = value
        .extract(top, top)
        .concat(exponent)
        .concat(value.extract((from.fraction - 1).into(), (from.fraction - kept).into()));
    if kept == to.fraction { high } else { high.concat(Smt::constant(to.fraction - kept, 0)) }
}
