//! The back end's stages, in order, from a module to an object file or to assembly.

use std::sync::Mutex;

use rayon::prelude::{IntoParallelIterator, ParallelIterator};

use super::allocate::allocate;
use super::context::{Context, Failure};
use super::encode::encode;
use super::intrinsic::Runtime;
use super::layout::lay_out;
use super::legalize::legalize;
use super::listing::Listing;
use super::select::select;
use super::spill::spill;
use super::tidy::tidy;
use super::{elf, gas, support};
use crate::ir::{Function, Module, Requests, Symbol, SymbolId};
use crate::machine::{self, Code, Goal, MachineRules, Target};
use crate::x86::Features;

/// The form of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// A position-independent ELF object.
    Object,
    /// Text for GNU as.
    Assembly,
}

/// How to compile.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The extensions that every function may use, besides those that it names itself.
    pub features: Features,
    /// Whether regalloc2's checker proves each function's register allocation right.
    pub verify: bool,
    /// The rules to apply after register allocation.
    pub rules: Option<&'a MachineRules>,
    /// What they should save.
    pub goal: Goal,
    /// Gets each function's code as the rules find it, in no set order, to learn from.
    pub harvest: Option<&'a Mutex<Vec<Code>>>,
}

/// Why a module was not compiled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It uses something that the back end does not do.
    #[error("{} uses {what}, which `compile` does not support", symbol.as_ref().map_or("the module".into(), |name| format!("@{name}")))]
    Unsupported {
        /// The function or variable that uses it.
        symbol: Option<String>,
        /// What it is.
        what: String,
    },
    /// It was made for the target with this triple.
    #[error("the IR is for {0}, and `compile` makes code only for x86-64 Linux")]
    Foreign(String),
    /// The back end is at fault.
    #[error("internal error: {0}")]
    Internal(String),
}

/// Compiles `module` for x86-64 Linux. Functions go in parallel, and the result does not depend on how.
pub fn compile(mut module: Module, options: &Options, emit: Emit) -> Result<Vec<u8>, Error> {
    if !support::is_our_target(&module.triple) {
        return Err(Error::Foreign(module.triple));
    }
    let in_symbol = |symbol: &Symbol| Some((Some(symbol.name.clone()), support::of_symbol(symbol)?));
    if let Some((symbol, what)) =
        module.symbols.values().find_map(in_symbol).or_else(|| support::of_module(&module).map(|what| (None, what)))
    {
        return Err(Error::Unsupported { symbol, what });
    }
    let (runtime, functions) = (Runtime::declare(&mut module), std::mem::take(&mut module.functions));
    let context = Context {
        symbols: &module.symbols,
        aggregates: &module.aggregates,
        nesting: support::nesting(&module.aggregates),
        runtime,
        marks_branch_targets: module.marks_branch_targets,
    };
    match emit {
        Emit::Assembly => Ok(gas::write(&module, &each(functions, &context, options, Ok)?).to_string().into()),
        Emit::Object => {
            let functions = each(functions, &context, options, encode)?;
            elf::write(&module, &functions, context.runtime.library("__tls_get_addr"))
                .map_err(|error| Error::Internal(error.to_string()))
        }
    }
}

/// Compiles each function and gives its listing to `finish`. The error is that of the first function that has one.
fn each<T: Send>(
    functions: Vec<Function>,
    context: &Context,
    options: &Options,
    finish: impl Fn(Listing) -> Result<T, Failure> + Sync,
) -> Result<Vec<(SymbolId, T)>, Error> {
    let compile_one = |function: Function| {
        let (id, name) = (function.symbol, &context.symbols[function.symbol].name);
        match listing(function, context, options).and_then(&finish) {
            Ok(finished) => Ok((id, finished)),
            Err(Failure::Unsupported(what)) => Err(Error::Unsupported { symbol: Some(name.clone()), what }),
            Err(Failure::Internal(what)) => Err(Error::Internal(format!("in @{name}: {what}"))),
        }
    };
    functions.into_par_iter().map(compile_one).collect::<Vec<_>>().into_iter().collect()
}

fn listing(mut function: Function, context: &Context, options: &Options) -> Result<Listing, Failure> {
    if let Some(what) = support::of_function(&function, context) {
        return Err(Failure::Unsupported(what));
    }
    let symbol = &context.symbols[function.symbol];
    let features = options.features | Features::from_list(&symbol.features);
    let cfg = legalize(&mut function, context, features);
    let mut code = select(&function, context, features, &cfg).map_err(|what| Failure::Unsupported(what.into()))?;
    code.frame.has_pointer |= symbol.requests.contains(Requests::FRAME_POINTER);
    code.frame.is_probed = symbol.requests.contains(Requests::STACK_PROBES);
    code.frame.shuns_red_zone = symbol.requests.contains(Requests::NO_RED_ZONE);
    if code.frame.is_probed && code.frame.is_dynamic {
        return Err(Failure::Unsupported("stack probes together with an `alloca` of variable size".into()));
    }
    spill(&mut code);
    let (mut blocks, frame) = allocate(&code, options.verify)?;
    let may_merge = !symbol.requests.contains(Requests::NO_MERGING);
    tidy(&mut blocks, &mut code.order, &mut code.pools, frame.preserved(), may_merge);
    if let Some(harvest) = options.harvest {
        harvest.lock().expect("no thread panics with it").push(Code::of_function(&symbol.name, &blocks));
    }
    if let Some(rules) = options.rules {
        machine::improve(&mut blocks, rules, Target { features, goal: options.goal });
    }
    Ok(Listing::new(&blocks, &lay_out(&blocks, &code.order), &frame, code.pools, context.marks_branch_targets))
}
