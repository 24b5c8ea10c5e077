//! Reads inputs, and writes results so that no crash or full disk leaves half a file.

use anyhow::{Context, ensure};
use diverge_reducer::MAX_INPUT_BYTES;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use tempfile::NamedTempFile;

pub const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();

/// A file to reduce.
pub struct Input {
    /// As the user gave it.
    pub path: PathBuf,
    /// The folder in which its `#include`s resolve.
    pub folder: PathBuf,
    pub name: PathBuf,
    pub bytes: Vec<u8>,
}

impl Input {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let cannot_read = || format!("cannot read {}", path.display());
        let file = fs::metadata(path).with_context(cannot_read)?;
        ensure!(file.is_file(), "{} is not a file", path.display());
        ensure!(
            file.len() <= MAX_INPUT_BYTES as u64,
            "{} is larger than the limit of {} MiB",
            path.display(),
            MAX_INPUT_BYTES >> 20
        );
        let absolute = std::path::absolute(path).with_context(cannot_read)?;
        let (folder, name) = absolute.parent().zip(absolute.file_name()).with_context(cannot_read)?;
        let bytes = fs::read(path).with_context(cannot_read)?;
        Ok(Self { path: path.into(), folder: folder.into(), name: name.into(), bytes })
    }

    /// Where a test looks for it: C-Reduce drops the folders of a relative path, and C-Vise keeps them.
    pub fn names(&self) -> Vec<PathBuf> {
        let is_below = self.path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let is_nested = is_below && self.path.components().filter(|part| *part != Component::CurDir).count() > 1;
        [self.name.clone()].into_iter().chain(is_nested.then(|| self.path.clone())).collect()
    }

    /// The headers that it includes: where each is, and where a test expects it.
    pub fn headers(&self) -> Vec<(PathBuf, PathBuf)> {
        let headers = diverge_reducer::included_files(&self.bytes, &self.folder);
        let beside =
            |name: PathBuf| headers.iter().map(move |header| (self.folder.join(header), name.with_file_name(header)));
        self.names().into_iter().flat_map(beside).collect()
    }

    /// Its name, in a form that no program takes for a flag.
    pub fn name_as_argument(&self) -> OsString {
        let is_flag_like = self.name.as_os_str().as_encoded_bytes().starts_with(b"-");
        Path::new(if is_flag_like { "." } else { "" }).join(&self.name).into()
    }

    pub fn is_spirv_binary(&self) -> bool {
        self.bytes.starts_with(&SPIRV_MAGIC)
    }

    /// `NAME.reduced.EXT`
    pub fn reduced_path(&self) -> PathBuf {
        let mut extension = OsString::from("reduced");
        extension.extend(self.path.extension().into_iter().flat_map(|own| [".".as_ref(), own]));
        self.path.with_extension(extension)
    }
}

/// A complete copy of `bytes` beside `path`, with the permissions that `path` has or would get.
fn staged(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let create = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().prefix(".diverge-").make_in(path.parent().unwrap_or(&path), create)?;
    if let Ok(existing) = fs::metadata(&path) {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    Ok(file)
}

/// Replaces a file whole or not at all. A link is followed, and stays a link.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let result = staged(&target, bytes).and_then(|file| Ok(file.persist(&target)?));
    result.map(drop).map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Keeps `bytes` as `FILE.orig`, or as `FILE.orig.N` if that holds another original.
pub fn keep_original(path: &Path, bytes: &[u8]) -> anyhow::Result<PathBuf> {
    let numbered =
        |number| path.with_added_extension(if number == 0 { "orig".into() } else { format!("orig.{number}") });
    let is_usable =
        |copy: &PathBuf| !copy.is_symlink() && (!copy.exists() || fs::read(copy).is_ok_and(|kept| kept == bytes));
    let copy = (0..).map(numbered).find(is_usable).unwrap_or_default();
    if !copy.exists() {
        let kept = staged(path, bytes).and_then(|file| Ok(file.persist_noclobber(&copy)?));
        kept.with_context(|| format!("cannot keep the original as {}", copy.display()))?;
    }
    Ok(copy)
}
