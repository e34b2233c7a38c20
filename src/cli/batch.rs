//! What the commands that work on many files at once have in common.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use peepsmith::formats::Input;
use rayon::prelude::*;

/// Reads a positive number of seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds")
}

/// Does `work` on the files in parallel, and calls `show` on the results in the files' order, each as soon as it can.
/// A file that fails is reported and the rest go on. False if one failed.
pub fn each_file<T: Send>(
    files: &[PathBuf],
    work: impl Fn(&Input) -> Result<T> + Sync,
    show: impl FnMut(&Path, T) -> Result<()> + Send,
) -> Result<bool> {
    let state = Mutex::new((0, BTreeMap::new(), true, show));
    files.iter().enumerate().par_bridge().try_for_each(|(index, path)| -> Result<()> {
        let result = Input::read(path).map_err(Into::into).and_then(|input| work(&input));
        let (next, waiting, is_clean, show) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(index, result);
        while let Some(result) = waiting.remove(next) {
            match result {
                Ok(result) => show(&files[*next], result)?,
                Err(error) => {
                    super::complain(error);
                    *is_clean = false;
                }
            }
            *next += 1;
        }
        Ok(())
    })?;
    Ok(state.into_inner().unwrap_or_else(PoisonError::into_inner).2)
}
