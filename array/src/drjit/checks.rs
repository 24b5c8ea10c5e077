//! Assertions that hold exactly where [`Expected::compare`](crate::Expected::compare) finds nothing.

use super::expressions::number;
use crate::ExpectedArray;
use diverge_kernel::interp::Permitted;

fn has_width(array: &ExpectedArray) -> String {
    let (var, width) = (array.var, array.lanes.len());
    if array.may_be_uniform { format!("len({var}) in (1, {width})") } else { format!("len({var}) == {width}") }
}

pub(super) fn width(array: &ExpectedArray) -> String {
    format!("assert {}, len({})", has_width(array), array.var)
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

pub(super) fn values(array: &ExpectedArray) -> String {
    let var = array.var;
    let middle = |lane: &Permitted| match *lane {
        Permitted::Bits(bits) => number(var.scalar, bits),
        Permitted::Float { value, .. } => format!("{value:?}"),
        Permitted::Anything => "None".into(),
    };
    let tolerance = |lane: &Permitted| if let Permitted::Float { tolerance, .. } = *lane { tolerance } else { 0.0 };
    let middles = list(array.lanes.iter().map(middle));
    let lanes = match array.may_be_uniform {
        true => format!("(list({var}) * {0})[:{0}]", array.lanes.len()),
        false => format!("list({var})"),
    };
    let condition = if let Some(counters) = &array.counters {
        // Lanes of one counter may come in any order, and masked lanes hold anything.
        let drawn = |lane: &usize| array.lanes[*lane] != Permitted::Anything;
        let pairs = |value: &dyn Fn(usize) -> String| {
            list((0..counters.len()).filter(drawn).map(|lane| format!("({}, {})", counters[lane], value(lane))))
        };
        let (actual, expected) = (pairs(&|lane| format!("{var}[{lane}]")), pairs(&|lane| middle(&array.lanes[lane])));
        format!("{} and sorted({actual}) == sorted({expected})", has_width(array))
    } else if array.lanes.iter().any(|lane| tolerance(lane) > 0.0) {
        let tolerances = list(array.lanes.iter().map(|lane| format!("{:e}", tolerance(lane))));
        format!("{} and all(abs(a - b) <= e for a, b, e in zip({lanes}, {middles}, {tolerances}))", has_width(array))
    } else if array.may_be_uniform {
        format!("{} and {lanes} == {middles}", has_width(array))
    } else {
        format!("{lanes} == {middles}")
    };
    format!("assert {condition}, {var}")
}
