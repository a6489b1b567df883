//! Keeps a failure that this process's resource limits may have caused from passing for a release's.

use super::{Replayer, Report};
use crate::finding::{Finding, FindingKind, Gap};

/// The descriptors that a runtime and the player need, besides those of allocations.
const OWN_DESCRIPTORS: u64 = 256;
/// What a runtime gives when it cannot map memory, start a thread or open a file.
const SHORTAGES: [&str; 6] = [
    "hipErrorOutOfMemory",
    "hipErrorNoDevice",
    "hipErrorInvalidDevice",
    "hipErrorNotInitialized",
    "hipErrorUnknown",
    "hipErrorLaunchOutOfResources",
];

impl Replayer {
    /// A limit that a replay may run into, in words.
    pub(super) fn low_limit(&self) -> Option<String> {
        let memory = [(libc::RLIMIT_AS, "address space", 'v'), (libc::RLIMIT_DATA, "data", 'd')];
        let memory = memory.into_iter().find_map(|(resource, name, flag)| {
            let bytes = limits(resource)[0]?;
            Some(format!("the limit on {name} is {} MiB (`ulimit -{flag}`)", bytes >> 20))
        });
        // The simulator has a descriptor for each buffer, and raises the soft limit as far as it may.
        let [soft, hard] = limits(libc::RLIMIT_NOFILE);
        let files = hard
            .filter(|&most| most < OWN_DESCRIPTORS + self.survey.allocations)
            .or(soft.filter(|&most| most < OWN_DESCRIPTORS / 4));
        memory.or(files.map(|most| format!("the limit on open files is {most} (`ulimit -n`)")))
    }

    pub(super) fn name_low_limit(&self, report: &mut Report) {
        let may_be_shortage = |it: &&Finding| match it.kind {
            FindingKind::Value => SHORTAGES.contains(&it.replayed.as_str()),
            kind => kind != FindingKind::Absent,
        };
        if let Some(call) = report.findings.iter().find(may_be_shortage).map(|it| it.call)
            && let Some(limit) = self.low_limit()
        {
            let reason = format!("{limit}, which may be too low for the runtime");
            report.distrust_from(Gap { call: Some(call), function: None, reason });
        }
    }
}

/// The soft and the hard limit, unless there is none.
fn limits(resource: libc::__rlimit_resource_t) -> [Option<u64>; 2] {
    let mut limits = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only fills the struct.
    unsafe { libc::getrlimit(resource, &mut limits) };
    [limits.rlim_cur, limits.rlim_max].map(|limit| (limit != libc::RLIM_INFINITY).then_some(limit))
}
