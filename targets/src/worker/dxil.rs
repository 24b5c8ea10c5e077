//! The `dxil-interp` device.

use super::Executor;
use super::protocol::Answer;
use crate::device::ZERO_JUNK;
use crate::{Buffer, DeviceInfo, Dispatch, Fault, Outcome};
use diverge_dxil::{Error, FUEL, JUNK};

pub(super) struct Interpreter;

fn bind(buffer: &mut Buffer) -> diverge_dxil::Buffer<'_> {
    diverge_dxil::Buffer { space: buffer.set, register: buffer.binding, bytes: &mut buffer.bytes }
}

impl Executor for Interpreter {
    fn info(&self) -> DeviceInfo {
        DeviceInfo::own()
    }

    fn execute(&mut self, dispatch: &Dispatch) -> Outcome<Answer> {
        let mut buffers = dispatch.buffers.clone();
        let mut bound: Vec<_> = buffers.iter_mut().map(bind).collect();
        let junk = if std::env::var_os(ZERO_JUNK).is_some() { 0 } else { JUNK };
        Outcome::Done(match diverge_dxil::execute(&dispatch.module, dispatch.groups, &mut bound, FUEL, junk) {
            Ok(()) => Answer::contents(buffers),
            Err(Error::Invalid(problem)) => Answer::Fault(Fault::Invalid(problem)),
            Err(Error::OutOfFuel) => Answer::Fault(Fault::OutOfFuel),
            Err(Error::Undefined(problem)) => Answer::Fault(Fault::Undefined(problem)),
            Err(lacking @ Error::Unsupported(_)) => return Outcome::Unsupported { reason: lacking.to_string() },
        })
    }
}
