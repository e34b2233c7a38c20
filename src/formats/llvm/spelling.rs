//! How LLVM spells each operation of the table.

use llvm_sys::LLVMIntPredicate::{self, *};
use llvm_sys::LLVMOpcode::{self, *};
use llvm_sys::LLVMRealPredicate::{self, *};

use crate::ir::{Op, Shape};

/// The instruction or intrinsic that performs an operation.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Binary(LLVMOpcode),
    Cast(LLVMOpcode),
    Compare(LLVMIntPredicate),
    FloatCompare(LLVMRealPredicate),
    /// `fneg`, or an instruction that moves lanes.
    Plain(LLVMOpcode),
    Select,
    Freeze,
    /// `llvm.` and this name.
    Intrinsic(&'static str),
    /// The second member of this intrinsic's result, whose first is the result of that operation.
    Overflow(&'static str, Op),
    /// The [`Intrinsic`](crate::ir::Intrinsic) for the types of its operands.
    X86,
}

/// The types that complete the name of the intrinsic for `op`, given those of its operands and result.
pub fn overloads<T: Copy>(op: Op, args: &[T], result: T) -> Vec<T> {
    match op.shape() {
        Shape::ThreeWay | Shape::ToInt => vec![result, args[0]],
        Shape::Predicate | Shape::ClassTest | Shape::Reduce => vec![args[0]],
        Shape::Fold => vec![args[1]],
        _ => vec![result],
    }
}

/// Whether the intrinsic for `op` takes its flag as one more argument.
pub fn takes_flag(op: Op) -> bool {
    matches!(op, Op::Abs | Op::Ctlz | Op::Cttz)
}

macro_rules! spellings {
    ($($op:ident $variant:ident $(($($part:expr),*))?;)*) => {
        impl Spelling {
            pub fn of(op: Op) -> Spelling {
                match op {
                    $(Op::$op => Spelling::$variant$(($($part),*))?,)*
                    Op::Phi => Spelling::Select,
                    _ => Spelling::X86,
                }
            }

            /// The operation that is spelled so.
            #[inline(always)]
            pub fn op(self) -> Option<Op> {
                $(if self == Spelling::$variant$(($($part),*))? {
                    return Some(Op::$op);
                })*
                None
            }
        }
    };
}

spellings! {
    Add Binary(LLVMAdd);
    Sub Binary(LLVMSub);
    Mul Binary(LLVMMul);
    UDiv Binary(LLVMUDiv);
    SDiv Binary(LLVMSDiv);
    URem Binary(LLVMURem);
    SRem Binary(LLVMSRem);
    And Binary(LLVMAnd);
    Or Binary(LLVMOr);
    Xor Binary(LLVMXor);
    Shl Binary(LLVMShl);
    LShr Binary(LLVMLShr);
    AShr Binary(LLVMAShr);
    Eq Compare(LLVMIntEQ);
    Ne Compare(LLVMIntNE);
    Ult Compare(LLVMIntULT);
    Ugt Compare(LLVMIntUGT);
    Ule Compare(LLVMIntULE);
    Uge Compare(LLVMIntUGE);
    Slt Compare(LLVMIntSLT);
    Sgt Compare(LLVMIntSGT);
    Sle Compare(LLVMIntSLE);
    Sge Compare(LLVMIntSGE);
    ZExt Cast(LLVMZExt);
    SExt Cast(LLVMSExt);
    Trunc Cast(LLVMTrunc);
    Select Select;
    Freeze Freeze;
    UMin Intrinsic("umin");
    UMax Intrinsic("umax");
    SMin Intrinsic("smin");
    SMax Intrinsic("smax");
    Abs Intrinsic("abs");
    Ctpop Intrinsic("ctpop");
    Ctlz Intrinsic("ctlz");
    Cttz Intrinsic("cttz");
    Bswap Intrinsic("bswap");
    Bitreverse Intrinsic("bitreverse");
    Fshl Intrinsic("fshl");
    Fshr Intrinsic("fshr");
    UAddSat Intrinsic("uadd.sat");
    SAddSat Intrinsic("sadd.sat");
    USubSat Intrinsic("usub.sat");
    SSubSat Intrinsic("ssub.sat");
    UShlSat Intrinsic("ushl.sat");
    SShlSat Intrinsic("sshl.sat");
    UAddOverflow Overflow("uadd.with.overflow", Op::Add);
    SAddOverflow Overflow("sadd.with.overflow", Op::Add);
    USubOverflow Overflow("usub.with.overflow", Op::Sub);
    SSubOverflow Overflow("ssub.with.overflow", Op::Sub);
    UMulOverflow Overflow("umul.with.overflow", Op::Mul);
    SMulOverflow Overflow("smul.with.overflow", Op::Mul);
    UCmp Intrinsic("ucmp");
    SCmp Intrinsic("scmp");
    FAdd Binary(LLVMFAdd);
    FSub Binary(LLVMFSub);
    FMul Binary(LLVMFMul);
    FDiv Binary(LLVMFDiv);
    FNeg Plain(LLVMFNeg);
    Fma Intrinsic("fma");
    FMulAdd Intrinsic("fmuladd");
    Sqrt Intrinsic("sqrt");
    FAbs Intrinsic("fabs");
    CopySign Intrinsic("copysign");
    MinNum Intrinsic("minnum");
    MaxNum Intrinsic("maxnum");
    Minimum Intrinsic("minimum");
    Maximum Intrinsic("maximum");
    MinimumNum Intrinsic("minimumnum");
    MaximumNum Intrinsic("maximumnum");
    Floor Intrinsic("floor");
    Ceil Intrinsic("ceil");
    Round Intrinsic("round");
    RoundEven Intrinsic("roundeven");
    Rint Intrinsic("rint");
    NearbyInt Intrinsic("nearbyint");
    FTrunc Intrinsic("trunc");
    FOeq FloatCompare(LLVMRealOEQ);
    FOne FloatCompare(LLVMRealONE);
    FOlt FloatCompare(LLVMRealOLT);
    FOgt FloatCompare(LLVMRealOGT);
    FOle FloatCompare(LLVMRealOLE);
    FOge FloatCompare(LLVMRealOGE);
    FOrd FloatCompare(LLVMRealORD);
    FUeq FloatCompare(LLVMRealUEQ);
    FUne FloatCompare(LLVMRealUNE);
    FUlt FloatCompare(LLVMRealULT);
    FUgt FloatCompare(LLVMRealUGT);
    FUle FloatCompare(LLVMRealULE);
    FUge FloatCompare(LLVMRealUGE);
    FUno FloatCompare(LLVMRealUNO);
    IsFpClass Intrinsic("is.fpclass");
    FpExt Cast(LLVMFPExt);
    FpTrunc Cast(LLVMFPTrunc);
    FpToSi Cast(LLVMFPToSI);
    FpToUi Cast(LLVMFPToUI);
    FpToSiSat Intrinsic("fptosi.sat");
    FpToUiSat Intrinsic("fptoui.sat");
    SiToFp Cast(LLVMSIToFP);
    UiToFp Cast(LLVMUIToFP);
    Bitcast Cast(LLVMBitCast);
    Shuffle Plain(LLVMShuffleVector);
    Extract Plain(LLVMExtractElement);
    Insert Plain(LLVMInsertElement);
    ReduceAdd Intrinsic("vector.reduce.add");
    ReduceMul Intrinsic("vector.reduce.mul");
    ReduceAnd Intrinsic("vector.reduce.and");
    ReduceOr Intrinsic("vector.reduce.or");
    ReduceXor Intrinsic("vector.reduce.xor");
    ReduceUMin Intrinsic("vector.reduce.umin");
    ReduceUMax Intrinsic("vector.reduce.umax");
    ReduceSMin Intrinsic("vector.reduce.smin");
    ReduceSMax Intrinsic("vector.reduce.smax");
    ReduceFMin Intrinsic("vector.reduce.fmin");
    ReduceFMax Intrinsic("vector.reduce.fmax");
    ReduceFMinimum Intrinsic("vector.reduce.fminimum");
    ReduceFMaximum Intrinsic("vector.reduce.fmaximum");
    ReduceFAdd Intrinsic("vector.reduce.fadd");
    ReduceFMul Intrinsic("vector.reduce.fmul");
}
