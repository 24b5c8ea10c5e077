//! Array programs, which run on the engine and on Dr.Jit.

mod verdict;

use super::{Case, Family, Reproducer, Role, StillFails, Withheld};
use crate::oracle::{Failure, Lab, Route, Verdict};
use anyhow::anyhow;
use arbitrary::Unstructured;
use diverge_array::drjit::{self, Checks, Flags};
use diverge_array::{Construct, Feature, Features, judge, text};
use diverge_generators::array::{self as generators, Judged};
use diverge_targets::{Format, Pipeline};
use diverge_triage::Attachment;
use diverge_triage::finding::Condition;
use std::sync::Arc;

pub struct Arrays;

fn named<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Features {
    names.into_iter().filter_map(|name| Feature::named(&name.as_ref().to_ascii_lowercase())).collect()
}

impl Family for Arrays {
    fn name(&self) -> &'static str {
        "array"
    }

    fn suits(&self, pipeline: &Pipeline) -> bool {
        matches!(&pipeline.steps[..], [step] if step.stage.input == Format::Array)
    }

    fn has_feature(&self, name: &str) -> bool {
        !named([name]).is_empty()
    }

    /// A JIT treats operations on lanes alike, and one is needed wherever a value is computed.
    fn role<'a>(&self, feature: &'a str) -> (Role, &'a str) {
        use Construct::*;
        match Feature::named(feature) {
            Some(Feature::Op(_) | Feature::Construct(Signed | Int64 | Float32 | Float64)) => (Role::Context, feature),
            Some(Feature::Construct(Arange | Eval | MakeOpaque)) => (Role::Context, feature),
            Some(Feature::Construct(Forward | Reverse)) => (Role::Data, "derivative"),
            Some(Feature::Construct(LogicalReduce | PrefixSum | Compress | ScatterInc)) => (Role::Specific, feature),
            _ => (Role::Data, feature),
        }
    }

    fn lacking(&self, pipeline: &Pipeline) -> Vec<String> {
        pipeline.lacks().map(Into::into).collect()
    }

    fn generate(&self, bytes: &mut Unstructured, withheld: Withheld) -> Arc<dyn Case> {
        let avoided: Vec<_> = withheld.avoided.iter().map(|&names| named(names)).collect();
        let features = generators::swarm(bytes, Features::all().without(named(withheld.lacking)), &avoided);
        Arc::new(ArrayCase(generators::generate(bytes, features)))
    }

    fn parse(&self, text: &str) -> Option<anyhow::Result<Arc<dyn Case>>> {
        text::is_program(text.as_bytes()).then(|| {
            let program = text::parse(text)?;
            let expected = judge(&program).map_err(|undefined| {
                let kind = program.statements()[undefined.place].kind;
                anyhow!("statement {} (`{kind}`) is undefined: {undefined}", undefined.place + 1)
            })?;
            Ok(Arc::new(ArrayCase(Judged { program, expected })) as _)
        })
    }
}

struct ArrayCase(Judged);

impl ArrayCase {
    fn script(&self, flags: &Flags, failure: Option<&Failure>) -> String {
        let Judged { program, expected } = &self.0;
        let width_of = failure.and_then(|failure| verdict::array_of_wrong_width(expected, failure));
        drjit::script(program, flags, Checks::Asserted { expected, width_of })
    }
}

impl Case for ArrayCase {
    fn family(&self) -> &'static dyn Family {
        &Arrays
    }

    fn text(&self) -> String {
        text::write(&self.0.program)
    }

    fn emit(&self, format: &str) -> Option<Vec<u8>> {
        (format == "drjit").then(|| self.script(&Flags::default(), None).into_bytes())
    }

    fn test(&self, route: &Route, lab: &mut Lab) -> Verdict {
        match Features::of(&self.0.program).within(named(route.pipeline.lacks())).iter().next() {
            Some(feature) => Verdict::Skipped(format!("{} lacks the feature `{feature}`", route.pipeline)),
            None => verdict::test(&self.0, route, lab).unwrap_or_else(|verdict| verdict),
        }
    }

    fn shrink(&self, _: &Failure, still_fails: StillFails) -> Arc<dyn Case> {
        Arc::new(ArrayCase(generators::shrink(&self.0, &mut |smaller| still_fails(&ArrayCase(smaller.clone())))))
    }

    fn features(&self) -> Vec<String> {
        Features::of(&self.0.program).iter().map(|feature| feature.to_string()).collect()
    }

    fn without(&self, feature: &str) -> Option<Arc<dyn Case>> {
        Some(Arc::new(ArrayCase(generators::without(&self.0, Feature::named(feature)?)?)))
    }

    /// Nothing independent can judge an array program.
    fn cross_check(&self, _: &Route, _: &Failure, _: &mut Lab) -> Result<Vec<Condition>, String> {
        Ok(Vec::new())
    }

    fn reproducer(&self, route: &Route, failure: &Failure, _: &Lab) -> Reproducer {
        let (stage, words) = (&route.pipeline.steps[0].stage, &route.flags[0]);
        let (source, output) = match Flags::parse(words).ok().filter(|_| stage.runs_drjit_scripts()) {
            Some(flags) => (Attachment::new("repro.py", self.script(&flags, Some(failure))), ""),
            None => (Attachment::new("repro.program", self.text()), "readings.txt"),
        };
        // A script checks its own results, where another command only writes them.
        let command = stage
            .command_line(words, &source.name, output)
            .filter(|_| output.is_empty() || failure.comparison.is_empty());
        Reproducer { source, commands: command.into_iter().collect(), ..Reproducer::default() }
    }
}
