//! Between an expression on scalars and the same expression on each lane of vectors.

use super::{Fragment, Graph, Measure, NodeId, NodeKind, Op};

impl<C: Copy + Eq, W: Measure> Graph<C, W> {
    /// For each node, whether it is one scalar at any lane count: the selector of a phi, or the immediate of a class
    /// test. `None` if such a node is computed, or is also an ordinary operand.
    pub fn scalar_operands(&self) -> Option<Vec<bool>> {
        let is_scalar_slot = |op, slot| matches!((op, slot), (Some(Op::Phi), 0) | (Some(Op::IsFpClass), 1));
        let slots = || {
            self.nodes()
                .flat_map(|node| node.args().iter().zip(0..).map(|(&arg, slot)| (arg, is_scalar_slot(node.op(), slot))))
        };
        let mut is_scalar = vec![false; self.len()];
        slots().for_each(|(arg, scalar)| is_scalar[arg.index()] |= scalar);
        let agrees = |(arg, scalar): (NodeId, bool)| !is_scalar[arg.index()] || scalar && self[arg].op().is_none();
        slots().all(agrees).then_some(is_scalar)
    }

    /// Whether no node is a vector.
    pub fn is_scalar(&self) -> bool {
        self.nodes().all(|node| node.ty.lanes == 0)
    }
}

impl Fragment {
    /// The same expression on each of `lanes` lanes, or on scalars if that is zero. `None` unless it works lane by
    /// lane now, on one count of lanes and with constants that are the same in each.
    pub fn with_lanes(&self, lanes: u16) -> Option<Fragment> {
        let (is_scalar, own) = (self.graph.scalar_operands()?, self.graph[self.root].ty.lanes);
        let mut fragment = Fragment { simd: self.simd.filter(|_| lanes > 0), ..self.clone() };
        for (node, _) in fragment.graph.nodes_mut().zip(is_scalar).filter(|(_, is_scalar)| !is_scalar) {
            let is_lanewise = match node.kind {
                NodeKind::Op(op, ..) => op.is_lanewise() || op == Op::Bitcast,
                NodeKind::Vector(_) => false,
                _ => true,
            };
            (is_lanewise && node.ty.lanes == own).then_some(())?;
            node.ty.lanes = lanes;
            if let NodeKind::Input(index) = node.kind {
                fragment.inputs[index as usize].ty = node.ty;
            }
        }
        Some(fragment)
    }
}
