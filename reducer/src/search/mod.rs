//! The search: test the candidate with the best expected gain, learn from the verdict, and repeat.

mod odds;
mod queue;
mod tester;

use crate::codec::{Codec, without_bom_and_crlf};
use crate::edit::{Span, render};
use crate::plain::Plain;
use crate::proposal::{Candidate, Passes, Proposals};
use crate::size::{Atoms, Size};
use crate::{Error, Language, Progress, Reducer, Reduction, includes};
use odds::Odds;
use queue::Queue;
use rustc_hash::FxHashSet;
use tester::{Predicate, Tester, digest};

/// Above this size a text is cut by lines and brackets first, since its syntax tree would take gigabytes.
const MAX_PARSED_BYTES: usize = 8 << 20;
/// Up to this size every edit is considered from the start.
const DETAILED_BYTES: usize = 6 << 10;
/// Nobody pastes a larger result into a report.
const MAX_TIDIED_BYTES: usize = 64 << 10;
/// Steps that do not shrink the text, allowed since the last new best.
const MAX_DETOURS: usize = 4;

pub fn reduce(settings: Reducer, input: &[u8], predicate: &Predicate) -> Result<Reduction, Error> {
    let mut tester = Tester::new(predicate);
    if tester.first_interesting(&[input])?.is_none() {
        return Err(Error::NotInteresting);
    }
    let (codec, text) = Codec::decode(input);
    let language = if matches!(codec, Codec::SpirvBinary(_)) { Language::Spirv } else { settings.language };
    let mut search = Search {
        settings,
        passes: language.passes(),
        codec,
        tester,
        tried: FxHashSet::default(),
        best: Best { size: Size::of(&text), text: text.clone(), bytes: input.to_vec() },
        text,
        detours: 0,
        stopped: false,
    };
    search.prepare()?;
    search.descend(|passes, out| passes.shrink(out))?;
    search.descend(|passes, out| passes.rename(out))?;
    if !search.stopped && search.text.len() <= MAX_TIDIED_BYTES {
        let layouts = search.passes.layouts(&search.text);
        search.adopt_first("tidy", layouts)?;
    }
    Ok(Reduction { bytes: search.best.bytes, calls: search.tester.calls, finished: !search.stopped })
}

struct Best {
    text: String,
    size: Size,
    bytes: Vec<u8>,
}

/// A candidate that is about to be tested.
struct Trial<'c> {
    candidate: &'c Candidate,
    text: String,
    bytes: Vec<u8>,
    copies: Vec<(usize, Span)>,
    /// What was known when it was chosen.
    odds: Odds,
}

struct Search<'a, 'p> {
    settings: Reducer<'a>,
    passes: Box<dyn Passes>,
    codec: Codec,
    tester: Tester<'p>,
    /// The texts that one job would have tested by now. More jobs test more, which must not steer the search.
    tried: FxHashSet<u64>,
    /// The current text, which is larger than the best during a detour.
    text: String,
    best: Best,
    detours: usize,
    stopped: bool,
}

impl Search<'_, '_> {
    fn prepare(&mut self) -> Result<(), Error> {
        self.adopt_first("line endings", [without_bom_and_crlf(&self.text)])?;
        if let Some(folder) = &self.settings.include_folder {
            self.adopt_first("inline includes", includes::inlined(&self.text, folder))?;
        }
        if self.text.len() > MAX_PARSED_BYTES {
            return Ok(());
        }
        let prepared = self.passes.prepare(&self.text);
        self.adopt_first("prepare", [prepared])
    }

    /// Continues from the first interesting one of `texts`, whatever its size.
    fn adopt_first(&mut self, pass: &'static str, texts: impl IntoIterator<Item = String>) -> Result<(), Error> {
        for text in texts {
            if text == self.text {
                break;
            }
            if let Some(bytes) = self.codec.encode(&text)
                && self.test(pass, &[&bytes])?.is_some()
            {
                self.text = text;
                return self.keep_as_best(bytes);
            }
        }
        Ok(())
    }

    fn keep_as_best(&mut self, bytes: Vec<u8>) -> Result<(), Error> {
        (self.settings.save)(&bytes).map_err(Error::Save)?;
        self.best = Best { text: self.text.clone(), size: Size::of(&self.text), bytes };
        self.detours = 0;
        Ok(())
    }

    fn test(&mut self, pass: &'static str, files: &[&[u8]]) -> Result<Option<usize>, Error> {
        self.stopped = self.stopped || (self.settings.should_stop)();
        if self.stopped {
            return Ok(None);
        }
        (self.settings.report)(Progress { best_bytes: self.best.bytes.len(), calls: self.tester.calls, pass });
        self.tester.first_interesting(files)
    }

    /// Takes interesting candidates from `propose` until there are none.
    fn descend(&mut self, propose: fn(&mut dyn Passes, &mut Proposals)) -> Result<(), Error> {
        let mut odds = Odds::new(Size::of(&self.text).atoms);
        let mut parts = 16;
        self.tried.insert(digest(self.text.as_bytes()));
        while !self.stopped {
            let atoms = Atoms::of(&self.text);
            let floor = self.text.len() / parts;
            let floor = if self.text.len() <= DETAILED_BYTES || floor < 64 { 0 } else { floor };
            let mut out = Proposals::new(&self.text, &atoms, floor);
            if self.text.len() > MAX_PARSED_BYTES {
                propose(&mut Plain, &mut out);
            } else {
                propose(self.passes.as_mut(), &mut out);
            }
            let candidates = out.candidates;
            match self.first_success(&candidates, &mut odds)? {
                Some(trial) => {
                    odds = trial.odds;
                    odds.learn_success(trial.candidate, &atoms, &trial.text, &trial.copies);
                    let size = Size::of(&trial.text);
                    self.detours += usize::from(size >= Size::of(&self.text));
                    self.text = trial.text;
                    if size < self.best.size {
                        self.keep_as_best(trial.bytes)?;
                    }
                }
                None if floor > 0 => parts *= 4,
                None => break,
            }
        }
        self.text.clone_from(&self.best.text);
        Ok(())
    }

    /// Each job takes the candidate that one job would test next if all before it failed.
    fn first_success<'c>(&mut self, candidates: &'c [Candidate], odds: &mut Odds) -> Result<Option<Trial<'c>>, Error> {
        let mut queue = Queue::new(candidates, odds);
        let size = Size::of(&self.text);
        while !self.stopped {
            let jobs = self.settings.jobs;
            let mut trials: Vec<Trial> = (0..jobs).map_while(|_| self.next_trial(&mut queue, odds, size)).collect();
            let Some(first) = trials.first() else { break };
            let files: Vec<&[u8]> = trials.iter().map(|trial| trial.bytes.as_slice()).collect();
            if let Some(index) = self.test(first.candidate.pass.name, &files)? {
                for unreached in trials.drain(index + 1..) {
                    self.tried.remove(&digest(unreached.text.as_bytes()));
                }
                return Ok(trials.pop());
            }
        }
        Ok(None)
    }

    /// Chooses a candidate, and goes on as if it had failed.
    fn next_trial<'c>(&mut self, queue: &mut Queue<'c>, odds: &mut Odds, size: Size) -> Option<Trial<'c>> {
        loop {
            let (candidate, fingerprint) = queue.pop(odds)?;
            let mut copies = Vec::new();
            let text = render(&self.text, &candidate.pieces, |offset, span| copies.push((offset, span)));
            let new_size = Size::of(&text);
            let may_detour =
                candidate.pass.is_detour && self.detours < MAX_DETOURS && new_size.atoms <= 2 * self.best.size.atoms;
            let text_digest = digest(text.as_bytes());
            if (new_size >= size && !may_detour) || self.tried.contains(&text_digest) {
                continue;
            }
            let is_well_formed = !candidate.pass.is_blind || self.passes.is_well_formed(&text);
            let Some(bytes) = self.codec.encode(&text).filter(|_| is_well_formed) else {
                odds.learn_malformed(fingerprint);
                continue;
            };
            self.tried.insert(text_digest);
            let trial = Trial { candidate, text, bytes, copies, odds: odds.clone() };
            odds.learn_failure(candidate, fingerprint);
            return Some(trial);
        }
    }
}
