//! glslang through its C interface, in the steps of its program. The built-in symbols are then parsed only once.
#![allow(unsafe_code, reason = "a C library")]

use super::Loaded;
use crate::Outcome;
use crate::format::spirv_bytes;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null;

type Handle = *mut c_void;

/// The release whose structures are declared here. Minor releases have put new fields between old ones.
const RELEASE: [c_int; 2] = [16, 6];

const COMPUTE: c_int = 5;
const SPIRV_AND_VULKAN_RULES: c_int = 1 << 3 | 1 << 4;
const READ_HLSL: c_int = 1 << 6;
const HLSL_16_BIT_TYPES: c_int = 1 << 11;

#[repr(C)]
struct Version {
    numbers: [c_int; 3],
    flavor: *const c_char,
}

#[repr(C)]
struct Input {
    language: c_int,
    stage: c_int,
    client: c_int,
    client_version: c_int,
    target_language: c_int,
    target_language_version: c_int,
    code: *const c_char,
    default_version: c_int,
    default_profile: c_int,
    force_default_version_and_profile: c_int,
    forward_compatible: c_int,
    messages: c_int,
    resource: *const c_void,
    include_callbacks_and_context: [*const c_void; 4],
}

#[repr(C)]
#[derive(Default)]
struct SpirvOptions {
    debug_info_and_disable_optimizer: [bool; 3],
    optimize_size: bool,
    other_switches: [bool; 7],
    metadata: [usize; 3],
}

functions!(Functions {
    glslang_get_version: fn(*mut Version),
    glslang_initialize_process: fn() -> c_int,
    glslang_shader_create: fn(*const Input) -> Handle,
    glslang_shader_delete: fn(Handle),
    glslang_shader_set_entry_point: fn(Handle, *const c_char),
    glslang_shader_set_preprocessed_code: fn(Handle, *const c_char),
    glslang_shader_parse: fn(Handle, *const Input) -> c_int,
    glslang_shader_get_info_log: fn(Handle) -> *const c_char,
    glslang_program_create: fn() -> Handle,
    glslang_program_delete: fn(Handle),
    glslang_program_add_shader: fn(Handle, Handle),
    glslang_program_link: fn(Handle, c_int) -> c_int,
    glslang_program_map_io: fn(Handle) -> c_int,
    glslang_program_get_info_log: fn(Handle) -> *const c_char,
    glslang_program_SPIRV_generate_with_options: fn(Handle, c_int, *mut SpirvOptions),
    glslang_program_SPIRV_get_size: fn(Handle) -> usize,
    glslang_program_SPIRV_get_ptr: fn(Handle) -> *const u32,
});

functions!(ResourceLimits {
    glslang_default_resource: fn() -> *const c_void,
});

pub(super) struct Glslang {
    functions: Functions,
    limits: ResourceLimits,
}

#[derive(Default)]
struct Settings {
    messages: c_int,
    entry_point: Option<CString>,
    optimize_size: bool,
}

impl Settings {
    /// `None` for a flag that only the program handles.
    fn parse(flags: &[String]) -> Option<Self> {
        let mut settings = Self::default();
        let mut flags = flags.iter().map(String::as_str);
        while let Some(flag) = flags.next() {
            match flag {
                "--quiet" => {}
                "--target-env" if flags.next()? == "vulkan1.1" => settings.messages |= SPIRV_AND_VULKAN_RULES,
                "-S" if flags.next()? == "comp" => {}
                "-D" => settings.messages |= READ_HLSL,
                "--hlsl-enable-16bit-types" => settings.messages |= HLSL_16_BIT_TYPES,
                "-e" => settings.entry_point = Some(CString::new(flags.next()?).ok()?),
                "-Os" => settings.optimize_size = true,
                _ => return None,
            }
        }
        (settings.messages & SPIRV_AND_VULKAN_RULES != 0).then_some(settings)
    }
}

impl Glslang {
    pub fn start(library: &Path) -> Result<Self, String> {
        let functions = Functions::load(library)?;
        let limits = ResourceLimits::load(&library.with_file_name("libglslang-default-resource-limits.so"))?;
        let mut version = Version { numbers: [0; 3], flavor: null() };
        // SAFETY: the pointer outlives the call, and initializing has no preconditions.
        unsafe {
            (functions.glslang_get_version)(&mut version);
            (functions.glslang_initialize_process)();
        }
        if version.numbers[..2] != RELEASE {
            return Err(format!("the C interface of glslang {:?} is not known", version.numbers));
        }
        Ok(Self { functions, limits })
    }
}

impl Loaded for Glslang {
    fn compile(&self, flags: &[String], source: &[u8]) -> Option<Outcome<Vec<u8>>> {
        let Settings { messages, entry_point, optimize_size } = Settings::parse(flags)?;
        let code = CString::new(source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source)).ok()?;
        let glslang = &self.functions;
        // SAFETY: each handle is used between its creation and its one deletion, the program's before the shader's.
        // Every pointer outlives the handles, logs are terminated, and the words are read only once generated.
        unsafe {
            let input = Input {
                language: if messages & READ_HLSL == 0 { 1 } else { 2 },
                stage: COMPUTE,
                // Vulkan 1.1 and SPIR-V 1.3.
                client: 1,
                client_version: 1 << 22 | 1 << 12,
                target_language: 1,
                target_language_version: 1 << 16 | 3 << 8,
                code: code.as_ptr(),
                default_version: 100,
                default_profile: 1,
                force_default_version_and_profile: 0,
                forward_compatible: 0,
                messages,
                resource: (self.limits.glslang_default_resource)(),
                include_callbacks_and_context: [null(); 4],
            };
            let shader = (glslang.glslang_shader_create)(&input);
            entry_point.iter().for_each(|name| (glslang.glslang_shader_set_entry_point)(shader, name.as_ptr()));
            // Parsing preprocesses too. A pass of its own, which the program does not make, would rewrite the text.
            (glslang.glslang_shader_set_preprocessed_code)(shader, code.as_ptr());
            let parsed = (glslang.glslang_shader_parse)(shader, &input) != 0;
            let program = (glslang.glslang_program_create)();
            (glslang.glslang_program_add_shader)(program, shader);
            let linked = parsed
                && (glslang.glslang_program_link)(program, messages) != 0
                && (glslang.glslang_program_map_io)(program) != 0;
            let outcome = if linked {
                let mut options = SpirvOptions { optimize_size, ..Default::default() };
                (glslang.glslang_program_SPIRV_generate_with_options)(program, COMPUTE, &mut options);
                let length = (glslang.glslang_program_SPIRV_get_size)(program);
                let words = (glslang.glslang_program_SPIRV_get_ptr)(program);
                Outcome::Done(if length == 0 {
                    Vec::new()
                } else {
                    spirv_bytes(std::slice::from_raw_parts(words, length))
                })
            } else {
                let logs =
                    [(glslang.glslang_shader_get_info_log)(shader), (glslang.glslang_program_get_info_log)(program)];
                Outcome::rejected(logs.map(|log| CStr::from_ptr(log).to_string_lossy()).concat())
            };
            (glslang.glslang_program_delete)(program);
            (glslang.glslang_shader_delete)(shader);
            Some(outcome)
        }
    }
}
