//! Frozen functions: traced once, and then replayed as a list of kernel launches.

mod recorder;
mod replay;

pub(crate) use recorder::Recorder;

use crate::array::Array;
use crate::engine::Engine;
use crate::error::Result;
use crate::faults::Fault;
use crate::limits;
use crate::memory::{Buffer, Memory};
use crate::settings::Switch;
use crate::trace::{Tracer, Value};
use diverge_kernel::Scalar;
use replay::Recording;
use std::rc::Rc;

/// Tracing treats widths 0 and 1 apart, and all greater ones alike.
fn class(width: usize) -> usize {
    width.min(2)
}

/// The recordings of one frozen function. [`Engine::freeze`] keeps these together with the function.
#[derive(Default)]
pub struct Recordings {
    /// The one used last is first.
    recordings: Vec<Keyed>,
}

struct Keyed {
    /// The type and class of width of each input.
    signature: Vec<(Scalar, usize)>,
    recording: Recording,
    /// Kept only for [`Fault::FrozenInput`].
    first_inputs: Option<Vec<Rc<Buffer>>>,
}

/// Ends a recording, even after a panic.
struct Recorded<'a>(&'a Tracer);

impl Drop for Recorded<'_> {
    fn drop(&mut self) {
        self.0.recorder.take();
    }
}

impl Engine {
    /// Makes a function that replays the kernels of an earlier call in place of tracing `body` again.
    ///
    /// A replay follows the widths of its inputs. Where tracing depended on more than their types (on two widths
    /// being equal, on a [`width`](Array::width), on values that it read), that is checked, and the function is
    /// traced again if it differs. Arrays that `body` captures must not change between calls, and it must hand
    /// its work back through its results. A call whose inputs or results have gradients is always traced.
    ///
    /// ```
    /// # let engine = diverge_engine::Engine::default();
    /// let mut frozen = engine.freeze(|inputs| Ok(vec![0.0 * &inputs[0], engine.full(1.0f32, 3)?]));
    /// frozen(&[engine.array(&[1.0f32; 3])?])?;
    /// let results = frozen(&[engine.array(&[1.0f32; 5])?])?;
    /// assert_eq!([results[0].width(), results[1].width()], [5, 3]);
    /// assert_eq!(engine.statistics().replays, 1);
    /// # Ok::<(), diverge_engine::Error>(())
    /// ```
    pub fn freeze<F>(&self, mut body: F) -> impl FnMut(&[Array]) -> Result<Vec<Array>> + use<F>
    where
        F: FnMut(&[Array]) -> Result<Vec<Array>>,
    {
        let (engine, mut recordings) = (self.clone(), Recordings::default());
        move |inputs| recordings.call(&engine, inputs, &mut body)
    }
}

impl Recordings {
    /// Calls a frozen function. `body` must be the same function every time.
    pub fn call(
        &mut self,
        engine: &Engine,
        inputs: &[Array],
        body: impl FnOnce(&[Array]) -> Result<Vec<Array>>,
    ) -> Result<Vec<Array>> {
        let (tracer, values) = (engine.tracer(), engine.values(inputs)?);
        let is_nested =
            tracer.recorder.borrow().is_some() || tracer.scope().is_some() || tracer.mask.borrow().is_some();
        if is_nested || !tracer.has(Switch::Freezing) || inputs.iter().any(Array::has_grad) {
            return body(inputs);
        }
        if values.iter().any(|value| value.is_lazy() || tracer.waits(value)) {
            tracer.evaluate(values.iter().copied())?;
        }
        let buffers = values.iter().map(|value| Ok(tracer.stored(value)?.1.buffer)).collect::<Result<Vec<_>>>()?;
        let signature = || buffers.iter().map(|buffer| (buffer.scalar, class(buffer.len)));
        for (position, keyed) in self.recordings.iter().enumerate() {
            if signature().eq(keyed.signature.iter().copied())
                && let Some(outputs) =
                    keyed.recording.replay(tracer, keyed.first_inputs.as_ref().unwrap_or(&buffers))?
            {
                self.recordings[..=position].rotate_right(1);
                tracer.statistics.borrow_mut().replays += 1;
                return Ok(outputs.into_iter().map(|output| engine.wrap(output)).collect());
            }
        }
        let (outputs, recording) = record(engine, &buffers, body)?;
        if let Some(recording) = recording {
            let first_inputs = tracer.has_fault(Fault::FrozenInput).then(|| buffers.clone());
            self.recordings.truncate(limits::RECORDINGS - 1);
            self.recordings.insert(0, Keyed { signature: signature().collect(), recording, first_inputs });
        }
        Ok(outputs)
    }
}

fn record(
    engine: &Engine,
    buffers: &[Rc<Buffer>],
    body: impl FnOnce(&[Array]) -> Result<Vec<Array>>,
) -> Result<(Vec<Array>, Option<Recording>)> {
    let tracer = engine.tracer();
    tracer.evaluate([])?;
    let start = tracer.fresh_id();
    let memories: Vec<Memory> = buffers.iter().map(|buffer| tracer.adopt(buffer.clone())).collect();
    tracer.recorder.replace(Some(Recorder::new(start, &memories)));
    let _recorded = Recorded(tracer);
    let inputs: Vec<Array> = memories.into_iter().map(|memory| engine.wrap(tracer.data_of_own_width(memory))).collect();
    let outputs = body(&inputs)?;
    engine.eval(&outputs)?;
    let recorder =
        tracer.recorder.take().filter(|recorder| recorder.can_replay && !outputs.iter().any(Array::has_grad));
    let values: Vec<Value> = outputs.iter().map(|output| output.value.clone()).collect();
    Ok((outputs, recorder.map(|recorder| recorder.finish(&values, tracer.has_fault(Fault::LiteralWidth)))))
}
