// Runs LLVM's code generator as `llc -O2` does, and adds up what its scheduling models say of each function.
//
// build.rs makes this a shared object of its own; codegen.rs loads it, and declares the same structures.

#include <algorithm>
#include <csetjmp>
#include <functional>
#include <map>
#include <mutex>

#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/AsmPrinter.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCSymbol.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

struct Text {
  const char *start;
  size_t length;

  Text(StringRef text) : start(text.data()), length(text.size()) {}
  StringRef get() const { return {start, length}; }
};

struct Price {
  uint32_t instructions = 0, micro_ops = 0, latency = 0, bytes = 0;
};

enum class Task : uint32_t { Price, PriceAndList, Optimize };

struct Request {
  Task task;
  // Text, which is followed by a zero byte, or bitcode.
  Text module;
  // With an empty triple, the module and its functions name their own target.
  Text triple, cpu, features;
  void *receiver;
  void (*function)(void *receiver, const Text *name, const Price *price, const Text *assembly);
  // Takes the optimized module, or the reason for a failure.
  void (*message)(void *receiver, const Text *text);
};

// The models do not know the callee. This is what llvm-mca assumes.
constexpr unsigned CALL_LATENCY = 100;

// When a constant in memory is ready. It depends on no input, so a processor has loaded it by the time it is needed.
constexpr int LONG_AGO = -1000;

// Whether `inst` leaves for another function. A tail call has become a plain jump, to a symbol that is no local label.
bool is_call(const MCInst &inst, const MCInstrDesc &description) {
  auto is_function = [](const MCOperand &operand) {
    auto *reference = operand.isExpr() ? dyn_cast<MCSymbolRefExpr>(operand.getExpr()) : nullptr;
    return reference && !reference->getSymbol().isTemporary();
  };
  return description.isCall() || (description.isBranch() && any_of(inst, is_function));
}

// Stands where the assembler would, and prices the instructions of one function after another.
class Meter final : public MCStreamer {
public:
  const AsmPrinter *printer = nullptr;

  Meter(MCContext &context, const TargetMachine &machine, const Request &request)
      : MCStreamer(context), request(request), instructions(*machine.getMCInstrInfo()),
        registers(*machine.getMCRegisterInfo()),
        encoder(machine.getTarget().createMCCodeEmitter(instructions, context)),
        analysis(machine.getTarget().createMCInstrAnalysis(&instructions)),
        speller(machine.getTarget().createMCInstPrinter(machine.getTargetTriple(),
                                                        machine.getMCAsmInfo()->getAssemblerDialect(),
                                                        *machine.getMCAsmInfo(), instructions, registers)) {
    machine.getTarget().createNullTargetStreamer(*this);
  }

  void emitLabel(MCSymbol *symbol, SMLoc place) override {
    MCStreamer::emitLabel(symbol, place);
    if (printer->MF && symbol == printer->CurrentFnSym) {
      deliver();
      name = printer->MF->getName().str();
    } else if (name && request.task == Task::PriceAndList && symbol->getName().contains("BB")) {
      assembly += symbol->getName().str() + ":\n";
    }
  }

  void emitInstruction(const MCInst &inst, const MCSubtargetInfo &processor) override {
    if (!name)
      return;
    SmallVector<char, 16> bytes;
    SmallVector<MCFixup, 2> fixups;
    encoder->encodeInstruction(inst, bytes, fixups, processor);
    price.instructions += 1;
    price.bytes += bytes.size();
    schedule(inst, processor);
    if (request.task == Task::PriceAndList) {
      raw_string_ostream out(assembly);
      speller->printInst(&inst, 0, "", processor, out);
      out << '\n';
    }
  }

  void finishImpl() override { deliver(); }
  bool emitSymbolAttribute(MCSymbol *, MCSymbolAttr) override { return true; }
  void emitCommonSymbol(MCSymbol *, uint64_t, Align) override {}
  void emitZerofill(MCSection *, MCSymbol *, uint64_t, Align, SMLoc) override {}
  void emitSubsectionsViaSymbols() override {}
  void beginCOFFSymbolDef(const MCSymbol *) override {}
  void emitCOFFSymbolStorageClass(int) override {}
  void emitCOFFSymbolType(int) override {}
  void endCOFFSymbolDef() override {}

private:
  // When a register's value is ready, and the kind of write that made it, from which some readers get it early.
  struct Write {
    int cycle = 0;
    unsigned kind = 0;
  };

  const Request &request;
  const MCInstrInfo &instructions;
  const MCRegisterInfo &registers;
  std::unique_ptr<MCCodeEmitter> encoder;
  std::unique_ptr<MCInstrAnalysis> analysis;
  std::unique_ptr<MCInstPrinter> speller;
  std::optional<std::string> name;
  Price price;
  std::string assembly;
  // By register unit, so that `al` and `eax` are seen to overlap.
  std::map<MCRegUnit, Write> writes;

  void deliver() {
    if (name) {
      Text function(*name), listing(assembly);
      request.function(request.receiver, &function, &price, &listing);
    }
    name.reset();
    price = {};
    assembly.clear();
    writes.clear();
  }

  // What the processor's model says of `inst`, if it has a model that covers it.
  const MCSchedClassDesc *model_of(const MCInst &inst, const MCSubtargetInfo &processor) const {
    const MCSchedModel &model = processor.getSchedModel();
    if (!model.hasInstrSchedModel())
      return nullptr;
    unsigned id = instructions.get(inst.getOpcode()).getSchedClass();
    while (model.getSchedClassDesc(id)->isVariant())
      id = processor.resolveVariantSchedClass(id, &inst, &instructions, model.getProcessorID());
    return model.getSchedClassDesc(id)->isValid() ? model.getSchedClassDesc(id) : nullptr;
  }

  // Counts the micro-operations of `inst`, and extends the longest chain of dependences through registers.
  void schedule(const MCInst &inst, const MCSubtargetInfo &processor) {
    const MCInstrDesc &description = instructions.get(inst.getOpcode());
    const MCSchedClassDesc *model = model_of(inst, processor);
    price.micro_ops += model ? model->NumMicroOps : 1;
    if (description.isReturn() && !description.isCall())
      return;

    // The models number reads and writes so: the explicit operands first, then the implicit ones.
    SmallVector<MCRegister, 8> read, written;
    for (unsigned at = 0; at < inst.getNumOperands(); ++at) {
      const MCOperand &operand = inst.getOperand(at);
      (at < description.getNumDefs() ? written : read).push_back(operand.isReg() ? operand.getReg() : MCRegister());
    }
    // Of the implicit ones, one that nothing has written is no input: it holds a mode, such as that of rounding.
    for (MCRegister reg : description.implicit_uses())
      read.push_back(
          any_of(registers.regunits(reg), [&](MCRegUnit unit) { return writes.count(unit); }) ? reg : MCRegister());
    append_range(written, description.implicit_defs());
    APInt independent;
    if (analysis && analysis->isZeroIdiom(inst, independent, processor.getSchedModel().getProcessorID()))
      read.clear();

    bool calls = is_call(inst, description);
    bool names_constant = !calls && !description.isBranch() && any_of(inst, std::mem_fn(&MCOperand::isExpr));
    int start = names_constant ? LONG_AGO : 0;
    for (auto [at, reg] : enumerate(read)) {
      if (!reg || registers.isConstant(reg) || reg == registers.getProgramCounter())
        continue;
      for (MCRegUnit unit : registers.regunits(reg)) {
        const Write &write = writes[unit];
        start = std::max(start, write.cycle - (model ? processor.getReadAdvanceCycles(model, at, write.kind) : 0));
      }
    }
    int latency = calls ? CALL_LATENCY : model ? std::max(0, MCSchedModel::computeInstrLatency(processor, *model)) : 1;
    price.latency = std::max<int>(price.latency, start + latency);
    for (auto [at, reg] : enumerate(written)) {
      Write write{start + latency};
      if (model && !calls && at < model->NumWriteLatencyEntries) {
        const MCWriteLatencyEntry *entry = processor.getWriteLatencyEntry(model, at);
        write = {start + entry->Cycles, entry->WriteResourceID};
      }
      if (reg)
        for (MCRegUnit unit : registers.regunits(reg))
          writes[unit] = write;
    }
  }
};

// Why the request that this thread is serving has failed; empty while it has not.
thread_local std::string failure;
thread_local std::jmp_buf *on_fatal_error;

// The machine for a target. Making one takes as long as compiling a dozen functions does, so each thread keeps its own.
TargetMachine *machine_for(const Triple &triple, StringRef cpu, StringRef features) {
  thread_local std::map<std::string, std::unique_ptr<TargetMachine>> machines;
  auto &machine = machines[(triple.str() + ":" + cpu + ":" + features).str()];
  if (machine)
    return machine.get();
  std::string ignored;
  const Target *target = TargetRegistry::lookupTarget(triple, ignored);
  if (!target || !target->hasMCAsmBackend() || triple.isSPIRV()) {
    failure = "LLVM makes no machine code for `" + triple.str() + "`";
    return nullptr;
  }
  std::unique_ptr<MCSubtargetInfo> known(target->createMCSubtargetInfo(triple, "", ""));
  if (!cpu.empty() && !known->isCPUStringValid(cpu)) {
    failure = ("LLVM knows no " + triple.getArchName() + " processor `" + cpu + "`").str();
    return nullptr;
  }
  machine.reset(target->createTargetMachine(triple, cpu, features, TargetOptions(), std::nullopt));
  return machine.get();
}

void optimize(Module &module, TargetMachine &machine, const Request &request) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  cantFail(
      unwrap(LLVMRunPasses(wrap(&module), "default<O2>", reinterpret_cast<LLVMTargetMachineRef>(&machine), options)));
  LLVMDisposePassBuilderOptions(options);
  std::string printed;
  raw_string_ostream(printed) << module;
  Text text(printed);
  request.message(request.receiver, &text);
}

// The passes of `TargetMachine::addPassesToEmitFile`, which itself takes no streamer but LLVM's own.
void generate(Module &module, TargetMachine &machine, const Request &request) {
  legacy::PassManager passes;
  passes.add(new TargetLibraryInfoWrapperPass(module.getTargetTriple()));
  auto *info = new MachineModuleInfoWrapperPass(&machine);
  TargetPassConfig *config = machine.createPassConfig(passes);
  config->setDisableVerify(true);
  passes.add(config);
  passes.add(info);
  config->addISelPasses();
  config->addMachinePasses();
  config->setInitialized();
  auto *meter = new Meter(info->getMMI().getContext(), machine, request);
  AsmPrinter *printer = machine.getTarget().createAsmPrinter(machine, std::unique_ptr<MCStreamer>(meter));
  meter->printer = printer;
  passes.add(printer);
  passes.add(createFreeMachineFunctionPass());
  passes.run(module);
}

void note_error(const DiagnosticInfo *diagnostic, void *) {
  if (diagnostic->getSeverity() == DS_Error && failure.empty()) {
    raw_string_ostream out(failure);
    DiagnosticPrinterRawOStream printer(out);
    diagnostic->print(printer);
  }
}

void serve(const Request &request) {
  LLVMContext context;
  context.setDiagnosticHandlerCallBack(note_error);
  SMDiagnostic syntax;
  std::unique_ptr<Module> module = parseIR(MemoryBufferRef(request.module.get(), ""), syntax, context);
  if (!module) {
    failure = ("line " + Twine(syntax.getLineNo()) + ": " + syntax.getMessage()).str();
    return;
  }
  if (raw_string_ostream out(failure); verifyModule(*module, &out))
    return;
  bool is_named = request.triple.length > 0;
  if (is_named) {
    module->setTargetTriple(Triple(request.triple.get()));
    for (Function &function : *module)
      for (StringRef attribute : {"target-cpu", "target-features", "tune-cpu"})
        function.removeFnAttr(attribute);
  } else if (module->getTargetTriple().empty()) {
    module->setTargetTriple(Triple("x86_64-unknown-linux-gnu"));
  }
  // LLVM's own default for x86-64 has no scheduling model.
  StringRef cpu = !is_named && module->getTargetTriple().getArch() == Triple::x86_64 ? "x86-64" : request.cpu.get();
  TargetMachine *machine = machine_for(module->getTargetTriple(), cpu, request.features.get());
  if (!machine)
    return;
  module->setDataLayout(machine->createDataLayout());
  (request.task == Task::Optimize ? optimize : generate)(*module, *machine, request);
}

// A back end that cannot select an instruction ends the process. This leaves it instead, and leaks what it was using.
void escape(void *, const char *reason, bool) {
  if (on_fatal_error) {
    failure = reason;
    std::longjmp(*on_fatal_error, 1);
  }
  // Where the whole program shares one LLVM, the error may be that of a reader on another thread.
  if (CrashRecoveryContext *recovery = CrashRecoveryContext::GetCurrent())
    recovery->HandleExit(1);
  errs() << "LLVM ERROR: " << reason << '\n';
}

} // namespace

// Returns whether it succeeded. If not, the last message says why.
extern "C" [[gnu::visibility("default")]] bool peepsmith_serve(const Request *request) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
    InitializeAllAsmPrinters();
    InitializeAllAsmParsers();
  });
  install_fatal_error_handler(escape);
  failure.clear();
  std::jmp_buf here;
  on_fatal_error = &here;
  if (setjmp(here) == 0)
    serve(*request);
  on_fatal_error = nullptr;
  if (failure.empty())
    return true;
  Text text(failure);
  request->message(request->receiver, &text);
  return false;
}
