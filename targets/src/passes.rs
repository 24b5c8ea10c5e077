//! Pass lists: drawing a random one, and spelling out those that `spirv-opt`'s presets stand for.

/// Draws a short list from a pool whose entries are one or more flags.
pub(crate) fn draw(pool: &[String], seed: u64) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let entries = (0..rng.usize(1..=12)).filter_map(|_| rng.choice(pool));
    entries.flat_map(|entry| entry.split_whitespace()).map(Into::into).collect()
}

const PRESETS: [&str; 3] = ["-O", "-Os", "--legalize-hlsl"];

/// The passes of a preset, read from `spirv-opt --help` because they change from release to release.
pub(crate) fn expand_preset(help: &str, flag: &str) -> Option<Vec<String>> {
    if !PRESETS.contains(&flag) {
        return None;
    }
    // An option's entry starts with its flag. Prose is indented with spaces, and the list with tabs.
    let (_, entry) = help.split_once(&format!("\n  {flag}\n"))?;
    let entry = entry.lines().take_while(|line| !line.starts_with("  -"));
    let passes: Vec<_> = entry.filter(|line| line.starts_with('\t')).map(str::trim).filter_map(flag_of_pass).collect();
    (!passes.is_empty()).then_some(passes)
}

/// The help lists passes by their own names, which are not always flags.
fn flag_of_pass(name: &str) -> Option<String> {
    let only_for_fragment_shaders = matches!(name, "interp-fixup" | "dedupe-interlock-invocation");
    (!only_for_fragment_shaders).then(|| format!("--{}", name.trim_end_matches("-pass")))
}
