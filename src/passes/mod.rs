//! The classical optimizations, run with the rules to a common fixpoint.
//!
//! Each pass is one file. It takes a `Body`, and gives the number of changes that it made. No pass
//! holds an algebraic identity: those are rules.

mod address;
mod body;
mod cfg;
mod copy;
mod dce;
mod driver;
mod dse;
mod duplicate;
mod edit;
mod finish;
mod float;
mod fold;
mod gvn;
mod inline;
mod language;
mod licm;
mod promote;
mod references;
mod rotate;
mod sccp;
mod select;
mod sink;
mod tail;
mod thread;
mod widen;
mod worth;

use std::fmt;

use crate::rewrite::Aim;

pub use driver::{Outcome, optimize};
pub use finish::finish;
pub use language::Language;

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
    Widen   "widen"   "extensions removed"         "Keeps values extended from where they are made";
    Thread  "thread"  "jumps threaded"             "Sends an edge past a branch whose outcome it decides";
    Select  "select"  "branches made selects"      "Turns a branch around little or nothing into a choice of values";
    Tail    "tail"    "tail calls made jumps"      "Turns tail recursion into a loop";
    Rotate  "rotate"  "loops rotated"              "Moves a loop's test to its bottom";
    Licm    "licm"    "instructions hoisted"       "Moves invariant code out of loops";
    Inline  "inline"  "calls inlined"              "Inlines small functions, and those called once";
}

impl Pass {
    /// Whether it can run for `language`. In place, control flow stays, and only there do two passes shorten the code.
    pub const fn suits(self, language: Language) -> bool {
        use Pass::{Address, Cfg, Inline, Rotate, Select, Sink, Tail, Thread, Widen};
        if language.edits_in_place {
            !matches!(self, Cfg | Thread | Select | Tail | Rotate | Inline)
        } else {
            !matches!(self, Address | Sink | Widen)
        }
    }
}

impl Pass {
    /// Whether it makes the machine code better after an optimizer. The others then find little, and disturb more.
    pub const fn finishes(self) -> bool {
        matches!(self, Pass::Copy | Pass::Rules | Pass::Dce | Pass::Address | Pass::Sink | Pass::Widen)
    }

    /// Whether it runs for `aim`.
    pub const fn serves(self, aim: Aim) -> bool {
        match aim {
            Aim::SimplerIr => !matches!(self, Pass::Widen),
            Aim::MachineCode => self.finishes(),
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
    pub language: Language,
    /// What to improve. Machine code is an aim only for [`Language::LLVM`].
    pub aim: Aim,
    /// The passes to run, in any order. Those that do not suit the language or serve the aim are left out.
    pub passes: Vec<Pass>,
    /// Apply at most this many rewrites in the whole module.
    pub limit: Option<usize>,
}

impl Options {
    /// The usual passes for `language`. In LLVM IR, promotion would lose the variables' debug records, and LLVM has
    /// its own reasons for what it leaves in loops, so those two run only when they are asked for.
    pub fn new(language: Language) -> Options {
        let is_usual = |pass: &Pass| !language.edits_in_place || !matches!(pass, Pass::Promote | Pass::Licm);
        let passes = Pass::ALL.iter().copied().filter(|pass| pass.suits(language)).filter(is_usual).collect();
        Options { language, aim: Aim::SimplerIr, passes, limit: None }
    }

    /// Whether `pass` is to run.
    pub fn runs(&self, pass: Pass) -> bool {
        pass.suits(self.language) && pass.serves(self.aim) && self.passes.contains(&pass)
    }
}
