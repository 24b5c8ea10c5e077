//! Each log of `logs.txt`, as written and as people pass logs on.

use diverge_triage::{Kind, Signature};
use std::io::{self, Read};

struct Case {
    bug: &'static str,
    expected: Vec<&'static str>,
    log: &'static str,
}

fn cases() -> Vec<Case> {
    let case = |text: &'static str| {
        let (header, log) = text.split_once('\n').unwrap();
        let mut fields = header.split('|').map(str::trim).chain(std::iter::repeat(""));
        Case { bug: fields.next().unwrap(), expected: fields.take(5).collect(), log }
    };
    include_str!("logs.txt").split("\n=== ").skip(1).map(case).collect()
}

#[test]
fn each_log_gives_its_kind_message_pass_and_first_frame() {
    for case in cases() {
        let signature = Signature::of(case.log);
        let found = [
            signature.kind.map_or("none", Kind::name),
            &signature.message,
            signature.pass.as_deref().unwrap_or_default(),
            signature.frames.first().map_or("", String::as_str),
            if signature.weak { "weak" } else { "" },
        ];
        assert_eq!(found[..], case.expected, "{}", case.log);
    }
}

#[test]
fn logs_share_a_bucket_exactly_when_they_show_one_bug() {
    let signatures: Vec<_> = cases().into_iter().map(|case| (case.bug, Signature::of(case.log))).collect();
    for (bug, signature) in &signatures {
        for (other_bug, other) in &signatures {
            assert_eq!(signature.bucket == other.bucket, bug == other_bug, "{:?} and {:?}", signature.key, other.key);
        }
    }
}

#[test]
fn prefixes_colours_and_encodings_change_nothing() {
    let line_wrappers = [
        ("", "\r"),
        ("    ", ""),
        ("> > ", ""),
        ("# | ", ""),
        ("\u{1b}[1;31m", "\u{1b}[0m"),
        ("2031-05-06T07:08:09.1234567Z ", ""),
        ("build\tRun tests\t2031-05-06T07:08:09.1Z ", ""),
        ("[07:08:09] ", ""),
        ("May  6 07:08:09 box tilec[4]: ", ""),
        ("12: ", ""),
        ("3>  ", ""),
        ("#9 41.20 ", ""),
        ("shaders-1  | ", ""),
        ("[stderr] ", ""),
        ("E   ", ""),
    ];
    for Case { log, .. } in cases() {
        let plain = Signature::of(log);
        for (before, after) in line_wrappers {
            let wrapped: String = log.lines().map(|line| format!("{before}{line}{after}\n")).collect();
            assert_eq!(Signature::of(&wrapped), plain, "{wrapped}");
        }
        let marked = format!("\u{feff}{log}");
        let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let pasted = format!("It broke again:\n\n```\n{log}\n```\n\nAny idea?\n");
        let mailed = log.replace(' ', "\u{a0}").replace('\n', "\r");
        let after_progress = [b"caf\xe9: 40% done\r", log.as_bytes()].concat();
        for variant in [marked.as_bytes(), &utf16, pasted.as_bytes(), mailed.as_bytes(), &after_progress] {
            assert_eq!(Signature::of(variant), plain, "{}", String::from_utf8_lossy(variant));
        }
    }
}

#[test]
fn a_failure_is_found_wherever_it_falls_in_a_long_stream() {
    let log = cases().into_iter().find(|case| case.bug == "phi by unroll").unwrap().log;
    let expected = Signature::of(log);
    let block = 256 << 10;
    for filler in (block - log.len() - 8..block + 8).step_by(13).chain([20 * block]) {
        let line_without_end = io::repeat(b'.').take(filler as u64);
        let stream = line_without_end.chain(&b"\n"[..]).chain(log.as_bytes()).chain(&b"\n"[..]);
        assert_eq!(Signature::read(stream.chain(io::repeat(b'\n').take(1000))).unwrap(), expected, "{filler}");
    }
}

#[test]
fn spliced_and_corrupted_logs_give_a_short_one_line_message() {
    let cases = cases();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let mut log = Vec::new();
        for _ in 0..3 {
            let source = cases[random.usize(..cases.len())].log.as_bytes();
            let start = if random.bool() { 0 } else { random.usize(..source.len()) };
            log.extend(&source[start..random.usize(start..=source.len())]);
            log.extend(
                random
                    .choice(["", "\n", "é", "<", ">", "(", "'", "\r", "‘"])
                    .unwrap()
                    .repeat(random.usize(..3))
                    .bytes(),
            );
        }
        let signature = Signature::of(&log);
        assert!(signature.message.chars().count() <= 600 && !signature.message.contains('\n'));
        assert_eq!(signature.kind.is_some(), signature.bucket.is_some());
    }
}
