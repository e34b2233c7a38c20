//! Writing a result whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::iter::successors;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The most symbolic links in a row that Linux follows.
const MAX_LINKS: usize = 40;

/// A result could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}", path.display())]
pub struct OutputError {
    /// Where it was to go.
    pub path: PathBuf,
    /// Why it did not.
    pub source: io::Error,
}

/// Writes `bytes` to standard output if `path` is `None` or `-`, else as `replace_file` does.
pub fn write_output(path: Option<&Path>, bytes: &[u8]) -> Result<(), OutputError> {
    let path = path.unwrap_or("-".as_ref());
    match file_behind(path) {
        Some(_) => replace_file(path, |draft| fs::write(draft, bytes).map_err(|source| failure(path, source))),
        None => send(path, bytes).map_err(|source| failure(path, source)),
    }
}

/// Has `fill` write a draft beside `path`, which then takes `path`'s place. If `fill` fails, `path` is as it was.
///
/// A symbolic link is followed and the permissions of an existing file are kept. `-`, a device or a pipe cannot be
/// replaced, so the finished draft is sent to it.
pub fn replace_file<E: From<OutputError>>(path: &Path, fill: impl FnOnce(&Path) -> Result<(), E>) -> Result<(), E> {
    let failure = |source| failure(path, source);
    if path.is_dir() {
        return Err(failure(io::ErrorKind::IsADirectory.into()).into());
    }
    let target = file_behind(path);
    let folder = target.as_ref().map_or_else(std::env::temp_dir, |file| Path::new(".").join(file).with_file_name(""));
    let draft =
        tempfile::Builder::new().prefix(".peepsmith-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    // The library's message names the draft, which means nothing to the user.
    let draft = draft.map_err(|error| failure(error.kind().into()))?.into_temp_path();
    let Some(target) = target else {
        fill(&draft)?;
        return Ok(File::open(&draft).and_then(|draft| send(path, draft)).map_err(failure)?);
    };
    if let Ok(old) = fs::metadata(&target) {
        fs::set_permissions(&draft, old.permissions()).map_err(failure)?;
    }
    fill(&draft)?;
    Ok(draft.persist(&target).map_err(|error| failure(error.error))?)
}

fn failure(path: &Path, source: io::Error) -> OutputError {
    OutputError { path: if path == Path::new("-") { "standard output".into() } else { path.into() }, source }
}

/// The ordinary file that `path` names or would make, after its links. An open descriptor is none, whatever it is of.
fn file_behind(path: &Path) -> Option<PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let steps: Vec<PathBuf> = successors(Some(path.to_owned()), follow).take(MAX_LINKS + 1).collect();
    let is_descriptor = steps.iter().any(|step| step.starts_with("/dev/fd") || step.starts_with("/proc"));
    let is_file = |last: &PathBuf| last.symlink_metadata().ok().is_none_or(|existing| existing.is_file());
    steps.into_iter().next_back().filter(is_file).filter(|_| !is_descriptor && path != Path::new("-"))
}

fn send(stream: &Path, mut contents: impl Read) -> io::Result<()> {
    let mut out: Box<dyn Write> = match stream == Path::new("-") {
        true => Box::new(io::stdout().lock()),
        false => Box::new(File::options().append(true).open(stream)?),
    };
    io::copy(&mut contents, &mut out).and_then(|_| out.flush())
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
    fn a_link_is_followed_and_permissions_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        std::os::unix::fs::symlink("file", &link).unwrap();
        write_output(Some(&link), b"old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o662)).unwrap();
        write_output(Some(&link), b"new").unwrap();
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o662);
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
    }
}
