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
        let roles: Vec<_> = finding.features.iter().map(|feature| family.role(feature)).collect();
        Some(Theme(match roles.iter().find(|(role, _)| *role == Role::Decisive) {
            Some(&(_, name)) => [(Role::Specific, name.into())].into(),
            None => roles
                .iter()
                .filter(|(role, _)| *role != Role::Context)
                .map(|&(role, name)| (role, name.into()))
                .collect(),
        }))
    }

    /// Whether the other needs this one's features, and no further operation or spelling.
    fn is_within(&self, other: &Theme) -> bool {
        self.0.is_subset(&other.0) && other.0.difference(&self.0).all(|(role, _)| *role != Role::Specific)
    }

    fn has(&self, wanted: Role) -> bool {
        self.0.iter().any(|(role, _)| *role == wanted)
    }
}

/// A signal, or a check of the IR after a pass, shows only that something went wrong. An assertion says what.
fn names_no_cause(crash: &Finding) -> bool {
    crash.message.contains("(SIG") || crash.pass.as_ref().is_some_and(|pass| Suspect::key_of(crash).ends_with(pass))
}

fn share_a_frame(a: &Finding, b: &Finding) -> bool {
    a.frames.iter().take(TELLING_FRAMES).any(|frame| b.frames.iter().take(TELLING_FRAMES).any(|other| other == frame))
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
    if has_one_kind && a.kind == Kind::Crash && !(names_no_cause(a) && names_no_cause(b)) {
        return false;
    }
    let (Some(of_a), Some(of_b)) = (Theme::of(a), Theme::of(b)) else { return false };
    let has_one_theme = of_a == of_b;
    let is_like_enough =
        if has_one_kind { a.pass == b.pass && (of_a.is_within(&of_b) || of_b.is_within(&of_a)) } else { has_one_theme };
    if of_a.has(Role::Specific) && is_like_enough {
        return true;
    }
    let (near_a, near_b) = (Suspect::neighbours_of(a), Suspect::neighbours_of(b));
    let are_neighbours = near_a.contains(&b.bucket) || near_b.contains(&a.bucket);
    let has_same_data = has_one_theme && of_a.has(Role::Data);
    match a.kind {
        _ if !has_one_kind => false,
        Kind::Crash => {
            are_neighbours || (has_one_theme && a.pass == b.pass && (a.pass.is_some() || share_a_frame(a, b)))
        }
        _ if a.pass != b.pass => false,
        Kind::WrongResult => {
            has_one_key && (has_same_data || flipped_bit(a).is_some_and(|bit| flipped_bit(b) == Some(bit)))
        }
        // A validator complains of whatever uses a broken value, and without that user, of the same next thing.
        Kind::InvalidOutput | Kind::Rejected => {
            let is_used_in = |broken: &Theme, user: &Theme| broken.has(Role::Specific) && broken.0.is_subset(&user.0);
            are_neighbours
                || has_same_data
                || is_used_in(&of_a, &of_b)
                || is_used_in(&of_b, &of_a)
                || near_a.iter().any(|bucket| near_b.contains(bucket))
        }
        Kind::Hang => false,
    }
}

/// Of the findings of one defect, the first in this order is its report.
pub(super) fn rank(finding: &Finding) -> impl Ord + use<> {
    (finding.kind, !finding.minimized, finding.reproduction.is_some(), finding.features.len())
}

#[cfg(test)]
mod tests {
    use super::are_one_defect;
    use diverge_triage::{Finding, Kind};

    fn finding(kind: Kind, key: &str, features: &str) -> Finding {
        let oracle = [("kind", "shader"), ("key", key)].map(|(name, value)| (name.into(), value.into())).into();
        let (message, features) = (key.into(), features.split(' ').map(Into::into).collect());
        Finding {
            bucket: key.into(),
            kind,
            stage: "a".into(),
            minimized: true,
            message,
            features,
            oracle,
            ..Finding::default()
        }
    }

    fn with(mut finding: Finding, name: &str, list: &str) -> Finding {
        finding.oracle.insert(name.into(), serde_json::json!([list]).to_string());
        finding
    }

    #[test]
    fn one_operation_at_several_widths_is_one_defect_and_another_operation_is_not() {
        let wrong = |features| finding(Kind::WrongResult, "", features);
        let narrow = wrong("signed int8 abs.signed convert.signed");
        assert!(are_one_defect(&narrow, &wrong("signed int64 storage64 abs.signed")));
        assert!(!are_one_defect(&narrow, &wrong("signed int8 sign.signed convert.signed")));
        assert!(!are_one_defect(&narrow, &wrong("signed int8 abs.signed div.signed")));
    }

    #[test]
    fn two_assertions_are_two_defects_though_their_programs_are_alike() {
        let crash = |key| Finding { pass: Some("inline".into()), ..finding(Kind::Crash, key, "uniform div.signed") };
        assert!(!are_one_defect(&with(crash("no callee"), "neighbours", "too deep"), &crash("too deep")));
        assert!(are_one_defect(&crash("fault (SIGSEGV)"), &crash("fault (SIGBUS)")));
    }

    #[test]
    fn complaints_about_control_flow_are_joined_only_by_a_program_between_them() {
        let invalid = |key| finding(Kind::InvalidOutput, key, "branch loop");
        assert!(!are_one_defect(&invalid("no merge"), &invalid("a pointer phi")));
        assert!(are_one_defect(&invalid("no merge"), &with(invalid("bad exit"), "neighbours", "no merge")));
    }

    #[test]
    fn a_complaint_about_what_uses_a_broken_operation_is_that_operations() {
        let broken = finding(Kind::Rejected, "a store is mistyped", "matrix outer.float");
        assert!(are_one_defect(&broken, &finding(Kind::Rejected, "bad clamp", "matrix outer.float clamp.float")));
        assert!(!are_one_defect(&broken, &finding(Kind::Rejected, "bad clamp", "matrix clamp.float")));
    }

    #[test]
    fn one_message_is_one_defect_only_in_stages_that_share_code() {
        let (a, b) = (finding(Kind::Rejected, "no", "loop"), finding(Kind::Rejected, "no", "switch"));
        let b = Finding { stage: "b".into(), ..b };
        assert!(!are_one_defect(&with(a.clone(), "components", "parser"), &with(b.clone(), "components", "writer")));
        assert!(are_one_defect(&with(a, "components", "parser"), &with(b, "components", "parser")));
    }
}
