//! Optimizes each function of a CLIF file with Cranelift's mid-end, and runs it before and after in Cranelift's
//! interpreter. It prints a JSON object for each, and the details of a failure on standard error.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::{Function, InstructionData};
use cranelift_codegen::{Context, settings};
use cranelift_interpreter::environment::FunctionStore;
use cranelift_interpreter::interpreter::{Interpreter, InterpreterState};
use cranelift_interpreter::step::ControlFlow;

const INPUTS: usize = 8;
/// Far more steps than any generated function takes.
const FUEL: u64 = 100_000;

/// The places of the ISLE rules that have fired, which a build with `trace-log` reports to its logger.
struct Fired(Mutex<Vec<String>>);
static FIRED: Fired = Fired(Mutex::new(Vec::new()));

impl log::Log for Fired {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        if record.target().ends_with("opts::generated_code")
            && let Some(rule) = record.args().to_string().strip_prefix("ISLE simplify")
        {
            self.0.lock().unwrap().push(rule.to_owned());
        }
    }

    fn flush(&self) {}
}

/// The verifier runs on the result.
fn optimized(function: &Function) -> Result<Function, String> {
    let flags = settings::Flags::new(settings::builder());
    let mut context = Context::for_function(function.clone());
    context.flowgraph();
    let pass = catch_unwind(AssertUnwindSafe(|| context.egraph_pass(&flags, &mut Default::default())));
    pass.map_err(|_| "the mid-end panicked")?.map_err(|error| format!("{error:?}"))?;
    Ok(context.func)
}

/// What the function returns, or how it traps.
fn outcome(function: &Function, arguments: &[DataValue]) -> Result<String, String> {
    let state = InterpreterState::default().with_function_store(FunctionStore::from(function));
    match Interpreter::new(state).with_fuel(Some(FUEL)).call_by_name(&function.name.to_string(), arguments) {
        Ok(ControlFlow::Return(values)) => Ok(format!("{values:?}")),
        Ok(ControlFlow::Trap(trap)) => Ok(format!("{trap:?}")),
        other => Err(format!("the interpreter gave {other:?}")),
    }
}

/// Corners, the neighbours of the function's own constants, and random numbers.
fn arguments(function: &Function, rng: &mut fastrand::Rng) -> Vec<DataValue> {
    let instructions = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    let constant = |inst| match function.dfg.insts[inst] {
        InstructionData::UnaryImm { imm, .. } => Some(i128::from(imm.bits())),
        _ => None,
    };
    let constants: Vec<i128> = instructions.filter_map(constant).collect();
    let parameters = function.signature.params.iter().map(|parameter| {
        let number = match rng.u8(..6) {
            0 => 0,
            1 => 1 << (parameter.value_type.bits() - 1),
            2 => rng.choice(&constants).copied().unwrap_or_default(),
            _ => rng.i128(..),
        };
        DataValue::from_integer(number.wrapping_add(rng.i128(-1..=1)), parameter.value_type).unwrap()
    });
    parameters.collect()
}

fn check(before: &Function) -> Result<(), String> {
    let after = optimized(before)?;
    let mut rng = fastrand::Rng::with_seed(before.dfg.num_values() as u64);
    for _ in 0..INPUTS {
        let arguments = arguments(before, &mut rng);
        let (expected, found) = (outcome(before, &arguments)?, outcome(&after, &arguments)?);
        if expected != found {
            return Err(format!("on {arguments:?} it gives {expected}, and this gives {found}:\n{after}"));
        }
    }
    Ok(())
}

fn main() {
    log::set_logger(&FIRED).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    let text = std::fs::read_to_string(std::env::args().nth(1).expect("a CLIF file")).unwrap();
    for function in cranelift_reader::parse_functions(&text).unwrap() {
        cranelift_codegen::verify_function(&function, &settings::Flags::new(settings::builder())).unwrap();
        let verdict = check(&function);
        let fired = std::mem::take(&mut *FIRED.0.lock().unwrap());
        if let Err(complaint) = &verdict {
            eprintln!("{function}{complaint}");
        }
        println!(r#"{{"agrees": {}, "fired": {fired:?}}}"#, verdict.is_ok());
    }
}
