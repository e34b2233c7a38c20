//! The source keeps the order of folders that it states.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// The names that follow `prefix` in the code of `text`, comments aside.
fn names_after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let rests = code.flat_map(move |line| line.split(prefix).skip(1));
    rests.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next())
}

#[test]
fn each_folder_uses_only_those_listed_above_it() {
    for (list, prefix) in [("src/lib.rs", "crate::"), ("src/machine/mod.rs", "crate::machine::")] {
        let list = Path::new(env!("CARGO_MANIFEST_DIR")).join(list);
        let text = fs::read_to_string(&list).unwrap();
        let folders: Vec<&str> = names_after(&text, "mod ").filter(|name| list.with_file_name(name).is_dir()).collect();
        assert!(folders.len() > 1, "{} lists no folders", list.display());
        for (rank, folder) in folders.iter().enumerate() {
            let files = WalkDir::new(list.with_file_name(folder)).into_iter().map(|file| file.unwrap().into_path());
            for file in files.filter(|file| file.extension().is_some_and(|it| it == "rs")) {
                for used in names_after(&fs::read_to_string(&file).unwrap(), prefix) {
                    assert!(folders[..=rank].contains(&used), "{} uses `{prefix}{used}`", file.display());
                }
            }
        }
    }
}
