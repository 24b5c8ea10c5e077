//! `repro.sh`.

use crate::Finding;
use crate::text::printable;

/// A POSIX shell script that shows the failure from any working directory.
pub fn script(finding: &Finding) -> String {
    format!(
        "#!/bin/sh\n# {}\nset -e\ncd -- \"$(dirname -- \"$0\")\"\n{}\n",
        printable(&finding.title),
        commands(finding)
    )
}

/// The lines to run in the finding's folder.
pub(super) fn commands(finding: &Finding) -> String {
    match finding.standalone_commands() {
        [] => "diverge replay .".to_owned(),
        commands => lines(commands),
    }
}

pub(super) fn lines(commands: &[Vec<String>]) -> String {
    let line = |words: &Vec<String>| words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    commands.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn quoted(word: &str) -> String {
    // Scrubbing wrote the home folder as `~`, which means nothing inside quotes.
    if let Some((before, path)) = word.split_once("~/").filter(|(before, _)| before.is_empty() || before.ends_with('='))
    {
        let before = if before.is_empty() { String::new() } else { quoted(before) };
        return format!("{before}\"$HOME\"/{}", quoted(path));
    }
    shlex::try_quote(&word.replace('\0', "")).expect("only NUL cannot be quoted").into_owned()
}
