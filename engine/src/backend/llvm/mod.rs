//! The LLVM back end. It starts from the interpreter's scalar code, makes every register a vector with an element
//! for each lane, and turns control flow into masks. Every memory access is checked.

mod access;
mod arithmetic;
mod emit;
mod launch;
mod math;
mod plan;
mod runtime;
mod shader;
mod simd;

pub(super) use launch::Loaded;
pub use shader::execute_shader;

use crate::error::{Error, Result};
use crate::settings::Level;
use diverge_kernel::interp::code::Code;
use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::execution_engine::JitFunction;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};
use plan::Plan;
use runtime::{RawBuffer, Status};
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Options {
    pub level: Level,
    /// Whether a multiplication and an addition may round once.
    pub contracts: bool,
    /// Whether loops count their steps.
    pub is_fueled: bool,
}

/// Takes the buffers, the fuel that is left and a range of invocations, and gives a [`Status`].
type Entry = unsafe extern "C" fn(*const RawBuffer, *mut u64, u32, u32) -> u32;

struct Host {
    cpu: String,
    features: String,
    /// The 32-bit lanes of one vector register.
    lanes: u32,
}

static HOST: LazyLock<Result<Host, String>> = LazyLock::new(|| {
    Target::initialize_native(&InitializationConfig::default())?;
    let features = TargetMachine::get_host_cpu_features().to_string();
    let has = |feature| features.split(',').any(|listed| listed == feature);
    let widest = [("+avx512f", 16), ("+avx2", 8)].into_iter().find(|(feature, _)| has(*feature));
    let lanes = widest.map_or(4, |(_, lanes)| lanes);
    Ok(Host { cpu: TargetMachine::get_host_cpu_name().to_string(), features, lanes })
});

fn failure(reason: impl ToString) -> Error {
    Error::Backend(format!("LLVM: {}", reason.to_string()))
}

fn host() -> Result<&'static Host> {
    HOST.as_ref().map_err(failure)
}

impl Host {
    fn machine(&self, level: OptimizationLevel) -> Result<TargetMachine> {
        let triple = TargetMachine::get_default_triple();
        let target = Target::from_triple(&triple).map_err(failure)?;
        let (relocation, model) = (RelocMode::Default, CodeModel::JITDefault);
        let machine = target.create_target_machine(&triple, &self.cpu, &self.features, level, relocation, model);
        machine.ok_or_else(|| failure("there is no code generator for this machine"))
    }
}

/// Machine code, and what keeps it alive. The fields are dropped in this order.
struct Native {
    entry: JitFunction<'static, Entry>,
    _context: Box<Context>,
}

impl Native {
    fn new(code: &Code, plan: &Plan, options: Options) -> Result<Native> {
        let (host, owner) = (host()?, Box::new(Context::create()));
        #[expect(unsafe_code)]
        // SAFETY: the box does not move its context, and everything that borrows it is either a local that is
        // declared after it, or `entry`, which is dropped before it.
        let context: &'static Context = unsafe { &*std::ptr::from_ref(&*owner) };
        // The code is vectorized already, so beyond a few cheap passes the optimizer mostly costs time.
        let (passes, level) = match options.level {
            Level::O0 => (None, OptimizationLevel::None),
            Level::O1 => (Some("mem2reg,early-cse,simplifycfg,instsimplify,adce"), OptimizationLevel::Default),
            Level::O2 => (Some("default<O2>"), OptimizationLevel::Default),
            Level::O3 => (Some("default<O3>"), OptimizationLevel::Aggressive),
        };
        let (module, machine) = (context.create_module("kernel"), host.machine(level)?);
        module.set_triple(&machine.get_triple());
        module.set_data_layout(&machine.get_target_data().get_data_layout());
        emit::emit(context, &module, code, plan, options)?;
        for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
            for (key, value) in [("target-cpu", &host.cpu), ("target-features", &host.features)] {
                function.add_attribute(AttributeLoc::Function, context.create_string_attribute(key, value));
            }
        }
        module.verify().map_err(|reason| Error::Internal(reason.to_string()))?;
        if let Some(passes) = passes {
            module.run_passes(passes, &machine, PassBuilderOptions::create()).map_err(failure)?;
        }
        let engine = module.create_jit_execution_engine(level).map_err(failure)?;
        #[expect(unsafe_code)]
        // SAFETY: `emit` gave the function of this name the signature of `Entry`.
        let entry = unsafe { engine.get_function(emit::ENTRY) }.map_err(failure)?;
        Ok(Native { entry, _context: owner })
    }

    fn entry(&self) -> Entry {
        #[expect(unsafe_code)]
        // SAFETY: the pointer is only called by `runtime::call`, whose callers keep `self` borrowed meanwhile.
        unsafe {
            self.entry.as_raw()
        }
    }
}

impl Status {
    fn check(self) -> Result<()> {
        match self {
            Status::Finished => Ok(()),
            Status::OutOfBounds => Err(Error::OutOfBounds),
            Status::OutOfFuel => Err(Error::OutOfFuel),
            Status::Unreachable => Err(Error::Backend("control reaches a block marked unreachable".into())),
        }
    }
}
