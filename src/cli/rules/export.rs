//! `rules export`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use peepsmith::export::{self, Format};
use peepsmith::formats::write_output;

use super::Context;
use super::check::Proving;
use super::list::Selection;
use crate::cli::overwrite;

/// Writes rules for other tools
#[derive(clap::Args)]
// A hard proof is better skipped here, since it costs only one rule of the export.
#[command(mut_arg("rlimit", |limit| limit.default_value("1500000")))]
pub struct Args {
    /// Only these rules
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The form to write [default: that of OUT's extension, or else text]
    #[arg(short, long)]
    format: Option<Format>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    proving: Proving,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let store = context.open()?;
    overwrite::refuse(args.output.as_slice(), &[])?;
    let records = args.selection.records(&store, &args.ids)?;
    let implied = args.output.as_deref().and_then(Format::of_extension);
    let format = args.format.or(context.json.then_some(Format::Json)).or(implied).unwrap_or(Format::Text);
    let exported = export::export(&store, &records, format, args.selection.width, args.proving.start()?)?;
    write_output(args.output.as_deref(), exported.text.as_bytes())?;
    let mut skipped = BTreeMap::new();
    exported.skipped.iter().for_each(|(_, skip)| *skipped.entry(skip).or_insert(0) += 1);
    say!("exported {} of {} rules", records.len() - exported.skipped.len(), records.len());
    skipped.iter().for_each(|(skip, count)| say!("  {count} left out: {skip}"));
    Ok(())
}
