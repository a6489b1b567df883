//! Catches the signals that would end this process while it has children or files to look after.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::{mem, ptr};

use crate::{Error, Result};

const STOPPING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
/// Batch schedulers send these to ask a program for a checkpoint.
const FOR_THE_PROGRAM: [c_int; 2] = [libc::SIGUSR1, libc::SIGUSR2];

static CATCHERS: AtomicUsize = AtomicUsize::new(0);
static RECEIVED: AtomicI32 = AtomicI32::new(0);
static FOREGROUND: AtomicI32 = AtomicI32::new(0);

/// While one of these lives, a signal such as Ctrl-C's is only noted, so that its holder can tidy up.
/// Otherwise the signal ends the process as usual.
#[must_use]
pub struct DeferredStop(());

impl DeferredStop {
    /// Starts to catch the signals.
    pub fn start() -> Self {
        static INSTALL: Once = Once::new();
        CATCHERS.fetch_add(1, SeqCst);
        INSTALL.call_once(|| STOPPING.into_iter().chain(FOR_THE_PROGRAM).for_each(install));
        Self(())
    }

    /// Fails with [`Error::Interrupted`] once such a signal has come.
    pub fn check(&self) -> Result<()> {
        received().map_or(Ok(()), |signal| Err(Error::Interrupted(signal)))
    }
}

impl Drop for DeferredStop {
    fn drop(&mut self) {
        CATCHERS.fetch_sub(1, SeqCst);
    }
}

/// The signal that told this process to stop, if one has.
pub(super) fn received() -> Option<i32> {
    Some(RECEIVED.load(SeqCst)).filter(|&signal| signal != 0)
}

/// Passes signals on to `child` for as long as `wait` takes.
pub(super) fn forward_while(child: u32, wait: impl FnOnce()) {
    FOREGROUND.store(child as i32, SeqCst);
    if let Some(early) = received() {
        send(child as i32, early);
    }
    wait();
    FOREGROUND.store(0, SeqCst);
}

pub(super) fn send(process: i32, signal: c_int) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(process, signal) };
}

fn install(signal: c_int) {
    // SAFETY: `sigaction` is plain data, and `handle` makes only async-signal-safe calls.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        // A signal that is ignored, as under `nohup`, stays ignored for us and for the child.
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn handle(signal: c_int, info: &libc::siginfo_t, _context: *mut c_void) {
    if CATCHERS.load(SeqCst) == 0 {
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        return;
    }
    if STOPPING.contains(&signal) {
        RECEIVED.store(signal, SeqCst);
    }
    // The terminal sends Ctrl-C and Ctrl-\ to the whole process group, so the child has them.
    let from_keyboard = info.si_code == libc::SI_KERNEL && signal != libc::SIGHUP;
    let child = FOREGROUND.load(SeqCst);
    if child != 0 && !from_keyboard {
        send(child, signal);
    }
}
