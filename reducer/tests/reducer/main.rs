mod search;
mod source_passes;
mod ssa_passes;

use diverge_reducer::Reducer;

/// Asserts that some pass turns `before` into `after` in one step, layout aside.
#[track_caller]
fn assert_step(file_name: &str, before: &str, after: &str) {
    let squeeze = |text: &str| -> String {
        match file_name.ends_with(".py") {
            true => {
                let lines = text.lines().filter(|line| !line.trim().is_empty());
                lines
                    .map(|line| format!("{}{}\n", line.len() - line.trim_start().len(), line.replace(' ', "")))
                    .collect()
            }
            false => text.split_whitespace().collect(),
        }
    };
    let was_offered = std::sync::atomic::AtomicBool::new(false);
    let only_the_original = |candidate: &[u8]| {
        if squeeze(&String::from_utf8_lossy(candidate)) == squeeze(after) {
            was_offered.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        candidate == before.as_bytes()
    };
    Reducer::new(file_name).run(before.as_bytes(), only_the_original).unwrap();
    assert!(was_offered.into_inner(), "no pass turns\n{before}\ninto\n{after}");
}
