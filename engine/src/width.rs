//! Widths that know where they came from.

/// The number of elements of an array, and where that number came from.
///
/// A frozen function replays at other widths. An array made with another's [`extent`](crate::Array::extent)
/// follows that array's width, and one made with a plain number keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Width {
    pub(crate) lanes: usize,
    /// The memory whose length this is, if that may differ in a replay. It is then never 0 or 1.
    pub(crate) origin: Option<crate::memory::MemoryId>,
}

impl Width {
    pub(crate) const ONE: Width = Width { lanes: 1, origin: None };
}

impl From<usize> for Width {
    fn from(lanes: usize) -> Width {
        Width { lanes, origin: None }
    }
}
