//! Whether two findings with different buckets are one defect.
//!
//! A compiler words one defect in many ways, and stages that share code share its defects. Minimized programs
//! tell such findings from others better than messages do.

use crate::families::{self, Role};
use crate::suspect::Suspect;
use diverge_triage::{Finding, Kind};
use std::collections::BTreeSet;

/// Memory that was corrupted in one place is found to be so in functions near it.
const TELLING_FRAMES: usize = 3;

/// What a minimized program needs, without what only carries values, and with like features under one name.
#[derive(PartialEq, Eq)]
struct Theme(BTreeSet<(Role, String)>);

impl Theme {
    fn of(finding: &Finding) -> Option<Theme> {
        let family = families::named(Suspect::family_of(finding).filter(|_| finding.minimized)?).ok()?;
        let roles = finding.features.iter().map(|feature| family.role(feature));
        Some(Theme(roles.filter(|(role, _)| *role != Role::Context).map(|(role, name)| (role, name.into())).collect()))
    }

    fn has(&self, wanted: Role) -> bool {
        self.0.iter().any(|(role, _)| *role == wanted)
    }
}

/// A signal, or a check of the IR after a pass, shows only that something went wrong. An assertion says what.
fn names_no_cause(crash: &Finding) -> bool {
    crash.message.contains("(SIG") || crash.pass.as_ref().is_some_and(|pass| Suspect::key_of(crash).ends_with(pass))
}

/// The one high bit in which a wrong integer differs. Small numbers differ in one bit by chance.
fn flipped_bit(finding: &Finding) -> Option<u32> {
    let value = finding.comparison.iter().find(|value| value.differs)?;
    let difference = value.expected.parse::<i128>().ok()? ^ value.actual.parse::<i128>().ok()?;
    (difference.count_ones() == 1 && difference > 0xff).then(|| difference.ilog2())
}

pub(super) fn are_one_defect(a: &Finding, b: &Finding) -> bool {
    let components = Suspect::components_of(a);
    if a.stage != b.stage && !Suspect::components_of(b).iter().any(|component| components.contains(component)) {
        return false;
    }
    let (has_one_kind, has_one_key) = (a.kind == b.kind, Suspect::key_of(a) == Suspect::key_of(b));
    let is_keyed = !matches!(a.kind, Kind::WrongResult | Kind::Hang) && !Suspect::key_of(a).is_empty();
    if has_one_kind && has_one_key && is_keyed {
        return true;
    }
    let (Some(of_a), Some(of_b)) = (Theme::of(a), Theme::of(b)) else { return false };
    let has_one_theme = of_a == of_b;
    if has_one_theme && of_a.has(Role::Specific) && (a.pass == b.pass || !has_one_kind) {
        return true;
    }
    if !has_one_kind || a.pass != b.pass {
        return false;
    }
    let (near_a, near_b) = (Suspect::neighbours_of(a), Suspect::neighbours_of(b));
    let are_neighbours = near_a.contains(&b.bucket) || near_b.contains(&a.bucket);
    match a.kind {
        Kind::Crash if !names_no_cause(a) || !names_no_cause(b) => false,
        Kind::Crash => {
            let shares_a_frame = a
                .frames
                .iter()
                .take(TELLING_FRAMES)
                .any(|frame| b.frames.iter().take(TELLING_FRAMES).any(|other| other == frame));
            are_neighbours || (has_one_theme && (a.pass.is_some() || shares_a_frame))
        }
        Kind::WrongResult if flipped_bit(a).is_some() && flipped_bit(a) == flipped_bit(b) => true,
        Kind::WrongResult => has_one_theme && has_one_key && of_a.has(Role::Data),
        // A validator complains of whatever uses a broken value, and without that user, of the same next thing.
        Kind::InvalidOutput | Kind::Rejected => {
            are_neighbours
                || near_a.iter().any(|bucket| near_b.contains(bucket))
                || (has_one_theme && of_a.has(Role::Data))
        }
        Kind::Hang => false,
    }
}

/// Of the findings of one defect, the first in this order is its report.
pub(super) fn rank(finding: &Finding) -> impl Ord + use<> {
    (finding.kind, !finding.minimized, finding.features.len())
}
