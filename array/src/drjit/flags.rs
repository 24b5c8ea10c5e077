//! Dr.Jit's compilation flags, which are the levels of its stage.

use crate::Kind;

/// The word that moves a JIT to its CUDA back end.
pub const ON_CUDA: &str = "backend=cuda";

/// Settings of `dr.JitFlag`, and the back end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    settings: Vec<(String, bool)>,
    pub is_on_cuda: bool,
}

impl Flags {
    /// Reads words such as `FastMath=off` and [`ON_CUDA`]. A name is only letters, so no word can put code into a script.
    pub fn parse(words: &[String]) -> Result<Flags, String> {
        let setting = |word: &String| match word.split_once('=') {
            Some((name, state @ ("on" | "off")))
                if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic()) =>
            {
                Ok((name.to_owned(), state == "on"))
            }
            _ => Err(format!("{word:?} does not set a member of dr.JitFlag, as \"FastMath=off\" does")),
        };
        let (backend, settings): (Vec<_>, Vec<_>) = words.iter().partition(|word| *word == ON_CUDA);
        Ok(Flags {
            settings: settings.into_iter().map(setting).collect::<Result<_, _>>()?,
            is_on_cuda: !backend.is_empty(),
        })
    }

    fn setting(&self, flag: &str) -> Option<bool> {
        self.settings.iter().rfind(|(name, _)| name == flag).map(|&(_, is_on)| is_on)
    }

    /// Whether control flow of this kind runs step by step unless it says otherwise.
    pub(super) fn evaluates(&self, kind: Kind) -> bool {
        let flag = match kind {
            Kind::Loop { .. } => "SymbolicLoops",
            Kind::If(_) => "SymbolicConditionals",
            _ => "SymbolicCalls",
        };
        self.setting(flag) == Some(false)
    }

    pub(super) fn compresses_loops(&self) -> bool {
        self.setting("CompressLoops") == Some(true)
    }

    pub(super) fn statements(&self) -> impl Iterator<Item = String> {
        self.settings
            .iter()
            .map(|(name, is_on)| format!("dr.set_flag(dr.JitFlag.{name}, {})", super::expressions::truth(*is_on)))
    }
}
