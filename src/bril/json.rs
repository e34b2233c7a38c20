//! Bril's JSON form.

use std::fmt;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::program::{CHAR, Function, Instr, Opcode, Program, Syntax, Type};
use super::resolve::{Item, RawFunction, RawInstr, parse_value, resolve};
use super::{Error, Place, Problem, text};

#[derive(Deserialize)]
struct JsonProgram<'a> {
    #[serde(borrow)]
    functions: Vec<JsonFunction<'a>>,
    #[serde(default)]
    imports: Vec<IgnoredAny>,
    #[serde(default)]
    structs: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct JsonFunction<'a> {
    name: String,
    #[serde(default)]
    args: Vec<JsonParam>,
    r#type: Option<Value>,
    #[serde(borrow)]
    instrs: Vec<JsonItem<'a>>,
}

#[derive(Deserialize)]
struct JsonParam {
    name: String,
    r#type: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonItem<'a> {
    label: Option<String>,
    op: Option<String>,
    dest: Option<String>,
    r#type: Option<Value>,
    args: Vec<String>,
    funcs: Vec<String>,
    labels: Vec<String>,
    /// Kept as written, so that a number is read by its type, exactly as in the text form.
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

pub(super) fn parse(text: &str) -> Result<Program, Error> {
    let program: JsonProgram = serde_json::from_str(text).map_err(|error| Problem::Json(error).at(Place::Program))?;
    for (key, entries) in [("imports", &program.imports), ("structs", &program.structs)] {
        if !entries.is_empty() {
            return Err(Problem::unknown("key", key).at(Place::Program));
        }
    }
    resolve(&program.functions.iter().map(function).collect::<Result<Vec<_>, _>>()?, Syntax::Json)
}

fn function<'a>(json: &'a JsonFunction) -> Result<RawFunction<'a>, Error> {
    let at = |place| move |problem: Problem| problem.at(Place::new(Syntax::Json, &json.name, place));
    let params = json.args.iter().map(|param| Ok((&*param.name, ty(&param.r#type)?)));
    let items = (1..).zip(&json.instrs).map(|(place, json)| Ok((place, item(json).map_err(at(place))?)));
    Ok(RawFunction {
        name: &json.name,
        params: params.collect::<Result<_, _>>().map_err(at(0))?,
        result: json.r#type.as_ref().map(ty).transpose().map_err(at(0))?,
        items: items.collect::<Result<_, _>>()?,
        place: 0,
    })
}

fn ty(mut json: &Value) -> Result<Type, Problem> {
    let mut pointers = 0;
    while let Some(inner) = json.get("ptr") {
        (json, pointers) = (inner, pointers + 1);
    }
    let name = json.as_str().ok_or_else(|| Problem::unknown("type", &json.to_string()))?;
    Ok(Type { pointers, ..Type::from_name(name).ok_or_else(|| Problem::unknown("type", name))? })
}

fn item<'a>(json: &'a JsonItem) -> Result<Item<'a>, Problem> {
    let missing = |expected| Problem::Syntax { expected, found: "none".to_owned() };
    let op = match (&json.op, &json.label) {
        (Some(op), _) => Opcode::from_name(op).ok_or_else(|| Problem::unknown("operation", op))?,
        (None, Some(label)) => return Ok(Item::Label(label)),
        (None, None) => return Err(missing("an `op` or a `label`")),
    };
    let dest = match (&json.dest, &json.r#type) {
        (Some(name), Some(json)) => Some((&**name, ty(json)?)),
        (Some(name), None) => return Err(Problem::Untyped(name.clone())),
        (None, _) => None,
    };
    let bits = match (op, dest, json.value.map(RawValue::get)) {
        (Opcode::Const, _, None) => return Err(missing("a `value`")),
        (Opcode::Const, Some((_, CHAR)), Some(text)) => serde_json::from_str::<char>(text)
            .map_err(|_| Problem::Literal { literal: format!("`{text}`"), ty: CHAR })?
            .into(),
        (Opcode::Const, Some((_, ty)), Some(text)) => parse_value(text, ty)?,
        _ => 0,
    };
    let names = |names: &'a [String]| names.iter().map(String::as_str);
    let (args, funcs, labels) =
        (names(&json.args).collect(), names(&json.funcs).collect(), names(&json.labels).collect());
    Ok(Item::Instr(Box::new(RawInstr { op, dest, args, funcs, labels, bits })))
}

fn type_json(ty: Type) -> String {
    let depth = ty.pointers as usize;
    format!("{}\"{}\"{}", "{\"ptr\": ".repeat(depth), ty.base_name(), "}".repeat(depth))
}

/// Writes one instruction or label a line.
pub(super) fn print(program: &Program, f: &mut fmt::Formatter) -> fmt::Result {
    f.write_str("{\"functions\": [")?;
    for (index, function) in program.functions.iter().enumerate() {
        let params = function.params().iter();
        let params =
            params.map(|param| format!("{{\"name\": {}, \"type\": {}}}", json!(param.name), type_json(param.ty)));
        let (comma, params) = (if index == 0 { "" } else { "," }, params.collect::<Vec<_>>().join(", "));
        write!(f, "{comma}\n  {{\"name\": {}, \"args\": [{params}], ", json!(function.name))?;
        function.result.iter().try_for_each(|&ty| write!(f, "\"type\": {}, ", type_json(ty)))?;
        f.write_str("\"instrs\": [")?;
        let mut comma = "";
        for block in &function.blocks {
            if let Some(label) = &block.label {
                write!(f, "{}\n    {{\"label\": {}}}", std::mem::replace(&mut comma, ","), json!(label))?;
            }
            for instr in &block.code {
                write!(f, "{}\n    ", std::mem::replace(&mut comma, ","))?;
                print_instr(program, function, instr, f)?;
            }
        }
        f.write_str("\n  ]}")?;
    }
    f.write_str("\n]}\n")
}

fn print_instr(program: &Program, function: &Function, instr: &Instr, f: &mut fmt::Formatter) -> fmt::Result {
    let parts = program.spell(function, instr);
    write!(f, "{{\"op\": \"{}\"", instr.op.name())?;
    if let Some(dest) = parts.dest {
        write!(f, ", \"dest\": {}, \"type\": {}", json!(dest.name), type_json(dest.ty))?;
        match (instr.op, dest.ty) {
            (Opcode::Const, CHAR) => write!(f, ", \"value\": {}", json!(super::character(instr.bits)))?,
            (Opcode::Const, ty) => write!(f, ", \"value\": {}", text::number_or_truth(instr.bits, ty))?,
            _ => {}
        }
    }
    for (key, names) in [("funcs", parts.callee.as_slice()), ("args", &parts.args), ("labels", &parts.labels)] {
        // Some tools take `args` for granted on every instruction that may have some.
        if !names.is_empty() || key == "args" && matches!(instr.op, Opcode::Call | Opcode::Print | Opcode::Ret) {
            write!(f, ", \"{key}\": {}", json!(names))?;
        }
    }
    f.write_str("}")
}
