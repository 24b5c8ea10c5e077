//! Whether two findings with different buckets are one defect.
//!
//! A compiler words one defect in many ways, and stages that share code share its defects. Minimized programs
//! tell such findings from others better than messages do.

use crate::families::{self, Role};
use crate::oracle::Status;
use crate::suspect::{Suspect, needs_poison};
use diverge_triage::{Finding, Kind};
use std::collections::BTreeSet;

/// Memory that was corrupted in one place is found to be so in functions near it.
const TELLING_FRAMES: usize = 3;

/// What the C library says of memory that was overwritten earlier.
const DAMAGE: [&str; 5] = ["stack smashing", "corrupt", "free()", "alloc()", "double free"];

/// What a minimized program needs, without what only carries values, and with like features under one name.
#[derive(Default)]
struct Theme {
    operations: BTreeSet<String>,
    data: BTreeSet<String>,
    control: BTreeSet<String>,
}

impl Theme {
    fn of(finding: &Finding) -> Option<Theme> {
        let family = families::named(Suspect::family_of(finding).filter(|_| finding.minimized)?).ok()?;
        let mut theme = Theme::default();
        for (role, name) in finding.features.iter().map(|feature| family.role(feature)) {
            let group = match role {
                Role::Ambient | Role::Context => continue,
                Role::Control => &mut theme.control,
                Role::Data => &mut theme.data,
                Role::Specific => &mut theme.operations,
                Role::Decisive => return Some(Theme { operations: [name.into()].into(), ..Theme::default() }),
            };
            group.insert(name.into());
        }
        Some(theme)
    }

    /// Whether this needs some operation, and the other needs all that it does. Control flow is left aside.
    fn is_within(&self, other: &Theme) -> bool {
        !self.operations.is_empty() && self.operations.is_subset(&other.operations) && self.data.is_subset(&other.data)
    }
}

/// Whether nothing but the pass says where a crash was.
fn is_known_by_pass(crash: &Finding) -> bool {
    crash.pass.as_ref().is_some_and(|pass| Suspect::key_of(crash).ends_with(pass))
}

fn is_memory_fault(crash: &Finding) -> bool {
    crash.message.contains("(SIG") || DAMAGE.iter().any(|words| crash.message.contains(words))
}

/// A memory fault, or a check of the IR after a pass, shows only that something went wrong. An assertion says what.
fn states_a_cause(finding: &Finding) -> bool {
    finding.kind == Kind::Crash && !is_memory_fault(finding) && !is_known_by_pass(finding)
}

/// The pass that bisection left just before the one that fails.
fn preparing_pass(crash: &Finding) -> Option<&String> {
    let place = crash.flags.iter().rposition(|flag| Some(flag) == crash.pass.as_ref())?;
    crash.flags[..place].last()
}

/// A pass that leaves something stale trips whichever comes next, each in a function of its own.
fn trip_over_one_pass(a: &Finding, b: &Finding) -> bool {
    a.message == b.message && preparing_pass(a).is_some() && preparing_pass(a) == preparing_pass(b)
}

/// A crash that shows only now and then is where damaged memory happened to be read, which says little of its cause.
fn is_echo_of(echo: &Finding, source: &Finding) -> bool {
    let depends_on_memory = source.reproduction.is_some() || needs_poison(&source.conditions);
    [echo.kind, source.kind] == [Kind::Crash; 2] && echo.reproduction.is_some() && depends_on_memory
}

fn share_a_frame(a: &Finding, b: &Finding) -> bool {
    a.frames.iter().take(TELLING_FRAMES).any(|frame| b.frames.iter().take(TELLING_FRAMES).any(|other| other == frame))
}

/// The one high bit of their 32-bit words in which a wrong integer differs. Small numbers differ in one bit by chance.
fn flipped_bit(finding: &Finding) -> Option<u32> {
    let value = finding.comparison.iter().find(|value| value.differs)?;
    let difference = value.expected.parse::<i128>().ok()? ^ value.actual.parse::<i128>().ok()?;
    let bits = difference as u32 | (difference >> 32) as u32;
    (bits.count_ones() == 1 && bits > 0xff).then(|| bits.ilog2())
}

/// A complaint that names the one operation which its program needs: without that name, and the other features.
fn complaint_about_any_operation(finding: &Finding, theme: &Theme) -> Option<(String, Vec<String>)> {
    let [operation] = Vec::from_iter(&theme.operations)[..] else { return None };
    let (key, name) = (Suspect::key_of(finding).to_lowercase(), operation.split('.').next()?.replace('-', ""));
    let others = finding.features.iter().filter(|feature| *feature != operation).cloned().collect();
    key.contains(&name).then(|| (key.replace(&name, ""), others))
}

fn fails_alike_on(finding: &Finding, stage: &str) -> bool {
    let change = format!("run it on {stage}");
    finding.conditions.iter().any(|condition| condition.change == change && condition.outcome == Status::Failing)
}

pub(super) fn are_one_defect(a: &Finding, b: &Finding) -> bool {
    let components = Suspect::components_of(a);
    if a.stage != b.stage && !Suspect::components_of(b).iter().any(|component| components.contains(component)) {
        return false;
    }
    // Nothing in a wrong value says that it comes from the code which two stages share.
    let has_witness = a.stage == b.stage || fails_alike_on(a, &b.stage) || fails_alike_on(b, &a.stage);
    if (a.kind == Kind::WrongResult || b.kind == Kind::WrongResult) && !has_witness {
        return false;
    }
    let (has_one_kind, has_one_key) = (a.kind == b.kind, Suspect::key_of(a) == Suspect::key_of(b));
    let is_keyed = !matches!(a.kind, Kind::WrongResult | Kind::Hang) && !Suspect::key_of(a).is_empty();
    if has_one_kind && has_one_key && is_keyed {
        return true;
    }
    if a.stage == b.stage && (is_echo_of(a, b) || is_echo_of(b, a)) {
        return true;
    }
    if states_a_cause(a) && states_a_cause(b) {
        return trip_over_one_pass(a, b);
    }
    let (near_a, near_b) = (Suspect::neighbours_of(a), Suspect::neighbours_of(b));
    let are_neighbours = near_a.contains(&b.bucket) || near_b.contains(&a.bucket);
    let (has_one_pass, are_faults) = (a.pass == b.pass, is_memory_fault(a) && is_memory_fault(b));
    if are_faults && has_one_pass && (is_known_by_pass(a) || is_known_by_pass(b)) {
        return true;
    }
    let (Some(of_a), Some(of_b)) = (Theme::of(a), Theme::of(b)) else { return are_faults && are_neighbours };
    let has_like_needs = (&of_a.operations, &of_a.data) == (&of_b.operations, &of_b.data);
    // Whatever uses a broken operation can fail in a way of its own.
    let shares_an_operation = of_a.is_within(&of_b) || of_b.is_within(&of_a);
    let is_same_place = has_one_kind && has_one_pass || a.stage == b.stage && (has_one_pass || has_like_needs);
    if shares_an_operation && is_same_place {
        return true;
    }
    let has_same_data = has_like_needs && !of_a.data.is_empty();
    match a.kind {
        // Bad code is noticed, or goes on to a fault or a wrong result, by the chance of what surrounds it.
        _ if !has_one_kind => {
            let is_mute = |one: &Finding| one.kind == Kind::WrongResult || is_memory_fault(one);
            let has_one_theme = has_same_data && of_a.control == of_b.control;
            has_one_theme && a.stage == b.stage && has_one_pass && (is_mute(a) || is_mute(b))
        }
        _ if states_a_cause(a) || states_a_cause(b) => false,
        Kind::Crash => {
            // Taking the control flow out of a program often leaves one that hits a commoner defect.
            let has_like_flow = of_a.control.is_empty() == of_b.control.is_empty();
            let has_one_theme = has_like_needs && of_a.control == of_b.control;
            are_neighbours && has_like_flow
                || has_one_theme && has_one_pass && (a.pass.is_some() || share_a_frame(a, b))
        }
        _ if !has_one_pass => false,
        Kind::WrongResult => {
            has_one_key && flipped_bit(a) == flipped_bit(b) && (has_same_data || flipped_bit(a).is_some())
        }
        // A validator complains of whatever uses a broken value, and without that user, of the same next thing.
        Kind::InvalidOutput | Kind::Rejected => {
            let [general_a, general_b] =
                [(a, &of_a), (b, &of_b)].map(|(one, its)| complaint_about_any_operation(one, its));
            let has_one_complaint = general_a.is_some() && general_a == general_b;
            are_neighbours || has_same_data || has_one_complaint || near_a.iter().any(|bucket| near_b.contains(bucket))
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
    use diverge_triage::finding::{Condition, Outcome, Reproduction};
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
        // The division only uses what `abs` got wrong.
        assert!(are_one_defect(&narrow, &wrong("signed int8 abs.signed div.signed")));
    }

    #[test]
    fn two_assertions_are_two_defects_though_their_programs_are_alike() {
        let crash = |key| Finding { pass: Some("inline".into()), ..finding(Kind::Crash, key, "uniform div.signed") };
        assert!(!are_one_defect(&with(crash("no callee"), "neighbours", "too deep"), &crash("too deep")));
        assert!(are_one_defect(&crash("fault (SIGSEGV)"), &crash("fault (SIGBUS)")));
    }

    #[test]
    fn one_exception_after_one_pass_is_one_defect_wherever_it_is_thrown() {
        let thrown = |earlier: &str, pass: &str| Finding {
            message: "out of range".into(),
            flags: vec![earlier.into(), pass.into()],
            pass: Some(pass.into()),
            ..finding(Kind::Crash, pass, "branch loop")
        };
        assert!(are_one_defect(&thrown("renumber", "peel"), &thrown("renumber", "unswitch")));
        assert!(!are_one_defect(&thrown("renumber", "peel"), &thrown("inline", "unswitch")));
    }

    #[test]
    fn a_crash_that_comes_and_goes_belongs_to_a_use_of_freed_memory_and_to_no_other_crash() {
        let reproduction = Some(Reproduction { failures: 1, attempts: 40 });
        let echo = Finding { reproduction, ..finding(Kind::Crash, "bad index", "struct switch") };
        let mut steady = finding(Kind::Crash, "(SIGSEGV)", "struct branch");
        assert!(!are_one_defect(&echo, &steady));
        steady.conditions.push(Condition { change: "run it without poisoning the heap".into(), outcome: Outcome::Fixed });
        assert!(are_one_defect(&echo, &steady));
    }

    #[test]
    fn a_complaint_explains_a_wrong_result_with_its_needs_and_no_other_complaint() {
        let refusal = finding(Kind::Rejected, "no such lane", "vector bool-vector");
        assert!(are_one_defect(&refusal, &finding(Kind::WrongResult, "", "vector bool-vector select.int")));
        assert!(!are_one_defect(&refusal, &finding(Kind::WrongResult, "", "vector bool-vector loop")));
        assert!(!are_one_defect(&refusal, &finding(Kind::InvalidOutput, "mistyped", "vector bool-vector")));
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
    fn one_complaint_that_names_each_operation_is_one_defect() {
        let refusal = |key, features| finding(Kind::Rejected, key, features);
        let first = refusal("Reflect takes no T", "float32 reflect.float");
        assert!(are_one_defect(&first, &refusal("FaceForward takes no T", "float32 face-forward.float")));
        assert!(!are_one_defect(&first, &refusal("Floor takes no T", "float32 mod.float")));
    }

    #[test]
    fn a_decisive_feature_joins_failures_of_any_kind_and_operation() {
        let refusal = finding(Kind::Rejected, "cannot negate", "signed signless neg.signed");
        assert!(are_one_defect(&refusal, &finding(Kind::WrongResult, "", "signed int8 signless min.signed")));
        assert!(!are_one_defect(&refusal, &finding(Kind::WrongResult, "", "signed neg.signed")));
    }

    #[test]
    fn a_fault_with_control_flow_is_not_its_straight_neighbour() {
        let fault = |pass: &str, features| Finding {
            pass: Some(pass.into()),
            message: "(SIGSEGV)".into(),
            ..finding(Kind::Crash, pass, features)
        };
        let looping = with(fault("merge", "struct branch loop"), "neighbours", "store");
        assert!(!are_one_defect(&looping, &fault("store", "struct")));
        assert!(are_one_defect(&looping, &fault("store", "struct branch")));
    }

    #[test]
    fn wrong_results_of_two_stages_are_one_defect_only_if_one_shows_on_both() {
        let a = with(finding(Kind::WrongResult, "", "matrix uniform"), "components", "parser");
        let mut b = Finding { stage: "b".into(), ..a.clone() };
        assert!(!are_one_defect(&a, &b));
        b.conditions.push(Condition { change: "run it on a".into(), outcome: Outcome::Failing });
        assert!(are_one_defect(&a, &b));
    }

    #[test]
    fn one_message_is_one_defect_only_in_stages_that_share_code() {
        let (a, b) = (finding(Kind::Rejected, "no", "loop"), finding(Kind::Rejected, "no", "switch"));
        let b = Finding { stage: "b".into(), ..b };
        assert!(!are_one_defect(&with(a.clone(), "components", "parser"), &with(b.clone(), "components", "writer")));
        assert!(are_one_defect(&with(a, "components", "parser"), &with(b, "components", "parser")));
    }
}
