//! The classical optimizations, run with the rules to a common fixpoint.
//!
//! Each pass is one file. It takes a [`Body`](body::Body), and gives the number of changes that it made. No pass
//! holds an algebraic identity: those are rules.
//!
//! ```
//! use peepsmith::formats::bril::Program;
//! use peepsmith::passes::{Options, Target, optimize};
//! use peepsmith::rewrite::RuleSet;
//!
//! let program = Program::parse("@main { a: int = const 5; b: int = mul a a; c: int = id b; print c; }")?;
//! let mut module = program.lift();
//! optimize(&mut module, &RuleSet::new(Vec::new()), &Options::new(Target::Bril));
//! assert_eq!(program.lower(module)?.run(&[""; 0], &mut Vec::new())?, 2);
//! # Ok::<(), peepsmith::formats::bril::Error>(())
//! ```

mod address;
mod body;
mod cfg;
mod copy;
mod dce;
mod driver;
mod dse;
mod duplicate;
mod edit;
mod float;
mod fold;
mod gvn;
mod inline;
mod licm;
mod promote;
mod references;
mod rotate;
mod sccp;
mod select;
mod sink;
mod tail;
mod thread;

use std::fmt;

pub use driver::{Outcome, optimize};

/// What the optimized module is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// LLVM IR again. No block or edge changes.
    Llvm,
    /// The x86-64 back end.
    Native,
    /// Bril again, where all that counts is how many instructions run. The module is one of
    /// [`Program::lift`](crate::formats::bril::Program::lift).
    Bril,
}

macro_rules! passes {
    ($($pass:ident $name:literal $counts:literal $doc:literal;)*) => {
        /// An optimization. Each round runs them in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pass { $(#[doc = $doc] $pass,)* }

        impl Pass {
            /// Every pass.
            pub const ALL: &[Pass] = &[$(Pass::$pass,)*];

            /// Its name on the command line.
            pub const fn name(self) -> &'static str {
                match self { $(Pass::$pass => $name,)* }
            }

            /// What it does.
            pub const fn summary(self) -> &'static str {
                match self { $(Pass::$pass => $doc,)* }
            }

            /// What its number of changes counts.
            pub const fn counts(self) -> &'static str {
                match self { $(Pass::$pass => $counts,)* }
            }
        }
    };
}

passes! {
    Promote "promote" "stack slots promoted"       "Turns stack slots into SSA values";
    Fold    "fold"    "instructions folded"        "Computes operations on constants";
    Sccp    "sccp"    "constants propagated"       "Finds the constants along the branches that can be taken";
    Copy    "copy"    "copies propagated"          "Removes phis of one value, and members taken out again";
    Cfg     "cfg"     "blocks and branches cut"    "Folds branches, merges blocks and removes unreachable code";
    Gvn     "gvn"     "values reused"              "Reuses earlier operations, loads and pure calls";
    Rules   "rules"   "rewrites"                   "Applies the rules";
    Dse     "dse"     "dead stores removed"        "Removes stores that nothing reads";
    Dce     "dce"     "dead instructions removed"  "Removes unused instructions, pure calls and finite loops";
    Address "address" "addresses split"            "Takes the constant parts out of an indexed address";
    Sink    "sink"    "operations sunk"            "Does once, after a phi, what each of its edges did";
    Thread  "thread"  "jumps threaded"             "Sends an edge past a branch whose outcome it decides";
    Select  "select"  "branches made selects"      "Turns a branch around little or nothing into a choice of values";
    Tail    "tail"    "tail calls made jumps"      "Turns tail recursion into a loop";
    Rotate  "rotate"  "loops rotated"              "Moves a loop's test to its bottom";
    Licm    "licm"    "instructions hoisted"       "Moves invariant code out of loops";
    Inline  "inline"  "calls inlined"              "Inlines small functions, and those called once";
}

impl Pass {
    /// Whether it can run for `target`: LLVM's control flow is left to LLVM, and two passes only shorten LLVM IR.
    pub const fn suits(self, target: Target) -> bool {
        use Pass::{Address, Cfg, Inline, Rotate, Select, Sink, Tail, Thread};
        match target {
            Target::Llvm => !matches!(self, Cfg | Thread | Select | Tail | Rotate | Inline),
            Target::Native | Target::Bril => !matches!(self, Address | Sink),
        }
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How to optimize.
#[derive(Clone, Debug)]
pub struct Options {
    /// What for.
    pub target: Target,
    /// The passes to run, in any order. Those that do not suit the target are left out.
    pub passes: Vec<Pass>,
    /// Apply at most this many rewrites in the whole module.
    pub limit: Option<usize>,
}

impl Options {
    /// The usual passes for `target`. In LLVM IR, promotion would lose the variables' debug records, and LLVM has
    /// its own reasons for what it leaves in loops, so those two run only when they are asked for.
    pub fn new(target: Target) -> Options {
        let is_usual = |pass: &Pass| target != Target::Llvm || !matches!(pass, Pass::Promote | Pass::Licm);
        let passes = Pass::ALL.iter().copied().filter(|pass| pass.suits(target)).filter(is_usual).collect();
        Options { target, passes, limit: None }
    }

    fn runs(&self, pass: Pass) -> bool {
        pass.suits(self.target) && self.passes.contains(&pass)
    }
}
