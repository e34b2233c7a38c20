//! Integers of 1 to 128 bits, held zero-extended in a `u128`.

/// The number of bits in an integer, from 1 to [`MAX_WIDTH`].
pub type Width = u8;

/// The widest integer that is modelled. Wider ones pass through as opaque values.
pub const MAX_WIDTH: Width = 128;

/// All ones at `width`: the largest unsigned value, and -1.
pub const fn mask(width: Width) -> u128 {
    u128::MAX >> (128 - width as u32)
}

/// The sign bit alone: the smallest signed value.
pub const fn signed_min(width: Width) -> u128 {
    1 << (width - 1)
}

/// The largest signed value.
pub const fn signed_max(width: Width) -> u128 {
    mask(width) >> 1
}

/// `value` read as a two's complement number of `width` bits.
pub const fn signed(value: u128, width: Width) -> i128 {
    let spare = 128 - width as u32;
    (value << spare) as i128 >> spare
}

/// The low `width` bits of `value`.
pub const fn wrap(value: i128, width: Width) -> u128 {
    value as u128 & mask(width)
}
