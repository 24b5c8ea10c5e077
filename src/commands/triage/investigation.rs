//! The second half of `triage`: from the files that fail alike to one minimized finding.

use super::input_file::{InputFile, OWN_BYTES};
use super::inputs::Specimen;
use super::journal::{Fate, Hit};
use super::sweep::{Swept, Triage};
use super::{llvm, module, stored, variations};
use crate::commands::reduce::files::Input;
use crate::oracle::{Failure, Lab, Status};
use crate::suspect::{Setback, Suspect};
use diverge_triage::store::MAX_EXAMPLES;
use diverge_triage::{Attachment, Finding, Kind, Signature, StoredFinding};
use std::collections::BTreeMap;
use std::time::Instant;

/// The files that fail alike, smallest first.
struct Group<'a> {
    id: String,
    members: Vec<Member<'a>>,
}

type Member<'a> = (&'a Swept, &'a Hit);

impl Triage<'_> {
    pub fn investigate(&self, files: &[Swept]) -> anyhow::Result<()> {
        let mut groups = BTreeMap::<String, Vec<Member>>::new();
        for file in files {
            let Fate::Failed(hits) = &file.fate else { continue };
            hits.iter().for_each(|hit| groups.entry(hit.group()).or_default().push((file, hit)));
        }
        let mut groups: Vec<Group> = groups.into_iter().map(|(id, members)| Group { id, members }).collect();
        groups.iter_mut().for_each(|group| group.members.sort_by_key(|(file, _)| file.size));
        let known = self.store.load()?.findings;
        self.in_parallel(&groups, "buckets", |group, lab| match group.members[0].1.kind {
            Kind::WrongResult => self.sort_wrong_results(group, &known, lab),
            _ => self.settle_bucket(group, known.iter().find(|stored| stored.finding.bucket == group.id), lab),
        })?;
        Ok(())
    }

    /// Makes a finding of the smallest file that fails again, and counts the larger ones with it.
    fn settle_bucket(&self, group: &Group, earlier: Option<&StoredFinding>, lab: &mut Lab) -> anyhow::Result<()> {
        let is_dropped = |(file, _): &Member| self.journal.filed(&file.id, &group.id) == Some(None);
        let members: Vec<Member> = group.members.iter().copied().filter(|member| !is_dropped(member)).collect();
        if earlier.is_some_and(|stored| stored.finding.minimized) {
            return self.count(&members, group, &group.id);
        }
        for index in 0..members.len() {
            let Some((specimen, suspect)) = self.confirmed(members[index], group, lab)? else { continue };
            // Saved at once, so that a run that is killed while it minimizes has still told of the bug.
            let save = |suspect: &Suspect, test, lab: &Lab| {
                self.save(suspect, &specimen, &group.id, &members[index..], test, lab)
            };
            if earlier.is_none() {
                save(&suspect, None, lab)?;
                self.announce(&suspect.failure);
            }
            self.count(&members[index..], group, &group.id)?;
            if let Some((suspect, test)) = self.minimized(suspect, &specimen, earlier, lab) {
                save(&suspect, test, lab)?;
            }
            break;
        }
        Ok(())
    }

    /// A wrong result joins a bucket whose pass and features cure it when taken out. Any other is minimized,
    /// and is then known by its pass and features.
    fn sort_wrong_results(&self, group: &Group, known: &[StoredFinding], lab: &mut Lab) -> anyhow::Result<()> {
        let unsorted = known.iter().find(|stored| stored.finding.bucket == group.id);
        let is_alike = |finding: &&Finding| {
            finding.minimized && finding.kind == Kind::WrongResult && finding.stage == group.members[0].1.stage
        };
        let mut sorted: Vec<Finding> = known.iter().map(|stored| &stored.finding).filter(is_alike).cloned().collect();
        for (index, &member) in group.members.iter().enumerate() {
            let filed = self.journal.filed(&member.0.id, &group.id);
            if filed.is_some_and(|bucket| bucket.is_none_or(|bucket| sorted.iter().any(|known| known.bucket == bucket)))
            {
                continue;
            }
            let Some((specimen, suspect)) = self.confirmed(member, group, lab)? else { continue };
            let (family, features) = (suspect.case.family(), suspect.case.features());
            let core = |features: &[String]| family.cores(features).pop().unwrap_or_default();
            sorted.sort_by_key(|known| std::cmp::Reverse((known.features.len(), known.pass.is_some())));
            let home = sorted.iter().find(|known| {
                let needed = core(&known.features);
                !needed.is_empty()
                    && needed.iter().all(|feature| features.contains(feature))
                    && suspect.is_cured_without(known.pass.as_deref(), &needed, lab)
            });
            if let Some(known) = home {
                self.count(&[member], group, &known.bucket)?;
                continue;
            }
            let mut suspect =
                self.minimized(suspect.clone(), &specimen, unsorted, lab).map_or(suspect, |(suspect, _)| suspect);
            if !suspect.is_minimized {
                return self.save(&suspect, &specimen, &group.id, &group.members[index..], None, lab).map(drop);
            }
            if let Specimen::File(_) = specimen {
                let bytes = suspect.case.emit("spirv").or_else(|| suspect.case.emit(OWN_BYTES));
                suspect.features = module::features(&bytes.unwrap_or_default());
            }
            let is_same = |known: &&Finding| {
                known.pass == suspect.failure.pass && core(&known.features) == core(&suspect.features)
            };
            let home = sorted.iter().find(is_same).map(|known| known.bucket.clone());
            if home.is_none() {
                self.announce(&suspect.failure);
                sorted.push(self.save(&suspect, &specimen, &suspect.bucket(), &[member], None, lab)?);
            }
            self.count(&[member], group, &home.unwrap_or_else(|| suspect.bucket()))?;
        }
        match unsorted.filter(|_| !self.is_cancelled()) {
            Some(stored) => Ok(self.store.remove(&stored.folder)?),
            None => Ok(()),
        }
    }

    fn announce(&self, failure: &Failure) {
        self.note(format!("{} in {}: {}", failure.kind, failure.stage, failure.message));
        if failure.kind == Kind::Crash && Signature::of(&failure.log).weak {
            self.note(
                "warning: its log has too little in it to tell similar bugs apart, so they share a bucket".into(),
            );
        }
    }

    /// `None` if the failure does not show again in a fresh process.
    fn confirmed(
        &self,
        (file, hit): Member,
        group: &Group,
        lab: &mut Lab,
    ) -> anyhow::Result<Option<(Specimen, Suspect)>> {
        let specimen = Input::read(&file.path).and_then(|input| self.reader.read(&input));
        let (Ok(specimen), Some(route), false) = (specimen, self.reader.routes.get(hit.route), self.is_cancelled())
        else {
            return Ok(None);
        };
        let mut suspect = Suspect::new(specimen.case(), route.clone(), hit.failure(), None);
        let reason = match suspect.confirm(lab) {
            Ok(()) => return Ok(Some((specimen, suspect))),
            Err(Setback::Interrupted) => return Ok(None),
            Err(Setback::Vanished) => "it failed once and never again".into(),
            Err(Setback::Disputed(reason)) => reason,
        };
        self.note(format!("{} is not reported: {reason}", file.path.display()));
        self.journal.file(&file.id, &group.id, None)?;
        Ok(None)
    }

    /// The suspect as small as it gets in the time, and a test if it is LLVM's. `None` if nothing could be tried.
    fn minimized(
        &self,
        mut suspect: Suspect,
        specimen: &Specimen,
        earlier: Option<&StoredFinding>,
        lab: &mut Lab,
    ) -> Option<(Suspect, Option<Attachment>)> {
        let until = Instant::now().checked_add(self.reduce_time).filter(|_| !self.reduce_time.is_zero())?;
        let file = match specimen {
            Specimen::Generated(_) => None,
            Specimen::File(file) => Some(self.reducible(file, &suspect, lab)?),
        };
        let resumed = earlier.and_then(|stored| stored::progress(stored, file.as_ref()));
        if let Some(file) = &file {
            suspect.case = std::sync::Arc::new(file.clone());
        }
        if let Some(case) = resumed
            .filter(|case| suspect.retry(&**case, &suspect.route, lab).status(&suspect.failure) == Status::Failing)
        {
            suspect.case = case;
        }
        match suspect.minimize(lab, until) {
            Err(Setback::Interrupted) if !suspect.is_confirmed && suspect.confirm(lab).is_err() => return None,
            Err(Setback::Disputed(_) | Setback::Vanished) => return None,
            _ => {}
        }
        lab.runner.set_time_scale(1.0);
        let smallest = file.zip(suspect.case.emit(OWN_BYTES)).map(|(file, bytes)| file.with_bytes(bytes));
        let Some((file, command)) =
            smallest.as_ref().zip(self.reader.command.as_ref()).filter(|_| suspect.is_minimized)
        else {
            return Some((suspect, None));
        };
        if file.bytes.is_empty() {
            self.note(format!("warning: even an empty file gives {:?}: check the command", suspect.failure.message));
        }
        let mut conditions = llvm::bisect_passes(&mut suspect, file, command, lab);
        conditions.extend(variations::conditions(&suspect, file, command, lab));
        suspect.conditions.splice(..0, conditions);
        let test = llvm::lit_test(&suspect, file, command, &self.reader, self.reduce_time, lab);
        // The next run then finds the conditions that were cut short.
        suspect.is_minimized = !self.is_cancelled();
        Some((suspect, test))
    }

    fn reducible(&self, file: &InputFile, suspect: &Suspect, lab: &mut Lab) -> Option<InputFile> {
        let problem = match self.reader.for_reduction(file) {
            Ok(file) if !file.is_confined => return Some(file),
            Ok(file) if suspect.retry(&file, &suspect.route, lab).status(&suspect.failure) == Status::Failing => {
                return Some(file);
            }
            Ok(_) => "it fails only when it can write outside its folder, which --unconfined allows".into(),
            Err(error) => format!("{error:#}"),
        };
        if !self.is_cancelled() {
            self.note(format!("{} is not minimized: {problem}", file.name));
        }
        None
    }

    fn save(
        &self,
        suspect: &Suspect,
        specimen: &Specimen,
        bucket: &str,
        members: &[Member],
        test: Option<Attachment>,
        lab: &Lab,
    ) -> anyhow::Result<Finding> {
        let (mut finding, mut contents) = suspect.record(bucket.into(), lab);
        if let Specimen::File(file) = specimen {
            stored::describe_file(&mut finding, &mut contents, file, suspect.case.emit(OWN_BYTES).unwrap_or_default());
        }
        if let Some(command) = &self.reader.command {
            stored::describe_command(&mut finding, command);
        }
        if let Some(test) = test {
            finding.test = Some(test.name.clone());
            contents.extra.push(test);
        }
        let examples = members.iter().skip(1).take(MAX_EXAMPLES).filter_map(|(file, _)| Input::read(&file.path).ok());
        let example = |(number, input): (usize, Input)| {
            Attachment::new(stored::renamed(&format!("example-{number}"), &input.name), input.bytes)
        };
        contents.examples = (1..).zip(examples).map(example).collect();
        finding.count = members.len() as u64;
        finding.first_seen_seconds =
            members.iter().map(|(file, _)| file.seen_at).min().unwrap_or_default().as_secs_f64();
        self.store.save(&finding, &contents)?;
        Ok(finding)
    }

    fn count(&self, members: &[Member], group: &Group, bucket: &str) -> anyhow::Result<()> {
        let is_new = |(file, _): &&Member| !self.journal.is_counted(&file.id, bucket);
        match members.iter().filter(is_new).count() {
            0 => {}
            hits => {
                self.store.add_hits(bucket, hits as u64);
                self.store.flush()?;
            }
        }
        let is_filed =
            |(file, _): &&Member| self.journal.filed(&file.id, &group.id).flatten().as_deref() == Some(bucket);
        let mut unfiled = members.iter().filter(|member| !is_filed(member));
        unfiled.try_for_each(|(file, _)| self.journal.file(&file.id, &group.id, Some(bucket)))
    }
}
