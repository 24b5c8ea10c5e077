//! A pipeline with every choice made.

use anyhow::{Context, ensure};
use diverge_targets::{Catalog, Pipeline};

/// A pipeline and the words for each of its steps, which a level may draw at random and bisection may cut down.
#[derive(Clone, Debug)]
pub struct Route {
    pub pipeline: Pipeline,
    pub flags: Vec<Vec<String>>,
}

impl Route {
    pub fn new(pipeline: &Pipeline, seed: u64) -> Route {
        let flags = (seed..).zip(&pipeline.steps).map(|(seed, step)| step.flags(seed));
        Route { flags: flags.collect(), pipeline: pipeline.clone() }
    }

    /// A route from stored names and words. It refuses any word that the named levels could not have given.
    pub fn restore(catalog: &Catalog, pipeline: &str, flags: Vec<Vec<String>>) -> anyhow::Result<Route> {
        let pipeline = catalog.select(&[pipeline.into()])?.into_iter().next().context("the pipeline is empty")?;
        ensure!(
            flags.len() == pipeline.steps.len(),
            "`{pipeline}` has {} steps, not {}",
            pipeline.steps.len(),
            flags.len()
        );
        let mut route = Route::new(&pipeline, 0);
        for ((step, stored), own) in pipeline.steps.iter().zip(flags).zip(&mut route.flags) {
            // Only pass lists vary. Any other level's words come from today's configuration.
            if step.stage.passes(own).is_some() {
                let foreign = stored.iter().find(|word| !step.offers(word));
                ensure!(foreign.is_none(), "`{step}` has no pass {:?}", foreign.map_or("", String::as_str));
                *own = stored;
            }
        }
        Ok(route)
    }

    /// The words of the step at `position` as single passes, if its stage has such a thing.
    pub fn passes(&self, position: usize) -> Option<Vec<String>> {
        self.pipeline.steps.get(position)?.stage.passes(&self.flags[position])
    }

    pub fn with_flags(&self, position: usize, flags: Vec<String>) -> Route {
        let mut route = self.clone();
        route.flags[position] = flags;
        route
    }
}
