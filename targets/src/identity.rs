//! Tells one build of a compiler from another.

use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use xxhash_rust::xxh3::Xxh3;

/// The build of a compiler or driver that really runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The version as the compiler states it. A user's own program is not asked, and has none.
    pub version: Option<String>,
    /// XXH3-128 of the program, library or scripts that run, in hexadecimal. A linked-in compiler has the hash of
    /// the running executable.
    pub hash: Option<String>,
}

/// One hash over the contents of all the files, or `None` when one cannot be read.
pub(crate) fn hash_files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Option<String> {
    let mut hasher = Xxh3::new();
    for path in paths {
        hash_file(&mut hasher, path.as_ref()).ok()?;
    }
    Some(format!("{:032x}", hasher.digest128()))
}

fn hash_file(hasher: &mut Xxh3, path: &Path) -> io::Result<()> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    loop {
        let chunk = file.fill_buf()?;
        if chunk.is_empty() {
            return Ok(());
        }
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
}
