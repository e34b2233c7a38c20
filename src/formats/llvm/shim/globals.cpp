// What the C API cannot ask of a function or variable. Declared in ../queries.rs.

#include "llvm/IR/Attributes.h"
#include "llvm/IR/Comdat.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/LLVMContext.h"

using namespace llvm;

// Null if the global is in no comdat.
extern "C" const char *peepsmith_comdat_name(LLVMValueRef Global, size_t *Length) {
  const Comdat *Group = unwrap<GlobalValue>(Global)->getComdat();
  *Length = Group ? Group->getName().size() : 0;
  return Group ? Group->getName().data() : nullptr;
}

// Null past the last.
extern "C" LLVMAttributeRef peepsmith_variable_attribute(LLVMValueRef Variable, unsigned Index) {
  AttributeSet All = unwrap<GlobalVariable>(Variable)->getAttributes();
  return Index < All.getNumAttributes() ? wrap(All.begin()[Index]) : nullptr;
}

extern "C" bool peepsmith_has_partition(LLVMValueRef Global) { return unwrap<GlobalValue>(Global)->hasPartition(); }

extern "C" bool peepsmith_is_tagged(LLVMValueRef Global) { return unwrap<GlobalValue>(Global)->isTagged(); }

extern "C" bool peepsmith_is_far(LLVMValueRef Variable) {
  return unwrap<GlobalVariable>(Variable)->getCodeModel() == CodeModel::Large;
}

extern "C" const char *peepsmith_attribute_name(LLVMAttributeRef Attr, size_t *Length) {
  Attribute It = unwrap(Attr);
  StringRef Name = It.isStringAttribute() ? It.getKindAsString() : Attribute::getNameFromAttrKind(It.getKindAsEnum());
  *Length = Name.size();
  return Name.data();
}

// The context must have numbered this kind.
extern "C" const char *peepsmith_metadata_name(LLVMContextRef Context, unsigned Kind, size_t *Length) {
  SmallVector<StringRef, 64> Names;
  unwrap(Context)->getMDKindNames(Names);
  *Length = Names[Kind].size();
  return Names[Kind].data();
}
