//! Runs a child process to its end, and leaves nothing behind when told to stop.

mod signals;
mod tree;

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, io, mem, thread};

pub use self::signals::DeferredStop;
use self::tree::Tree;
use crate::error::{Error, Result};

/// How often a waiting batch looks at the clock and for an interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It exited with this code.
    Exited(i32),
    /// This signal killed it.
    Signalled(i32),
    /// It ran past its time limit, and was killed.
    TimedOut,
}

impl Status {
    /// Whether it exited with 0.
    pub fn success(self) -> bool {
        self == Self::Exited(0)
    }

    /// The code that a shell would report: 128 + N for signal N, and `timeout`'s 124.
    pub fn code(self) -> u8 {
        match self {
            Self::Exited(code) => code as u8,
            Self::Signalled(signal) => 128 + signal as u8,
            Self::TimedOut => 124,
        }
    }
}

impl From<ExitStatus> for Status {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or(Self::Exited(status.code().unwrap_or_default()), Self::Signalled)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("ran out of time"),
        }
    }
}

/// What a signal to this process means for the child.
pub(crate) enum Policy {
    /// The child is our tool: a signal ends it, and the run is an [`Error::Interrupted`].
    Batch { time_limit: Option<Duration> },
    /// The child is the user's program: it gets the signal, and decides what to do.
    Foreground,
}

pub(crate) fn run(command: &mut Command, policy: &Policy) -> Result<Status> {
    let _stop = DeferredStop::start();
    let tree = Tree::mark(command);
    // SAFETY: `prctl` is async-signal-safe. It has the child killed if this process is.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    tracing::debug!("starting {command:?}");
    let spawned = command.spawn();
    let failed = |source| Error::Start { program: command.get_program().into(), source };
    let mut child = spawned.map_err(failed)?;

    match *policy {
        Policy::Foreground => {
            signals::forward_while(child.id(), || wait_for_exit(&child));
            if signals::received().is_some() {
                tree.kill(Some(&child));
            }
            Ok(child.wait().map_err(failed)?.into())
        }
        Policy::Batch { time_limit } => {
            let timed_out = supervise(&child, &tree, time_limit);
            let status = child.wait().map_err(failed)?;
            if !status.success() {
                // A program that crashed has not waited for its children, which may wait for it.
                tree.kill(None);
            }
            match signals::received() {
                Some(signal) => Err(Error::Interrupted(signal)),
                None if timed_out => Ok(Status::TimedOut),
                None => Ok(status.into()),
            }
        }
    }
}

/// Waits until the child has exited, or kills it. Says whether its time ran out.
fn supervise(child: &Child, tree: &Tree, time_limit: Option<Duration>) -> bool {
    let started = Instant::now();
    thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            wait_for_exit(child);
            drop(running);
        });
        loop {
            let exited = ended.recv_timeout(POLL_INTERVAL) != Err(RecvTimeoutError::Timeout);
            let timed_out = !exited && time_limit.is_some_and(|limit| started.elapsed() >= limit);
            if timed_out || signals::received().is_some() {
                tree.kill(Some(child));
                return timed_out;
            }
            if exited {
                return false;
            }
        }
    })
}

/// Waits without reaping, so that the child's id stays its own while signals may be sent to it.
fn wait_for_exit(child: &Child) {
    // SAFETY: `siginfo_t` is plain data, and `waitid` only writes to it.
    let wait = || unsafe {
        libc::waitid(libc::P_PID, child.id(), &mut mem::zeroed(), libc::WEXITED | libc::WNOWAIT)
    };
    while wait() != 0 && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted {}
}
