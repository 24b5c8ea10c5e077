//! The `llvm` device: SPIR-V on the engine's LLVM back end.

use super::Executor;
use super::protocol::Answer;
use crate::{Buffer, DeviceInfo, Dispatch, Fault, Outcome, os};
use diverge_engine::{Error, Level};
use diverge_kernel::spirv::{self, Extent, ReadError};

const LEVEL_VARIABLE: &str = "DIVERGE_LLVM_LEVEL";
/// The time limit ends a run long before this does.
const FUEL: u64 = 1 << 60;

pub(super) struct Llvm(Level);

impl Llvm {
    pub fn start() -> Result<Self, String> {
        match std::env::var(LEVEL_VARIABLE).as_deref() {
            Ok("O0") | Err(_) => Ok(Self(Level::O0)),
            Ok("O1") => Ok(Self(Level::O1)),
            Ok("O2") => Ok(Self(Level::O2)),
            Ok("O3") => Ok(Self(Level::O3)),
            Ok(other) => Err(format!("{LEVEL_VARIABLE} is O0, O1, O2 or O3, and not `{other}`")),
        }
    }

    fn run(&self, dispatch: &Dispatch, buffers: &mut [Buffer]) -> Result<(), Outcome<Answer>> {
        let position = |set, binding| dispatch.buffers.iter().position(|it| (it.set, it.binding) == (set, binding));
        let extent = |set, binding| Extent::Bytes(position(set, binding).map_or(0, |at| buffers[at].bytes.len()));
        let mut lifted = spirv::read(&dispatch.module, &extent).map_err(|error| match error {
            ReadError::Invalid(problem) => fault(Fault::Invalid(problem)),
            ReadError::Unsupported(_) => unsupported(error),
        })?;
        lifted.program.workgroup_count = dispatch.groups;
        let mut bound = Vec::new();
        for layout in &lifted.buffers {
            let at = position(layout.set, layout.binding).ok_or_else(|| unsupported("a buffer that is not given"))?;
            layout.fill(&buffers[at].bytes, &mut lifted.program);
            bound.push((layout, at));
        }
        let results = diverge_engine::execute_shader(&lifted.program, self.0, FUEL).map_err(|error| match error {
            Error::OutOfFuel => fault(Fault::OutOfFuel),
            Error::OutOfBounds => fault(Fault::Undefined("an index is outside its array".into())),
            _ => unsupported(error),
        })?;
        for (layout, at) in bound {
            for (_, leaves) in results.buffers.iter().filter(|(global, _)| *global == layout.global) {
                layout.write(leaves.iter().map(|bits| bits.unwrap_or(0)), &mut buffers[at].bytes);
            }
        }
        Ok(())
    }
}

fn fault(fault: Fault) -> Outcome<Answer> {
    Outcome::Done(Answer::Fault(fault))
}

/// What our own runtime lacks is no defect of a compiler.
fn unsupported(reason: impl ToString) -> Outcome<Answer> {
    Outcome::Unsupported { reason: reason.to_string() }
}

impl Executor for Llvm {
    fn info(&self) -> DeviceInfo {
        let version = concat!("diverge ", env!("CARGO_PKG_VERSION"), " on LLVM 22").into();
        DeviceInfo { version, library: os::loaded_library("libLLVM".as_ref()), ..DeviceInfo::own() }
    }

    fn execute(&mut self, dispatch: &Dispatch) -> Outcome<Answer> {
        let mut buffers = dispatch.buffers.clone();
        self.run(dispatch, &mut buffers).map_or_else(|end| end, |()| Outcome::Done(Answer::contents(buffers)))
    }
}
