//! Writing a result whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A result could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}", path.display())]
pub struct OutputError {
    /// Where it was to go.
    pub path: PathBuf,
    /// Why it did not.
    pub source: io::Error,
}

/// Writes `bytes` to standard output if `path` is `None` or `-`, else to that file by [`replace_file`].
pub fn write_output(path: Option<&Path>, bytes: &[u8]) -> Result<(), OutputError> {
    match path.filter(|&path| path != Path::new("-")) {
        Some(path) => replace_file(path, |draft| {
            fs::write(draft, bytes).map_err(|source| OutputError { path: path.into(), source })
        }),
        None => {
            let mut stdout = io::stdout().lock();
            let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
            written.map_err(|source| OutputError { path: "standard output".into(), source })
        }
    }
}

/// Has `fill` write a draft beside `path`, which then takes `path`'s place. If `fill` fails, `path` is as it was.
///
/// A symbolic link is followed and the permissions of an existing file are kept. A device or a pipe cannot be
/// replaced, so `fill` gets `path` itself.
pub fn replace_file<E: From<OutputError>>(path: &Path, fill: impl FnOnce(&Path) -> Result<(), E>) -> Result<(), E> {
    let failure = |source| OutputError { path: path.into(), source };
    let (target, permissions) = match fs::metadata(path) {
        Ok(existing) if existing.is_dir() => return Err(failure(io::ErrorKind::IsADirectory.into()).into()),
        Ok(existing) if !existing.is_file() || path.starts_with("/dev/fd") || path == Path::new("/dev/stdout") => {
            return fill(path);
        }
        Ok(existing) => (fs::canonicalize(path).map_err(failure)?, existing.permissions()),
        Err(_) => (path.to_owned(), Permissions::from_mode(0o666)),
    };
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().prefix(".peepsmith-").permissions(permissions).tempfile_in(folder);
    // The library's message names the draft, which means nothing to the user.
    let draft = draft.map_err(|error| failure(error.kind().into()))?.into_temp_path();
    fill(&draft)?;
    Ok(draft.persist(&target).map_err(|error| failure(error.error))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write_output(Some(&path), b"old").unwrap();
        let failed = replace_file(&path, |draft| {
            fs::write(draft, "half").unwrap();
            Err(OutputError { path: draft.into(), source: io::ErrorKind::StorageFull.into() })
        });
        assert!(failed.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_link_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        write_output(Some(&link), b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
    }
}
