//! A Bril program as a module that the back end can compile: with its runtime, and a C `main`.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::helper::Helper;
use super::lift::{Callees, call, ir_type, signature};
use super::program::{BOOL, CHAR, FLOAT, INT};
use super::{Error, Place, Problem, Program};
use crate::formats::Input;
use crate::formats::llvm::Source;
use crate::ir::{Definition, Effects, Function, Inst, Kind, Linkage, Module, Symbol, SymbolId, Type, Value};

/// The functions of the runtime, by name.
struct Runtime(FxHashMap<String, SymbolId>);

impl Runtime {
    /// A call of `bril.NAME` that is in no block yet.
    fn call(&self, function: &mut Function, name: &str, args: &[Value], result: Type) -> Value {
        call(function, self.0[&format!("bril.{name}")], Effects::UNKNOWN, args, result)
    }
}

/// What the runtime calls a type.
fn type_name(ty: Type) -> &'static str {
    [INT, BOOL, FLOAT, CHAR].into_iter().find(|&base| ir_type(base) == ty).map_or("ptr", |base| base.base_name())
}

impl Program {
    /// A whole program for x86-64 Linux, which takes the arguments and prints the text that [`Program::run`] does.
    pub fn lift_executable(&self) -> Result<Module, Error> {
        let main = self.main().ok_or_else(|| Problem::NoMain.at(Place::Program))?;
        let text = Input::new("runtime.ll", include_str!("runtime.ll"));
        let mut module = Source::parse(&text).expect("the runtime is valid LLVM IR").lift_to_compile();
        for function in &mut module.functions {
            function.values().for_each(|value| function[value].location = None);
        }
        let runtime = Runtime(module.symbols.iter().map(|(id, symbol)| (symbol.name.clone(), id)).collect());
        let helpers = Helper::ALL.map(|helper| runtime.0[helper.name()]);
        let (callees, first) = (Callees { helpers, first_function: module.symbols.next_key() }, module.functions.len());
        self.lift_into(&mut module, &callees);
        for (number, function) in module.functions[first..].iter_mut().enumerate() {
            // Bril's names may be anything, those of the C library included.
            let symbol = &mut module.symbols[function.symbol];
            symbol.name = format!("bril{number}.{}", symbol.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            (symbol.linkage, symbol.dso_local) = (Linkage::Internal, true);
            split_prints(function, helpers[Helper::Print as usize], &runtime);
        }
        let symbol = module.symbols.push(Symbol { dso_local: true, ..Symbol::new("main", Definition::Function) });
        let entry = entry_point(symbol, &module.functions[first + main], &runtime);
        module.functions.push(entry);
        Ok(module)
    }
}

/// Prints each operand of a `print` by a call for its type.
fn split_prints(function: &mut Function, print: SymbolId, runtime: &Runtime) {
    for value in function.values() {
        if function.callee(value) != Some(print) || function.args(value).len() == 1 {
            continue;
        }
        let args = function.args(value)[1..].to_vec();
        for (index, &arg) in args.iter().enumerate() {
            let end = function.int(if index + 1 == args.len() { b'\n' } else { b' ' }.into(), 32);
            let name = format!("print.{}", type_name(function[arg].ty));
            let part = runtime.call(function, &name, &[arg, end], Type::Void);
            function.move_before(part, value);
        }
        function.remove(value);
    }
}

/// The C `main`, which reads the arguments of Bril's and calls it.
fn entry_point(symbol: SymbolId, main: &Function, runtime: &Runtime) -> Function {
    let mut function = Function::new(symbol, signature([Type::Int(32), Type::Ptr].into_iter(), Type::Int(32)));
    let (block, [argc, argv]) = (function.add_block(), [0, 1].map(Value::new));
    let count = function.int(main.params().len() as u128, 64);
    let start = runtime.call(&mut function, "start", &[argc, count], Type::Void);
    let read = |(number, param): (u128, Value)| {
        let (number, ty) = (function.int(number, 64), main[param].ty);
        runtime.call(&mut function, &format!("read.{}", type_name(ty)), &[argv, number], ty)
    };
    let args: Vec<Value> = (1..).zip(main.params()).map(read).collect();
    let run = call(&mut function, main.symbol, Effects::UNKNOWN, &args, main.signature.result.ty);
    let finish = runtime.call(&mut function, "finish", &[], Type::Void);
    [start].into_iter().chain(args).chain([run, finish]).for_each(|value| function.move_to_end(value, block));
    let success = function.int(0, 32);
    function.append(block, Inst::new(Kind::Return, Type::Void), &[success]);
    function
}
