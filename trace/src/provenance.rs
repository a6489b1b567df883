//! Where a tape comes from: its recording, its rank, and what steered the runtime.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Note;

/// Where Open MPI, PMIx, MPICH, MVAPICH, Cray's PALS and Slurm give a process its rank. Slurm's is
/// last, since `mpirun` inside an allocation passes on that of the batch script.
const RANKS: [&str; 6] = [
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "SLURM_PROCID",
];
/// What names a parallel job: the first group whose variables are all set.
const JOBS: [&[&str]; 5] = [
    &["TORCHELASTIC_RUN_ID", "MASTER_PORT"],
    &["PMIX_NAMESPACE"],
    &["OMPI_MCA_ess_base_jobid"],
    &["PALS_APID"],
    &["SLURM_JOB_ID", "SLURM_STEP_ID"],
];
const SWITCH: &str = "switch";
const CORE_LIMIT: &str = "core_limit";

/// The recording and the parallel job that a process belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Membership {
    /// The id that all tapes of one `hiptape record` share.
    pub recording: Option<String>,
    /// What the ranks of one MPI, Slurm or `torchrun` job share. Another job may have had it too.
    pub job: Option<String>,
    /// The process's rank in that job.
    pub rank: Option<u32>,
}

impl Membership {
    /// The environment variable in which a launcher passes the id of its recording.
    pub const VARIABLE: &str = "HIPTAPE_RECORDING";
    /// What stands for the rank in the name of a tape.
    pub const RANK: &str = "{rank}";

    /// What this process's environment says.
    pub fn of_this_process() -> Membership {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        // `RANK` alone could be anyone's. `torchrun` sets both, and runs inside the other launchers.
        let torchrun = variable("LOCAL_RANK").map(|_| "RANK");
        let rank = torchrun.into_iter().chain(RANKS).find_map(|it| variable(it)?.parse().ok());
        let job = JOBS.iter().find_map(|names| {
            Some(names.iter().map(|name| variable(name)).collect::<Option<Vec<_>>>()?.join("."))
        });
        Membership {
            recording: variable(Self::VARIABLE),
            job: job.filter(|_| rank.is_some()),
            rank,
        }
    }

    /// `template` with the rank, or else 0, for each [`RANK`](Self::RANK) in its file name.
    pub fn tape_path(&self, template: &Path) -> PathBuf {
        let rank = self.rank.unwrap_or(0).to_string();
        match template.file_name().and_then(|name| name.to_str()) {
            Some(name) if name.contains(Self::RANK) => {
                template.with_file_name(name.replace(Self::RANK, &rank))
            }
            _ => template.to_owned(),
        }
    }

    /// Whether `other` is another rank of the same job.
    pub fn is_peer_of(&self, other: &Membership) -> bool {
        self.job.is_some() && self.job == other.job && self.rank != other.rank
    }
}

/// What steers a runtime besides its calls, as it was at the program's first call that registers no code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Switches {
    /// The runtime's own environment variables that were set, each with its value, by name.
    pub variables: Vec<(String, String)>,
    /// The soft limit on the size of a core file, in bytes; `u64::MAX` for none. From ROCm 7 on, a
    /// kernel's fault aborts the process only if this is not 0.
    pub core_limit: u64,
}

impl Switches {
    /// These variables, with this process's core limit.
    pub fn of_this_process(variables: Vec<(String, String)>) -> Switches {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`, which a failure leaves as it is.
        unsafe { libc::getrlimit(libc::RLIMIT_CORE, &mut limit) };
        Switches { variables, core_limit: limit.rlim_cur }
    }

    /// Whether these variables make a runtime load all registered code, and not only what is used.
    pub fn load_all_code(variables: &[(String, String)]) -> bool {
        variables.iter().any(|(name, value)| name == "HIP_ENABLE_DEFERRED_LOADING" && value != "1")
    }

    /// The notes that put them on a tape. The last says that the list is whole.
    pub fn notes(&self) -> Vec<Note> {
        let variables = self.variables.iter().map(|(name, value)| format!("{name}={value}"));
        let facts =
            variables.map(|it| (SWITCH, it)).chain([(CORE_LIMIT, self.core_limit.to_string())]);
        facts.map(|(name, value)| Note::Fact { name: name.to_owned(), value }).collect()
    }

    #[cfg(feature = "read")]
    pub(crate) fn from_tape(tape: &crate::Tape) -> Option<Switches> {
        let variables = tape.facts(SWITCH).filter_map(|assignment| assignment.split_once('='));
        // No environment can hold the others.
        let valid = variables.filter(|(name, value)| {
            !name.is_empty() && !name.contains('\0') && !value.contains('\0')
        });
        Some(Switches {
            variables: valid.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            core_limit: tape.fact(CORE_LIMIT)?.parse().ok()?,
        })
    }

    /// Whether the fact with this name is part of them.
    #[cfg(feature = "read")]
    pub(crate) fn has_fact(name: &str) -> bool {
        matches!(name, SWITCH | CORE_LIMIT)
    }
}

/// The note that says which `amdgpu` driver this machine has loaded, if any: `dkms` and its version
/// for AMD's own, or `in-tree` for Linux's. Only AMD's has the ioctls that ROCr uses for IPC by default.
pub fn driver_note() -> Option<Note> {
    driver_in(Path::new("/sys/module/amdgpu"))
        .map(|value| Note::Fact { name: "driver".to_owned(), value })
}

/// Linux's own module states no version.
fn driver_in(module: &Path) -> Option<String> {
    module.is_dir().then(|| match fs::read_to_string(module.join("version")) {
        Ok(version) => format!("dkms {}", version.trim()),
        Err(_) => "in-tree".to_owned(),
    })
}

#[cfg(all(test, feature = "read"))]
mod tests {
    use super::*;

    #[test]
    fn a_module_with_a_version_is_amds_own() {
        let module = tempfile::tempdir().unwrap();
        assert_eq!(driver_in(&module.path().join("absent")), None);
        assert_eq!(driver_in(module.path()).unwrap(), "in-tree");
        fs::write(module.path().join("version"), "6.12.12\n").unwrap();
        assert_eq!(driver_in(module.path()).unwrap(), "dkms 6.12.12");
    }
}
