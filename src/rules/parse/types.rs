//! The `for` clause, and the constants that can be checked only once it has given them their types.

use smallvec::SmallVec;

use super::Parser;
use super::terms::LaneText;
use crate::ir::{Classes, FloatFormat, NodeId, ValueType, Vector, bits};
use crate::rules::columns::{Types, derive, open_classes};
use crate::rules::expression::Expressions;
use crate::rules::lex::Parsed;
use crate::rules::{Class, Defect, Literal, Symbolic, TermKind, USUAL_WIDTHS, Widths, infer};

/// With more classes than this, trying every mix of the usual widths would give thousands of tuples.
const MAX_UNSTATED_CLASSES: usize = 4;

impl Parser<'_> {
    fn class_names(&self, count: usize) -> Vec<String> {
        let name = |id| self.names.iter().find(|(_, term)| *term == id).map_or("", |(name, _)| name).to_owned();
        infer::class_names(&self.template, count, name)
    }

    pub(super) fn class(&self, at: usize, name: &str, count: usize) -> Parsed<Class> {
        if let Some(id) = self.named(name) {
            return Ok(self.template[id].class());
        }
        let names = self.class_names(count);
        let class = names.iter().position(|known| known == name).map(|class| Class(class as u16));
        class.ok_or_else(|| {
            self.cursor.error_at(at, format!("`{name}` names no width; the rule's are ({})", names.join(", ")))
        })
    }

    fn ty(&mut self) -> Parsed<ValueType> {
        let (at, mut lanes) = (self.cursor.offset(), None);
        if self.cursor.eat("<") {
            lanes = Some(self.cursor.word("a number of lanes")?.parse().unwrap_or(0));
            self.cursor.expect("x")?;
        }
        let word = self.cursor.word("a type such as `i32`")?;
        let width = word[1..].parse().unwrap_or(0);
        let element = match &word[..1] {
            "i" if (1..=bits::MAX_WIDTH).contains(&width) => ValueType::int(width),
            "f" if FloatFormat::WIDTHS.contains(&width) => ValueType::float(width),
            "f" => return Err(self.cursor.error_at(at, "the floats are f16, f32, f64 and f128")),
            _ => return Err(self.cursor.error_at(at, Defect::BadWidth)),
        };
        let Some(lanes) = lanes else { return Ok(element) };
        self.cursor.expect(">")?;
        let is_length = lanes > 0 && usize::from(lanes) <= ValueType::MAX_BITS;
        is_length
            .then_some(element.with_lanes(lanes))
            .ok_or_else(|| self.cursor.error_at(at, format!("a vector has 1 to {} lanes", ValueType::MAX_BITS)))
    }

    /// Reads the tuples, and gives each term the element and the lanes of its class.
    pub(super) fn stated_widths(&mut self, count: usize) -> Parsed<Vec<Widths>> {
        let (start, open) = (self.cursor.offset(), open_classes(&self.template, count));
        let mut columns = open.clone();
        if self.cursor.has_header() {
            let class = |parser: &mut Self| {
                let (at, name) = (parser.cursor.offset(), parser.cursor.word("a name")?);
                parser.class(at, name, count)
            };
            columns = self.enclosed(|parser| parser.list(",", class))?.into_vec();
            self.cursor.expect("in")?;
        }
        let names = self.class_names(count);
        let wrong_count =
            |parser: &Self, at| match open.iter().map(|class| names[usize::from(class.0)].as_str()).collect::<Vec<_>>()
            {
                _ if count == 0 => parser.cursor.error_at(at, "every value of the rule is an i1, so it takes no `for`"),
                names => parser.cursor.error_at(at, format!("give one width for each of ({})", names.join(", "))),
            };
        let is_repeated = |at: usize| columns[..at].contains(&columns[at]) || columns[at] == Class::BOOL;
        if open.iter().any(|class| !columns.contains(class)) || (0..columns.len()).any(is_repeated) {
            return Err(wrong_count(self, start));
        }
        let tuples: SmallVec<(usize, Vec<ValueType>), 3> = self.list(",", |parser| {
            let at = parser.cursor.offset();
            let stated = if parser.cursor.sees("(") {
                parser.enclosed(|parser| parser.list(",", Self::ty))?
            } else {
                SmallVec::from([parser.ty()?])
            };
            if stated.len() != columns.len() {
                return Err(wrong_count(parser, at));
            }
            let mut types: Types = vec![None; count];
            columns.iter().zip(stated).for_each(|(class, ty)| types[usize::from(class.0)] = Some(ty));
            derive(&parser.template, &mut types, |id| {
                parser.vectors.iter().find(|it| it.0 == id).map(|it| it.1.len() as u16)
            });
            let unknown =
                parser.template.iter().find(|(_, term)| types.get(usize::from(term.class().0)) == Some(&None));
            let message = "this is ill typed, or its type does not follow from those that are stated";
            unknown.map_or(Ok((at, types.iter().flatten().copied().collect())), |(id, _)| {
                Err(parser.error_in(id, message))
            })
        })?;
        let first = &tuples[0].1;
        if let Some((at, _)) =
            tuples.iter().find(|(_, types)| types.iter().zip(first).any(|(a, b)| a.with_width(b.width) != *b))
        {
            return Err(self.cursor.error_at(*at, "the tuples of one rule may differ only in widths"));
        }
        for term in self.template.nodes_mut().filter(|term| term.class() != Class::BOOL) {
            term.ty = first[usize::from(term.class().0)].with_width(term.class());
        }
        Ok(tuples.iter().map(|(_, types)| types.iter().map(|ty| ty.width).collect()).collect())
    }

    /// Every well-typed mix of the usual widths.
    pub(super) fn usual_widths(&self, count: usize) -> Parsed<Vec<Widths>> {
        if count > MAX_UNSTATED_CLASSES {
            return Err(self
                .cursor
                .expected(&format!("`for` and the widths of ({})", self.class_names(count).join(", "))));
        }
        let choices = USUAL_WIDTHS.len();
        let mix = |n: usize| (0..count).map(|class| USUAL_WIDTHS[n / choices.pow(class as u32) % choices]).collect();
        let mut mixes: Vec<Widths> = (0..choices.pow(count as u32)).map(mix).collect();
        let culprit = self.template.ill_typed(&mixes[0]);
        mixes.retain(|widths| self.template.ill_typed(widths).is_none());
        match culprit.filter(|_| mixes.is_empty()) {
            Some(term) => Err(self.error_in(term, "this is ill typed at i8, i16, i32 and i64; state types with `for`")),
            None => Ok(mixes),
        }
    }

    /// Gives each vector constant its bits.
    pub(super) fn fill_vectors(&mut self) -> Parsed<()> {
        for (id, lanes) in std::mem::take(&mut self.vectors) {
            let (term, widths) = (self.template[id], self.template.widths[0].clone());
            let ty = term.type_at(&widths);
            if usize::from(ty.lanes) != lanes.len()
                || self.template.widths.iter().any(|other| term.type_at(other) != ty)
            {
                return Err(self.error_in(
                    id,
                    format!("this has {} lanes, and must have that one vector type in every tuple", lanes.len()),
                ));
            }
            let lane = |lane: &LaneText| match *lane {
                LaneText::Poison => Ok(None),
                LaneText::Int(value) => {
                    self.check_literal(id, Literal::Int(value)).map(|()| Some(bits::wrap(value, ty.width)))
                }
                LaneText::Float(text) => match ty.has_floats().then(|| FloatFormat::of(ty.width).parse(text)).flatten()
                {
                    None => Err(self.error_in(id, format!("`{text}` is no {}", ty.with_lanes(0)))),
                    bits => Ok(bits),
                },
            };
            let lanes = lanes.iter().map(lane).collect::<Parsed<Vec<_>>>()?;
            self.template[id].kind = match lanes[0] {
                _ if lanes.iter().any(|lane| *lane != lanes[0]) => TermKind::Vector(Vector::new(&lanes)),
                Some(bits) => TermKind::Const(Symbolic::Literal(Literal::of(bits, ty))),
                None => TermKind::Poison,
            };
            self.bit_patterns.push(id);
        }
        Ok(())
    }

    pub(super) fn check_literals(&self) -> Parsed<()> {
        self.template
            .iter()
            .filter_map(|(id, term)| Some((id, term.literal()?)))
            .try_for_each(|(id, literal)| self.check_literal(id, literal))
    }

    /// A number that fits none of its widths is a slip, not a way to write its low bits. So is `1` for `1.0`.
    fn check_literal(&self, id: NodeId, literal: Literal) -> Parsed<()> {
        let term = &self.template[id];
        let widest = self.template.widths.iter().map(|widths| term.class().width(widths)).max().unwrap_or(1);
        let problem = match literal {
            Literal::Float(_) if !term.ty.has_floats() => "this float stands where an integer is wanted".to_owned(),
            Literal::Float(bits) if FloatFormat::of(64).class(bits.into()) == Classes::SNAN => {
                "write a signalling NaN by its bits, as bits(..)".to_owned()
            }
            Literal::Int(value) if term.ty.has_floats() && !self.bit_patterns.contains(&id) => {
                format!("write this float as {value}.0, or by its bits as bits({value:#x})")
            }
            Literal::Int(value)
                if ![bits::wrap(value, widest) as i128, bits::signed(bits::wrap(value, widest), widest)]
                    .contains(&value) =>
            {
                format!("{value} does not fit in i{widest}")
            }
            _ => return Ok(()),
        };
        Err(self.error_in(id, problem))
    }
}
