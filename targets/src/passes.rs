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
    let section = help.lines().skip_while(|line| line.trim_end() != format!("  {flag}")).skip(1);
    let section = section.take_while(|line| !line.starts_with("  -"));
    let list = section.skip_while(|line| !line.trim_end().ends_with(':')).skip(1).map(str::trim);
    let passes: Vec<_> = list.take_while(|line| !line.is_empty() && !line.contains(' ')).map(flag_of_pass).collect();
    (!passes.is_empty()).then_some(passes)
}

/// The help lists passes by their own names, a few of which differ from their flags.
fn flag_of_pass(name: &str) -> String {
    let flag = match name {
        "interp-fixup" => "interpolate-fixup",
        "remove-unused-interface-variables-pass" => "remove-unused-interface-variables",
        name => name,
    };
    format!("--{flag}")
}
