//! What a tape says about itself, the process and the runtime.

use std::fmt;

/// Whether a tape holds the program's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DataMode {
    /// Payloads, kernel arguments and code are stored.
    #[default]
    Full,
    /// Only their sizes and hashes are.
    Hashes,
}

/// The facts that are known when a recording starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The major version of HIP whose layouts and enum values the calls use.
    pub hip_major: u32,
    /// Whether the program's data is stored.
    pub data: DataMode,
    /// The process id.
    pub pid: u32,
    /// The parent's process id.
    pub parent_pid: u32,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The HIP library that was really loaded.
    pub library: Library,
}

/// A HIP library. What could not be learned is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Library {
    /// Its file.
    pub path: String,
    /// Its GNU build id, in hexadecimal.
    pub build_id: String,
    /// Its version.
    pub version: String,
}

/// A fact that the recorder or the launcher adds later.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Note {
    /// The architecture of a GPU, such as `gfx1030`.
    Architecture(String),
    /// A function that the runtime has and the recorder does not know.
    Unrecorded(String),
    /// The recorder failed, so something is missing.
    RecorderFailure(String),
    /// The simulator, the bridge or the replayer lacked something, so results may not be ROCm's.
    Gap(String),
    /// How the process ended.
    Ended(Ending),
    /// Any other fact, such as the `runtime` or the `device` that was asked for.
    Fact {
        /// What it is about.
        name: String,
        /// The fact.
        value: String,
    },
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    /// With this exit status.
    Exited(i32),
    /// By this signal.
    Signalled(i32),
    /// The launcher ended it at a time limit.
    TimedOut,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Ending::Exited(status) => write!(f, "exited with status {status}"),
            Ending::TimedOut => f.write_str("timed out"),
            Ending::Signalled(signal) => match signal_name(signal) {
                Some(name) => write!(f, "killed by {name}"),
                None => write!(f, "killed by signal {signal}"),
            },
        }
    }
}

/// The name of a signal that commonly ends a process, such as `SIGSEGV`.
pub fn signal_name(signal: i32) -> Option<&'static str> {
    Some(match signal {
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGILL => "SIGILL",
        libc::SIGINT => "SIGINT",
        libc::SIGKILL => "SIGKILL",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTERM => "SIGTERM",
        libc::SIGTRAP => "SIGTRAP",
        _ => return None,
    })
}
