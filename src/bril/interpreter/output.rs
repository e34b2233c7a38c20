//! What `print` writes.

use std::io::{self, BufWriter, Write};

use super::super::program::{BOOL, CHAR, FLOAT, INT, Type};

/// A float prints in exponent form once its decimal logarithm is this far from zero.
const EXPONENT_FORM: f64 = 10.0;

const BUFFER_BYTES: usize = 1 << 16;

pub(super) struct Output<'a>(BufWriter<&'a mut dyn Write>);

impl<'a> Output<'a> {
    pub fn new(sink: &'a mut dyn Write) -> Self {
        Output(BufWriter::with_capacity(BUFFER_BYTES, sink))
    }

    /// Writes a value, and then `end`.
    #[inline(never)]
    pub fn value(&mut self, bits: u64, ty: Type, end: u8) -> io::Result<()> {
        match ty {
            INT => self.0.write_all(itoa::Buffer::new().format(bits.cast_signed()).as_bytes()),
            BOOL => self.0.write_all(if bits == 0 { b"false" } else { b"true" }),
            CHAR => write!(self.0, "{}", super::super::character(bits)),
            FLOAT => self.float(f64::from_bits(bits)),
            _ => self.0.write_all(b"[object Object]"),
        }?;
        self.byte(end)
    }

    pub fn byte(&mut self, byte: u8) -> io::Result<()> {
        self.0.write_all(&[byte])
    }

    fn float(&mut self, value: f64) -> io::Result<()> {
        if value.is_infinite() {
            return write!(self.0, "{}Infinity", if value < 0.0 { "-" } else { "" });
        }
        let exponent = if value == 0.0 { 0.0 } else { value.abs().log10() };
        let (mut text, shift) = match exponent {
            EXPONENT_FORM.. => (format!("{value:.17e}").replace('e', "e+"), exponent as i32),
            _ if exponent <= -EXPONENT_FORM => (format!("{value:.17e}"), 0),
            _ => (format!("{value:.17}"), 0),
        };
        // The reference rounds a half away from zero, and Rust to even. The exact digits then end in 25 or 75.
        let (is_half, end) = (value.abs() * 2_f64.powi(18 - shift) % 2.0 == 1.0, text.find('e').unwrap_or(text.len()));
        if is_half && text[..end].ends_with('2') {
            text.replace_range(end - 1..end, "3");
        }
        self.0.write_all(text.as_bytes())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
