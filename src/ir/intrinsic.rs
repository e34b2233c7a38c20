//! The types at which each x86 operation exists, with LLVM's name for it there and the extension that it needs.

use serde::{Deserialize, Serialize};

use super::{Op, ValueType};

/// How much of x86's SIMD instruction set code may use. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are Intel's")]
pub enum SimdLevel {
    Sse2,
    Ssse3,
    Sse41,
    Avx,
    Avx2,
}

impl SimdLevel {
    /// Every level, the least first.
    pub const ALL: [SimdLevel; 5] = [Self::Sse2, Self::Ssse3, Self::Sse41, Self::Avx, Self::Avx2];

    /// LLVM's name for the processor feature.
    pub const fn feature(self) -> &'static str {
        ["sse2", "ssse3", "sse4.1", "avx", "avx2"][self as usize]
    }
}

/// An operation of [`Family::X86`](super::Family) at one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intrinsic {
    /// The operation.
    pub op: Op,
    /// The type of its first operand.
    pub first: ValueType,
    /// Whether it is a shift whose amount is a scalar.
    by_scalar: bool,
    /// Its name, after `llvm.x86.`.
    pub name: &'static str,
}

macro_rules! intrinsics {
    ($($op:ident $element:ident $width:literal $by_scalar:literal: $($bits:literal $name:literal),*;)*) => {
        &[$($(Intrinsic {
            op: Op::$op,
            first: ValueType::$element($width).with_lanes($bits / $width),
            by_scalar: $by_scalar,
            name: $name,
        },)*)*]
    };
}

impl Intrinsic {
    /// All that are modelled.
    pub const ALL: &[Intrinsic] = intrinsics! {
        PAvg      int 8 false:    128 "sse2.pavg.b", 256 "avx2.pavg.b";
        PAvg      int 16 false:   128 "sse2.pavg.w", 256 "avx2.pavg.w";
        PMulH     int 16 false:   128 "sse2.pmulh.w", 256 "avx2.pmulh.w";
        PMulHU    int 16 false:   128 "sse2.pmulhu.w", 256 "avx2.pmulhu.w";
        PMulHRS   int 16 false:   128 "ssse3.pmul.hr.sw.128", 256 "avx2.pmul.hr.sw";
        PSign     int 8 false:    128 "ssse3.psign.b.128", 256 "avx2.psign.b";
        PSign     int 16 false:   128 "ssse3.psign.w.128", 256 "avx2.psign.w";
        PSign     int 32 false:   128 "ssse3.psign.d.128", 256 "avx2.psign.d";
        PSllV     int 32 false:   128 "avx2.psllv.d", 256 "avx2.psllv.d.256";
        PSllV     int 64 false:   128 "avx2.psllv.q", 256 "avx2.psllv.q.256";
        PSrlV     int 32 false:   128 "avx2.psrlv.d", 256 "avx2.psrlv.d.256";
        PSrlV     int 64 false:   128 "avx2.psrlv.q", 256 "avx2.psrlv.q.256";
        PSraV     int 32 false:   128 "avx2.psrav.d", 256 "avx2.psrav.d.256";
        PSll      int 16 false:   128 "sse2.psll.w", 256 "avx2.psll.w";
        PSll      int 32 false:   128 "sse2.psll.d", 256 "avx2.psll.d";
        PSll      int 64 false:   128 "sse2.psll.q", 256 "avx2.psll.q";
        PSll      int 16 true:    128 "sse2.pslli.w", 256 "avx2.pslli.w";
        PSll      int 32 true:    128 "sse2.pslli.d", 256 "avx2.pslli.d";
        PSll      int 64 true:    128 "sse2.pslli.q", 256 "avx2.pslli.q";
        PSrl      int 16 false:   128 "sse2.psrl.w", 256 "avx2.psrl.w";
        PSrl      int 32 false:   128 "sse2.psrl.d", 256 "avx2.psrl.d";
        PSrl      int 64 false:   128 "sse2.psrl.q", 256 "avx2.psrl.q";
        PSrl      int 16 true:    128 "sse2.psrli.w", 256 "avx2.psrli.w";
        PSrl      int 32 true:    128 "sse2.psrli.d", 256 "avx2.psrli.d";
        PSrl      int 64 true:    128 "sse2.psrli.q", 256 "avx2.psrli.q";
        PSra      int 16 false:   128 "sse2.psra.w", 256 "avx2.psra.w";
        PSra      int 32 false:   128 "sse2.psra.d", 256 "avx2.psra.d";
        PSra      int 16 true:    128 "sse2.psrai.w", 256 "avx2.psrai.w";
        PSra      int 32 true:    128 "sse2.psrai.d", 256 "avx2.psrai.d";
        PackSS    int 16 false:   128 "sse2.packsswb.128", 256 "avx2.packsswb";
        PackSS    int 32 false:   128 "sse2.packssdw.128", 256 "avx2.packssdw";
        PackUS    int 16 false:   128 "sse2.packuswb.128", 256 "avx2.packuswb";
        PackUS    int 32 false:   128 "sse41.packusdw", 256 "avx2.packusdw";
        PMAddWD   int 16 false:   128 "sse2.pmadd.wd", 256 "avx2.pmadd.wd";
        PMAddUBSW int 8 false:    128 "ssse3.pmadd.ub.sw.128", 256 "avx2.pmadd.ub.sw";
        PSadBW    int 8 false:    128 "sse2.psad.bw", 256 "avx2.psad.bw";
        PHAdd     int 16 false:   128 "ssse3.phadd.w.128", 256 "avx2.phadd.w";
        PHAdd     int 32 false:   128 "ssse3.phadd.d.128", 256 "avx2.phadd.d";
        PHSub     int 16 false:   128 "ssse3.phsub.w.128", 256 "avx2.phsub.w";
        PHSub     int 32 false:   128 "ssse3.phsub.d.128", 256 "avx2.phsub.d";
        PHAddS    int 16 false:   128 "ssse3.phadd.sw.128", 256 "avx2.phadd.sw";
        PHSubS    int 16 false:   128 "ssse3.phsub.sw.128", 256 "avx2.phsub.sw";
        PShufB    int 8 false:    128 "ssse3.pshuf.b.128", 256 "avx2.pshuf.b";
        PermD     int 32 false:   256 "avx2.permd";
        BlendV    int 8 false:    128 "sse41.pblendvb", 256 "avx2.pblendvb";
        BlendV    float 32 false: 128 "sse41.blendvps", 256 "avx.blendv.ps.256";
        BlendV    float 64 false: 128 "sse41.blendvpd", 256 "avx.blendv.pd.256";
        MovMsk    int 8 false:    128 "sse2.pmovmskb.128", 256 "avx2.pmovmskb";
        MovMsk    float 32 false: 128 "sse.movmsk.ps", 256 "avx.movmsk.ps.256";
        MovMsk    float 64 false: 128 "sse2.movmsk.pd", 256 "avx.movmsk.pd.256";
    };

    /// The intrinsic that performs `op` on operands of these types.
    pub fn of(op: Op, args: &[ValueType]) -> Option<&'static Intrinsic> {
        let by_scalar = args.last()?.lanes == 0;
        Intrinsic::ALL.iter().find(|it| (it.op, it.first, it.by_scalar) == (op, args[0], by_scalar))
    }

    /// The types of its operands.
    pub fn operands(&self) -> Vec<ValueType> {
        match self.op.shape() {
            super::Shape::Shift if self.by_scalar => vec![self.first, ValueType::int(32)],
            super::Shape::Shift => vec![self.first, self.first.with_lanes(128 / u16::from(self.first.width))],
            shape => vec![self.first; shape.arity()],
        }
    }

    /// The least level that has it.
    pub fn level(&self) -> SimdLevel {
        match self.name.split('.').next() {
            Some("sse" | "sse2") => SimdLevel::Sse2,
            Some("ssse3") => SimdLevel::Ssse3,
            Some("sse41") => SimdLevel::Sse41,
            Some("avx") => SimdLevel::Avx,
            _ => SimdLevel::Avx2,
        }
    }
}
