//! Compares what a run left in the buffers with what is permitted, field by field.

use super::shader::{Buffer, Contents, Shader};
use crate::oracle::{Culprit, Failure, Verdict};
use diverge_kernel::interp::{Expected, Permitted};
use diverge_kernel::{Scalar, Type};
use diverge_triage::Kind;
use diverge_triage::finding::ComparedValue;

/// A failure lists every value if there are no more than this, and else this many of those that differ.
const MOST_LISTED: usize = 64;

pub(super) const UNDEFINED: &str = "undefined";

struct Field<'a> {
    buffer: &'a Buffer,
    leaf: usize,
    permitted: Permitted,
    actual: Option<u64>,
}

impl Field<'_> {
    fn scalar(&self) -> Scalar {
        self.buffer.layout.leaves[self.leaf].1
    }

    fn differs(&self) -> bool {
        !self.permitted.admits(self.scalar(), self.actual)
    }

    fn row(&self, invocations: u32) -> ComparedValue {
        let Buffer { layout, ty, .. } = self.buffer;
        let set = if layout.set == 0 { String::new() } else { format!("set{}.", layout.set) };
        let has_one_each = invocations > 1 && matches!(ty, Type::Array(_, length) if *length == invocations);
        ComparedValue {
            place: format!("{set}binding{}{}", layout.binding, ty.leaf_path(self.leaf)),
            lane: has_one_each.then(|| (self.leaf / ty.member_start(1)) as u32),
            expected: self.permitted.show(self.scalar()),
            actual: self.actual.map_or(UNDEFINED.into(), |bits| self.scalar().show(bits)),
            differs: self.differs(),
        }
    }
}

fn fields<'a>(shader: &'a Shader, expected: &'a Expected, contents: &'a [Contents]) -> impl Iterator<Item = Field<'a>> {
    shader.buffers.iter().zip(contents).flat_map(|(buffer, contents)| {
        let permitted = expected.buffers.iter().find(|(global, _)| *global == buffer.layout.global);
        let permitted = permitted.map_or(&[][..], |(_, leaves)| leaves);
        permitted.iter().zip(buffer.layout.read(&contents.bytes)).enumerate().map(
            move |(leaf, (&permitted, actual))| {
                let is_defined = !contents.undefined.contains(&buffer.layout.leaves[leaf].0);
                Field { buffer, leaf, permitted, actual: actual.filter(|_| is_defined) }
            },
        )
    })
}

pub(super) fn verdict(
    shader: &Shader,
    expected: &Expected,
    contents: &[Contents],
    culprit: Culprit,
    lists_all: bool,
) -> Verdict {
    let all = || fields(shader, expected, contents);
    let row = |field: Field| field.row(shader.invocations);
    let Some(first) = all().find(Field::differs).map(row) else {
        return Verdict::Agreed(if lists_all { all().map(row).collect() } else { Vec::new() });
    };
    let comparison = match lists_all || all().count() <= MOST_LISTED {
        true => all().map(row).collect(),
        false => all().filter(Field::differs).take(MOST_LISTED).map(row).collect(),
    };
    let message = format!("{} is {}, but should be {}", first.place, first.actual, first.expected);
    let is_only_undefined = all().filter(Field::differs).all(|field| field.actual.is_none());
    let invocation = first.lane.unwrap_or(0);
    Failure { comparison, is_only_undefined, invocation, ..culprit.failure(Kind::WrongResult, message) }.into()
}
