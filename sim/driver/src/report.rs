//! What the simulator tells the user and the launcher.

use std::fmt::Display;
use std::process;
use std::sync::Once;

use hiptape_protocol::gaps;
pub(crate) use hiptape_protocol::gaps::notice;

use crate::os::Errno;

/// What the simulator calls itself in a gap.
const COMPONENT: &str = "the simulated GPU";

/// Makes a panic a gap, which would otherwise look like the runtime's hang or crash.
pub(crate) fn report_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| gaps::report_panics(COMPONENT));
}

/// Reports, once, something that the real driver or GPU does and the simulator does not.
/// Returns the error with which to refuse it.
pub(crate) fn gap(what: impl Display) -> Errno {
    gaps::report(COMPONENT, what);
    Errno::OPNOTSUPP
}

/// Reports a gap in work that was already queued, and ends the process: no call is left to
/// refuse, and the runtime would wait for the work forever.
pub(crate) fn fatal_gap(what: impl Display) -> ! {
    gap(what);
    process::abort()
}
