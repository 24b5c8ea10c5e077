//! Runs any program of the kernel IR, as a device for shaders.

use super::access::{FRAME, SHARED};
use super::plan::Plan;
use super::runtime::Lent;
use super::{Native, Options, host};
use crate::error::{Error, Result};
use crate::memory::Pool;
use crate::settings::Level;
use diverge_kernel::interp::code::Code;
use diverge_kernel::interp::{Bound, Results};
use diverge_kernel::{Program, Scalar, Space};
use std::rc::Rc;

/// Compiles a program with LLVM and runs it on one thread, to the same end as [`diverge_kernel::interp::execute`].
///
/// The program is one that passes [`diverge_kernel::check`] or comes from the SPIR-V reader. Where the interpreter
/// has an undefined value, this has some number. `fuel` counts the instructions of each loop that is repeated.
pub fn execute_shader(program: &Program, level: Level, fuel: u64) -> Result<Results<Option<u64>>> {
    let code = Code::single_assignment(program, false)?;
    let (size, count) = (program.workgroup_size, program.workgroup_count);
    let invocations: u32 = size.iter().product();
    let lanes = if code.has_barriers { invocations.next_power_of_two().max(4) } else { host()?.lanes };
    if lanes > 64 {
        return Err(Error::Unsupported("a workgroup with barriers and more than 64 invocations"));
    }
    let plan = Plan::new(&code, lanes, false);
    let native = Native::new(&code, &plan, Options { level, contracts: level != Level::O0, is_fueled: true })?;

    let pool = Rc::<Pool>::default();
    let buffers = [
        pool.allocate(Scalar::U64, code.cell_count, Some(0))?,
        pool.allocate(Scalar::U64, code.slot_count * lanes as usize, Some(0))?,
    ];
    let (mut shared, mut frame) = (buffers[0].bytes_mut()?, buffers[1].bytes_mut()?);
    for (global, &start) in
        program.globals.iter().zip(&code.globals).filter(|(global, _)| !global.space.is_per_invocation())
    {
        let cells = &mut shared.as_chunks_mut().0[start as usize..];
        cells.iter_mut().zip(global.data.iter().flatten()).for_each(|(cell, bits)| *cell = bits.to_le_bytes());
    }
    let mut left = fuel;
    for workgroup in 0..count.iter().product() {
        for first in (0..invocations).step_by(lanes as usize) {
            for &(slot, builtin, axis) in &code.builtins {
                let register = &mut frame.as_chunks_mut().0[(2 * slot.index * lanes) as usize..][..lanes as usize];
                for (local, field) in (first..).zip(register) {
                    *field = builtin.value(axis, local, workgroup, size, count).to_le_bytes();
                }
            }
            let mut lent = Lent::default();
            for (position, bytes) in [(SHARED, &mut *shared), (FRAME, &mut *frame)] {
                let misaligned = || Error::Internal("a shader's memory is misaligned".into());
                lent.lend(position as usize, Bound::Writable(bytes), false).ok_or_else(misaligned)?;
            }
            lent.call(native.entry(), &mut left, 0..lanes.min(invocations - first)).check()?;
        }
    }
    let storage = program.buffers().filter(|(_, global)| global.space == Space::Storage);
    let buffers = storage.map(|(id, global)| {
        let cells = &shared.as_chunks().0[code.globals[id.0] as usize..][..global.ty.leaf_count()];
        (id, cells.iter().map(|&cell| Some(u64::from_le_bytes(cell))).collect())
    });
    Ok(Results { buffers: buffers.collect(), steps: fuel - left })
}
