//! Which of a machine's GPUs a device stands for.

use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The `gpu` key of a device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Pick {
    Index(usize),
    /// Any part of the name, in any letter case.
    Name(String),
}

/// What a worker is told about its GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Wanted {
    pub pick: Option<Pick>,
    /// How long hardware may run before it counts as hung. Waiting for it costs no CPU time, and looks like sleep.
    pub patience: Duration,
}

impl Wanted {
    /// The place in `names` of the one that is picked, or else `default`. An error lists them all.
    pub fn choose(&self, names: &[String], default: Option<usize>) -> Result<usize, String> {
        let (found, wanted) = match &self.pick {
            None => (default, "no GPU".into()),
            Some(Pick::Index(index)) => {
                (Some(*index).filter(|&index| index < names.len()), format!("no device {index}"))
            }
            Some(Pick::Name(part)) => {
                let found = names.iter().position(|name| name.to_lowercase().contains(&part.to_lowercase()));
                (found, format!("no device with {part:?} in its name"))
            }
        };
        found.ok_or_else(|| {
            let listed: Vec<_> = names.iter().enumerate().map(|(index, name)| format!("{index} is {name}")).collect();
            format!("there is {wanted}{}{}", if listed.is_empty() { "" } else { ": " }, listed.join(", "))
        })
    }

    pub fn hang_log(&self) -> String {
        format!("TIMEOUT: the GPU does not finish within {}\n", humantime::format_duration(self.patience))
    }
}
