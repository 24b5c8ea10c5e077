//! naga from SPIR-V or WGSL to SPIR-V, HLSL or GLSL, in the steps that wgpu takes.

use crate::format::spirv_bytes;
use crate::{Buffer, Format};
use naga::back::{glsl, hlsl, pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ShaderStages, SubgroupOperationSet, ValidationFlags, Validator};
use naga::{Binding, BuiltIn, Module, ShaderStage, TypeInner};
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

    fn policies(&self) -> BoundsCheckPolicies {
        BoundsCheckPolicies { index: self.bounds, buffer: self.bounds, image_load: self.bounds, ..Default::default() }
    }

    fn write_spirv(&self, module: &Module, info: &ModuleInfo, entry: Entry) -> Result<Vec<u8>, String> {
        let options = spv::Options {
            lang_version: (1, 3),
            // The default flags depend on naga's build profile. These are those of its program in a release build.
            flags: spv::WriterFlags::LABEL_VARYINGS | spv::WriterFlags::CLAMP_FRAG_DEPTH,
            bounds_check_policies: self.policies(),
            force_loop_bounding: !self.trusted,
            emit_int_div_checks: !self.trusted,
            zero_initialize_workgroup_memory: match self.trusted {
                true => spv::ZeroInitializeWorkgroupMemoryMode::None,
                false => spv::ZeroInitializeWorkgroupMemoryMode::Polyfill,
            },
            // With no binding map, this keeps every binding as it is.
            fake_missing_bindings: true,
            ..Default::default()
        };
        let pipeline =
            entry.map(|(shader_stage, name)| spv::PipelineOptions { shader_stage, entry_point: name.into() });
        spv::write_vec(module, info, &options, pipeline.as_ref()).map(|words| spirv_bytes(&words)).map_err(describe)
    }

    fn write_hlsl(&self, module: &Module, info: &ModuleInfo, entry: Entry) -> Result<Vec<u8>, String> {
        let group_count = hlsl::BindTarget { register: Buffer::GROUP_COUNT_BINDING, ..Default::default() };
        let options = hlsl::Options {
            shader_model: hlsl::ShaderModel::V6_2,
            special_constants_binding: reads_group_count(module).then_some(group_count),
            zero_initialize_workgroup_memory: !self.trusted,
            restrict_indexing: !self.trusted,
            force_loop_bounding: !self.trusted,
            ..Default::default()
        };
        let entry_point = entry.map(|(stage, name)| (stage, name.into()));
        let pipeline = hlsl::PipelineOptions { entry_point, ..Default::default() };
        let mut text = String::new();
        hlsl::Writer::new(&mut text, &options, &pipeline).write(module, info, None).map_err(describe)?;
        Ok(text.into_bytes())
    }

    fn write_glsl(&self, module: &Module, info: &ModuleInfo, entry: Entry) -> Result<Vec<u8>, String> {
        let (shader_stage, name) = entry.ok_or("there is no entry point called `main`")?;
        let mut binding_map = glsl::BindingMap::new();
        for binding in module.global_variables.iter().filter_map(|(_, global)| global.binding) {
            let slot = u8::try_from(binding.binding).ok().filter(|_| binding.group == 0);
            binding_map.insert(binding, slot.ok_or("a binding past 255 or outside group 0 is unsupported in GLSL")?);
        }
        let options = glsl::Options {
            version: glsl::Version::Desktop(450),
            binding_map,
            zero_initialize_workgroup_memory: !self.trusted,
            ..Default::default()
        };
        let pipeline = glsl::PipelineOptions { shader_stage, entry_point: name.into(), multiview: None };
        let mut text = String::new();
        let writer = glsl::Writer::new(&mut text, module, info, &options, &pipeline, self.policies());
        writer.and_then(|mut writer| writer.write()).map_err(describe)?;
        Ok(text.into_bytes())
    }
}

type Entry = Option<(ShaderStage, &'static str)>;

pub(super) fn translate(settings: &Settings, from: Format, to: Format, input: &[u8]) -> Result<Vec<u8>, String> {
    let (capabilities, write): (_, fn(_, &_, &_, _) -> _) = match to {
        Format::Hlsl => (hlsl::supported_capabilities(), Settings::write_hlsl),
        Format::Glsl => (glsl::supported_capabilities(), Settings::write_glsl),
        _ => (spv::supported_capabilities(), Settings::write_spirv),
    };
    let mut module = parse(from, input)?;
    let mut info = validate(&module, capabilities)?;
    if settings.compact {
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        info = validate(&module, capabilities)?;
    }
    let entry = module.entry_points.iter().find(|entry| entry.name == "main").map(|entry| (entry.stage, "main"));
    let (module, info) =
        pipeline_constants::process_overrides(&module, &info, entry, &Default::default()).map_err(describe)?;
    write(settings, &module, &info, entry)
}

fn parse(format: Format, input: &[u8]) -> Result<Module, String> {
    if format == Format::Wgsl {
        let source = str::from_utf8(input).map_err(describe)?;
        let source = source.trim_start_matches('\u{feff}');
        let with_excerpt = |error: naga::front::wgsl::ParseError| error.emit_to_string_with_path(source, "in.wgsl");
        let parsed = naga::front::wgsl::parse_str(source).map_err(with_excerpt);
        return parsed.map_err(|text| text.trim_start_matches("error: ").trim_end().into());
    }
    let options = naga::front::spv::Options { adjust_coordinate_space: false, ..Default::default() };
    naga::front::spv::parse_u8_slice(input, &options).map_err(describe)
}

fn validate(module: &Module, capabilities: Capabilities) -> Result<ModuleInfo, String> {
    Validator::new(ValidationFlags::all(), capabilities)
        .subgroup_stages(ShaderStages::all())
        .subgroup_operations(SubgroupOperationSet::all())
        .validate(module)
        .map_err(describe)
}

fn reads_group_count(module: &Module) -> bool {
    let is_count = |binding: &Option<Binding>| *binding == Some(Binding::BuiltIn(BuiltIn::NumWorkGroups));
    module.entry_points.iter().flat_map(|entry| &entry.function.arguments).any(|argument| {
        match &module.types[argument.ty].inner {
            TypeInner::Struct { members, .. } => members.iter().any(|member| is_count(&member.binding)),
            _ => is_count(&argument.binding),
        }
    })
}

/// The error and its causes on one line. The outermost says little more than "a function is invalid".
fn describe(error: impl Error) -> String {
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
