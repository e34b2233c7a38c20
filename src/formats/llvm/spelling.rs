//! How LLVM spells each operation of the table.

use llvm_sys::LLVMIntPredicate::{self, *};
use llvm_sys::LLVMOpcode::{self, *};

use crate::ir::Op;

/// The instruction or intrinsic that performs an operation.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Binary(LLVMOpcode),
    Cast(LLVMOpcode),
    Compare(LLVMIntPredicate),
    Select,
    Freeze,
    /// `llvm.` and this name. If the operation has a flag, that is one more argument.
    Intrinsic(&'static str),
    /// The second member of this intrinsic's result, whose first is the result of that operation.
    Overflow(&'static str, Op),
}

macro_rules! spellings {
    ($($op:ident $variant:ident $(($($part:expr),*))?;)*) => {
        impl Spelling {
            pub fn of(op: Op) -> Spelling {
                match op {
                    $(Op::$op => Spelling::$variant$(($($part),*))?,)*
                    Op::Phi => Spelling::Select,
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
}
