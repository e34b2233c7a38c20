// What the C API cannot ask of a processor. Declared in ../environment.rs.

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace llvm;

// How many of the comma-separated Wanted features, from the first on, an x86 processor has once a list such as
// `+avx,-sse4.2` is applied to it. A processor that LLVM does not know has none of its own.
extern "C" unsigned peepsmith_count_x86_features(const char *Cpu, const char *List, const char *Wanted) {
  StringMap<bool> Has;
  auto Set = [&](StringRef Feature, bool On) {
    Has[Feature] = On;
    X86::updateImpliedFeatures(Feature, On, Has);
  };
  SmallVector<StringRef, 64> Own, Changes, Asked;
  if (X86::parseArchX86(Cpu) != X86::CK_None)
    X86::getFeaturesForCPU(Cpu, Own);
  for (StringRef Feature : Own)
    Set(Feature, true);
  StringRef(List).split(Changes, ',', -1, false);
  for (StringRef Change : Changes)
    Set(Change.drop_front(), Change.starts_with("+"));
  StringRef(Wanted).split(Asked, ',');
  unsigned Count = 0;
  while (Count < Asked.size() && Has.lookup(Asked[Count]))
    ++Count;
  return Count;
}
