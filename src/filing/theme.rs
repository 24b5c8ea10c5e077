//! What a finding's smallest program needs, in the terms in which findings are compared.

use crate::families::{self, Role};
use crate::suspect::Suspect;
use diverge_triage::Finding;
use std::collections::BTreeSet;

/// The features without those that only carry values, and with like ones under one name.
#[derive(Default)]
pub(super) struct Theme {
    pub operations: BTreeSet<String>,
    pub data: BTreeSet<String>,
    pub control: BTreeSet<String>,
}

impl Theme {
    pub fn of(finding: &Finding) -> Option<Theme> {
        let family = families::named(Suspect::family_of(finding).filter(|_| finding.minimized)?).ok()?;
        let mut theme = Theme::default();
        for (role, name) in finding.features.iter().map(|feature| family.role(feature)) {
            let group = match role {
                Role::Ambient | Role::Context => continue,
                Role::Control => &mut theme.control,
                Role::Data => &mut theme.data,
                Role::Specific => &mut theme.operations,
                Role::Decisive => return Some(Theme { operations: [name.into()].into(), ..Theme::default() }),
            };
            group.insert(name.into());
        }
        Some(theme)
    }

    /// Whether this needs some operation, and the other needs all that it does. Control flow is left aside.
    pub fn is_within(&self, other: &Theme) -> bool {
        !self.operations.is_empty() && self.operations.is_subset(&other.operations) && self.data.is_subset(&other.data)
    }

    /// Whether this needs some kind of data, and the other all that it needs, control flow included.
    pub fn is_core_of(&self, other: &Theme) -> bool {
        let has_its_rest = self.operations.is_subset(&other.operations) && self.control.is_subset(&other.control);
        !self.data.is_empty() && self.data.is_subset(&other.data) && has_its_rest
    }
}
