//! Feeds groups to the thread pool and commits what comes back. Only the calling thread touches the databases.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_128;

use super::funnel::timed;
use super::group::{Finding, Learner};
use super::{Error, Event, Funnel, Options, record_key};
use crate::harvest::{Code, Group, Harvest};
use crate::ir::Target;
use crate::price::pattern_text;
use crate::prove::solver_name;
use crate::rules::{Added, Entry, Occurrence, Proof, RuleId, Searched, Store, StoreError, Writer};

/// About how many fragments are taken from the harvest at a time. More are taken when fewer are in hand.
const BATCH: usize = 8192;
/// A run that is killed loses this much finished work.
const COMMIT_INTERVAL: Duration = Duration::from_millis(500);

/// Searches the fragments of `harvest` that `store` does not know, and counts the occurrences of all.
pub(super) fn search(
    harvest: &Harvest,
    store: &Store,
    options: &Options,
    funnel: &mut Funnel,
    notify: &mut dyn FnMut(Event),
) -> Result<(), Error> {
    let learner = Learner::new(options);
    let aim = xxh3_128(format!("{:?} {:?}", options.target.as_ref().map(Target::name), options.goal).as_bytes());
    let mut recorder = Recorder { harvest, store, effort: options.effort as u32, aim, funnel, notify };
    rayon::in_place_scope(|scope| {
        let (sender, findings) = mpsc::channel();
        let (mut sender, mut last_shape, mut in_hand) = (Some(sender), None, 0);
        let mut run = || loop {
            while let Some(open) = sender.as_ref().filter(|_| in_hand < BATCH) {
                let groups = timed(&mut recorder.funnel.seconds.harvest, || harvest.groups(last_shape, BATCH))?;
                let Some(last) = groups.last() else {
                    sender = None;
                    break;
                };
                last_shape = Some(last.shape);
                for Group { shape, codes } in recorder.new_work(groups)? {
                    in_hand += codes.len();
                    let fragments =
                        codes.into_iter().map(|code| Harvest::decode(&code).map(|fragment| (code, fragment)));
                    let (fragments, sender, learner) = (fragments.collect::<Result<_, _>>()?, open.clone(), &learner);
                    // Sending fails only after the run has been abandoned.
                    scope.spawn(move |_| learner.learn(shape, fragments, &|finding| _ = sender.send(finding)));
                }
            }
            let (mut batch, deadline) = (Vec::new(), Instant::now() + COMMIT_INTERVAL);
            let is_finished = loop {
                match findings.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                    Ok(finding) => batch.push(finding),
                    Err(error) => break error == RecvTimeoutError::Disconnected,
                }
                let finding: &Finding = &batch[batch.len() - 1];
                in_hand -= finding.fragments.len() + finding.interrupted;
                if sender.is_some() && in_hand < BATCH / 2 {
                    break false;
                }
            };
            recorder.commit(&batch)?;
            if is_finished {
                return Ok(());
            }
        };
        run().inspect_err(|_| learner.abandon())
    })
}

struct Recorder<'a> {
    harvest: &'a Harvest,
    store: &'a Store,
    effort: u32,
    /// A hash of the target and the goal. A search for another may find something else, so each has its own record.
    aim: u128,
    funnel: &'a mut Funnel,
    notify: &'a mut dyn FnMut(Event),
}

impl Recorder<'_> {
    /// What is left of `groups` once the fragments that were searched before have been counted.
    fn new_work(&mut self, mut groups: Vec<Group>) -> Result<Vec<Group>, Error> {
        let (mut known, mut improved, aim) = (0, Vec::new(), self.aim);
        timed(&mut self.funnel.seconds.store, || {
            // One transaction takes the file's lock once, where each look-up would take it anew.
            self.store.write(|writer| {
                for group in &mut groups {
                    for code in std::mem::take(&mut group.codes) {
                        match writer
                            .store()
                            .searched(record_key(code.key() ^ aim))?
                            .filter(|searched| searched.effort >= self.effort)
                        {
                            Some(Searched { rule: Some(_), .. }) => improved.push((group.shape, code)),
                            Some(_) => known += 1,
                            None => group.codes.push(code),
                        }
                    }
                }
                Ok(())
            })?;
            let sites = occurrences(
                self.harvest,
                improved.iter().map(|(shape, code)| (*shape, code, record_key(code.key() ^ aim))),
            )?;
            // The rule is looked up here, since another process may have passed its fragments to another meanwhile.
            self.store.write(|writer| {
                sites.iter().try_for_each(|(key, site)| match writer.store().searched(*key)? {
                    Some(Searched { rule: Some(rule), .. }) => site.record(writer, rule),
                    _ => Ok(()),
                })
            })?;
            Ok::<(), Error>(())
        })?;
        (self.notify)(Event::Advanced(known + improved.len() as u64));
        groups.retain(|group| !group.codes.is_empty());
        Ok(groups)
    }

    fn commit(&mut self, findings: &[Finding]) -> Result<(), Error> {
        let fragments =
            || findings.iter().flat_map(|it| it.fragments.iter().map(|(code, rule)| (it.shape, code, *rule)));
        let improved = || fragments().filter_map(|(shape, code, rule)| Some((shape, code, rule?)));
        let funnel = &mut *self.funnel;
        for finding in findings {
            funnel.candidates += finding.statistics.candidates;
            funnel.solver_calls += finding.statistics.solver_calls;
            funnel.seconds.search += finding.seconds.search;
            funnel.seconds.generalize += finding.seconds.generalize;
        }
        let interrupted = findings.iter().map(|finding| finding.interrupted as u64).sum();
        funnel.interrupted += interrupted;
        (self.notify)(Event::Advanced(interrupted));
        let done = fragments().count() as u64;
        if done == 0 {
            return Ok(());
        }
        funnel.new_rules += timed(&mut funnel.seconds.store, || {
            let sites = occurrences(self.harvest, improved())?;
            let new_rules = self.store.write(|writer| {
                let mut new_rules = 0;
                for rule in findings.iter().flat_map(|finding| &finding.rules) {
                    let proof = Proof { solver: solver_name(), queries: rule.widths.len() as u32 };
                    new_rules += u64::from(writer.add(&Entry::from(rule), "learned", &proof)? == Added::New);
                }
                sites.iter().try_for_each(|(rule, site)| site.record(writer, *rule))?;
                let (effort, aim) = (self.effort, self.aim);
                fragments().try_for_each(|(_, code, rule)| {
                    writer.remember(record_key(code.key() ^ aim), Searched { effort, rule })
                })?;
                Ok(new_rules)
            })?;
            Ok::<u64, Error>(new_rules)
        })?;
        funnel.searched += done;
        funnel.improved += improved().count() as u64;
        (self.notify)(Event::Advanced(done));
        (self.notify)(Event::Stored(funnel.new_rules));
        Ok(())
    }
}

/// A place where a fragment occurs, with the code that stands there.
struct Site {
    occurrence: Occurrence,
    pattern: Option<String>,
}

impl Site {
    fn record(&self, writer: &Writer, rule: RuleId) -> Result<(), StoreError> {
        writer.occurred(rule, &self.occurrence)?;
        self.pattern.iter().try_for_each(|pattern| writer.add_instance(rule, self.occurrence.site, pattern))
    }
}

/// Each site of each fragment, with the fragment's tag.
fn occurrences<'a, T: Copy>(
    harvest: &Harvest,
    fragments: impl Iterator<Item = (i64, &'a Code, T)>,
) -> Result<Vec<(T, Site)>, Error> {
    let mut all = Vec::new();
    for (shape, code, tag) in fragments {
        let pattern = pattern_text(&Harvest::decode(code)?);
        let site = |occurrence| (tag, Site { occurrence, pattern: pattern.clone() });
        all.extend(harvest.occurrences(shape, code)?.into_iter().map(site));
    }
    Ok(all)
}
