// What the C API cannot ask of, or do to, an instruction and its attributes. Declared in ../native.rs.

#include "llvm/IR/Attributes.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Instruction.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

// Gives the lower and upper bound as two words each, the low one first. False if the bounds are wider than that.
extern "C" bool peepsmith_attribute_range(LLVMAttributeRef Range, uint64_t Words[2][2]) {
  const ConstantRange &Bounds = unwrap(Range).getRange();
  if (Bounds.getBitWidth() > 128)
    return false;
  for (const APInt &Bound : {Bounds.getLower().zext(128), Bounds.getUpper().zext(128)})
    std::copy_n(Bound.getRawData(), 2, *Words++);
  return true;
}

// `LLVMSetFastMathFlags` only adds flags.
extern "C" void peepsmith_clear_fast_math_flags(LLVMValueRef I) {
  unwrap<Instruction>(I)->copyFastMathFlags(FastMathFlags());
}

extern "C" void peepsmith_salvage_debug_records(LLVMValueRef I) { salvageDebugInfo(*unwrap<Instruction>(I)); }

extern "C" void peepsmith_weaken_to_replace(LLVMValueRef Old, LLVMValueRef New) {
  patchReplacementInstruction(unwrap<Instruction>(Old), unwrap(New));
}

extern "C" void peepsmith_forget_block(LLVMValueRef I) {
  unwrap<Instruction>(I)->dropUBImplyingAttrsAndMetadata();
  unwrap<Instruction>(I)->dropLocation();
}
