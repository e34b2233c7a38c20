//! Orders blocks so that the busiest jumps fall through, and replaces the others by a copy of their target.

use super::super::program::{Block, Instr, Opcode, Var};

/// The most instructions that may take the place of one jump.
const COPY_LIMIT: usize = 48;

/// The instructions that copies may add to a function, beyond doubling it.
const GROWTH_ALLOWANCE: usize = 128;

/// The index of the empty piece that stands for the end of the function.
pub(super) const END: usize = 0;
/// The index of the first piece, which nothing jumps to.
const ENTRY: usize = 1;

#[derive(Clone, Copy, Default)]
pub(super) enum Exit {
    Jump(usize),
    Branch(Var, [usize; 2]),
    Return(Var),
    #[default]
    End,
}

/// Straight-line code that has no place yet.
#[derive(Default)]
pub(super) struct Piece {
    pub code: Vec<Instr>,
    pub exit: Exit,
    pub frequency: f32,
}

impl Piece {
    fn targets(&mut self) -> &mut [usize] {
        match &mut self.exit {
            Exit::Jump(to) => std::slice::from_mut(to),
            Exit::Branch(_, targets) => targets,
            _ => &mut [],
        }
    }
}

/// The blocks of a function. Without a result, `ret` reaches its end at the price of a jump.
pub(super) fn arrange(mut pieces: Vec<Piece>, has_result: bool) -> Vec<Block> {
    let reached = skip_empty(&mut pieces);
    let mut jumps: Vec<_> = (0..pieces.len())
        .filter_map(|from| match pieces[from].exit {
            Exit::Jump(to) if reached[from] => Some((from, to)),
            _ => None,
        })
        .collect();
    jumps.sort_by(|a, b| pieces[b.0].frequency.total_cmp(&pieces[a.0].frequency));

    // Chains of pieces that fall into each other. Each end of a chain knows the other.
    let (mut falls_into, mut is_fallen_into) = (vec![None; pieces.len()], vec![false; pieces.len()]);
    let mut other_end: Vec<usize> = (0..pieces.len()).collect();
    jumps.retain(|&(from, to)| {
        let (head, tail) = (other_end[from], other_end[to]);
        let links = !is_fallen_into[to] && head != to;
        if links {
            (falls_into[from], is_fallen_into[to]) = (Some(to), true);
            (other_end[head], other_end[tail]) = (tail, head);
        }
        !links
    });
    let mut budget = pieces.iter().map(|piece| piece.code.len()).sum::<usize>() + GROWTH_ALLOWANCE;
    for (from, to) in jumps {
        if let Some((code, exit)) = tail(&pieces, to, budget.min(COPY_LIMIT)) {
            budget -= code.len();
            pieces[from].code.extend(code);
            pieces[from].exit = exit;
        }
    }

    // The entry's chain has the end in it only if there is no branch, and so no other chain.
    let mut heads: Vec<_> = (ENTRY..pieces.len()).filter(|&piece| reached[piece] && !is_fallen_into[piece]).collect();
    heads.retain(|&head| head != other_end[END]);
    heads.push(other_end[END]);
    let chain = |&head: &usize| std::iter::successors(Some(head), |&piece| falls_into[piece]);
    let order: Vec<_> = heads.iter().flat_map(chain).collect();
    let mut numbers = vec![0; pieces.len()];
    order.iter().enumerate().for_each(|(number, &piece)| numbers[piece] = number as u32);
    let block = |&index: &usize| {
        let Piece { mut code, exit, .. } = std::mem::take(&mut pieces[index]);
        let to = |op, args: &[Var], targets: [usize; 2]| Instr {
            targets: targets.map(|to| numbers[to]),
            ..Instr::new(op, None, args)
        };
        code.extend(match exit {
            Exit::End => None,
            Exit::Jump(_) if falls_into[index].is_some() => None,
            Exit::Jump(END) if !has_result => Some(Instr::new(Opcode::Ret, None, &[])),
            Exit::Jump(target) => Some(to(Opcode::Jmp, &[], [target; 2])),
            Exit::Branch(condition, targets) => Some(to(Opcode::Br, &[condition], targets)),
            Exit::Return(result) => Some(Instr::new(Opcode::Ret, None, &[result])),
        });
        Block { label: None, code }
    };
    let mut blocks: Vec<Block> = order.iter().map(block).collect();
    let targets: Vec<u32> = blocks.iter().filter_map(Block::terminator).flat_map(Instr::labels).copied().collect();
    targets.into_iter().for_each(|target| blocks[target as usize].label = Some(format!("b{target}")));
    blocks
}

/// Redirects every edge past the pieces that only jump, and tells which pieces are still reached.
fn skip_empty(pieces: &mut [Piece]) -> Vec<bool> {
    let mut forward: Vec<Option<usize>> = vec![None; pieces.len()];
    for start in 0..pieces.len() {
        let (mut path, mut at) = (Vec::new(), start);
        while forward[at].is_none() {
            forward[at] = Some(at);
            path.push(at);
            match pieces[at].exit {
                Exit::Jump(to) if pieces[at].code.is_empty() => at = to,
                _ => break,
            }
        }
        let end = forward[at];
        path.into_iter().for_each(|piece| forward[piece] = end);
    }
    let (mut reached, mut pending) = (vec![false; pieces.len()], vec![ENTRY]);
    while let Some(piece) = pending.pop() {
        if !std::mem::replace(&mut reached[piece], true) {
            for target in pieces[piece].targets() {
                *target = forward[*target].unwrap_or(*target);
                pending.push(*target);
            }
        }
    }
    reached
}

/// The code from piece `at` up to a branch or a return, if it is no longer than `limit`.
fn tail(pieces: &[Piece], mut at: usize, limit: usize) -> Option<(Vec<Instr>, Exit)> {
    let mut code = Vec::new();
    for _ in 0..COPY_LIMIT {
        if code.len() + pieces[at].code.len() > limit {
            break;
        }
        code.extend_from_slice(&pieces[at].code);
        match pieces[at].exit {
            Exit::Jump(to) => at = to,
            Exit::End => break,
            exit => return Some((code, exit)),
        }
    }
    None
}
