//! Whether two findings with different buckets are one defect.
//!
//! A compiler words one defect in many ways, and stages that share code share its defects. Minimized programs
//! tell such findings from others better than messages do.

use super::theme::Theme;
use crate::oracle::Status;
use crate::suspect::{Suspect, needs_poison};
use diverge_triage::{Finding, Kind};
use std::collections::BTreeSet;

/// Memory that was corrupted in one place is found to be so in functions near it.
const TELLING_FRAMES: usize = 3;

/// The share of their words that two wordings of one complaint have in common.
const SHARED_WORDS: f64 = 0.6;

/// What the C library says of memory that was overwritten earlier.
const DAMAGE: [&str; 5] = ["stack smashing", "corrupt", "free()", "alloc()", "double free"];

/// How well two findings are shown to be one defect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tie {
    /// They are alike. A chain of such ties leads from one defect to another.
    Loose,
    Firm,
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

/// A crash that depends on what memory holds is where damage happened to be read, which says little of its cause.
fn is_echo_of(echo: &Finding, source: &Finding, has_control_flow: bool) -> bool {
    let reads_freed_memory = |crash: &Finding| is_memory_fault(crash) && needs_poison(&crash.conditions);
    if [echo.kind, source.kind] != [Kind::Crash; 2] || echo.pass.is_some() != source.pass.is_some() {
        return false;
    }
    match echo.reproduction {
        Some(_) => source.reproduction.is_some() || needs_poison(&source.conditions),
        None => {
            reads_freed_memory(echo) && reads_freed_memory(source) && (has_control_flow || echo.pass == source.pass)
        }
    }
}

fn have_like_words(a: &Finding, b: &Finding) -> bool {
    let [of_a, of_b] = [a, b].map(|finding| Suspect::key_of(finding).split_whitespace().collect::<BTreeSet<_>>());
    of_a.intersection(&of_b).count() as f64 >= SHARED_WORDS * of_a.union(&of_b).count() as f64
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

/// Whether one's reproducer fails alike on the other's stage, if that was tried.
fn witness(a: &Finding, b: &Finding) -> Option<bool> {
    let on = |finding: &Finding, other: &Finding| {
        let change = format!("run it on {}", other.stage);
        let tried = finding.conditions.iter().find(|condition| condition.change == change);
        tried.map(|condition| condition.outcome == Status::Failing)
    };
    if a.stage == b.stage { Some(true) } else { on(a, b).max(on(b, a)) }
}

pub(super) fn tie(a: &Finding, b: &Finding) -> Option<Tie> {
    let components = Suspect::components_of(a);
    if a.stage != b.stage && !Suspect::components_of(b).iter().any(|component| components.contains(component)) {
        return None;
    }
    // Nothing in a wrong value says that it comes from the code which two stages share.
    if (a.kind == Kind::WrongResult || b.kind == Kind::WrongResult) && witness(a, b) != Some(true) {
        return None;
    }
    let is_keyed = !matches!(a.kind, Kind::WrongResult | Kind::Hang) && !Suspect::key_of(a).is_empty();
    if a.kind == b.kind && Suspect::key_of(a) == Suspect::key_of(b) && is_keyed {
        return Some(Tie::Firm);
    }
    if witness(a, b) == Some(false) {
        return None;
    }
    if states_a_cause(a) && states_a_cause(b) && a.reproduction.is_none() && b.reproduction.is_none() {
        return trip_over_one_pass(a, b).then_some(Tie::Firm);
    }
    let are_faults = is_memory_fault(a) && is_memory_fault(b);
    if are_faults && a.pass == b.pass && (is_known_by_pass(a) || is_known_by_pass(b)) {
        return Some(Tie::Firm);
    }
    // A fault that comes and goes hardly shrinks, so its program says less than its place does.
    let is_one_place = a.pass == b.pass && (a.pass.is_some() || share_a_frame(a, b));
    if are_faults && is_one_place && (a.reproduction.is_some() || b.reproduction.is_some()) {
        return Some(Tie::Loose);
    }
    match Theme::of(a).zip(Theme::of(b)) {
        Some((of_a, of_b)) => tie_by_needs(a, b, &of_a, &of_b),
        None => (are_faults && are_neighbours(a, b)).then_some(Tie::Loose),
    }
}

fn are_neighbours(a: &Finding, b: &Finding) -> bool {
    Suspect::neighbours_of(a).contains(&b.bucket) || Suspect::neighbours_of(b).contains(&a.bucket)
}

fn tie_by_needs(a: &Finding, b: &Finding, of_a: &Theme, of_b: &Theme) -> Option<Tie> {
    let (has_one_kind, has_one_stage, has_one_pass) = (a.kind == b.kind, a.stage == b.stage, a.pass == b.pass);
    let has_like_needs = (&of_a.operations, &of_a.data) == (&of_b.operations, &of_b.data);
    // Whatever uses a broken operation can fail in a way of its own.
    let shares_an_operation = of_a.is_within(of_b) || of_b.is_within(of_a);
    if shares_an_operation && (has_one_kind && has_one_pass || has_one_stage && (has_one_pass || has_like_needs)) {
        return Some(Tie::Firm);
    }
    // Taking the control flow out of a program often leaves one that hits a commoner defect.
    let has_like_flow = of_a.control.is_empty() == of_b.control.is_empty();
    let has_flow = !of_a.control.is_empty();
    if has_one_stage && has_like_flow && (is_echo_of(a, b, has_flow) || is_echo_of(b, a, has_flow)) {
        return Some(Tie::Loose);
    }
    let has_same_data = has_like_needs && !of_a.data.is_empty();
    let has_one_theme = has_like_needs && of_a.control == of_b.control && has_one_pass;
    match a.kind {
        // Bad code is noticed, or goes on to a fault or a wrong result, by the chance of what surrounds it.
        _ if !has_one_kind => {
            let is_mute = |one: &Finding| one.kind == Kind::WrongResult || is_memory_fault(one);
            (has_one_theme && has_same_data && has_one_stage && (is_mute(a) || is_mute(b))).then_some(Tie::Loose)
        }
        _ if states_a_cause(a) || states_a_cause(b) => None,
        Kind::Crash => {
            let is_one_place = has_one_theme && (a.pass.is_some() || share_a_frame(a, b));
            (is_one_place || are_neighbours(a, b) && has_like_flow).then_some(Tie::Loose)
        }
        _ if !has_one_pass => None,
        Kind::WrongResult => {
            let is_wrong_alike = Suspect::key_of(a) == Suspect::key_of(b) && flipped_bit(a) == flipped_bit(b);
            (is_wrong_alike && (has_same_data || flipped_bit(a).is_some())).then_some(Tie::Firm)
        }
        Kind::Hang => None,
        _ if are_neighbours(a, b) => Some(Tie::Firm),
        _ if (of_a.is_core_of(of_b) || of_b.is_core_of(of_a)) && have_like_words(a, b) => Some(Tie::Firm),
        // A validator complains of whatever uses a broken value, and without that user, of the same next thing.
        Kind::InvalidOutput | Kind::Rejected => {
            let [general_a, general_b] =
                [(a, of_a), (b, of_b)].map(|(one, its)| complaint_about_any_operation(one, its));
            let has_one_complaint = general_a.is_some() && general_a == general_b;
            let near_b = Suspect::neighbours_of(b);
            let share_a_neighbour = Suspect::neighbours_of(a).iter().any(|bucket| near_b.contains(bucket));
            (has_same_data && has_like_flow || has_one_complaint || share_a_neighbour).then_some(Tie::Loose)
        }
    }
}

/// Of the findings of one defect, the first in this order is its report.
pub(super) fn rank(finding: &Finding) -> impl Ord + use<> {
    (finding.kind, !finding.minimized, finding.reproduction.is_some(), finding.features.len())
}

#[cfg(test)]
mod tests {
    use super::{Tie, tie};
    use crate::filing::buckets::Buckets;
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

    fn are_one_defect(a: &Finding, b: &Finding) -> bool {
        assert_eq!(tie(a, b), tie(b, a));
        tie(a, b).is_some()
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
            ..finding(Kind::Crash, &format!("{pass}::run"), "branch loop")
        };
        assert!(are_one_defect(&thrown("renumber", "peel"), &thrown("renumber", "unswitch")));
        assert!(!are_one_defect(&thrown("renumber", "peel"), &thrown("inline", "unswitch")));
    }

    #[test]
    fn a_crash_that_comes_and_goes_belongs_to_a_use_of_freed_memory_and_to_no_other_crash() {
        let reproduction = Some(Reproduction { failures: 1, attempts: 40 });
        let echo = Finding { reproduction, ..finding(Kind::Crash, "bad index", "branch switch") };
        let mut steady = finding(Kind::Crash, "(SIGSEGV)", "struct branch");
        assert!(!are_one_defect(&echo, &steady));
        steady
            .conditions
            .push(Condition { change: "run it without poisoning the heap".into(), outcome: Outcome::Fixed });
        assert!(are_one_defect(&echo, &steady));
    }

    #[test]
    fn a_fault_that_comes_and_goes_belongs_to_another_in_its_place() {
        let fault = |frames: [&str; 2], features| Finding {
            message: "(SIGSEGV)".into(),
            frames: frames.map(Into::into).into(),
            ..finding(Kind::Crash, frames[0], features)
        };
        let mut unshrunk = fault(["end", "lower"], "array private row-major");
        assert!(!are_one_defect(&unshrunk, &fault(["begin", "lower"], "empty-struct")));
        unshrunk.reproduction = Some(Reproduction { failures: 2, attempts: 40 });
        assert!(are_one_defect(&unshrunk, &fault(["begin", "lower"], "empty-struct")));
        assert!(!are_one_defect(&unshrunk, &fault(["begin", "parse"], "empty-struct")));
    }

    #[test]
    fn both_ways_to_pass_by_reference_are_one_need() {
        let wrong = |features| finding(Kind::WrongResult, "", features);
        let by_out = wrong("bool-vector call out-parameters");
        assert!(are_one_defect(&by_out, &wrong("bool-vector variable call pointer-parameter")));
        assert!(!are_one_defect(&by_out, &wrong("bool-vector call")));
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
    fn a_reproducer_that_passes_on_the_other_stage_parts_two_like_findings() {
        let mut a = with(finding(Kind::InvalidOutput, "mistyped", "barrier"), "components", "parser");
        let b = with(finding(Kind::InvalidOutput, "bad scope", "barrier"), "components", "parser");
        let b = Finding { stage: "b".into(), ..b };
        assert!(are_one_defect(&a, &b));
        a.conditions.push(Condition { change: "run it on b".into(), outcome: Outcome::Fixed });
        assert!(!are_one_defect(&a, &b));
    }

    #[test]
    fn only_a_firm_tie_to_a_variant_leads_to_its_report() {
        let invalid = |key, features| finding(Kind::InvalidOutput, key, features);
        let (head, variant) = (invalid("no merge", "loop"), invalid("bad offset", "uniform"));
        let mut buckets = Buckets::default();
        buckets.learn(&head);
        buckets.learn(&variant);
        buckets.subordinate(&variant.bucket, &head.bucket);
        let (alike, beside) =
            (invalid("mistyped", "uniform"), with(invalid("no id", "call"), "neighbours", "bad offset"));
        assert_eq!([tie(&variant, &alike), tie(&variant, &beside)], [Some(Tie::Loose), Some(Tie::Firm)]);
        assert!(buckets.kin_of(&alike).is_none());
        assert_eq!(buckets.kin_of(&beside).unwrap().id, "no merge");
    }

    #[test]
    fn one_message_is_one_defect_only_in_stages_that_share_code() {
        let (a, b) = (finding(Kind::Rejected, "no", "loop"), finding(Kind::Rejected, "no", "switch"));
        let b = Finding { stage: "b".into(), ..b };
        assert!(!are_one_defect(&with(a.clone(), "components", "parser"), &with(b.clone(), "components", "writer")));
        assert!(are_one_defect(&with(a, "components", "parser"), &with(b, "components", "parser")));
    }
}
