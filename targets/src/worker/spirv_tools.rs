//! The optimizer and the validator of SPIRV-Tools, through their C interface. Both print what their programs print.
#![allow(unsafe_code, reason = "a C library")]

use super::Loaded;
use crate::Outcome;
use crate::format::{spirv_bytes, spirv_words};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

type Handle = *mut c_void;
type Consumer = extern "C" fn(level: c_int, source: *const c_char, position: *const Position, message: *const c_char);

#[repr(C)]
struct Binary {
    code: *const u32,
    word_count: usize,
}

#[repr(C)]
struct Position {
    line: usize,
    column: usize,
    index: usize,
}

#[repr(C)]
struct Diagnostic {
    position: Position,
    error: *const c_char,
}

functions!(Optimizer {
    spvParseTargetEnv: fn(*const c_char, *mut c_int) -> bool,
    spvOptimizerCreate: fn(c_int) -> Handle,
    spvOptimizerDestroy: fn(Handle),
    spvOptimizerSetMessageConsumer: fn(Handle, Consumer),
    spvOptimizerRegisterPassFromFlag: fn(Handle, *const c_char) -> bool,
    spvOptimizerRun: fn(Handle, *const u32, usize, *mut *mut Binary, Handle) -> c_int,
    spvOptimizerOptionsCreate: fn() -> Handle,
    spvOptimizerOptionsDestroy: fn(Handle),
    spvBinaryDestroy: fn(*mut Binary),
});

functions!(Validator {
    spvParseTargetEnv: fn(*const c_char, *mut c_int) -> bool,
    spvContextCreate: fn(c_int) -> Handle,
    spvContextDestroy: fn(Handle),
    spvValidatorOptionsCreate: fn() -> Handle,
    spvValidatorOptionsDestroy: fn(Handle),
    spvValidatorOptionsSetFriendlyNames: fn(Handle, bool),
    spvValidateWithOptions: fn(Handle, Handle, *const Binary, *mut *mut Diagnostic) -> c_int,
    spvDiagnosticDestroy: fn(*mut Diagnostic),
});

fn environment(parse: unsafe extern "C" fn(*const c_char, *mut c_int) -> bool, name: &str) -> Option<c_int> {
    let (name, mut environment) = (CString::new(name).ok()?, 0);
    // SAFETY: the name is terminated, and both pointers outlive the call.
    unsafe { parse(name.as_ptr(), &mut environment) }.then_some(environment)
}

extern "C" fn print_message(level: c_int, _source: *const c_char, position: *const Position, message: *const c_char) {
    const WARNING: c_int = 3;
    if level <= WARNING && !message.is_null() {
        // SAFETY: the library passes a terminated message, and a position or null.
        let (position, message) = unsafe { (position.as_ref(), CStr::from_ptr(message).to_string_lossy()) };
        let severity = if level == WARNING { "warning" } else { "error" };
        eprintln!("{severity}: line {}: {message}", position.map_or(0, |position| position.index));
    }
}

impl Loaded for Optimizer {
    /// `None` for what only the program handles, such as a flag that is not a pass.
    fn compile(&self, flags: &[String], input: &[u8]) -> Option<Outcome<Vec<u8>>> {
        let words = spirv_words(input).filter(|words| !words.is_empty())?;
        let flags = flags.iter().map(|flag| CString::new(flag.as_str()).ok()).collect::<Option<Vec<_>>>()?;
        let environment = environment(self.spvParseTargetEnv, "spv1.6")?;
        // SAFETY: each handle is used between its creation and its one destruction, every pointer outlives its call,
        // and the output is read only when the library has set it.
        unsafe {
            let optimizer = (self.spvOptimizerCreate)(environment);
            (self.spvOptimizerSetMessageConsumer)(optimizer, print_message);
            let registered = flags.iter().all(|flag| (self.spvOptimizerRegisterPassFromFlag)(optimizer, flag.as_ptr()));
            let outcome = registered.then(|| {
                let options = (self.spvOptimizerOptionsCreate)();
                let mut output = null_mut();
                let status = (self.spvOptimizerRun)(optimizer, words.as_ptr(), words.len(), &mut output, options);
                (self.spvOptimizerOptionsDestroy)(options);
                let Some(binary) = output.as_ref().filter(|_| status == 0) else { return Outcome::rejected("") };
                let bytes = spirv_bytes(std::slice::from_raw_parts(binary.code, binary.word_count));
                (self.spvBinaryDestroy)(output);
                Outcome::Done(bytes)
            });
            (self.spvOptimizerDestroy)(optimizer);
            outcome
        }
    }
}

/// The program's switches, and what follows `spvValidatorOptionsSet` in the function that does the same.
const VALIDATOR_SWITCHES: [(&str, &str); 10] = [
    ("--allow-localsizeid", "AllowLocalSizeId"),
    ("--allow-vulkan-32-bit-bitwise", "AllowVulkan32BitBitwise"),
    ("--before-hlsl-legalization", "BeforeHlslLegalization"),
    ("--relax-block-layout", "RelaxBlockLayout"),
    ("--relax-logical-pointer", "RelaxLogicalPointer"),
    ("--relax-struct-store", "RelaxStoreStruct"),
    ("--scalar-block-layout", "ScalarBlockLayout"),
    ("--skip-block-layout", "SkipBlockLayout"),
    ("--uniform-buffer-standard-layout", "UniformBufferStandardLayout"),
    ("--workgroup-scalar-block-layout", "WorkgroupScalarBlockLayout"),
];

impl Validator {
    fn switch(&self, flag: &str) -> Option<unsafe extern "C" fn(Handle, bool)> {
        let (_, name) = VALIDATOR_SWITCHES.iter().find(|(switch, _)| *switch == flag)?;
        // SAFETY: every function of that table has this type.
        unsafe { self.library.get(format!("spvValidatorOptionsSet{name}").as_bytes()).ok().map(|function| *function) }
    }
}

impl Loaded for Validator {
    /// `None` for what only the program handles, such as a flag that is not in the table.
    fn compile(&self, flags: &[String], input: &[u8]) -> Option<Outcome<Vec<u8>>> {
        let words = spirv_words(input).filter(|words| !words.is_empty())?;
        let (mut environment, mut switches) = (None, Vec::new());
        let mut flags = flags.iter();
        while let Some(flag) = flags.next() {
            match flag.as_str() {
                "--target-env" => environment = self::environment(self.spvParseTargetEnv, flags.next()?),
                flag => switches.push(self.switch(flag)?),
            }
        }
        let binary = Binary { code: words.as_ptr(), word_count: words.len() };
        // SAFETY: each handle is used between its creation and its one destruction, every pointer outlives its call,
        // and the diagnostic is read only when the library has set it.
        unsafe {
            let context = (self.spvContextCreate)(environment?);
            let options = (self.spvValidatorOptionsCreate)();
            switches.iter().for_each(|switch| switch(options, true));
            // Naming every id is slow, and only a message needs it.
            (self.spvValidatorOptionsSetFriendlyNames)(options, false);
            let status = (self.spvValidateWithOptions)(context, options, &binary, null_mut());
            let mut diagnostic = null_mut();
            if status != 0 {
                (self.spvValidatorOptionsSetFriendlyNames)(options, true);
                (self.spvValidateWithOptions)(context, options, &binary, &mut diagnostic);
            }
            if let Some(diagnostic) = diagnostic.as_ref() {
                print_message(0, std::ptr::null(), &diagnostic.position, diagnostic.error);
            }
            (self.spvDiagnosticDestroy)(diagnostic);
            (self.spvValidatorOptionsDestroy)(options);
            (self.spvContextDestroy)(context);
            Some(if status == 0 { Outcome::Done(Vec::new()) } else { Outcome::rejected("") })
        }
    }
}
