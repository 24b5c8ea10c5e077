//! Mesa's translator from SPIR-V to DXIL, as its Vulkan driver for Direct3D 12 calls it.

use crate::Buffer;
use crate::format::spirv_words;
use spirv_to_dxil::{
    RuntimeConfig, RuntimeDataBufferConfig, ShaderModel, ShaderStage, SpirvToDxilError, ValidatorVersion,
};

pub(super) fn shader_model(flags: &[String]) -> Result<ShaderModel, String> {
    match flags.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["--shader-model", "6.2"] => Ok(ShaderModel::ShaderModel6_2),
        ["--shader-model", "6.3"] => Ok(ShaderModel::ShaderModel6_3),
        ["--shader-model", "6.4"] => Ok(ShaderModel::ShaderModel6_4),
        ["--shader-model", "6.5"] => Ok(ShaderModel::ShaderModel6_5),
        ["--shader-model", "6.6"] => Ok(ShaderModel::ShaderModel6_6),
        ["--shader-model", "6.7"] => Ok(ShaderModel::ShaderModel6_7),
        ["--shader-model", "6.8"] => Ok(ShaderModel::ShaderModel6_8),
        _ => Err(format!("the linked Mesa takes --shader-model and 6.2 to 6.8, but not `{}`", flags.join(" "))),
    }
}

pub(super) fn translate(shader_model_max: ShaderModel, input: &[u8]) -> Result<Vec<u8>, String> {
    // Mesa trusts its caller to have a header.
    let is_module = |words: &Vec<u32>| words.len() > 5 && words[0] == rspirv::spirv::MAGIC_NUMBER;
    let words = spirv_words(input).filter(is_module).ok_or("the input is not SPIR-V")?;
    let config = RuntimeConfig {
        runtime_data_cbv: RuntimeDataBufferConfig {
            register_space: 0,
            base_shader_register: Buffer::GROUP_COUNT_BINDING,
        },
        zero_based_compute_workgroup_id: true,
        shader_model_max,
        ..Default::default()
    };
    match spirv_to_dxil::spirv_to_dxil(&words, None, "main", ShaderStage::Compute, ValidatorVersion::None, &config) {
        Ok(container) => Ok(container.to_vec()),
        // The SPIR-V reader prints its complaint, and logs nothing.
        Err(SpirvToDxilError::CompilerError(log)) if log.is_empty() => Err("spirv_to_dxil failed".into()),
        Err(SpirvToDxilError::CompilerError(log)) => Err(log.trim_end().into()),
        Err(error) => Err(error.to_string()),
    }
}
