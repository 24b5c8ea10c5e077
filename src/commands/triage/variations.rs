//! The conditions of a command's failure: the command without each flag, and its other installed versions.

use super::command::{INPUT, OUTPUT_FLAGS, UserCommand, file_name, is_executable, path_folders};
use super::input_file::InputFile;
use crate::oracle::{Lab, Status};
use crate::suspect::{Suspect, without_version};
use diverge_triage::finding::Condition;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

/// What becomes of the failure under another command, and the log if something fails.
pub fn try_command(
    suspect: &Suspect,
    file: &InputFile,
    command: &Arc<UserCommand>,
    lab: &mut Lab,
) -> Option<(Status, String)> {
    suspect.try_change(&file.for_command(command), &command.route, lab)
}

pub fn conditions(suspect: &Suspect, file: &InputFile, command: &UserCommand, lab: &mut Lab) -> Vec<Condition> {
    // The flags of spirv-opt are passes, which have been bisected.
    let has_passes = !command.route.flags[0].is_empty();
    let flags = flag_changes(command).into_iter().filter(|_| !has_passes);
    let flags = flags.map(|(change, words)| (change, command.with_words(words)));
    let versions = other_versions(command)
        .into_iter()
        .map(|path| (format!("run it on {}", file_name(&path)), command.with_program(&path)));
    let condition = |(change, other): (String, anyhow::Result<Arc<UserCommand>>)| {
        Some(Condition { change, outcome: try_command(suspect, file, &other.ok()?, lab)?.0 })
    };
    flags.chain(versions).filter_map(condition).collect()
}

fn flag_changes(command: &UserCommand) -> Vec<(String, Vec<String>)> {
    let words = command.words();
    let is_placeholder = |word: &String| word.contains(INPUT) || word.contains("{output}");
    let mut changes = Vec::new();
    for (index, flag) in words.iter().enumerate().skip(1) {
        let value = words.get(index + 1).filter(|next| !flag.contains('=') && !is_placeholder(next));
        let passes_on = flag.starts_with("-X") || flag == "-mllvm";
        let end = index + 1 + usize::from(value.is_some_and(|value| passes_on || !value.starts_with('-')));
        let is_value = words[index - 1].starts_with("-X") || words[index - 1] == "-mllvm";
        // What follows `sh -c` or `python -m` is the compiler itself.
        let is_essential = OUTPUT_FLAGS.contains(&flag.as_str()) || ["-c", "-m", "-", "--"].contains(&flag.as_str());
        if !flag.starts_with('-') || is_value || is_essential || is_placeholder(flag) {
            continue;
        }
        let replaced = |with: &[String], end: usize| [&words[..index], with, &words[end..]].concat();
        if ["-O1", "-O2", "-O3", "-Os", "-Oz"].contains(&flag.as_str()) {
            let others = ["-O0", "-O1", "-O2", "-O3"].into_iter().filter(|level| level != flag);
            changes.extend(
                others.map(|level| (format!("{level} in place of {flag}"), replaced(&[level.into()], index + 1))),
            );
        } else {
            changes.push((format!("without {}", words[index..end].join(" ")), replaced(&[], end)));
        }
    }
    changes
}

/// The programs on `PATH` whose names differ from the command's only in a version, such as `llc-14` for `llc-22`.
fn other_versions(command: &UserCommand) -> Vec<PathBuf> {
    let tool = command.tool();
    let is_version = |name: &str| {
        without_version(name) == tool && name[tool.len()..].chars().all(|c| c.is_ascii_digit() || "-.".contains(c))
    };
    let entries = path_folders().into_iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(|path| is_version(&file_name(path))).collect();
    // Of two names for one program, the one that has the version says more.
    paths.sort_by_key(|path| (file_name(path) == tool, file_name(path)));
    let mut seen = HashSet::from([command.program.canonicalize().ok()]);
    let mut names = HashSet::from([file_name(&command.program)]);
    paths.retain(|path| is_executable(path) && names.insert(file_name(path)) && seen.insert(path.canonicalize().ok()));
    paths
}
