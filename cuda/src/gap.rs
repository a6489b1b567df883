//! What the bridge cannot do, and how the launcher learns of it.

use std::fmt;

use hiptape_protocol::gaps;

/// What the bridge calls itself in a gap.
pub(crate) const COMPONENT: &str = "the CUDA bridge";

/// Something that the bridge does not support, as a noun phrase.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Gap(String);

impl Gap {
    pub(crate) fn new(what: impl fmt::Display) -> Gap {
        Gap(what.to_string())
    }

    /// Says it on stderr and in the file that `HIPTAPE_GAPS` names, once.
    pub(crate) fn report(self) {
        gaps::report(COMPONENT, self.0);
    }
}
