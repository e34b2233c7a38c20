// What the C API cannot do with a file of IR. Declared in ../native.rs.

#include "llvm-c/Core.h"
#include "llvm/Analysis/ModuleSummaryAnalysis.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Constants.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace {

// As in native.rs.
struct FileModule {
  LLVMModuleRef Module;
  bool HasSummary;
};

// The layout that LLVM's `opt` gives a module. It must be known while the module is read, because it settles the
// alignments that the text leaves out.
std::optional<std::string> inferLayout(StringRef TripleName, StringRef Stated) {
  return Stated.empty() ? std::optional(Triple(TripleName).computeDataLayout()) : std::nullopt;
}

FileModule failure(const std::string &Cause, char **Message) {
  *Message = LLVMCreateMessage(Cause.c_str());
  return {};
}

// LLVM finds the local symbols of module assembly with the target's assembler, which may not be linked in. Whatever
// refers to one must stay in its module, so here nothing of such a module may be imported.
ModuleSummaryIndex summarize(Module &M) {
  std::string Assembly = M.getModuleInlineAsm();
  M.setModuleInlineAsm("");
  ProfileSummaryInfo Profile(M);
  ModuleSummaryIndex Index = buildModuleSummaryIndex(M, nullptr, &Profile);
  M.setModuleInlineAsm(Assembly);
  if (!Assembly.empty())
    for (auto &Global : Index)
      for (auto &Summary : Global.second.getSummaryList())
        Summary->setNotEligibleToImport();
  return Index;
}

// Only a module with a summary for ThinLTO has a hash, by which the linker caches it.
bool isThin(const Module &M) {
  auto *Flag = mdconst::extract_or_null<ConstantInt>(M.getModuleFlag("ThinLTO"));
  return !Flag || !Flag->isZero();
}

} // namespace

// Empty for a target that LLVM does not know.
extern "C" char *peepsmith_layout_of_triple(const char *Name) {
  return LLVMCreateMessage(Triple(Name).computeDataLayout().c_str());
}

// Null if the bitcode does not say.
extern "C" char *peepsmith_bitcode_producer(const char *Bytes, size_t Length) {
  auto Producer = expectedToOptional(getBitcodeProducerString(MemoryBufferRef(StringRef(Bytes, Length), "")));
  return Producer ? LLVMCreateMessage(Producer->c_str()) : nullptr;
}

// Zero if the bitcode is damaged.
extern "C" size_t peepsmith_count_modules(const char *Bytes, size_t Length) {
  auto Modules = expectedToOptional(getBitcodeModuleList(MemoryBufferRef(StringRef(Bytes, Length), "")));
  return Modules ? Modules->size() : 0;
}

extern "C" FileModule peepsmith_read_bitcode(LLVMContextRef Context, const char *Bytes, size_t Length, const char *Name,
                                             size_t Index, char **Message) {
  auto Modules = getBitcodeModuleList(MemoryBufferRef(StringRef(Bytes, Length), Name));
  if (!Modules)
    return failure(toString(Modules.takeError()), Message);
  if (Index >= Modules->size())
    return failure("it holds no module", Message);
  auto M = (*Modules)[Index].parseModule(*unwrap(Context), ParserCallbacks(inferLayout));
  if (!M)
    return failure(toString(M.takeError()), Message);
  auto Info = (*Modules)[Index].getLTOInfo();
  if (!Info)
    return failure(toString(Info.takeError()), Message);
  return {wrap(M->release()), Info->HasSummary};
}

extern "C" FileModule peepsmith_read_text(LLVMContextRef Context, const char *Bytes, size_t Length, const char *Name,
                                          char **Message) {
  // The parser needs a zero after the text, which the copy has.
  auto Text = MemoryBuffer::getMemBufferCopy(StringRef(Bytes, Length), Name);
  SMDiagnostic Diagnostic;
  if (auto M = parseAssembly(*Text, Diagnostic, *unwrap(Context), nullptr, inferLayout))
    return {wrap(M.release()), false};
  std::string Cause;
  raw_string_ostream Out(Cause);
  Diagnostic.print(nullptr, Out, /*ShowColors=*/false);
  return failure(Cause, Message);
}

// Code generation depends on the order of each value's uses, so that order is written too.
extern "C" LLVMMemoryBufferRef peepsmith_write_bitcode(const FileModule *Modules, size_t Count) {
  SmallVector<char, 0> Bytes;
  auto each = [&](auto Write) {
    for (auto [Ref, HasSummary] : ArrayRef(Modules, Count)) {
      Module &M = *unwrap(Ref);
      auto Index = HasSummary ? std::optional(summarize(M)) : std::nullopt;
      Write(M, /*ShouldPreserveUseListOrder=*/true, Index ? &*Index : nullptr, HasSummary && isThin(M));
    }
  };
  if (Count == 1) {
    // Only this writer adds the wrapper that Darwin's tools expect of a single module.
    raw_svector_ostream Out(Bytes);
    each([&](Module &M, auto... Options) { WriteBitcodeToFile(M, Out, Options...); });
  } else {
    BitcodeWriter Writer(Bytes);
    each([&](Module &M, auto... Options) { Writer.writeModule(M, Options...); });
    Writer.writeSymtab();
    Writer.writeStrtab();
  }
  return LLVMCreateMemoryBufferWithMemoryRangeCopy(Bytes.data(), Bytes.size(), "");
}
