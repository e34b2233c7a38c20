//! A rule as JSON, with its terms, so that a reader needs no parser.

use serde_json::{Value, json};

use crate::ir::{FloatFormat, NodeId};
use crate::rules::{Class, Literal, Occurrence, Record, Rule, Symbolic, Term, TermKind};

pub(super) fn export(record: &Record, rule: Option<&Rule>, places: &[Occurrence]) -> Value {
    let mut object = json!(record);
    object["places"] = json!(places);
    if let Some(rule) = rule {
        object["terms"] = rule.iter().map(|(id, term)| describe(rule, id, term)).collect();
        object["pattern"] = json!(rule.pattern.0);
        object["replacement"] = json!(rule.replacement.0);
        object["conditions"] = indices(&rule.conditions);
        object["noundef"] = indices(&rule.noundef);
        object["demanded"] = json!(rule.demanded.map(|id| id.0));
        object["tuples"] = rule.widths.iter().map(|widths| json!(widths.as_slice())).collect();
    }
    object
}

fn indices(ids: &[NodeId]) -> Value {
    ids.iter().map(|id| id.0).collect()
}

fn describe(rule: &Rule, id: NodeId, term: &Term) -> Value {
    let mut object = match term.kind {
        TermKind::Input(_) => json!({ "variable": rule.input_name(id) }),
        TermKind::Const(Symbolic::Symbol(_)) => json!({ "constant": rule.input_name(id) }),
        // A string, since many readers lose the digits of a number beyond 53 bits.
        TermKind::Const(Symbolic::Literal(Literal::Int(value))) => json!({ "literal": value.to_string() }),
        TermKind::Const(Symbolic::Literal(Literal::Float(bits))) => {
            json!({ "float": FloatFormat::of(64).spell(bits.into()) })
        }
        TermKind::Const(Symbolic::Literal(Literal::SignedMin)) => json!({ "literal": "smin" }),
        TermKind::Const(Symbolic::Literal(Literal::SignedMax)) => json!({ "literal": "smax" }),
        TermKind::Const(Symbolic::Literal(Literal::Width)) => json!({ "width_of": class(term.class()) }),
        TermKind::Const(Symbolic::Literal(Literal::WidthOf(other))) => json!({ "width_of": class(other) }),
        TermKind::Vector(lanes) => {
            json!({ "lanes": lanes.iter().map(|lane| lane.map(|bits| bits.to_string())).collect::<Value>() })
        }
        TermKind::Poison => json!({ "literal": "poison" }),
        TermKind::Op(op, flags, _) => {
            json!({ "op": op.name(), "flags": flags.words().collect::<Value>(), "args": indices(term.args()) })
        }
    };
    object["class"] = class(term.class());
    if !term.ty.is_int() {
        (object["element"], object["lane_count"]) =
            (json!(if term.ty.has_floats() { "float" } else { "int" }), json!(term.ty.lanes));
    }
    object
}

fn class(class: Class) -> Value {
    if class == Class::BOOL { json!("i1") } else { json!(class.0) }
}
