//! Which of a function's values graphs can speak of, and those values as the nodes of a graph.

use smallvec::SmallVec;

use super::{
    Constant, Element, Family, Flags, Function, Intrinsic, Kind, Node, NodeKind, Op, SimdLevel, Type, Value, ValueType,
};

/// What has its meaning in `semantics` within one function, and so may be read and made there. The default is scalar
/// integers alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Environment {
    /// Whether vectors do.
    pub has_vectors: bool,
    /// Whether floats do: they round to nearest, keep subnormals and raise nothing.
    pub has_floats: bool,
    /// Whether lane 0 is the lowest, so that a bitcast may regroup lanes.
    pub is_little_endian: bool,
    /// The x86 intrinsics that may be added. One that is there already may be read in any case.
    pub simd: Option<SimdLevel>,
}

impl Environment {
    /// Every type, with no intrinsic to add.
    pub const FULL: Environment =
        Environment { has_vectors: true, has_floats: true, is_little_endian: true, simd: None };

    /// Whether values of `ty` have their meaning.
    pub fn models(self, ty: ValueType) -> bool {
        ty.is_modelled() && (self.has_vectors || ty.lanes == 0) && (self.has_floats || ty.element == Element::Int)
    }

    /// Whether `op` has its meaning on operands of the types `args`, with a result of `ty`.
    pub fn models_operation(self, op: Op, args: &[ValueType], ty: ValueType) -> bool {
        // A shuffle's mask may have more bits than any value.
        args.iter().take(if op == Op::Shuffle { 2 } else { 3 }).chain([&ty]).all(|&ty| self.models(ty))
            && op.accepts(args, ty)
            && (self.is_little_endian || op != Op::Bitcast || args[0].width == ty.width)
    }

    /// Whether such an operation may be added.
    pub fn allows(self, op: Op, args: &[ValueType], ty: ValueType) -> bool {
        self.models_operation(op, args, ty)
            && (op.family() != Family::X86 || Intrinsic::of(op, args).is_some_and(|it| Some(it.level()) <= self.simd))
    }
}

impl Function {
    /// The type of `value`, if the [`Environment`] models it.
    #[inline]
    pub fn value_type(&self, value: Value) -> Option<ValueType> {
        match self[value].ty {
            Type::Int(width) => Some(width.into()),
            Type::Void | Type::Ptr => None,
            ty => ty.value_type().filter(|&ty| self.environment.models(ty)),
        }
    }

    /// The operation of `value`, if a graph can hold it. The flags may include [`Flags::LOOSE`].
    #[inline]
    pub fn operation(&self, value: Value) -> Option<(Op, Flags)> {
        let Kind::Op(op, flags) = self[value].kind else { return None };
        // Outside the integer family, what is not modelled is lifted as another kind.
        self.value_type(value).and_then(|_| self.value_type(*self.args(value).first()?)).map(|_| (op, flags))
    }

    /// The bits that every lane of `value` has, if it is such a constant of a number.
    #[inline]
    pub fn splat(&self, value: Value) -> Option<u128> {
        let lane = match &self[value].kind {
            Kind::Const(Constant::Elements(lanes)) if matches!(self[value].ty, Type::Vector(..)) => {
                *lanes.first().filter(|&first| lanes.iter().all(|lane| lane == first))?
            }
            _ => value,
        };
        match self[lane].kind {
            Kind::Const(Constant::Bits(bits)) if self[lane].ty != Type::Ptr => Some(bits),
            _ => None,
        }
    }

    /// `value` as a node, if it is a constant of numbers and no lane of it is `undef`.
    pub fn constant_node(&self, value: Value) -> Option<Node> {
        let Kind::Const(constant) = &self[value].kind else { return None };
        let ty = self[value].ty.value_type().filter(|ty| ty.element != Element::Pointer)?;
        let lane = |&lane: &Value| match self[lane].kind {
            Kind::Const(Constant::Bits(bits)) => Some(Some(bits)),
            Kind::Const(Constant::Poison) => Some(None),
            _ => None,
        };
        let kind = match constant {
            Constant::Elements(lanes) => {
                NodeKind::of_lanes(&lanes.iter().map(lane).collect::<Option<SmallVec<_, 16>>>()?)
            }
            _ => NodeKind::of_lanes(&[lane(&value)?]),
        };
        Some(Node::of(kind, ty))
    }

    /// The constant of `ty` with these lanes, where `None` is poison. A scalar has one.
    pub fn constant_of_lanes(&mut self, lanes: &[Option<u128>], ty: ValueType) -> Value {
        if ty.lanes == 0 || lanes.iter().all(Option::is_none) {
            return self.constant(lanes[0].map_or(Constant::Poison, Constant::Bits), ty.into());
        }
        let lanes = lanes.iter().map(|&lane| self.constant_of_lanes(&[lane], ty.with_lanes(0))).collect();
        self.constant(Constant::Elements(lanes), ty.into())
    }

    /// The value of the constant `node`.
    pub fn constant_of(&mut self, node: &Node) -> Value {
        match node.kind {
            NodeKind::Const(bits) if node.ty.lanes == 0 => self.constant(Constant::Bits(bits), node.ty.into()),
            _ => self.constant_of_lanes(&node.constant_lanes().expect("it is a constant"), node.ty),
        }
    }
}
