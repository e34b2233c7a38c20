// Registers the passes with LLVM, whose C API has no way to. The work is in lib.rs.

#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

// As in settings.rs.
enum Position { Peephole, ScalarLate, VectorizerStart, Last };
// As in lib.rs.
enum class Next { Unknown, Optimizer, Linker, BackEnd };

extern "C" {
bool peepsmith_rewrite(Function *, Next, OptimizationRemarkEmitter *);
void peepsmith_save(Module *);
Position peepsmith_position();
}

namespace {

struct PeepsmithPass : PassInfoMixin<PeepsmithPass> {
  Next Follower;

  explicit PeepsmithPass(Next Follower) : Follower(Follower) {}
  static StringRef name() { return "peepsmith"; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &AM) {
    bool Reports = OptimizationRemarkEmitter::allowExtraAnalysis(F, name());
    if (!peepsmith_rewrite(&F, Follower, Reports ? &AM.getResult<OptimizationRemarkEmitterAnalysis>(F) : nullptr))
      return PreservedAnalyses::all();
    return PreservedAnalyses::allInSet<CFGAnalyses>();
  }
};

struct SavePass : PassInfoMixin<SavePass> {
  static StringRef name() { return "peepsmith-save"; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    peepsmith_save(&M);
    return PreservedAnalyses::all();
  }
};

void addAtEnd(ModulePassManager &PM, OptimizationLevel Level, bool Rewrites, Next Follower) {
  PM.addPass(SavePass());
  if (Rewrites && Level != OptimizationLevel::O0)
    PM.addPass(createModuleToFunctionPassAdaptor(PeepsmithPass(Follower)));
}

} // namespace

extern "C" void peepsmith_register(PassBuilder &PB) {
  auto at = [](Position P) {
    return [P](FunctionPassManager &PM, OptimizationLevel Level) {
      if (peepsmith_position() == P && Level != OptimizationLevel::O0)
        PM.addPass(PeepsmithPass(Next::Optimizer));
    };
  };
  PB.registerPeepholeEPCallback(at(Peephole));
  PB.registerScalarOptimizerLateEPCallback(at(ScalarLate));
  PB.registerVectorizerStartEPCallback(at(VectorizerStart));
  PB.registerOptimizerLastEPCallback([](ModulePassManager &PM, OptimizationLevel Level, ThinOrFullLTOPhase Phase) {
    bool IsLinked = Phase == ThinOrFullLTOPhase::ThinLTOPreLink || Phase == ThinOrFullLTOPhase::FullLTOPreLink;
    addAtEnd(PM, Level, peepsmith_position() == Last, IsLinked ? Next::Linker : Next::BackEnd);
  });
  // Full LTO's pipeline lacks some of the positions.
  PB.registerFullLinkTimeOptimizationLastEPCallback(
      [](ModulePassManager &PM, OptimizationLevel Level) { addAtEnd(PM, Level, true, Next::BackEnd); });
  PB.registerPipelineParsingCallback([](StringRef Name, FunctionPassManager &PM, auto) {
    if (Name == PeepsmithPass::name())
      PM.addPass(PeepsmithPass(Next::Unknown));
    return Name == PeepsmithPass::name();
  });
}

extern "C" void peepsmith_remark(OptimizationRemarkEmitter *ORE, Function *F, Instruction *I, const char *Text,
                                 size_t Length) {
  auto Remark = I ? OptimizationRemark("peepsmith", "Rewrite", I) : OptimizationRemark("peepsmith", "Rewrite", F);
  ORE->emit(Remark << StringRef(Text, Length));
}

extern "C" void peepsmith_diagnose(LLVMContext *Context, bool IsError, const char *Text, size_t Length) {
  Context->diagnose(DiagnosticInfoGeneric(StringRef(Text, Length), IsError ? DS_Error : DS_Warning));
}
