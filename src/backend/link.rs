//! Calling the system's linker, through its C compiler.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::formats::{OutputError, replace_file};

/// What to link objects into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// One object that holds them all.
    Object,
    /// A program, with the C and mathematics libraries.
    Executable,
}

/// Why there is nothing linked.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// The linker's driver did not start.
    #[error("cannot run `{}` to link; set CC to a C compiler", program.display())]
    Start {
        /// The driver.
        program: OsString,
        /// Why not.
        source: io::Error,
    },
    /// It failed, and said this.
    #[error("linking failed:\n{0}")]
    Failed(String),
    /// A file could not be written.
    #[error(transparent)]
    Output(#[from] OutputError),
}

/// Links `objects`, each with a name for messages, into `output` by `driver`. `extra` follows them on its command line.
pub fn link(
    driver: &Path,
    objects: &[(String, Vec<u8>)],
    extra: &[OsString],
    product: Product,
    output: &Path,
) -> Result<(), LinkError> {
    let folder = tempfile::tempdir().map_err(|source| OutputError { path: std::env::temp_dir(), source })?;
    let mut command = Command::new(driver);
    for (index, (name, bytes)) in objects.iter().enumerate() {
        let path: PathBuf = folder.path().join(format!("{index}-{name}"));
        std::fs::write(&path, bytes).map_err(|source| OutputError { path: path.clone(), source })?;
        command.arg(path);
    }
    command.args(extra).args(if product == Product::Object { ["-r", "-nostdlib"] } else { ["-lm", "-pthread"] });
    replace_file(output, |draft| {
        let result = command
            .arg("-o")
            .arg(draft)
            .output()
            .map_err(|source| LinkError::Start { program: driver.into(), source })?;
        let complaints = String::from_utf8_lossy(&result.stderr);
        if result.status.success() { Ok(()) } else { Err(LinkError::Failed(complaints.trim_end().to_owned())) }
    })
}
