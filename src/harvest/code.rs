//! A fragment as bytes: compact, and the same on every machine.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::ir::{Definedness, Fact, Flags, Fragment, Node, NodeId, NodeKind, Op, Width, bits};

/// An encoded fragment. Equal fragments have equal codes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code(pub(super) Vec<u8>);

const DEFINEDNESS: [Definedness; 3] = [Definedness::MaybeUndef, Definedness::MaybePoison, Definedness::Defined];

impl Code {
    /// Encodes `fragment`, whose inputs are numbered in the order of their nodes.
    pub fn new(fragment: &Fragment) -> Code {
        let mut code = Code(Vec::with_capacity(64));
        code.put(&[fragment.graph.len() as u128]);
        for (_, node) in fragment.graph.iter() {
            code.put(&[node.width.into()]);
            match node.kind {
                NodeKind::Input(index) => {
                    let input = &fragment.inputs[index as usize];
                    code.put(&[0, input.definedness as u128, input.facts.len() as u128]);
                    input.facts.iter().for_each(|&fact| code.put_fact(fact));
                }
                NodeKind::Const(value) => code.put(&[1, value]),
                NodeKind::Poison => code.put(&[2]),
                NodeKind::Op(op, flags, _) => {
                    code.put(&[3, op as u128, flags.bits().into()]);
                    node.args().iter().for_each(|arg| code.put(&[arg.0.into()]));
                }
            }
        }
        code.put(&[fragment.root.0.into(), fragment.undemanded]);
        for ids in [&fragment.conditions, &fragment.relations, &fragment.shared] {
            code.put(&[ids.len() as u128]);
            ids.iter().for_each(|id| code.put(&[id.0.into()]));
        }
        code
    }

    /// Tells this build's codes from those of another release, whose table of operations or search may differ.
    pub fn version() -> u64 {
        xxh3_64(env!("CARGO_PKG_VERSION").as_bytes()) ^ Op::ALL.len() as u64
    }

    /// The fragment's name in the database's record of what was searched.
    pub fn key(&self) -> u128 {
        xxh3_128_with_seed(&self.0, Code::version())
    }

    /// The fragment, unless the bytes are not those of a well-formed one.
    pub fn decode(&self) -> Option<Fragment> {
        let (mut reader, mut fragment) = (Reader(&self.0), Fragment::default());
        for _ in 0..reader.number::<u32>()? {
            reader.node(&mut fragment)?;
        }
        fragment.root = reader.id(&fragment)?;
        fragment.undemanded = reader.bits(fragment.width())?;
        fragment.conditions = reader.ids(&fragment)?;
        fragment.relations = reader.ids(&fragment)?;
        fragment.shared = reader.ids(&fragment)?;
        let are_truths = fragment.conditions.iter().chain(&fragment.relations).all(|&id| fragment.graph[id].width == 1);
        (reader.0.is_empty() && are_truths).then_some(fragment)
    }

    /// Seven bits to a byte, lowest first. The top bit says that more follow.
    fn put(&mut self, numbers: &[u128]) {
        for mut number in numbers.iter().copied() {
            while number >= 0x80 {
                self.0.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.0.push(number as u8);
        }
    }

    fn put_fact(&mut self, fact: Fact) {
        match fact {
            Fact::Zeros(mask) => self.put(&[0, mask]),
            Fact::Ones(mask) => self.put(&[1, mask]),
            Fact::Bound(relation, bound) => self.put(&[2, relation as u128, bound]),
            Fact::Within(low, end) => self.put(&[3, low, end]),
            Fact::PowerOfTwo => self.put(&[4]),
        }
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn number<T: TryFrom<u128>>(&mut self) -> Option<T> {
        let (digits, rest) = self.0.split_at(self.0.iter().position(|&byte| byte < 0x80)? + 1);
        self.0 = rest;
        digits.iter().rev().fold(0, |number: u128, &byte| number << 7 | u128::from(byte & 0x7f)).try_into().ok()
    }

    fn one_of<T: Copy>(&mut self, all: &[T]) -> Option<T> {
        all.get(self.number::<usize>()?).copied()
    }

    fn bits(&mut self, width: Width) -> Option<u128> {
        self.number().filter(|&value| value <= bits::mask(width))
    }

    fn id(&mut self, fragment: &Fragment) -> Option<NodeId> {
        self.number().map(NodeId).filter(|id| id.index() < fragment.graph.len())
    }

    fn ids(&mut self, fragment: &Fragment) -> Option<Vec<NodeId>> {
        (0..self.number::<u32>()?).map(|_| self.id(fragment)).collect()
    }

    fn fact(&mut self, width: Width) -> Option<Fact> {
        Some(match self.number::<u8>()? {
            0 => Fact::Zeros(self.bits(width)?),
            1 => Fact::Ones(self.bits(width)?),
            2 => Fact::Bound(self.one_of(Op::ALL).filter(|op| op.is_comparison())?, self.bits(width)?),
            3 => Fact::Within(self.bits(width)?, self.bits(width)?),
            4 => Fact::PowerOfTwo,
            _ => return None,
        })
    }

    fn node(&mut self, fragment: &mut Fragment) -> Option<NodeId> {
        let width: Width = self.number().filter(|width| (1..=bits::MAX_WIDTH).contains(width))?;
        let node = match self.number::<u8>()? {
            0 => {
                let id = fragment.add_input(width, self.one_of(&DEFINEDNESS)?);
                let facts = (0..self.number::<u32>()?).map(|_| self.fact(width)).collect::<Option<_>>()?;
                fragment.inputs.last_mut()?.facts = facts;
                return Some(id);
            }
            1 => Node { kind: NodeKind::Const(self.bits(width)?), width },
            2 => Node { kind: NodeKind::Poison, width },
            3 => {
                let (op, flags) = (self.one_of(Op::ALL)?, Flags::from_bits(self.number()?)?);
                let args: Vec<NodeId> = (0..op.arity()).map(|_| self.id(fragment)).collect::<Option<_>>()?;
                let widths: Vec<Width> = args.iter().map(|&arg| fragment.graph[arg].width).collect();
                let is_well_typed = op.accepts(&widths, width) && op.allowed_flags().contains(flags);
                is_well_typed.then(|| Node::new(op, flags, &args, width))?
            }
            _ => return None,
        };
        Some(fragment.graph.push(node))
    }
}
