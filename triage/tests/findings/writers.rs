//! Processes that share one output folder, and processes that are killed.

use crate::samples::{contents, finding, new_store};
use diverge_triage::store::load;
use diverge_triage::{Kind, Store, StoredFinding};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

const BUCKETS: usize = 3;

/// Saves ever smaller reproducers for each bucket, and prints each size once it is saved.
#[test]
#[ignore = "the child process of the tests below"]
fn writer() {
    let (Some(out), Ok(sizes)) = (env::var_os("WRITER_OUT"), env::var("WRITER_SIZES")) else { return };
    let store = Store::open(out).unwrap();
    for size in sizes.split(' ').map(|size| size.parse().unwrap()) {
        for bucket in 0..BUCKETS {
            let finding = finding("flowc", Kind::Crash, &format!("bug {bucket}"));
            store.save(&finding, &contents("repro.wgsl", &"x".repeat(size))).unwrap();
            store.add_hits(&finding.bucket, 1);
        }
        println!("\nsaved {size}");
    }
    store.publish().unwrap();
}

fn spawn_writer(out: &Path, sizes: impl Iterator<Item = u64>) -> Child {
    Command::new(env::current_exe().unwrap())
        .args(["--exact", "writers::writer", "--ignored", "--nocapture"])
        .env("WRITER_OUT", out)
        .env("WRITER_SIZES", sizes.map(|size| size.to_string()).collect::<Vec<_>>().join(" "))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn whole_findings(out: &Path) -> Vec<StoredFinding> {
    let loaded = load(out).unwrap();
    assert!(loaded.skipped.is_empty(), "{:?}", loaded.skipped);
    assert_eq!(loaded.findings.len(), BUCKETS);
    for stored in &loaded.findings {
        assert_eq!(stored.contents().unwrap().repro.bytes.len() as u64, stored.finding.repro_bytes);
        assert!(stored.read_file("report.md").unwrap().ends_with(b"```\n"));
    }
    loaded.findings
}

#[test]
fn writers_that_share_a_folder_lose_no_hit_and_keep_the_smallest() {
    let (out, _store) = new_store();
    let writers = [1, 2, 3].map(|offset| spawn_writer(out.path(), (0..20).rev().map(|step| step * 3 + offset)));
    for writer in writers {
        assert!(writer.wait_with_output().unwrap().status.success());
    }
    for stored in whole_findings(out.path()) {
        assert_eq!((stored.finding.count, stored.finding.repro_bytes), (60, 1));
    }
    assert_eq!(fs::read_dir(out.path().join("findings")).unwrap().count(), BUCKETS);
}

#[test]
fn a_killed_writer_leaves_every_finished_finding_whole() {
    let (out, _store) = new_store();
    let mut random = fastrand::Rng::with_seed(1);
    let mut smallest = 5000;
    for _ in 0..25 {
        let mut writer = spawn_writer(out.path(), (smallest - 100..smallest).rev());
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let mut saved = lines.filter_map(|line| line.unwrap().strip_prefix("saved ")?.parse().ok());
        let first = saved.next().unwrap();
        thread::sleep(Duration::from_micros(random.u64(..8000)));
        writer.kill().unwrap();
        writer.wait().unwrap();
        smallest = saved.last().unwrap_or(first);
        assert!(whole_findings(out.path()).iter().all(|stored| stored.finding.repro_bytes <= smallest));
    }
    Store::open(out.path()).unwrap();
    assert_eq!(fs::read_dir(out.path().join("findings")).unwrap().count(), BUCKETS);
}
