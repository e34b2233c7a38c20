//! What the attributes of functions and calls say.

use std::sync::LazyLock;

use llvm_sys::LLVMAttributeFunctionIndex;
use llvm_sys::core::{
    LLVMGetAttributesAtIndex, LLVMGetCallSiteAttributes, LLVMGetEnumAttributeKindForName, LLVMGetLastEnumAttributeKind,
};
use smallvec::SmallVec;

use super::handle::{Attr, Ty, Val};
use super::native;
use crate::ir::{Classes, Effects, Goal, MemoryEffect};

/// The place of the result's attributes. Those of parameter `n` are at `n + 1`.
pub const RESULT: u32 = 0;
/// The place of the attributes of the function as a whole.
pub const FUNCTION: u32 = LLVMAttributeFunctionIndex;

bitflags::bitflags! {
    /// The attributes that matter here, under LLVM's names.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u64 {
        const NOUNDEF = 1;
        const RANGE = 1 << 1;
        const ZEROEXT = 1 << 2;
        const SIGNEXT = 1 << 3;
        const BYVAL = 1 << 4;
        const ALIGN = 1 << 5;
        const SRET = 1 << 6;
        const NOALIAS = 1 << 7;
        const READONLY = 1 << 8;
        const MEMORY = 1 << 9;
        const WILLRETURN = 1 << 10;
        const NOUNWIND = 1 << 11;
        const RETURNS_TWICE = 1 << 12;
        const CONVERGENT = 1 << 13;
        const NOINLINE = 1 << 14;
        const OPTNONE = 1 << 15;
        const NAKED = 1 << 16;
        const INREG = 1 << 17;
        const NEST = 1 << 18;
        const INALLOCA = 1 << 19;
        const PREALLOCATED = 1 << 20;
        const SWIFTSELF = 1 << 21;
        const SWIFTASYNC = 1 << 22;
        const SWIFTERROR = 1 << 23;
        const COLD = 1 << 25;
        const INLINEHINT = 1 << 26;
        const ALWAYSINLINE = 1 << 27;
        const STRICTFP = 1 << 28;
        const NOMERGE = 1 << 29;
        const NORETURN = 1 << 33;
        const RETURNED = 1 << 34;
        const NONNULL = 1 << 35;
        const NOFPCLASS = 1 << 36;
        const PRESPLITCOROUTINE = 1 << 37;
        const ELEMENTTYPE = 1 << 44;
        const NOCF_CHECK = 1 << 45;
        const NODUPLICATE = 1 << 46;
        const NOFREE = 1 << 60;
        const NOSYNC = 1 << 61;
        const OPTSIZE = 1 << 62;
        const MINSIZE = 1 << 63;
    }
}

impl Marks {
    /// Those that change how a call is made, in ways that a [`Signature`](crate::ir::Signature) cannot say.
    const UNMODELLED: Marks = Marks::NAKED
        .union(Marks::INREG)
        .union(Marks::NEST)
        .union(Marks::INALLOCA)
        .union(Marks::PREALLOCATED)
        .union(Marks::SWIFTSELF)
        .union(Marks::SWIFTASYNC)
        .union(Marks::SWIFTERROR);

    /// LLVM's number for a single mark.
    pub fn kind(self) -> u32 {
        let name = self.iter_names().map(|(name, _)| name.to_lowercase()).collect::<String>();
        // SAFETY: the name has this length.
        unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
    }

    /// What a function with these marks asks to have made small.
    pub fn goal(self) -> Goal {
        if self.intersects(Marks::OPTSIZE | Marks::MINSIZE) { Goal::Size } else { Goal::Speed }
    }

    /// What to call the first of these that is not modelled.
    pub fn unmodelled(self) -> Option<String> {
        let (name, _) = (self & Marks::UNMODELLED).iter_names().next()?;
        Some(format!("the `{}` attribute", name.to_lowercase()))
    }
}

/// The mark of each of LLVM's attribute numbers.
static MARKS: LazyLock<Vec<Marks>> = LazyLock::new(|| {
    // SAFETY: it takes nothing.
    let mut marks = vec![Marks::empty(); unsafe { LLVMGetLastEnumAttributeKind() } as usize + 1];
    Marks::all().iter().for_each(|mark| marks[mark.kind() as usize] = mark);
    marks
});

/// The attributes at one place of a function or call.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub marks: Marks,
    pub range: Option<(u128, u128)>,
    /// The classes of `nofpclass`.
    pub excluded: Classes,
    pub by_value: Option<Ty>,
    pub align: Option<u32>,
    /// Two bits for each kind of memory: the lower is set if it is not read, the higher if it is not written.
    untouched: u32,
}

impl Attributes {
    pub fn of_function(function: Val, place: u32) -> Attributes {
        Attributes::default().with(function.function_attribute_count(place), |list| {
            // SAFETY: the function is live and the list has room for the count that it gave.
            unsafe { LLVMGetAttributesAtIndex(function.0, place, list.cast()) }
        })
    }

    /// Those that the call itself has, on top of `self`, which are its callee's.
    pub fn with_call(self, call: Val, place: u32) -> Attributes {
        self.with(call.call_attribute_count(place), |list| {
            // SAFETY: the call is live and the list has room for the count that it gave.
            unsafe { LLVMGetCallSiteAttributes(call.0, place, list.cast()) }
        })
    }

    fn with(mut self, count: u32, fill: impl FnOnce(*mut Attr)) -> Attributes {
        if count == 0 {
            return self;
        }
        let mut list = SmallVec::<Attr, 16>::from_iter(std::iter::repeat_n(Attr(std::ptr::null_mut()), count as usize));
        fill(list.as_mut_ptr());
        for &attribute in list.iter().filter(|attribute| !attribute.is_string()) {
            let mark = MARKS[attribute.kind() as usize];
            self.marks |= mark;
            match mark {
                Marks::RANGE => self.range = native::range_of(attribute),
                Marks::NOFPCLASS => self.excluded |= Classes::from_bits_truncate(attribute.int_value() as u16),
                Marks::BYVAL => self.by_value = Some(attribute.type_value()),
                Marks::ALIGN => self.align = u32::try_from(attribute.int_value()).ok(),
                Marks::MEMORY => self.untouched |= !(attribute.int_value() as u32),
                _ => {}
            }
        }
        self
    }

    /// What these function attributes let a call do.
    pub fn effects(&self) -> Effects {
        const WRITES: u32 = 0xaaaa_aaaa;
        let touched = !self.untouched;
        // These may not be merged or moved, whatever they do to memory.
        if self.marks.intersects(Marks::CONVERGENT | Marks::STRICTFP | Marks::NOMERGE) {
            return Effects::UNKNOWN;
        }
        let memory = match touched {
            _ if touched & WRITES != 0 => MemoryEffect::Write,
            0 => MemoryEffect::None,
            _ => MemoryEffect::Read,
        };
        Effects { memory, returns: self.marks.contains(Marks::WILLRETURN | Marks::NOUNWIND) }
    }
}

/// Takes from the call of an intrinsic that is an operation in the IR the promises that the IR does not show. No edit
/// has kept them true: the call may have other operands now, or run where it did not.
pub fn drop_hidden_promises(call: Val) {
    for place in (1..=call.argument_count()).chain([FUNCTION]).filter(|&place| call.call_attribute_count(place) > 0) {
        let promises = Marks::RANGE | Marks::NOFPCLASS | Marks::NOUNDEF | Marks::RETURNED | Marks::NORETURN;
        promises.iter().for_each(|mark| call.remove_call_attribute(place, mark.kind()));
    }
}

/// Takes from `call` each attribute that can make poison and that `twin`, which it is to stand for, does not have.
pub fn keep_shared_promises(call: Val, twin: Val) {
    for kind in (Marks::NONNULL | Marks::ALIGN | Marks::RANGE | Marks::NOFPCLASS).iter().map(Marks::kind) {
        let differs = |&place: &u32| call.call_attribute(place, kind) != twin.call_attribute(place, kind);
        (RESULT..=call.argument_count()).filter(differs).for_each(|place| call.remove_call_attribute(place, kind));
    }
}

/// What to call a calling convention, unless System V's can stand for it.
pub fn unmodelled_convention(convention: u32) -> Option<String> {
    use llvm_sys::LLVMCallConv::*;
    let plain = [LLVMCCallConv, LLVMFastCallConv, LLVMColdCallConv, LLVMX8664SysVCallConv];
    (!plain.map(|known| known as u32).contains(&convention)).then(|| format!("calling convention {convention}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn llvm_knows_every_mark() {
        assert_eq!(Marks::all().iter().find(|mark| mark.kind() == 0), None);
    }
}
