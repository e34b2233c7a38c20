//! Finding the source files that debug information names, and quoting their lines.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::Site;

/// Longer source lines are generated code, and are cut.
const MOST_COLUMNS: usize = 240;

/// Gives each site its line of source, reading each file once.
pub(super) fn quote_sources<'a>(sites: impl Iterator<Item = &'a mut Site>, folders: &[PathBuf]) {
    let mut by_file: FxHashMap<PathBuf, Vec<&mut Site>> = FxHashMap::default();
    for site in sites.filter(|site| site.line.is_some() && site.source.is_none()) {
        by_file.entry(resolved(&Path::new(&site.directory).join(&site.file))).or_default().push(site);
    }
    let mut claims: FxHashMap<PathBuf, Vec<(usize, Vec<&mut Site>)>> = FxHashMap::default();
    for (path, sites) in by_file {
        let Some((file, matched)) = locate(&path, folders) else { continue };
        claims.entry(file).or_default().push((matched, sites));
    }
    for (file, mut claims) in claims {
        // Of several files that end alike, this is the one that matches furthest. On a tie it could be either.
        claims.sort_by_key(|&(matched, _)| matched);
        let best = claims.pop().filter(|(most, _)| claims.last().is_none_or(|(next, _)| next < most));
        let (Some((_, sites)), Ok(bytes)) = (best, fs::read(file)) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().collect();
        for site in sites {
            let line = site.line.and_then(|line| lines.get(line as usize - 1));
            site.source = line.map(|line| line.trim().chars().take(MOST_COLUMNS).collect());
        }
    }
}

/// One name for a file, however it was included.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().ok().filter(|_| path.is_absolute()).unwrap_or_else(|| {
        path.iter().fold(PathBuf::new(), |mut whole, part| {
            if part == ".." && whole.file_name().is_some() {
                whole.pop();
            } else if part != "." {
                whole.push(part);
            }
            whole
        })
    })
}

/// The file that `path` means, and how many parts of the path agree: all of it under one of `folders`, or else `path`
/// itself, or else its longest tail under a folder.
fn locate(path: &Path, folders: &[PathBuf]) -> Option<(PathBuf, usize)> {
    let parts: Vec<_> = path.iter().filter(|&part| part != "/").collect();
    let under_folders = |start: usize| {
        let tail: PathBuf = parts[start..].iter().collect();
        let matched = parts.len() - start;
        folders.iter().map(move |folder| (folder.join(&tail), matched))
    };
    let mut candidates =
        under_folders(0).chain([(path.to_owned(), parts.len())]).chain((1..parts.len()).flat_map(under_folders));
    candidates.find(|(file, _)| file.is_file())
}
