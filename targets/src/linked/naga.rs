//! naga from SPIR-V to SPIR-V, in the steps that wgpu takes for a SPIR-V shader on Vulkan.

use naga::back::{pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ModuleInfo, ShaderStages, SubgroupOperationSet, ValidationFlags, Validator};
use std::error::Error;

/// Turns off the guards that wgpu lets a trusted shader do without. naga's own program has no such flag.
pub(super) const TRUSTED: &str = "--trusted";

/// What a level's flags ask for. They are spelled as naga's program spells them.
pub(super) struct Settings {
    bounds: BoundsCheckPolicy,
    compact: bool,
    trusted: bool,
}

impl Settings {
    pub fn parse(flags: &[String]) -> Result<Self, String> {
        const BOUNDS: &str = "--index-bounds-check-policy";
        let mut settings = Self { bounds: BoundsCheckPolicy::Unchecked, compact: false, trusted: false };
        let mut flags = flags.iter();
        while let Some(flag) = flags.next() {
            match flag.as_str() {
                "--compact" => settings.compact = true,
                TRUSTED => settings.trusted = true,
                BOUNDS => {
                    settings.bounds = match flags.next().map(|policy| policy.to_lowercase()).as_deref() {
                        Some("restrict") => BoundsCheckPolicy::Restrict,
                        Some("readzeroskipwrite") => BoundsCheckPolicy::ReadZeroSkipWrite,
                        Some("unchecked") => BoundsCheckPolicy::Unchecked,
                        _ => return Err(format!("{BOUNDS} takes Restrict, ReadZeroSkipWrite or Unchecked")),
                    }
                }
                _ => return Err(format!("the linked naga takes {BOUNDS}, --compact and {TRUSTED}, but not `{flag}`")),
            }
        }
        Ok(settings)
    }

    fn writer_options(&self) -> spv::Options<'static> {
        let bounds = self.bounds;
        spv::Options {
            lang_version: (1, 3),
            // The default flags depend on naga's build profile. These are those of its program in a release build.
            flags: spv::WriterFlags::LABEL_VARYINGS | spv::WriterFlags::CLAMP_FRAG_DEPTH,
            bounds_check_policies: BoundsCheckPolicies {
                index: bounds,
                buffer: bounds,
                image_load: bounds,
                ..Default::default()
            },
            force_loop_bounding: !self.trusted,
            emit_int_div_checks: !self.trusted,
            zero_initialize_workgroup_memory: match self.trusted {
                true => spv::ZeroInitializeWorkgroupMemoryMode::None,
                false => spv::ZeroInitializeWorkgroupMemoryMode::Polyfill,
            },
            // With no binding map, this keeps every binding as it is.
            fake_missing_bindings: true,
            ..Default::default()
        }
    }
}

pub(super) fn translate(settings: &Settings, input: &[u8]) -> Result<Vec<u32>, String> {
    let options = naga::front::spv::Options { adjust_coordinate_space: false, ..Default::default() };
    let mut module = naga::front::spv::parse_u8_slice(input, &options).map_err(describe)?;
    let mut info = validate(&module)?;
    if settings.compact {
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        info = validate(&module)?;
    }
    let main = module.entry_points.iter().find(|entry| entry.name == "main");
    let entry = main.map(|entry| (entry.stage, entry.name.as_str()));
    let (module, info) =
        pipeline_constants::process_overrides(&module, &info, entry, &Default::default()).map_err(describe)?;
    let pipeline = entry.map(|(shader_stage, name)| spv::PipelineOptions { shader_stage, entry_point: name.into() });
    spv::write_vec(&module, &info, &settings.writer_options(), pipeline.as_ref()).map_err(describe)
}

fn validate(module: &naga::Module) -> Result<ModuleInfo, String> {
    Validator::new(ValidationFlags::all(), spv::supported_capabilities())
        .subgroup_stages(ShaderStages::all())
        .subgroup_operations(SubgroupOperationSet::all())
        .validate(module)
        .map_err(describe)
}

/// The error and its causes on one line. The outermost says little more than "a function is invalid".
fn describe(error: impl Error) -> String {
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
