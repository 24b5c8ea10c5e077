//! Evaluation: which nodes share a kernel, and in what order kernels run.

use crate::error::{Error, Result};
use crate::faults::Fault;
use crate::limits;
use crate::lower;
use crate::recipe::Blank;
use crate::settings::Switch;
use crate::trace::{Id, Kind, Tracer, Value, dependencies};
use crate::width::Width;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::rc::Rc;

/// The work of one kernel.
#[derive(Default)]
pub(crate) struct Job {
    /// Writes and regions to perform.
    pub effects: Vec<Value>,
    /// Nodes to store.
    pub results: Vec<Value>,
}

/// Jobs by their width, in the order in which each width was first met.
#[derive(Default)]
struct Jobs {
    positions: FxHashMap<Width, usize>,
    jobs: Vec<(Width, Job)>,
    stored: FxHashSet<Id>,
}

impl Jobs {
    fn at(&mut self, width: Width) -> &mut Job {
        let position = *self.positions.entry(width).or_insert_with(|| {
            self.jobs.push((width, Job::default()));
            self.jobs.len() - 1
        });
        &mut self.jobs[position].1
    }

    fn storing<'a>(mut self, values: impl IntoIterator<Item = &'a Value>) -> Jobs {
        for value in values {
            if value.is_lazy() && self.stored.insert(value.id) {
                self.at(value.width).results.push(value.clone());
            }
        }
        self
    }
}

/// About how many statements a node lowers to.
fn weight(node: &Value) -> usize {
    let Kind::Region(region) = &*node.kind() else { return 1 };
    1 + dependencies(region.roots(), |inner| inner.scope == Some(region.scope)).iter().map(weight).sum::<usize>()
}

/// Makes what an effect that failed was to write unreadable.
fn spoil(effect: &Value, error: &Error) {
    match &*effect.kind() {
        Kind::Write(_, memory) => memory.buffer.spoil(error),
        Kind::Region(region) => region.arms.iter().flat_map(|arm| &arm.effects).for_each(|inner| spoil(inner, error)),
        _ => {}
    }
}

impl Tracer {
    /// Runs the pending writes, and computes `values`.
    pub fn evaluate<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        let mut values: Vec<Value> = values.into_iter().cloned().collect();
        if values.iter().any(|value| value.scope.is_some()) {
            return Err(Error::Symbolic);
        }
        values.append(&mut self.retained.borrow_mut());
        let (waiting, ready): (Vec<_>, Vec<_>) = values.iter().partition(|value| self.waits(value));
        if self.has_fault(Fault::StaleRead) {
            let is_read = |value: &&Value| matches!(*value.kind(), Kind::Gather(_));
            self.run_all(Jobs::default().storing(waiting.iter().copied().filter(is_read)))?;
        }
        self.run_all(self.take_pending().storing(ready))?;
        self.run_all(Jobs::default().storing(waiting))
    }

    /// Runs a region that has effects.
    pub fn perform(&self, region: &Value, outputs: &[Value]) -> Result<()> {
        if self.waits(region) {
            self.evaluate([]).inspect_err(|error| spoil(region, error))?;
        }
        self.run(region.width, Job { effects: vec![region.clone()], results: outputs.to_vec() })
    }

    fn take_pending(&self) -> Jobs {
        let mut jobs = Jobs::default();
        self.finished_batches.set(self.finished_batches.get() + 1);
        for node in self.pending.take() {
            let Kind::Write(write, memory) = &*node.kind() else { continue };
            let is_old_used = write.returns_old && Rc::strong_count(&node) > 1;
            if is_old_used || Rc::strong_count(&memory.buffer) > 1 || !self.has(Switch::DeadCodeRemoval) {
                jobs.at(node.width).effects.push(node.clone());
                jobs = jobs.storing(is_old_used.then_some(&node));
            }
        }
        jobs
    }

    /// Runs every job even if one fails, since the others' writes are no longer pending.
    fn run_all(&self, jobs: Jobs) -> Result<()> {
        let mut outcome = Ok(());
        for (width, job) in jobs.jobs {
            outcome = outcome.and(self.run(width, job));
        }
        outcome
    }

    fn run(&self, width: Width, mut job: Job) -> Result<()> {
        let outcome = self.shorten(&job).and_then(|()| self.run_kernel(width, &mut job));
        if let Err(error) = &outcome {
            job.effects.iter().for_each(|effect| spoil(effect, error));
        }
        outcome
    }

    /// Evaluates the start of a long trace piece by piece, until the rest fits one kernel.
    fn shorten(&self, job: &Job) -> Result<()> {
        let order = dependencies(job.effects.iter().chain(&job.results), |node| node.is_lazy());
        let (mut cuts, mut size) = (Vec::new(), 0);
        for (position, node) in order.iter().enumerate() {
            // A region's outputs follow it, and are all of it that can be stored.
            if size >= limits::KERNEL_OPERATIONS && !matches!(*node.kind(), Kind::Output(_)) {
                cuts.push(position);
                size = 0;
            }
            size += weight(node);
        }
        if cuts.is_empty() {
            return Ok(());
        }
        let mut last_use = FxHashMap::default();
        for (position, node) in order.iter().enumerate() {
            last_use.extend(node.args().iter().map(|arg| (arg.id, position)));
        }
        // Effects all run in the last kernel, which their operands must therefore reach.
        let kept = job.effects.iter().flat_map(|effect| effect.args().to_vec()).chain(job.results.iter().cloned());
        last_use.extend(kept.map(|node| (node.id, usize::MAX)));
        let (mut order, mut start) = (order.into_iter(), 0);
        for end in cuts {
            let outlives = |node: &Value| last_use.get(&node.id).is_some_and(|&position| position >= end);
            let piece = order.by_ref().take(end - start).filter(|node| !matches!(*node.kind(), Kind::Write(..)));
            let piece: Vec<Value> = piece.filter(outlives).collect();
            for (width, mut job) in Jobs::default().storing(&piece).jobs {
                self.run_kernel(width, &mut job)?;
            }
            start = end;
        }
        Ok(())
    }

    fn run_kernel(&self, width: Width, job: &mut Job) -> Result<()> {
        job.results.retain(|node| node.is_lazy());
        if job.results.is_empty() && job.effects.is_empty() {
            return Ok(());
        }
        let fill = self.has_fault(Fault::TailLanes).then_some(0);
        let allocate = |node: &Value| self.allocate(Blank { scalar: node.scalar, fill }, width);
        let outputs = job.results.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let outcome = if width.lanes == 0 {
            Ok(())
        } else {
            lower::lower(self, job, &outputs).and_then(|(program, memories)| {
                let kernel = self.kernel(program)?;
                self.record(|recorder| recorder.launch(&kernel, width, &memories));
                let buffers: SmallVec<_, 8> = memories.iter().map(|memory| &*memory.buffer).collect();
                self.launch(&kernel, width.lanes, &buffers)
            })
        };
        for (node, memory) in job.results.iter().zip(outputs) {
            match &outcome {
                Ok(()) => node.become_data(memory),
                // What has no effects stays lazy and may be tried again. An effect cannot be repeated.
                Err(error) if job.effects.iter().any(|effect| is_result_of(node, effect)) => {
                    job.effects.iter().for_each(|effect| spoil(effect, error));
                    memory.buffer.spoil(error);
                    node.become_data(memory);
                }
                Err(_) => {}
            }
        }
        outcome
    }
}

fn is_result_of(node: &Value, effect: &Value) -> bool {
    node.id == effect.id || node.args().first().is_some_and(|region| region.id == effect.id)
}
