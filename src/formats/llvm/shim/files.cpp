// What the C API cannot do with a file of IR. Declared in ../native.rs.

#include "llvm-c/Core.h"
#include "llvm/Bitcode/BitcodeReader.h"

using namespace llvm;

// Null if the bitcode does not say.
extern "C" char *peepsmith_bitcode_producer(const char *Bytes, size_t Length) {
  auto Producer = expectedToOptional(getBitcodeProducerString(MemoryBufferRef(StringRef(Bytes, Length), "")));
  return Producer ? LLVMCreateMessage(Producer->c_str()) : nullptr;
}
