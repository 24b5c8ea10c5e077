//! The user's command, spelled so that it still works in a test's own folder.

use super::files::Input;
use super::sandbox::OUTPUT;
use anyhow::ensure;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

/// Fills in the placeholders, and makes relative paths absolute.
pub fn relocate(words: &[OsString], input: &Input) -> anyhow::Result<Vec<OsString>> {
    let is_input = |word: &OsString| fs::canonicalize(word).ok() == fs::canonicalize(&input.path).ok();
    let names_input = |word: &OsString| is_input(word) || word.to_str().is_some_and(|word| word.contains("@@"));
    ensure!(words.iter().any(names_input), "the command has no @@, so it would never see the file");
    let name = input.name_as_argument();
    let relocate_word = |(index, word): (usize, &OsString)| match word.to_str() {
        _ if is_input(word) => name.clone(),
        Some(text) if text.contains("@@") || text.contains(OUTPUT.0) => {
            text.replace(OUTPUT.0, OUTPUT.1).split("@@").map(OsString::from).collect::<Vec<_>>().join(&name)
        }
        Some(text) => {
            let previous = index.checked_sub(1).map(|previous| words[previous].to_str().unwrap_or_default());
            with_absolute_path(text, previous).unwrap_or_else(|| word.clone())
        }
        None => word.clone(),
    };
    Ok(words.iter().enumerate().map(relocate_word).collect())
}

/// `None` for a word that does not name something to read. The program has no `previous` word.
pub fn with_absolute_path(word: &str, previous: Option<&str>) -> Option<OsString> {
    let value_start = match word {
        _ if word.starts_with("-I") => 2,
        _ if word.starts_with('-') => word.find('=')? + 1,
        _ => 0,
    };
    let (flag, value) = word.split_at(value_start);
    let follows = |flags: &[&str]| flags.contains(&flag) || previous.is_some_and(|previous| flags.contains(&previous));
    // What the command writes may be left over from a run by hand, and a bare word may be a subcommand.
    let is_output = value.ends_with(".spv") || follows(&["-o", "--output", "--output=", "-Fo"]);
    let is_path = value.contains('/') || follows(&["-I"]) || (previous.is_some() && Path::new(value).is_file());
    let path = std::path::absolute(value).ok().filter(|path| is_path && !is_output && path.exists())?;
    Some([flag.as_ref(), path.as_os_str()].into_iter().collect())
}
