//! Loops, conditionals and calls whose path differs from lane to lane.
//!
//! Each is either recorded into the kernel, with its bodies traced once on placeholders, or evaluated: every body
//! runs on real arrays under a mask. Inside a recorded one, all are recorded.

mod evaluated;
mod recorded;

use crate::array::Array;
use crate::engine::Engine;
use crate::error::{Error, Result, expect_count, expect_type};
use crate::settings::Switch;
use diverge_kernel::Scalar;

/// The bodies of a conditional or a call: takes the number of one, and its arguments.
type Bodies<'a> = &'a mut dyn FnMut(usize, &[Array]) -> Result<Vec<Array>>;
type Condition<'a> = &'a mut dyn FnMut(&[Array]) -> Result<Array>;

impl Engine {
    fn records(&self, switch: Switch) -> bool {
        self.tracer().has(switch) || self.tracer().scope().is_some()
    }

    /// In each lane, replaces `state` by what `body` gives for as long as `condition` holds.
    ///
    /// The closures may use arrays from outside, and `body` may scatter to them. Every result has the common width
    /// of the state and of what the closures combine it with.
    ///
    /// ```
    /// # let engine = diverge_engine::Engine::default();
    /// let start = [engine.array(&[1u32, 6, 27])?, engine.literal(0u32)];
    /// let end = engine.while_loop(
    ///     &start,
    ///     |state| Ok(state[0].ne(1)),
    ///     |state| {
    ///         let n = &state[0];
    ///         Ok(vec![(n & 1).eq(0).select(n / 2, n * 3 + 1), &state[1] + 1])
    ///     },
    /// )?;
    /// assert_eq!(end[1].to_vec::<u32>()?, [0, 8, 111]);
    /// # Ok::<(), diverge_engine::Error>(())
    /// ```
    pub fn while_loop(
        &self,
        state: &[Array],
        mut condition: impl FnMut(&[Array]) -> Result<Array>,
        mut body: impl FnMut(&[Array]) -> Result<Vec<Array>>,
    ) -> Result<Vec<Array>> {
        self.values(state)?;
        let condition = &mut |state: &[Array]| {
            let holds = condition(state)?;
            expect_type("a loop's condition", Scalar::Bool, self.value(&holds)?.scalar)?;
            Ok(holds)
        };
        let body = &mut |_, state: &[Array]| self.like(state, body(state)?, "the state that a loop's body gives");
        if self.records(Switch::RecordedLoops) {
            self.record_loop(state, condition, body)
        } else {
            self.evaluate_loop(state, condition, body)
        }
    }

    /// In each lane, gives the results of `body(true, args)` or of `body(false, args)`, as `condition` says.
    /// Gathers and scatters in a branch happen only in its own lanes.
    pub fn if_else(
        &self,
        condition: &Array,
        args: &[Array],
        mut body: impl FnMut(bool, &[Array]) -> Result<Vec<Array>>,
    ) -> Result<Vec<Array>> {
        expect_type("a condition", Scalar::Bool, self.value(condition)?.scalar)?;
        let selector = Array::apply(diverge_kernel::Op::Not, &[condition])?.cast(Scalar::U32)?;
        self.branch(Switch::RecordedConditionals, &selector, None, 2, args, &mut |arm, args| body(arm == 0, args))
    }

    /// In each lane, calls the one of `count` functions that `index` names: `body(index, args)`. Lanes where `mask`
    /// is false or the index is too large call nothing and give zeros.
    ///
    /// ```
    /// # let engine = diverge_engine::Engine::default();
    /// let (index, x) = (engine.array(&[1u32, 0, 9])?, engine.array(&[5, 6, 7])?);
    /// let results = engine.switch(&index, None, 2, &[x], |callee, args| {
    ///     Ok(vec![if callee == 0 { -&args[0] } else { &args[0] * 2 }])
    /// })?;
    /// assert_eq!(results[0].to_vec::<i32>()?, [10, -6, 0]);
    /// # Ok::<(), diverge_engine::Error>(())
    /// ```
    pub fn switch(
        &self,
        index: &Array,
        mask: Option<&Array>,
        count: usize,
        args: &[Array],
        mut body: impl FnMut(usize, &[Array]) -> Result<Vec<Array>>,
    ) -> Result<Vec<Array>> {
        if !matches!(self.value(index)?.scalar, Scalar::U32 | Scalar::I32) {
            return Err(Error::Type { what: "a call's index", expected: "u32 or i32", found: index.scalar() });
        }
        if count == 0 {
            return Err(Error::Unsupported("a call with no functions to choose from"));
        }
        self.branch(Switch::RecordedCalls, &index.cast(Scalar::U32)?, mask, count, args, &mut body)
    }

    fn branch(
        &self,
        switch: Switch,
        selector: &Array,
        mask: Option<&Array>,
        count: usize,
        args: &[Array],
        bodies: Bodies,
    ) -> Result<Vec<Array>> {
        self.values(args)?;
        let active = self.tracer().active(mask.map(|mask| self.value(mask)).transpose()?)?;
        let mut first: Option<Vec<Array>> = None;
        let bodies = &mut |arm, args: &[Array]| {
            let results = bodies(arm, args)?;
            self.like(first.get_or_insert_with(|| results.clone()), results, "the results of a branch")
        };
        if self.records(switch) {
            self.record_switch(&selector.value, active, count, args, bodies, switch == Switch::RecordedCalls)
        } else {
            self.evaluate_switch(selector, active, count, args, bodies)
        }
    }

    /// Checks that a body gave usable arrays of the expected types.
    fn like(&self, expected: &[Array], found: Vec<Array>, what: &'static str) -> Result<Vec<Array>> {
        expect_count(what, expected.len(), found.len())?;
        for (expected, found) in expected.iter().zip(&found) {
            expect_type(what, expected.scalar(), self.value(found)?.scalar)?;
        }
        Ok(found)
    }
}
