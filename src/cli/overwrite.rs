//! Refusing, before any work is done, an output that would destroy something.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use peepsmith::rules::Store;

/// Fails if one of `outputs` is a rule database, one of `inputs`, or another of them.
pub fn refuse(outputs: &[PathBuf], inputs: &[PathBuf]) -> Result<()> {
    let file = |path: &PathBuf| path.canonicalize().ok().filter(|file| file.is_file() && path != Path::new("-"));
    let (inputs, mut seen) = (inputs.iter().filter_map(file).collect::<HashSet<_>>(), HashSet::new());
    for path in outputs {
        let name = path.display();
        ensure!(seen.insert(path), "two inputs would both be written to {name}");
        let Some(file) = file(path) else { continue };
        ensure!(!inputs.contains(&file), "{name} is both an input and the output");
        ensure!(!Store::is_at(&file), "{name} is a rule database, and is not overwritten; `rules merge` writes to one");
    }
    Ok(())
}
