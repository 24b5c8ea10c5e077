//! Dr.Jit's compilation flags, which are the levels of its stage.

use crate::Kind;

/// Settings of `dr.JitFlag`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(Vec<(String, bool)>);

impl Flags {
    /// Reads words such as `FastMath=off`. A name is only letters, so no word can put code into a script.
    pub fn parse(words: &[String]) -> Result<Flags, String> {
        let setting = |word: &String| match word.split_once('=') {
            Some((name, state @ ("on" | "off")))
                if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic()) =>
            {
                Ok((name.to_owned(), state == "on"))
            }
            _ => Err(format!("{word:?} does not set a member of dr.JitFlag, as \"FastMath=off\" does")),
        };
        words.iter().map(setting).collect::<Result<_, _>>().map(Flags)
    }

    fn setting(&self, flag: &str) -> Option<bool> {
        self.0.iter().rfind(|(name, _)| name == flag).map(|&(_, is_on)| is_on)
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
        self.0
            .iter()
            .map(|(name, is_on)| format!("dr.set_flag(dr.JitFlag.{name}, {})", super::expressions::truth(*is_on)))
    }
}
