//! Decisions drawn from a fuzzer's bytes. Once they run out, every decision takes its first and simplest option.

use arbitrary::Unstructured;

pub(crate) struct Choices<'a, 'b>(pub &'a mut Unstructured<'b>);

impl Choices<'_, '_> {
    pub fn below(&mut self, bound: usize) -> usize {
        // One byte would favour the low values of a large range.
        let drawn = if bound <= 32 {
            self.0.arbitrary::<u8>().map(usize::from)
        } else {
            self.0.arbitrary::<u16>().map(usize::from)
        };
        drawn.unwrap_or(0) % bound.max(1)
    }

    pub fn between(&mut self, low: u32, high: u32) -> u32 {
        low + self.below((high - low + 1) as usize) as u32
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        (255 - u32::from(self.0.arbitrary::<u8>().unwrap_or(0))) * 100 < percent * 256 && percent > 0
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> Option<T> {
        options.get(self.below(options.len())).cloned()
    }

    /// One of the options, each as likely as its weight says. The first must have some.
    pub fn weighted<T: Copy>(&mut self, options: &[(u32, T)]) -> T {
        let mut left = self.below(options.iter().map(|&(weight, _)| weight as usize).sum()) as u32;
        options
            .iter()
            .find(|(weight, _)| left.checked_sub(*weight).map(|rest| left = rest).is_none())
            .unwrap_or(&options[0])
            .1
    }

    /// A source for bulk data, which would use up the bytes that decide a program's shape.
    pub fn bulk(&mut self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.0.arbitrary::<u32>().unwrap_or(0).into())
    }
}

/// `weight` if `condition` holds, else none.
pub(super) fn when(condition: bool, weight: u32) -> u32 {
    if condition { weight } else { 0 }
}
