//! The intrinsics that the back end knows, and the library functions that its code may call.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::ir::{Constant, Definition, FloatOp, Function, Kind, Linkage, Module, Op, Symbol, SymbolId, Value};

/// What a call of `llvm.*` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// Nothing at run time.
    Ignored,
    /// It gives its first argument.
    Identity,
    IsConstant,
    ObjectSize,
    MemCopy,
    MemMove,
    MemSet,
    VaStart,
    VaCopy,
    StackSave,
    StackRestore,
    Trap,
    DebugTrap,
    Prefetch,
    FrameAddress,
    ReturnAddress,
    ThreadLocal,
    LoadRelative,
    PointerMask,
    Magnitude,
    SquareRoot,
    CopySign,
    MultiplyAdd,
    FloatClass,
    /// A conversion to an integer that clamps; signed if true.
    Saturate(bool),
    /// The libm function with this name, or `roundsd` in this mode.
    Round(&'static str, u8),
    /// The libm function with this name.
    Math(&'static str),
    /// The libm function with this name, which gives its first result and stores its second.
    MathPair(&'static str),
    SinCos,
    PowerOfInteger,
    Reduce(Op),
    /// A reduction in lane order from a starting value.
    ReduceFloat(FloatOp),
    /// An operation and the predicate that tells whether it wraps.
    WithOverflow(Op, Op),
    /// Any other.
    Unknown,
}

/// The libm functions that have an intrinsic of the same name.
const MATH: &[&str] = &[
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp10", "exp2", "fma", "ldexp", "llrint", "llround", "log",
    "log10", "log2", "lrint", "lround", "pow", "round", "sin", "sinh", "tan", "tanh",
];

/// The functions that plain instructions may turn into.
const RUNTIME: &str = "memcpy memmove memset fmod fmodf __tls_get_addr __divti3 __udivti3 __modti3 __umodti3 \
    __floattidf __floattisf __floatuntidf __floatuntisf __fixdfti __fixsfti __fixunsdfti __fixunssfti \
    __powidf2 __powisf2";

impl Intrinsic {
    /// The intrinsic called `llvm.` and then `name`, which may end in types such as `.p0.i64`.
    fn parse(name: &str) -> Intrinsic {
        let is_type = |word: &str| {
            word.starts_with(['i', 'f', 'p', 'v']) && word[1..].starts_with(|next: char| next.is_ascii_digit())
        };
        let stem: Vec<&str> = name.split('.').take_while(|word| !is_type(word)).collect();
        match stem[..] {
            ["lifetime" | "dbg" | "invariant", ..] | ["experimental", "noalias", ..] => Intrinsic::Ignored,
            ["assume" | "va_end" | "donothing" | "sideeffect" | "pseudoprobe" | "clear_cache"] => Intrinsic::Ignored,
            ["var", "annotation"] | ["fake", "use"] => Intrinsic::Ignored,
            ["expect", ..] | ["annotation"] | ["ptr", "annotation"] | ["arithmetic", "fence"] => Intrinsic::Identity,
            ["launder" | "strip", "invariant", "group"] => Intrinsic::Identity,
            ["is", "constant", ..] => Intrinsic::IsConstant,
            ["objectsize"] => Intrinsic::ObjectSize,
            ["memcpy"] => Intrinsic::MemCopy,
            ["memmove"] => Intrinsic::MemMove,
            ["memset"] => Intrinsic::MemSet,
            ["va_start"] => Intrinsic::VaStart,
            ["va_copy"] => Intrinsic::VaCopy,
            ["stacksave"] => Intrinsic::StackSave,
            ["stackrestore"] => Intrinsic::StackRestore,
            ["trap" | "ubsantrap"] => Intrinsic::Trap,
            ["debugtrap"] => Intrinsic::DebugTrap,
            ["prefetch"] => Intrinsic::Prefetch,
            ["frameaddress"] => Intrinsic::FrameAddress,
            ["returnaddress"] => Intrinsic::ReturnAddress,
            ["threadlocal", "address"] => Intrinsic::ThreadLocal,
            ["load", "relative"] => Intrinsic::LoadRelative,
            ["ptrmask"] => Intrinsic::PointerMask,
            ["fabs"] => Intrinsic::Magnitude,
            ["sqrt"] => Intrinsic::SquareRoot,
            ["copysign"] => Intrinsic::CopySign,
            ["fmuladd"] => Intrinsic::MultiplyAdd,
            ["is", "fpclass"] => Intrinsic::FloatClass,
            ["fptosi", "sat"] => Intrinsic::Saturate(true),
            ["fptoui", "sat"] => Intrinsic::Saturate(false),
            ["roundeven"] => Intrinsic::Round("roundeven", 8),
            ["floor"] => Intrinsic::Round("floor", 9),
            ["ceil"] => Intrinsic::Round("ceil", 10),
            ["trunc"] => Intrinsic::Round("trunc", 11),
            ["rint"] => Intrinsic::Round("rint", 4),
            ["nearbyint"] => Intrinsic::Round("nearbyint", 12),
            ["minnum"] => Intrinsic::Math("fmin"),
            ["maxnum"] => Intrinsic::Math("fmax"),
            ["frexp"] => Intrinsic::MathPair("frexp"),
            ["modf"] => Intrinsic::MathPair("modf"),
            ["sincos"] => Intrinsic::SinCos,
            ["powi"] => Intrinsic::PowerOfInteger,
            ["vector", "reduce", "fadd"] => Intrinsic::ReduceFloat(FloatOp::Add),
            ["vector", "reduce", "fmul"] => Intrinsic::ReduceFloat(FloatOp::Mul),
            ["vector", "reduce", op] => Op::from_name(op).map_or(Intrinsic::Unknown, Intrinsic::Reduce),
            [op, "with", "overflow"] => op
                .get(1..)
                .and_then(Op::from_name)
                .zip(Op::from_name(&format!("{op}_overflow")))
                .map_or(Intrinsic::Unknown, |(op, wraps)| Intrinsic::WithOverflow(op, wraps)),
            [name] => {
                MATH.iter().find(|&&known| known == name).map_or(Intrinsic::Unknown, |name| Intrinsic::Math(name))
            }
            _ => Intrinsic::Unknown,
        }
    }
}

/// A module's intrinsics, and symbols for the library functions that they and other instructions may call.
pub struct Runtime {
    intrinsics: SecondaryMap<SymbolId, Option<Intrinsic>>,
    library: FxHashMap<String, SymbolId>,
}

impl Runtime {
    /// Declares those functions in `module`. One that nothing calls does not reach the object file.
    pub fn declare(module: &mut Module) -> Runtime {
        let mut intrinsics = SecondaryMap::new();
        let mut wanted: FxHashMap<String, Option<SymbolId>> =
            RUNTIME.split_whitespace().map(|name| (name.to_owned(), None)).collect();
        for (id, symbol) in &module.symbols {
            intrinsics[id] = symbol.name.strip_prefix("llvm.").map(Intrinsic::parse);
            let names: &[&str] = match &intrinsics[id] {
                Some(Intrinsic::Round(name, _) | Intrinsic::Math(name) | Intrinsic::MathPair(name)) => &[name],
                Some(Intrinsic::SinCos) => &["sin", "cos"],
                _ => &[],
            };
            wanted.extend(names.iter().flat_map(|name| [(name.to_string(), None), (format!("{name}f"), None)]));
        }
        for (id, symbol) in module.symbols.iter().filter(|(_, symbol)| symbol.linkage != Linkage::Internal) {
            if let Some(slot) = wanted.get_mut(&symbol.name) {
                *slot = Some(id);
            }
        }
        let library = wanted
            .into_iter()
            .map(|(name, id)| {
                let id = id.unwrap_or_else(|| module.symbols.push(Symbol::new(&name, Definition::Elsewhere)));
                (name, id)
            })
            .collect();
        Runtime { intrinsics, library }
    }

    /// The intrinsic that `callee` names, if it names one.
    pub fn intrinsic(&self, function: &Function, callee: Value) -> Option<Intrinsic> {
        match function[callee].kind {
            Kind::Const(Constant::Address(symbol, 0)) => self.intrinsics[symbol],
            _ => None,
        }
    }

    /// The symbol of a library function.
    pub fn library(&self, name: &str) -> SymbolId {
        self.library[name]
    }
}
