//! Finding the LLVM modules that a build left behind: in folders, archives and objects.

use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, archive, elf};
use walkdir::{DirEntry, WalkDir};

use super::input::is_bitcode;
use super::{Format, Input, InputError};

/// The extensions of files that may hold bitcode or only machine code.
const CONTAINERS: [&str; 5] = ["o", "lo", "obj", "a", "rlib"];
/// Where `-ffat-lto-objects` and `-fembed-bitcode` put a module in an object.
const SECTIONS: [&str; 2] = [".llvm.lto", ".llvmbc"];

/// The files under `folder` that hold LLVM IR or that `also_wanted` accepts, in a fixed order.
///
/// Objects and archives of machine code alone are left out. So are Cargo's build scripts, caches and second copies.
pub fn find_programs(folder: &Path, also_wanted: impl Fn(&Path) -> bool) -> Vec<Result<PathBuf, InputError>> {
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let found =
        entries.filter_entry(|entry| entry.depth() == 0 || !is_cargo_clutter(entry)).filter_map(|entry| match entry {
            Ok(entry) if entry.file_type().is_file() && (also_wanted(entry.path()) || holds_ir(entry.path())) => {
                Some(Ok(entry.into_path()))
            }
            Ok(_) => None,
            Err(error) if error.loop_ancestor().is_some() => None,
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                // A link to nothing matters only if its name promises a program.
                let matters = !path.is_symlink() || also_wanted(&path) || has_llvm_extension(&path);
                Some(Err(InputError::Unreadable(
                    path.display().to_string(),
                    error.into_io_error().filter(|_| matters)?,
                )))
            }
        });
    found.collect()
}

fn has_llvm_extension(path: &Path) -> bool {
    Format::of_extension(path).is_some_and(Format::is_llvm)
}

fn holds_ir(path: &Path) -> bool {
    // A container that cannot be read is listed, so that reading it reports why.
    let is_container = path.extension().is_some_and(|extension| CONTAINERS.iter().any(|&known| extension == known));
    has_llvm_extension(path)
        || is_container && !matches!(Input::read(path).and_then(unpack), Err(InputError::NoBitcode { .. }))
}

/// Whether an entry in one of Cargo's profile folders, such as `target/release`, adds nothing to those beside it.
fn is_cargo_clutter(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
    let is_profile = |folder: Option<&Path>| folder.is_some_and(|folder| folder.join(".fingerprint").is_dir());
    if let Some(stem) = name.strip_prefix("lib").and_then(|name| name.strip_suffix(".rlib"))
        && ["bc", "ll"].iter().any(|extension| path.with_file_name(format!("{stem}.{extension}")).exists())
    {
        return true;
    }
    is_profile(path.parent()) && name != "deps" && name != "examples"
}

/// The modules in an archive or an object, or else the input itself. A member is named `archive(member)`.
pub fn unpack(input: Input) -> Result<Vec<Input>, InputError> {
    let damaged = |cause: object::Error| InputError::Damaged(input.name.clone(), cause.to_string());
    let mut has_gcc_ir = false;
    let mut module_in = |name: String, bytes: &[u8]| -> Result<Option<Input>, object::Error> {
        if !bytes.starts_with(&elf::ELFMAG) {
            return Ok(is_bitcode(bytes).then(|| Input::new(name, bytes)));
        }
        let object = object::File::parse(bytes)?;
        has_gcc_ir |= object.sections().any(|section| section.name().is_ok_and(|name| name.starts_with(".gnu.lto_")));
        let section = SECTIONS.iter().find_map(|name| object.section_by_name(name));
        let contents = section.map(|section| section.data()).transpose()?;
        Ok(contents.filter(|contents| is_bitcode(contents)).map(|contents| Input::new(name, contents)))
    };
    let mut modules = Vec::new();
    if input.bytes.starts_with(&archive::MAGIC) || input.bytes.starts_with(&archive::THIN_MAGIC) {
        for member in ArchiveFile::parse(&*input.bytes).map_err(damaged)?.members() {
            let member = member.map_err(damaged)?;
            let member_name = String::from_utf8_lossy(member.name());
            let name = format!("{}({member_name})", input.name);
            let module = if member.is_thin() {
                module_in(name, &Input::read(&Path::new(&input.name).with_file_name("").join(&*member_name))?.bytes)
            } else {
                module_in(name, member.data(&*input.bytes).map_err(damaged)?)
            };
            modules.extend(module.map_err(damaged)?);
        }
    } else if input.bytes.starts_with(&elf::ELFMAG) {
        modules.extend(module_in(input.name.clone(), &input.bytes).map_err(damaged)?);
    } else {
        return Ok(vec![input]);
    }
    if modules.is_empty() { Err(InputError::NoBitcode { name: input.name, has_gcc_ir }) } else { Ok(modules) }
}
