//! Reducing a script can make it destructive: one deleted line can point `rmtree` at a whole project.

use landlock::{
    ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, path_beneath_rules,
};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// What tests write to in `/dev`, by the start of its name: the usual sinks, and the GPUs.
const DEVICES: [&str; 9] = ["null", "zero", "full", "random", "urandom", "dri", "dxg", "kfd", "nvidia"];

/// From now on, this thread and the processes that it starts can create, change and delete files only in `folder`.
pub fn confine_writes(folder: &Path) -> io::Result<()> {
    let is_harmless = |name: &str| DEVICES.iter().any(|device| name.starts_with(device));
    let entries = fs::read_dir("/dev").into_iter().flatten().flatten();
    let devices = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_harmless)).map(|entry| entry.path());
    match restrict(folder, devices.collect()).map_err(io::Error::other)? {
        RulesetStatus::NotEnforced => Err(io::Error::other("this kernel does not offer Landlock")),
        _ => Ok(()),
    }
}

fn restrict(folder: &Path, devices: Vec<PathBuf>) -> Result<RulesetStatus, RulesetError> {
    // Later versions add `ioctl`, which drivers need.
    let writes = AccessFs::from_write(ABI::V3);
    let ruleset = Ruleset::default().handle_access(writes)?.create()?;
    let ruleset = ruleset.add_rules(path_beneath_rules([folder], writes))?;
    let ruleset = ruleset.add_rules(path_beneath_rules(devices, AccessFs::WriteFile | AccessFs::Truncate))?;
    Ok(ruleset.restrict_self()?.ruleset)
}
