//! From paths to a harvest. Files are read in parallel, and a bad one does not stop the others.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::funnel::timed;
use super::memory::{Pool, Shares};
use super::{Error, Event, Funnel, Options, Seconds};
use crate::bril;
use crate::formats::{Format, Input, InputError, find_programs, llvm, unpack};
use crate::harvest::{Crop, Harvest, HarvestError, Shard, Source};
use crate::ir::{Inst, Module};

/// The memory that reading and harvesting a module takes, for each byte of bitcode and for each byte of text.
const BITCODE_EXPANSION: u64 = 40;
const TEXT_EXPANSION: u64 = 10;

/// Why one input was left out. Each message names it.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum BadInput {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Llvm(#[from] llvm::Error),
    #[error("{0}: {1}")]
    Bril(String, bril::Error),
    #[error("{} is {}, which `learn` {}", .0, .1, if *.1 == Format::Assembly { "takes with --machine" } else { "does not harvest" })]
    Unsuitable(String, Format),
    #[error("{}: {}", .0.display(), .1)]
    Harvest(PathBuf, HarvestError),
    #[error("{} holds nothing to learn from; compile with `clang-22 -O2 -c -emit-llvm`, or use --machine for objects", .0.display())]
    EmptyFolder(PathBuf),
    #[error("{0} takes about {1} MiB to read, which --memory does not leave")]
    TooLarge(String, u64),
    #[error(transparent)]
    MachineCode(Box<dyn std::error::Error + Send + Sync>),
}

/// Adds the fragments of those files under `paths` that belong to `files`.
pub(super) fn harvest(
    paths: &[PathBuf],
    files: Shard,
    options: &Options,
    harvest: &Harvest,
    notify: &mut dyn FnMut(Event),
) -> Result<Funnel, Error> {
    let mut funnel = Funnel::default();
    let mut skip = |error: BadInput, notify: &mut dyn FnMut(Event)| {
        funnel.bad_inputs += 1;
        notify(Event::Skipped(error));
    };
    let listed = paths.iter().flat_map(|path| list(path, &["harvest", "bril"]));
    let mut listed: Vec<PathBuf> = listed.filter_map(|file| file.map_err(|error| skip(error, notify)).ok()).collect();
    listed.retain(|path| files.holds(xxh3_64(path.as_os_str().as_encoded_bytes())));
    notify(Event::Reading(listed.len() as u64));
    let (saved, programs): (Vec<_>, Vec<_>) = listed.iter().partition(|path| Harvest::is_saved_at(path));

    for path in &saved {
        match timed(&mut funnel.seconds.read, || harvest.add_saved(path, options.shard)) {
            Ok(()) => funnel.files += 1,
            Err(error @ HarvestError::Storage(..)) => return Err(error.into()),
            Err(error) => skip(BadInput::Harvest(path.to_path_buf(), error), notify),
        }
        notify(Event::Advanced(1));
    }
    let seen = options.functions.iter().map(|_| AtomicBool::new(false)).collect();
    let reader = Reader { options, seen, memory: Pool::new(Shares::of(options.memory).modules) };
    rayon::in_place_scope(|scope| {
        let (sender, crops) = mpsc::sync_channel(1);
        let (reader, programs) = (&reader, &programs);
        // `None` ends a file. Sending fails once the receiver has met an error and gone.
        scope.spawn(move |_| {
            let deliver = |crop, seconds| sender.send(Some((crop, seconds))).ok();
            programs.par_iter().try_for_each(|path| reader.read(path, deliver).and_then(|()| sender.send(None).ok()));
        });
        for delivery in crops {
            let Some((crop, seconds)) = delivery else {
                notify(Event::Advanced(1));
                continue;
            };
            funnel.seconds.read += seconds.read;
            funnel.seconds.harvest += seconds.harvest;
            match crop {
                Ok(crop) => timed(&mut funnel.seconds.harvest, || harvest.add(crop)).map(|()| funnel.files += 1)?,
                Err(error) => skip(error, notify),
            }
        }
        Ok::<(), Error>(())
    })?;
    let unseen = options.functions.iter().zip(&reader.seen).find(|(_, seen)| !seen.load(Ordering::Relaxed));
    if let Some((name, _)) = unseen.filter(|_| funnel.bad_inputs == 0 && files == Shard::WHOLE) {
        return Err(Error::NoSuchFunction(name.clone()));
    }
    let totals = timed(&mut funnel.seconds.harvest, || harvest.totals())?;
    Ok(Funnel { instructions: totals.instructions, harvested: totals.harvested, distinct: totals.distinct, ..funnel })
}

/// The file at `path`, or those in the folder there that hold LLVM IR or have one of `extensions`.
pub fn list(path: &Path, extensions: &[&str]) -> Vec<Result<PathBuf, BadInput>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let files = find_programs(path, |path| {
        path.extension().is_some_and(|extension| extensions.iter().any(|&known| extension == known))
    });
    let files: Vec<_> = files.into_iter().map(|file| Ok(file?)).collect();
    if files.is_empty() { vec![Err(BadInput::EmptyFolder(path.to_owned()))] } else { files }
}

struct Reader<'a> {
    options: &'a Options,
    /// For each wanted function name, whether some function has it.
    seen: Vec<AtomicBool>,
    memory: Pool,
}

impl Reader<'_> {
    /// Gives `deliver` each module of the file at `path`, with the time that it took.
    fn read(&self, path: &Path, deliver: impl Fn(Result<Crop, BadInput>, Seconds) -> Option<()> + Sync) -> Option<()> {
        let mut seconds = Seconds::default();
        let members = match timed(&mut seconds.read, || Input::read(path).and_then(unpack)) {
            Ok(members) => members,
            Err(error) => return deliver(Err(error.into()), seconds),
        };
        let program = self.options.program_of(path);
        members.into_par_iter().enumerate().try_for_each(|(number, input)| {
            let mut seconds = if number == 0 { seconds } else { Seconds::default() };
            let crop = timed(&mut seconds.read, || self.crop_within_memory(input, &program, &mut seconds.harvest));
            deliver(crop, Seconds { read: seconds.read - seconds.harvest, ..seconds })
        })
    }

    fn crop_within_memory(&self, input: Input, program: &str, seconds: &mut f64) -> Result<Crop, BadInput> {
        let expansion = if input.format()? == Format::LlvmBitcode { BITCODE_EXPANSION } else { TEXT_EXPANSION };
        let (name, bytes) = (input.name.clone(), input.bytes.len() as u64 * expansion);
        self.memory.with(bytes, || self.crop(input, program, seconds)).ok_or(BadInput::TooLarge(name, bytes >> 20))?
    }

    fn crop(&self, input: Input, program: &str, seconds: &mut f64) -> Result<Crop, BadInput> {
        let mut crop = Crop::new(xxh3_64(&input.bytes), program.to_owned(), self.options.shard, self.options.max_size);
        match input.format()? {
            Format::LlvmText | Format::LlvmBitcode => {
                let mut source = llvm::Source::parse(&input)?;
                let (module, file) = (source.lift(), source.source_file());
                let locate = |inst: &Inst| match inst.location.and_then(|origin| source.location(origin)) {
                    Some(location) => Source { file: location.file, line: Some(location.line) },
                    None => Source { file: file.clone(), line: None },
                };
                timed(seconds, || self.add(&module, locate, &mut crop));
            }
            Format::BrilText | Format::BrilJson => {
                let program = bril::Program::parse(input.text()?);
                let program = program.map_err(|error| BadInput::Bril(input.name.clone(), error))?;
                let (module, lines) = (program.lift(), program.lines());
                let has_lines = program.syntax() == bril::Syntax::Text;
                let locate = |inst: &Inst| Source {
                    file: input.name.clone(),
                    line: inst.location.filter(|_| has_lines).map(|origin| lines[origin.0 as usize]),
                };
                timed(seconds, || self.add(&module, locate, &mut crop));
            }
            format => return Err(BadInput::Unsuitable(input.name, format)),
        }
        Ok(crop)
    }

    fn add(&self, module: &Module, locate: impl Fn(&Inst) -> Source, crop: &mut Crop) {
        for function in &module.functions {
            let name = &module.symbols[function.symbol].name;
            let wanted = self.options.functions.iter().zip(&self.seen).filter(|(pattern, _)| fits(pattern, name));
            if wanted.inspect(|(_, seen)| seen.store(true, Ordering::Relaxed)).count() > 0 || self.seen.is_empty() {
                if !module.triple.is_empty() {
                    crop.add_target(module.target_of(function));
                }
                crop.add(name, function, |value| locate(&function[value]));
            }
        }
    }
}

pub(super) fn folder_name(file: &Path) -> String {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
    folder.as_deref().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether `name` is `pattern` with any text for each `*`.
pub fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.and_then(|name| middle.split('*').try_fold(name, |name, part| Some(name.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["deflate_fast", "*", "deflate*", "*fast", "*late*", "d*l*_*t"] {
            assert!(fits(pattern, "deflate_fast"), "{pattern}");
        }
        for pattern in ["deflate", "", "fast*", "*_*_*", "deflate_f*_fast"] {
            assert!(!fits(pattern, "deflate_fast"), "{pattern}");
        }
    }
}
