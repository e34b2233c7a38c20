// LLVM's recovery from its own crashes. Declared in ../native.rs.

#include "llvm/Support/CrashRecoveryContext.h"

using namespace llvm;

extern "C" void peepsmith_enable_recovery() { CrashRecoveryContext::Enable(); }

extern "C" void peepsmith_disable_recovery() { CrashRecoveryContext::Disable(); }

extern "C" void peepsmith_run_safely(void (*Call)(void *), void *Data) {
  CrashRecoveryContext().RunSafely([=] { Call(Data); });
}

// Jumps out of the peepsmith_run_safely that this thread is in. Returns only if there is none.
extern "C" void peepsmith_abandon_run() {
  if (CrashRecoveryContext *Run = CrashRecoveryContext::GetCurrent())
    Run->HandleExit(1);
}
