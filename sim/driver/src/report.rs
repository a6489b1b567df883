//! What the simulator tells the user and the launcher.

use std::fmt::Display;
use std::process;

use hiptape_protocol::gaps;
pub(crate) use hiptape_protocol::gaps::notice;

use crate::os::Errno;

/// What the simulator calls itself in a gap.
pub(crate) const COMPONENT: &str = "the simulated GPU";

/// Reports, once, something that the real driver or GPU does and the simulator does not.
/// Returns the error with which to refuse it.
pub(crate) fn gap(what: impl Display) -> Errno {
    gaps::report(COMPONENT, what);
    Errno(libc::EOPNOTSUPP)
}

/// Reports a gap in work that was already queued, and ends the process: no call is left to
/// refuse, and the runtime would wait for the work forever.
pub(crate) fn fatal_gap(what: impl Display) -> ! {
    gap(what);
    process::abort()
}
