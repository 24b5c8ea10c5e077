//! Compute shaders that diverge did not generate: giving them inputs, and judging them on those.

use crate::families::kernel::{FILE_FUEL, Shader};
use anyhow::{Context, bail, ensure};
use diverge_kernel::interp::{self, Stop};
use diverge_kernel::spirv::{self, Extent, Lifted, ReadError};
use diverge_kernel::{BufferLayout, Leaves, Scalar};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

/// The length of a run-time array for which no input is given.
const MADE_UP_ELEMENTS: u32 = 1024;
const MADE_UP_ATTEMPTS: u64 = 12;

/// The contents of an `--inputs` file. Whatever it leaves out is made up.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inputs {
    workgroups: Option<[u32; 3]>,
    /// Each buffer's scalars in order, by `BINDING` or `SET.BINDING`.
    #[serde(default)]
    buffers: BTreeMap<String, Vec<serde_json::Number>>,
}

impl Inputs {
    pub fn load(path: &Path) -> anyhow::Result<Inputs> {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(|| format!("cannot read {path:?}"))
    }

    fn given(&self, set: u32, binding: u32) -> Option<(&String, &Vec<serde_json::Number>)> {
        self.buffers
            .iter()
            .find(|(name, _)| **name == format!("{set}.{binding}") || (set == 0 && **name == binding.to_string()))
    }

    /// The names of the buffers that are given but that the shader does not use.
    pub fn unused(&self, shader: &Shader) -> Vec<&str> {
        let used: Vec<_> =
            shader.buffers.iter().filter_map(|buffer| self.given(buffer.layout.set, buffer.layout.binding)).collect();
        self.buffers.keys().filter(|name| used.iter().all(|(used, _)| used != name)).map(String::as_str).collect()
    }
}

/// Reads a module, sizing each run-time array to hold the values given for it.
fn lift(module: &[u8], inputs: &Inputs) -> Result<Lifted, ReadError> {
    let [one, two] = [1, 2].map(|count| spirv::read(module, &|_, _| Extent::Elements(count)));
    let (one, two) = (one?.buffers, two?.buffers);
    spirv::read(module, &|set, binding| {
        let leaves = |layouts: &[BufferLayout]| {
            layouts
                .iter()
                .find(|layout| (layout.set, layout.binding) == (set, binding))
                .map_or(0, |layout| layout.leaves.len())
        };
        let per_element = (leaves(&two) - leaves(&one)).max(1);
        let given =
            inputs.given(set, binding).map(|(_, values)| 1 + values.len().saturating_sub(leaves(&one)) / per_element);
        Extent::Elements(given.map_or(MADE_UP_ELEMENTS, |count| count as u32))
    })
}

fn given_values(layout: &BufferLayout, name: &str, values: &[serde_json::Number]) -> anyhow::Result<Leaves> {
    ensure!(
        values.len() == layout.leaves.len(),
        "buffer {name} is given {} values, but takes {}",
        values.len(),
        layout.leaves.len()
    );
    let parse = |(index, ((_, scalar), value)): (usize, (&(u32, Scalar), &serde_json::Number))| {
        scalar
            .parse_value(&value.to_string())
            .with_context(|| format!("value {index} of buffer {name}, {value}, is not a {scalar}"))
    };
    layout.leaves.iter().zip(values).enumerate().map(parse).collect()
}

/// Small positive numbers, which most shaders can divide by and index with. Later attempts use fewer of them.
fn made_up_values(layout: &BufferLayout, attempt: u64) -> Leaves {
    let mut random = fastrand::Rng::with_seed(attempt << 32 | u64::from(layout.set) << 16 | u64::from(layout.binding));
    let largest = [7, 3, 1][attempt as usize % 3];
    let number = |scalar: Scalar, random: &mut fastrand::Rng| match scalar.is_float() {
        true => f64::from(random.u8(1..=4 * largest)) / 4.0,
        false => f64::from(random.u8(u8::from(attempt.is_multiple_of(2))..=largest)),
    };
    layout.leaves.iter().map(|&(_, scalar)| scalar.encode(number(scalar, &mut random))).collect()
}

/// Judges a SPIR-V compute shader on `inputs`, making up those that are missing so that its results are defined.
///
/// The error holds a [`ReadError`] if the module cannot be read, and a [`Stop`] if it has no defined result.
/// Made-up inputs depend only on a buffer's binding and type.
pub fn judge(module: &[u8], inputs: &Inputs) -> anyhow::Result<Shader> {
    let Lifted { mut program, buffers } = lift(module, inputs)?;
    program.workgroup_count = inputs.workgroups.unwrap_or([1; 3]);
    let invocations = program
        .workgroup_count
        .iter()
        .chain(&program.workgroup_size)
        .fold(1u64, |all, &side| all.saturating_mul(side.into()));
    if !(1..=diverge_kernel::limits::INVOCATIONS).contains(&invocations) {
        bail!(
            "`workgroups` gives {invocations} invocations, and a dispatch has 1 to {}",
            diverge_kernel::limits::INVOCATIONS
        );
    }
    let makes_some_up = buffers.iter().any(|layout| inputs.given(layout.set, layout.binding).is_none());
    let mut first_stop = None;
    for attempt in 0..if makes_some_up { MADE_UP_ATTEMPTS } else { 1 } {
        for layout in &buffers {
            program.globals[layout.global.0].data = Some(match inputs.given(layout.set, layout.binding) {
                Some((name, values)) => given_values(layout, name, values)?,
                None => made_up_values(layout, attempt),
            });
        }
        match interp::judge(&program, FILE_FUEL) {
            Ok(expected) => return Ok(Shader::new(module.to_vec(), &program, buffers, Some(expected))),
            Err(Stop::OutOfFuel) => return Ok(Shader::new(module.to_vec(), &program, buffers, None)),
            Err(stop) => first_stop = first_stop.or(Some(stop)),
        }
    }
    let inputs = if makes_some_up { "any inputs that were made up for it" } else { "these inputs" };
    Err(first_stop.context("no attempt was made")?).context(format!("the shader has no defined result on {inputs}"))
}
