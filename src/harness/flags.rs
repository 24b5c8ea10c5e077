//! A fuzz target's command line. libFuzzer leaves the flags that start with two dashes to us.

use anyhow::{bail, ensure};
use std::path::{Path, PathBuf};

pub(super) const COMPILE: &str = "--compile";
const PRINT_CONFIG: &str = "--print-config";

#[derive(PartialEq, Eq)]
pub(super) enum Mode {
    Fuzz,
    /// libFuzzer was given files, to run or to minimize. Any failure must show, known or not.
    Reproduce,
    /// libFuzzer is minimizing a corpus, which failures are left out of.
    Merge,
    /// Be the command of the function's stage.
    Compile {
        input: PathBuf,
        output: PathBuf,
    },
    PrintConfig,
}

pub(super) struct Flags {
    pub mode: Mode,
    pub out: PathBuf,
    pub known: Vec<PathBuf>,
    pub keeps_going: bool,
    pub artifact_prefix: Option<String>,
}

impl Flags {
    pub fn read() -> anyhow::Result<Flags> {
        let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
        let mut flags = Flags {
            mode: Mode::Fuzz,
            out: "diverge-out".into(),
            known: Vec::new(),
            keeps_going: false,
            artifact_prefix: None,
        };
        if let [first, input, output] = &words[..]
            && first == COMPILE
        {
            return Ok(Flags { mode: Mode::Compile { input: input.into(), output: output.into() }, ..flags });
        }
        for word in &words {
            match word.split_once('=').unwrap_or((word, "")) {
                ("--out", folder) if !folder.is_empty() => flags.out = folder.into(),
                ("--known", folder) => {
                    ensure!(Path::new(folder).is_dir(), "--known=DIR: {folder:?} is not a folder");
                    flags.known.push(folder.into());
                }
                ("--keep-going", "") => flags.keeps_going = true,
                (PRINT_CONFIG, "") => flags.mode = Mode::PrintConfig,
                ("-artifact_prefix", prefix) => flags.artifact_prefix = Some(prefix.into()),
                ("-merge" | "-set_cover_merge" | "-merge_inner", value) if value != "0" => flags.mode = Mode::Merge,
                _ if word.starts_with("--") => {
                    bail!("unknown flag {word:?}; there are --known=DIR, --out=DIR, --keep-going and {PRINT_CONFIG}")
                }
                _ if flags.mode == Mode::Fuzz && Path::new(word).is_file() => flags.mode = Mode::Reproduce,
                _ => {}
            }
        }
        Ok(flags)
    }
}
