//! An expression drawn as SVG: operands above their users, and each user's operands from left to right.

use std::fmt::Write;

use super::html::escape;
use crate::ir::{Graph, NodeId, NodeKind, bits};

const CHARACTER: f32 = 7.3;
const HEIGHT: f32 = 24.0;
const ROW: f32 = 50.0;
const GAP: f32 = 12.0;

struct Shape {
    label: String,
    /// The width of its value, which is drawn after the label.
    suffix: String,
    style: &'static str,
    operands: Vec<usize>,
    /// Its distance from the root.
    level: usize,
    centre: f32,
}

impl Shape {
    fn half(&self) -> f32 {
        (self.label.chars().count() + self.suffix.len()) as f32 * CHARACTER / 2.0 + 8.0
    }
}

struct Layout<'a> {
    graph: &'a Graph,
    names: &'a [String],
    style: &'a dyn Fn(NodeId) -> &'static str,
    shapes: Vec<Shape>,
    placed: Vec<Option<usize>>,
    /// The right edge of the last leaf.
    edge: f32,
}

impl Layout<'_> {
    /// Leaves go from left to right as they are met, and a user under the middle of its operands.
    fn place(&mut self, id: NodeId) -> usize {
        if let Some(index) = self.placed[id.index()] {
            return index;
        }
        let node = self.graph[id];
        let operands: Vec<usize> = node.args().iter().map(|&arg| self.place(arg)).collect();
        let (label, style) = match node.kind {
            NodeKind::Input(index) => (self.names[index as usize].clone(), "input"),
            NodeKind::Const(value) if node.width() == 1 => ((value == 1).to_string(), "constant"),
            NodeKind::Const(value) => match bits::signed(value, node.width()) {
                small @ -9999..=9999 => (small.to_string(), "constant"),
                _ => (format!("{value:#x}"), "constant"),
            },
            NodeKind::Vector(lanes) => (lanes.display(|bits| bits::signed(bits, node.width())), "constant"),
            NodeKind::Poison => ("poison".to_owned(), "constant"),
            NodeKind::Op(op, flags, _) => {
                (flags.words().fold(op.to_string(), |text, word| text + " " + &word), (self.style)(id))
            }
        };
        let suffix = if style == "constant" { String::new() } else { format!(" i{}", node.width()) };
        let mut shape = Shape { label, suffix, style, operands, level: 0, centre: 0.0 };
        if shape.operands.is_empty() {
            shape.centre = self.edge + GAP + shape.half();
            self.edge = shape.centre + shape.half();
        } else {
            shape.centre =
                shape.operands.iter().map(|&at| self.shapes[at].centre).sum::<f32>() / shape.operands.len() as f32;
        }
        self.shapes.push(shape);
        // A constant is drawn at each use, which saves long edges.
        self.placed[id.index()] = (style != "constant").then_some(self.shapes.len() - 1);
        self.shapes.len() - 1
    }
}

/// The expression under `root`, which is a rule's and so small. Input `n` reads `names[n]`, and `style` gives each
/// operation its class.
pub(super) fn draw(graph: &Graph, root: NodeId, names: &[String], style: &dyn Fn(NodeId) -> &'static str) -> String {
    let mut layout = Layout { graph, names, style, shapes: Vec::new(), placed: vec![None; graph.len()], edge: 0.0 };
    layout.place(root);
    let mut shapes = layout.shapes;
    for user in (0..shapes.len()).rev() {
        for operand in shapes[user].operands.clone() {
            shapes[operand].level = shapes[operand].level.max(shapes[user].level + 1);
        }
    }
    // An edge that skips levels gets a place of its own in each, so that it passes behind no shape.
    for user in 0..shapes.len() {
        for slot in 0..shapes[user].operands.len() {
            let mut above = shapes[user].operands[slot];
            let lean = slot as f32 - (shapes[user].operands.len() - 1) as f32 / 2.0;
            for level in (shapes[user].level + 1..shapes[above].level).rev() {
                let (label, suffix, centre) = (String::new(), String::new(), shapes[user].centre + lean * 90.0);
                shapes.push(Shape { label, suffix, style: "", operands: vec![above], level, centre });
                above = shapes.len() - 1;
            }
            shapes[user].operands[slot] = above;
        }
    }
    let top = shapes.iter().map(|shape| shape.level).max().unwrap_or(0);
    for level in 0..=top {
        let mut row: Vec<&mut Shape> = shapes.iter_mut().filter(|shape| shape.level == level).collect();
        row.sort_by(|a, b| a.centre.total_cmp(&b.centre));
        let mut edge = f32::MIN;
        for shape in row {
            shape.centre = shape.centre.max(edge + GAP + shape.half());
            edge = shape.centre + shape.half();
        }
    }
    render(&shapes, top)
}

fn render(shapes: &[Shape], top: usize) -> String {
    let left = shapes.iter().map(|shape| shape.centre - shape.half()).fold(f32::MAX, f32::min) - 2.0;
    let width = shapes.iter().map(|shape| shape.centre + shape.half()).fold(f32::MIN, f32::max) + 2.0 - left;
    let (y, height) = (|shape: &Shape| (top - shape.level) as f32 * ROW + 2.0, top as f32 * ROW + HEIGHT + 4.0);
    let (mut edges, mut boxes) = (String::new(), String::new());
    for shape in shapes {
        let (x, half) = (shape.centre, shape.half());
        for (slot, operand) in shape.operands.iter().map(|&at| &shapes[at]).enumerate() {
            let port = x - half + 2.0 * half * (slot + 1) as f32 / (shape.operands.len() + 1) as f32;
            let (from, to) = (y(operand) + HEIGHT, y(shape));
            let middle = (from + to) / 2.0;
            let _ = write!(edges, "M{0:.0} {from}C{0:.0} {middle} {port:.0} {middle} {port:.0} {to}", operand.centre);
        }
        if shape.label.is_empty() {
            let _ = write!(edges, "v{HEIGHT}");
            continue;
        }
        let _ = write!(
            boxes,
            r#"<rect class="{}" x="{:.0}" y="{}" width="{:.0}" height="{HEIGHT}" rx="6"/><text x="{x:.0}" y="{}">{}<tspan>{}</tspan></text>"#,
            shape.style,
            x - half,
            y(shape),
            2.0 * half,
            y(shape) + 16.0,
            escape(&shape.label),
            shape.suffix
        );
    }
    format!(r#"<svg width="{width:.0}" viewBox="{left:.0} 0 {width:.0} {height}"><path d="{edges}"/>{boxes}</svg>"#)
}
