//! Kernels as cases: structured shaders and block graphs.

mod blame;
mod chain;
mod compare;
mod cross_check;
mod printing;
mod reproducer;
mod roles;
mod shader;

pub use shader::{Buffer, Shader};

use super::{Case, Family, Reproducer, Role, StillFails, Withheld};
use crate::oracle::{Failure, Lab, Route, Verdict};
use arbitrary::Unstructured;
use diverge_generators::kernel::{self as generators, FUEL, Judged, edit};
use diverge_kernel::interp::{self, Stop};
use diverge_kernel::{Class, Construct, Expr, Feature, Features, Kind, Op, Program, spirv, text, undefined_constants};
use diverge_targets::{Format, Pipeline};
use diverge_triage::finding::Condition;
use printing::Printer;
use std::sync::Arc;

/// The interpreter steps that a program from a file may take. One that needs more counts as endless.
pub const FILE_FUEL: u64 = 50_000_000;

/// A feature that only printing makes: with variables turned into values, constants reach an operation that has no
/// result for them. It is in code that never runs.
const NO_RESULT: &str = "no-result";

fn lacks_a_result(mut printed: Program) -> bool {
    // A compiler may take any value for an undefined one, and most take zero.
    printed.rewrite_exprs(&mut |expr| {
        if expr.kind == Kind::Undefined {
            *expr = Expr::number(&expr.ty, 0.0);
        }
    });
    !undefined_constants(&printed).is_empty()
}

pub struct Kernels {
    name: &'static str,
    is_unstructured: bool,
}

pub static SHADERS: Kernels = Kernels { name: "shader", is_unstructured: false };
pub static GRAPHS: Kernels = Kernels { name: "graph", is_unstructured: true };

fn named(names: &[String]) -> Features {
    names.iter().filter_map(|name| Features::named(name)).fold(Features::NONE, |all, more| all | more)
}

fn format_named(name: &str) -> Option<Format> {
    serde_json::from_value(name.into()).ok()
}

/// The features that the format with this name has no way to say.
pub fn unprintable(format: &str) -> Vec<String> {
    let lacks = format_named(format).and_then(Printer::of).map_or(Features::NONE, Printer::lacks);
    (lacks - Features::from_iter([Construct::Graph])).names()
}

impl Family for Kernels {
    fn name(&self) -> &'static str {
        self.name
    }

    fn suits(&self, pipeline: &Pipeline) -> bool {
        match Printer::of(pipeline.input()) {
            Some(Printer::Spirv) => !self.is_unstructured || pipeline.takes_unstructured(),
            printer => printer.is_some_and(|printer| !self.is_unstructured || printer.has_graphs()),
        }
    }

    fn has_feature(&self, name: &str) -> bool {
        Features::named(name).is_some()
    }

    fn plumbing(&self) -> &'static [&'static [&'static str]] {
        &[
            &["vector", "array", "struct", "dynamic-index", "variable", "branch", "break-if", "select.int"],
            &["add.int", "eq.int", "ne.int", "lt.unsigned", "ge.unsigned"],
        ]
    }

    fn role<'a>(&self, feature: &'a str) -> (Role, &'a str) {
        roles::of(feature)
    }

    fn lacking(&self, pipeline: &Pipeline) -> Vec<String> {
        let mut lacking: Vec<String> = pipeline.lacks().map(Into::into).collect();
        lacking.extend(unprintable(&pipeline.input().to_string()));
        let last_format = pipeline.steps.last().map_or(Some(pipeline.input()), |step| step.stage.output);
        if pipeline.input() == Format::Hlsl
            && last_format == Some(Format::Spirv)
            && pipeline.device.as_ref().is_some_and(|step| !step.device.is_interpreter())
        {
            lacking.push(Construct::TypedBuffers.to_string());
        }
        if let Some(device) =
            pipeline.device.as_ref().and_then(|step| step.device.info().ok()).map(|info| &info.features)
        {
            let offered = [
                (Construct::Int8, device.int8),
                (Construct::Int16, device.int16),
                (Construct::Int64, device.int64),
                (Construct::Float16, device.float16),
                (Construct::Float64, device.float64),
                (Construct::Storage8, device.storage8 && device.uniform8),
                (Construct::Storage16, device.storage16 && device.uniform16),
                (Construct::Subgroup, device.subgroup_vote && device.subgroup_arithmetic && device.subgroup_ballot),
            ];
            lacking
                .extend(offered.iter().filter(|(_, is_offered)| !is_offered).map(|(feature, _)| feature.to_string()));
        }
        lacking
    }

    fn generate(&self, bytes: &mut Unstructured, withheld: Withheld) -> Arc<dyn Case> {
        let avoided: Vec<Features> = withheld.avoided.iter().map(|names| named(names)).collect();
        let features = generators::swarm(bytes, Features::all() - named(withheld.lacking), &avoided);
        let generator = if self.is_unstructured { generators::graph } else { generators::shader };
        Arc::new(Kernel::new(generator(bytes, features)))
    }

    fn parse(&self, text: &str) -> Option<anyhow::Result<Arc<dyn Case>>> {
        let parsed = || -> anyhow::Result<Arc<dyn Case>> {
            let kernel = Kernel::judged(text::parse(text)?, FILE_FUEL);
            Ok(Arc::new(kernel.map_err(|stop| anyhow::anyhow!("the program has no defined result: {stop}"))?))
        };
        text.to_ascii_lowercase().contains(text::MAGIC).then(parsed)
    }
}

/// A kernel, printed and judged.
pub struct Kernel {
    pub program: Program,
    pub shader: Shader,
}

impl Kernel {
    pub fn new(Judged { program, expected }: Judged) -> Kernel {
        Kernel { shader: Shader::print(&program, expected), program }
    }

    /// Judges a checked program. One that runs out of fuel is kept, to be compiled but not compared.
    pub fn judged(program: Program, fuel: u64) -> Result<Kernel, Stop> {
        match interp::judge(&program, fuel) {
            Ok(expected) => Ok(Kernel::new(Judged { program, expected: Some(expected) })),
            Err(Stop::OutOfFuel) => Ok(Kernel::new(Judged { program, expected: None })),
            Err(stop) => Err(stop),
        }
    }
}

impl Case for Kernel {
    fn family(&self) -> &'static dyn Family {
        if self.program.is_unstructured() { &GRAPHS } else { &SHADERS }
    }

    fn text(&self) -> String {
        text::write(&self.program)
    }

    fn emit(&self, format: &str) -> Option<Vec<u8>> {
        match format {
            "spvasm" => spirv::disassemble(&self.shader.module).ok().map(String::into_bytes),
            _ => Some(self.print(format_named(format)?).ok()?.module),
        }
    }

    fn test(&self, route: &Route, lab: &mut Lab) -> Verdict {
        let mut test = |shader: &Shader| shader.test_with(route, &|format| self.print(format).ok(), lab);
        match route.pipeline.input() {
            Format::Spirv => test(&self.shader),
            format => self.print(format).map_or_else(Verdict::Skipped, |shader| test(&shader)),
        }
    }

    fn shrink(&self, failure: &Failure, still_fails: StillFails) -> Arc<dyn Case> {
        let fuel = FUEL.max(2 * self.shader.expected.as_ref().map_or(0, |expected| expected.steps));
        let mut best = Kernel::new(Judged { program: self.program.clone(), expected: self.shader.expected.clone() });
        edit::shrink(self.program.clone(), failure.invocation, &mut |program| {
            let Ok(candidate) = Kernel::judged(program.clone(), fuel) else { return Some(false) };
            let fails = still_fails(&candidate)?;
            if fails {
                best = candidate;
            }
            Some(fails)
        });
        Arc::new(best)
    }

    fn features(&self) -> Vec<String> {
        // The printer adds these where it spells other things, and the compiler sees only what was printed.
        let implied = [Construct::Composite.into(), Construct::Insert.into(), Feature::op(Op::Select, Class::Unsigned)];
        let printed = self.shader.lift(&self.shader.module).ok().map(|lifted| lifted.program);
        let added = printed.as_ref().map_or(Features::NONE, Features::of_program) & implied.into_iter().collect();
        let mut names = (Features::of_program(&self.program) | added).names();
        names.extend(printed.is_some_and(lacks_a_result).then(|| NO_RESULT.into()));
        names
    }

    fn without(&self, feature: &str) -> Option<Arc<dyn Case>> {
        Some(Arc::new(Kernel::new(edit::without(&self.program, Features::named(feature)?.iter().next()?)?)))
    }

    fn cross_check(&self, route: &Route, failure: &Failure, lab: &mut Lab) -> Result<Vec<Condition>, String> {
        cross_check::run(&self.print(route.pipeline.input())?, route, failure, lab)
    }

    fn reproducer(&self, route: &Route, failure: &Failure, lab: &Lab) -> Reproducer {
        reproducer::build(self, route, failure, lab)
    }
}
