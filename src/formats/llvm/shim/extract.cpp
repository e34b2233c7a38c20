// Copying one function out of its module. Declared in ../native.rs.

#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

// A module that defines the function alone, and declares what it uses. The caller disposes of it.
extern "C" LLVMModuleRef peepsmith_extract_function(LLVMValueRef Function) {
  const GlobalValue *Wanted = unwrap<GlobalValue>(Function);
  ValueToValueMapTy Copies;
  auto Copy = CloneModule(*Wanted->getParent(), Copies, [&](const GlobalValue *It) { return It == Wanted; });
  SmallVector<GlobalValue *> Unused;
  for (GlobalValue &It : Copy->global_values())
    if (It.isDeclaration() && It.use_empty())
      Unused.push_back(&It);
  for (GlobalValue *It : Unused)
    It->eraseFromParent();
  return wrap(Copy.release());
}
