//! Someone else's SPIR-V on a pipeline. It is held to no more than the input itself lives up to.

use crate::commands::reduce::sandbox::ANY_ENVIRONMENT;
use crate::commands::reduce::trial::Trial;
use crate::families::Family;
use crate::families::kernel::{Kernel, SHADERS};
use crate::foreign::{self, Inputs};
use crate::oracle::{Lab, Route, Verdict};
use diverge_kernel::Features;
use diverge_kernel::spirv::{self, Extent, ReadError};
use diverge_targets::Outcome;
use diverge_triage::Kind;
use std::sync::OnceLock;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Validity {
    Vulkan,
    /// For another API, or with no validator to say more.
    Some,
    /// Sound in its ids and types, as unstructured control flow is.
    OnlyReadable,
    Broken,
}

pub struct Module {
    pub bytes: Vec<u8>,
    validity: Validity,
    kernel: OnceLock<Option<Kernel>>,
}

fn read(bytes: &[u8]) -> Result<spirv::Lifted, ReadError> {
    spirv::read(bytes, &|_, _| Extent::Elements(1))
}

/// The generator's features that a module uses. Every lifted program is a graph, which says nothing.
pub fn features(module: &[u8]) -> Vec<String> {
    let names = read(module).map(|lifted| Features::of_program(&lifted.program).names());
    names.into_iter().flatten().filter(|name| name != "graph").collect()
}

impl Module {
    /// The error is the reason for which the validator was interrupted.
    pub fn new(bytes: Vec<u8>, lab: &mut Lab) -> Result<Module, String> {
        let mut is_valid = |flags: &[String]| match lab.validate(&bytes, flags) {
            Some(Outcome::Interrupted { reason }) => Err(reason),
            outcome => Ok(outcome.map(|outcome| outcome == Outcome::Done(()))),
        };
        let validity = match is_valid(&[])? {
            Some(true) => Validity::Vulkan,
            Some(false) if is_valid(&ANY_ENVIRONMENT.map(String::from))? == Some(true) => Validity::Some,
            Some(false) if read(&bytes).is_ok() => Validity::OnlyReadable,
            None if !matches!(read(&bytes), Err(ReadError::Invalid(_))) => Validity::Some,
            _ => Validity::Broken,
        };
        Ok(Module { bytes, validity, kernel: OnceLock::new() })
    }

    /// The module with made-up inputs, if it is a valid compute shader that has defined results on them.
    pub fn kernel(&self) -> Option<&Kernel> {
        let judge = || {
            let shader =
                foreign::judge(&self.bytes, &Inputs::default()).ok().filter(|shader| shader.expected.is_some())?;
            Some(Kernel { shader, program: read(&self.bytes).ok()?.program })
        };
        self.kernel.get_or_init(|| (self.validity == Validity::Vulkan).then(judge).flatten()).as_ref()
    }

    pub fn assembly(&self) -> Option<String> {
        spirv::disassemble((self.validity != Validity::Broken).then_some(&self.bytes)?).ok()
    }

    pub fn test(&self, route: &Route, lab: &mut Lab, compares_results: bool) -> Verdict {
        let verdict = self.run(route, lab, compares_results);
        // A stage that declares what it lacks is not at fault for that. Asked last, since most runs pass.
        let lacked_feature = || {
            let lacking = SHADERS.lacking(&route.pipeline);
            features((!lacking.is_empty()).then_some(&self.bytes)?)
                .into_iter()
                .find(|feature| lacking.contains(feature))
        };
        match matches!(verdict, Verdict::Failed(_)).then(lacked_feature).flatten() {
            Some(feature) => Verdict::Skipped(format!("{} lacks the feature `{feature}`", route.pipeline)),
            None => verdict,
        }
    }

    fn run(&self, route: &Route, lab: &mut Lab, compares_results: bool) -> Verdict {
        let pipeline = &route.pipeline;
        if self.validity == Validity::Broken
            || (self.validity == Validity::OnlyReadable && !pipeline.takes_unstructured())
        {
            return Verdict::Skipped("it is not valid SPIR-V".into());
        }
        if let Some(kernel) = compares_results.then(|| self.kernel()).flatten() {
            return kernel.shader.test(route, lab);
        }
        if pipeline.steps.is_empty() {
            return Verdict::Skipped("a driver gets only compute shaders whose results are defined".into());
        }
        let (route, limit) = (route.clone(), Duration::ZERO);
        let trial = Trial { route, front_end: None, takes_module: true, inputs: None, limit, time_scale: 1.0 };
        match trial.compile(lab, &self.bytes) {
            Verdict::Failed(failure) if failure.kind == Kind::Rejected && self.validity != Validity::Vulkan => {
                Verdict::Skipped(format!("it is refused, and not known to be valid: {}", failure.message))
            }
            verdict => verdict,
        }
    }
}
