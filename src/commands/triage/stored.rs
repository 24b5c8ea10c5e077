//! How a user's file and command are kept in a finding, and read back as data.

use super::command::{UserCommand, file_name};
use super::input_file::{InputFile, MODULE_FILE};
use super::llvm;
use crate::families::Case;
use crate::suspect::Suspect;
use diverge_triage::{Attachment, Contents, Finding, StoredFinding, printable};
use std::path::Path;
use std::sync::Arc;

// Keys of `Finding::oracle`.
/// The stored file that is the smallest failing input.
const FILE: &str = "file";
/// Present when a command was run in place of a stage. It is shown, and never run.
const COMMAND: &str = "command";

/// The starts of the names that a finding has uses of its own for.
const RESERVED: [&str; 11] = [
    "finding.",
    "mark.json",
    "log.",
    "report.",
    "repro.",
    "original",
    "minimized.",
    "example-",
    "test.",
    "test_repro.",
    "output.",
];
const MAX_NAME_BYTES: usize = 200;

/// A file's own name, which a compiler may care about, unless a finding or a command line cannot hold it.
pub fn storable_name(name: &str) -> String {
    let is_usable = printable(name) == name && !name.starts_with('-') && !name.contains(['\\', '{', '@', '~']);
    let is_reserved = RESERVED.iter().any(|start| name.starts_with(start));
    if is_usable && !is_reserved && name.len() <= MAX_NAME_BYTES {
        name.into()
    } else {
        renamed("input", Path::new(name))
    }
}

/// `stem` with the extension of `like`.
pub fn renamed(stem: &str, like: &Path) -> String {
    let extension = like.extension().and_then(|extension| extension.to_str());
    let extension = extension
        .filter(|extension| extension.len() < 16 && extension.chars().all(|c| c.is_alphanumeric() || c == '+'));
    extension.map_or(stem.into(), |extension| format!("{stem}.{extension}"))
}

/// Turns the record of a generated program into that of a file, whose smallest form is `smallest`.
pub fn describe_file(finding: &mut Finding, contents: &mut Contents, file: &InputFile, smallest: Vec<u8>) {
    Suspect::forget_family(finding);
    // A file's features are those that minimizing left. None was taken out on its own.
    let is_untried = |change: &str| finding.features.iter().any(|feature| change == format!("without {feature}"));
    finding.conditions.retain(|condition| !is_untried(&condition.change));
    let is_only_a_module = file.is_spirv_binary() && contents.extra.iter().any(|extra| extra.name == MODULE_FILE);
    finding.oracle.insert(FILE.into(), if is_only_a_module { MODULE_FILE.into() } else { file.name.clone() });
    contents.original = Some(Attachment::new(renamed("original", Path::new(&file.name)), file.bytes.clone()));
    contents.minimized = None;
    // The reducer inlines headers where it can. Those that stay come along, if they were beside the file.
    let headers = file.folder.iter().flat_map(|folder| {
        diverge_reducer::included_files(&smallest, folder).into_iter().map(|header| (folder.join(&header), header))
    });
    for (path, header) in headers {
        let name = file_name(&header);
        if header == Path::new(&storable_name(&name)) && name != file.name {
            contents.extra.extend(std::fs::read(path).ok().map(|bytes| Attachment::new(name, bytes)));
        }
    }
}

pub fn describe_command(finding: &mut Finding, command: &UserCommand) {
    finding.oracle.insert(COMMAND.into(), command.words().join(" "));
    finding.pipeline.clear();
    if finding.compiler.version.is_empty() {
        finding.compiler.version = llvm::version(command).unwrap_or_default();
    }
}

/// The command that a finding says it was found with.
pub fn claimed_command(finding: &Finding) -> Option<&str> {
    finding.oracle.get(COMMAND).map(String::as_str)
}

/// A finding's smallest failing input, for a command or else for a pipeline.
pub fn case(stored: &StoredFinding, command: Option<&Arc<UserCommand>>) -> anyhow::Result<Arc<dyn Case>> {
    let files = &stored.finding.files;
    let Some(name) = stored.finding.oracle.get(FILE) else {
        return Suspect::stored_program(stored, files.minimized.as_deref());
    };
    let has_module = files.extra.iter().any(|name| name == MODULE_FILE);
    let name = if command.is_none() && has_module { MODULE_FILE } else { name };
    let folder = std::path::absolute(&stored.folder)?;
    // Loading has made sure that these are plain files of the folder.
    let headers = files.extra.iter().filter(|other| *other != name && storable_name(other) == **other);
    let mut file = InputFile {
        name: if name == MODULE_FILE { name.into() } else { storable_name(name) },
        bytes: stored.read_file(name)?,
        headers: headers.map(|header| (folder.join(header), header.into())).collect(),
        command: command.cloned(),
        ..InputFile::default()
    };
    file.check_fit()?;
    file.is_confined = file.may_be_script() && command.is_some_and(|command| !command.options.unconfined);
    Ok(Arc::new(file))
}

/// How far an earlier run got with the reduction of this file, or of a generated program.
pub fn progress(stored: &StoredFinding, file: Option<&InputFile>) -> Option<Arc<dyn Case>> {
    let Some(file) = file else {
        return Suspect::stored_program(stored, stored.finding.files.minimized.as_deref()).ok();
    };
    // A script that is stored in a finding is not run unless the user asks for that very thing.
    let name = stored.finding.oracle.get(FILE).filter(|_| !file.may_be_script())?;
    let is_same_file = *name == file.name || (name == MODULE_FILE && file.is_spirv_binary());
    Some(Arc::new(file.with_bytes(stored.read_file(name).ok().filter(|_| is_same_file)?)))
}
