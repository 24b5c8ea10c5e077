//! `#include`s that resolve beside the file.

use crate::MAX_INPUT_BYTES;
use crate::codec::{escape, without_bom_and_crlf};
use std::fs;
use std::path::{Component, Path, PathBuf};

/// The files that `source` includes, directly or not, as paths relative to its `folder`.
pub fn included_files(source: &[u8], folder: &Path) -> Vec<PathBuf> {
    let mut inliner = Inliner::new(folder, false);
    inliner.expand(&without_bom_and_crlf(&escape(source)), Path::new(""));
    inliner.seen
}

/// The text with each header inlined once, as include guards would have it, and then with every mention inlined.
pub(crate) fn inlined(text: &str, folder: &Path) -> [String; 2] {
    [false, true].map(|repeats| {
        let mut inliner = Inliner::new(folder, repeats);
        inliner.expand(text, Path::new(""));
        inliner.out
    })
}

const MAX_DEPTH: usize = 64;

struct Inliner<'a> {
    folder: &'a Path,
    repeats: bool,
    seen: Vec<PathBuf>,
    open: Vec<PathBuf>,
    out: String,
}

impl<'a> Inliner<'a> {
    fn new(folder: &'a Path, repeats: bool) -> Self {
        Self { folder, repeats, seen: Vec::new(), open: Vec::new(), out: String::new() }
    }

    fn expand(&mut self, text: &str, subfolder: &Path) {
        for line in text.split_inclusive('\n') {
            match included_name(line).and_then(|name| self.read(name, subfolder)) {
                Some((path, header)) => self.include(path, &header),
                None if !self.open.is_empty() && line.trim() == "#pragma once" => {}
                None => self.out.push_str(line),
            }
        }
    }

    fn read(&self, name: &str, subfolder: &Path) -> Option<(PathBuf, String)> {
        if Path::new(name).is_absolute() || self.open.len() >= MAX_DEPTH || self.out.len() > MAX_INPUT_BYTES {
            return None;
        }
        let paths = [subfolder.join(name), name.into()].map(|path| normalized(&path));
        let path = paths.into_iter().find(|path| self.folder.join(path).is_file())?;
        let header = fs::read(self.folder.join(&path)).ok()?;
        Some((path, without_bom_and_crlf(&escape(&header))))
    }

    fn include(&mut self, path: PathBuf, header: &str) {
        if !self.seen.contains(&path) {
            self.seen.push(path.clone());
        } else if !self.repeats || self.open.contains(&path) || header.contains("#pragma once") {
            return;
        }
        self.open.push(path.clone());
        self.expand(header, path.parent().unwrap_or(Path::new("")));
        self.open.pop();
        if !self.out.ends_with('\n') {
            self.out.push('\n');
        }
    }
}

fn included_name(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start();
    rest.strip_prefix(['"', '<'])?.split(['"', '>']).next()
}

/// Without `.`, and with `..` only at the start.
fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            _ => result.push(component),
        }
    }
    result
}
