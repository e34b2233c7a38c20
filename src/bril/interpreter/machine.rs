//! The interpreter's loop.

use std::slice;

use super::super::Problem;
use super::bytecode::{Code, Edge, Step};
use super::frame::POOL_STRIDE;
use super::heap::Heap;
use super::output::Output;

/// The slots that 16 bits can name. In a window of this size, no such slot needs a bounds check.
const WINDOW: usize = 1 << 16;

/// The most slots that all frames together may take: a gigabyte.
const STACK_LIMIT: usize = 1 << 27;

/// A problem, and the step that met it if one did.
type Stop = (Option<usize>, Problem);

/// What a return needs to know of its call.
struct Caller<'a> {
    resume: slice::Iter<'a, Step>,
    base: u32,
    result: u32,
}

/// Runs function `main`, and gives the number of Bril instructions executed.
pub(super) fn run(code: &Code, main: usize, args: &[u64], output: &mut Output) -> Result<u64, Stop> {
    let mut heap = Heap::default();
    let execute = if code.widest_frame <= WINDOW { execute::<true> } else { execute::<false> };
    let executed = execute(code, code.entries[main], args, &mut heap, output)?;
    match heap.live() {
        0 => Ok(executed),
        live => Err((None, Problem::Leak(live))),
    }
}

fn execute<const NARROW: bool>(
    code: &Code,
    entry: Edge,
    args: &[u64],
    heap: &mut Heap,
    output: &mut Output,
) -> Result<u64, Stop> {
    let window = if NARROW { WINDOW } else { code.widest_frame };
    let mut stack = vec![0_u64; 2 * window];
    stack[..args.len()].copy_from_slice(args);
    let mut callers = Vec::<Caller>::new();
    let steps = &code.steps[..];
    let (mut next, mut base, mut executed) = (steps[entry.target as usize..].iter(), 0, u64::from(entry.weight));

    // One turn for each call and return.
    loop {
        let frame = &mut stack[base..][..window];

        macro_rules! slot {
            ($slot:expr) => {
                frame[if NARROW { usize::from($slot as u16) } else { $slot as usize }]
            };
        }
        macro_rules! int {
            ($slot:expr) => {
                slot!($slot).cast_signed()
            };
        }
        macro_rules! float {
            ($slot:expr) => {
                f64::from_bits(slot!($slot))
            };
        }
        macro_rules! pointer {
            ($slot:expr) => {
                [slot!($slot), slot!($slot + 1)]
            };
        }
        macro_rules! fail {
            ($problem:expr) => {{
                std::hint::cold_path();
                return Err((Some(steps.len() - next.len() - 1), $problem.into()));
            }};
        }
        macro_rules! check {
            ($result:expr) => {
                match $result {
                    Ok(value) => value,
                    Err(problem) => fail!(problem),
                }
            };
        }
        macro_rules! follow {
            ($edge:expr) => {{
                next = steps[$edge.target as usize..].iter();
                executed += u64::from($edge.weight);
            }};
        }
        // The hint keeps this a branch that the processor can predict, where a conditional move would stall it.
        macro_rules! branch {
            ($to:expr, $condition:expr, $edges:expr) => {
                if $condition {
                    slot!($to) = 1;
                    follow!($edges[0])
                } else {
                    std::hint::black_box(());
                    slot!($to) = 0;
                    follow!($edges[1])
                }
            };
        }
        macro_rules! leave {
            ($($word:expr),*) => {{
                let words = [$($word),*];
                let Some(caller) = callers.pop() else { return Ok(executed) };
                (next, base) = (caller.resume, caller.base as usize);
                stack[caller.result as usize..][..words.len()].copy_from_slice(&words);
                break;
            }};
        }

        loop {
            let step = next.next().expect("a function ends with a return");
            match *step {
                Step::Const(to, bits) => slot!(to) = bits,
                Step::Pool(to, first, end) => {
                    for (index, constants) in code.pools[first as usize..end as usize].iter().enumerate() {
                        frame[to as usize + index * POOL_STRIDE..][..POOL_STRIDE].copy_from_slice(constants);
                    }
                }
                Step::Copy(to, a) => slot!(to) = slot!(a),
                Step::CopyPointer(to, a) => [slot!(to), slot!(to + 1)] = pointer!(a),
                Step::Add(to, a, b) => slot!(to) = slot!(a).wrapping_add(slot!(b)),
                Step::Sub(to, a, b) => slot!(to) = slot!(a).wrapping_sub(slot!(b)),
                Step::Mul(to, a, b) => slot!(to) = slot!(a).wrapping_mul(slot!(b)),
                Step::Div(to, a, b) => match int!(b) {
                    0 => fail!(Problem::DivisionByZero),
                    2 => slot!(to) = (int!(a) / 2).cast_unsigned(),
                    divisor => slot!(to) = int!(a).wrapping_div(divisor).cast_unsigned(),
                },
                Step::Eq(to, a, b) => slot!(to) = (slot!(a) == slot!(b)).into(),
                Step::Lt(to, a, b) => slot!(to) = (int!(a) < int!(b)).into(),
                Step::Le(to, a, b) => slot!(to) = (int!(a) <= int!(b)).into(),
                Step::Not(to, a) => slot!(to) = slot!(a) ^ 1,
                Step::And(to, a, b) => slot!(to) = slot!(a) & slot!(b),
                Step::Or(to, a, b) => slot!(to) = slot!(a) | slot!(b),
                Step::Fadd(to, a, b) => slot!(to) = (float!(a) + float!(b)).to_bits(),
                Step::Fsub(to, a, b) => slot!(to) = (float!(a) - float!(b)).to_bits(),
                Step::Fmul(to, a, b) => slot!(to) = (float!(a) * float!(b)).to_bits(),
                Step::Fdiv(to, a, b) => slot!(to) = (float!(a) / float!(b)).to_bits(),
                Step::Feq(to, a, b) => slot!(to) = (float!(a) == float!(b)).into(),
                Step::Flt(to, a, b) => slot!(to) = (float!(a) < float!(b)).into(),
                Step::Fle(to, a, b) => slot!(to) = (float!(a) <= float!(b)).into(),
                Step::IntToChar(to, a) if super::super::is_character(slot!(a)) => slot!(to) = slot!(a),
                Step::IntToChar(_, a) => fail!(Problem::NotAChar(int!(a))),
                Step::Alloc(to, a) => [slot!(to), slot!(to + 1)] = [0, check!(heap.allocate(int!(a)))],
                Step::Free(a) => check!(heap.free(pointer!(a))),
                Step::PtrAdd(to, a, b) => [slot!(to), slot!(to + 1)] = [slot!(a).wrapping_add(slot!(b)), slot!(a + 1)],
                Step::Load(to, a) => slot!(to) = check!(heap.load(pointer!(a)))[0],
                Step::LoadPointer(to, a) => [slot!(to), slot!(to + 1)] = check!(heap.load(pointer!(a))),
                Step::Store(a, b) => *check!(heap.cell(pointer!(a))) = [slot!(b), 1],
                Step::StorePointer(a, b) => *check!(heap.cell(pointer!(a))) = pointer!(b),
                Step::Print(a, ty, end) => check!(output.value(slot!(a), ty, end)),
                Step::PrintEmptyLine => check!(output.byte(b'\n')),
                Step::Jump(edge) => follow!(edge),
                Step::Branch(a, ref edges) => branch!(a, slot!(a) != 0, edges),
                Step::EqBranch(to, a, b, ref edges) => branch!(to, slot!(a) == slot!(b), edges),
                Step::LtBranch(to, a, b, ref edges) => branch!(to, int!(a) < int!(b), edges),
                Step::LeBranch(to, a, b, ref edges) => branch!(to, int!(a) <= int!(b), edges),
                Step::Call(to, first, frame_size, edge) => {
                    slot!(frame_size) = slot!(first);
                    callers.push(Caller { resume: next.clone(), base: base as u32, result: base as u32 + to });
                    base += frame_size as usize;
                    if base + window > stack.len() {
                        if base > STACK_LIMIT {
                            fail!(Problem::StackOverflow);
                        }
                        stack.resize(base + 2 * window, 0);
                    }
                    follow!(edge);
                    break;
                }
                Step::Return => leave!(),
                Step::ReturnValue(a) => leave!(slot!(a)),
                Step::ReturnPointer(a) => leave!(slot!(a), slot!(a + 1)),
                Step::NoResult => fail!(Problem::NoResult),
                Step::Check(state, least, _) if slot!(state) >= least => {}
                Step::Check(state, _, check) => fail!(code.failed_check(check, slot!(state))),
            }
        }
    }
}
