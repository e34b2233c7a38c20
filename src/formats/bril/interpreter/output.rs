//! What `print` writes.

use std::io::{self, BufWriter, Write};

use super::super::program::{BOOL, CHAR, FLOAT, INT, Type};

/// A float prints in exponent form once its decimal logarithm is this far from zero.
const EXPONENT_FORM: f64 = 10.0;

pub(super) struct Output<'a>(BufWriter<&'a mut dyn Write>);

impl<'a> Output<'a> {
    pub fn new(sink: &'a mut dyn Write) -> Self {
        Output(BufWriter::new(sink))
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
        let exponent = if value == 0.0 { 0.0 } else { value.abs().log10() };
        if value.is_infinite() {
            write!(self.0, "{}Infinity", if value < 0.0 { "-" } else { "" })
        } else if exponent >= EXPONENT_FORM {
            self.0.write_all(format!("{value:.17e}").replace('e', "e+").as_bytes())
        } else if exponent <= -EXPONENT_FORM {
            write!(self.0, "{value:.17e}")
        } else {
            write!(self.0, "{value:.17}")
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
