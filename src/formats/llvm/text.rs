//! Types, constants and names as LLVM's text spells them.

use crate::ir::{Element, FloatFormat, Node, NodeKind, ValueType, bits};

/// `i32`, `half`, `<4 x float>`.
pub fn spelled_type(ty: ValueType) -> String {
    match (ty.lanes, ty.element, ty.width) {
        (1.., ..) => format!("<{} x {}>", ty.lanes, spelled_type(ty.with_lanes(0))),
        (_, Element::Float, 16) => "half".to_owned(),
        (_, Element::Float, 32) => "float".to_owned(),
        (_, Element::Float, 64) => "double".to_owned(),
        (_, Element::Float, _) => "fp128".to_owned(),
        _ => ty.to_string(),
    }
}

/// The type as part of an intrinsic's name: `i32`, `v4f32`.
pub fn mangled(ty: ValueType) -> String {
    if ty.lanes == 0 { ty.to_string() } else { format!("v{}{}", ty.lanes, ty.with_lanes(0)) }
}

/// The constant `node`, without its type.
pub fn constant(node: &Node) -> String {
    let element = node.ty.with_lanes(0);
    let lane = |&bits: &Option<u128>| {
        format!("{} {}", spelled_type(element), bits.map_or("poison".to_owned(), |bits| scalar(bits, element)))
    };
    match node.kind {
        NodeKind::Const(bits) if node.ty.lanes == 0 => scalar(bits, element),
        NodeKind::Const(0) => "zeroinitializer".to_owned(),
        NodeKind::Const(bits) => format!("splat ({})", lane(&Some(bits))),
        NodeKind::Vector(lanes) => format!("<{}>", lanes.iter().map(lane).collect::<Vec<_>>().join(", ")),
        _ => "poison".to_owned(),
    }
}

fn scalar(value: u128, ty: ValueType) -> String {
    match (ty.element, ty.width) {
        (Element::Float, 16) => format!("0xH{value:04X}"),
        (Element::Float, 128) => format!("0xL{:032X}", value.rotate_left(64)),
        (Element::Float, width) => {
            // A `float` is written as the `double` of the same value, and a NaN's payload keeps its place at the top.
            let (own, double) = (FloatFormat::of(width), FloatFormat::of(64));
            let sign = (value & own.sign()) << (64 - width);
            let wide = match value & !own.sign() >= own.infinity() {
                true => {
                    sign | double.infinity() | (value & bits::mask(own.fraction)) << (double.fraction - own.fraction)
                }
                false => own.convert(value, double).0,
            };
            // LLVM takes a decimal only if it has a point, and reads it as a `double`.
            let decimal = format!("{:?}", f64::from_bits(wide as u64));
            if decimal.contains('.') { decimal } else { format!("0x{wide:016X}") }
        }
        (_, 1) => (value == 1).to_string(),
        _ => bits::signed(value, ty.width).to_string(),
    }
}

/// A name after its sigil, quoted if LLVM needs that.
pub fn identifier(sigil: char, name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-$._".contains(&byte);
    if name.bytes().all(is_plain) && name.starts_with(|first: char| !first.is_ascii_digit()) {
        return format!("{sigil}{name}");
    }
    let escape = |byte: u8| if is_plain(byte) { char::from(byte).to_string() } else { format!("\\{byte:02X}") };
    format!("{sigil}\"{}\"", name.bytes().map(escape).collect::<String>())
}
