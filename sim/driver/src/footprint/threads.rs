//! Telling whether a thread of this process is waiting or working.
//!
//! A waiting thread sleeps in a system call, or polls. The kernel shows the first in `/proc`. For
//! the second, a signal interrupts the thread and its handler looks at where it was. Polling loops
//! spend most of their time reading the clock, pausing or yielding, which work hardly ever does.
//! A loop that does none of those is found with the same values in all its registers again.

use std::ffi::{c_int, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, mem, ptr, slice, thread};

use libc::pid_t;

use crate::os::{self, PAGE};

/// Programs ignore it by default, and several that are pending count as one.
const SAMPLE_SIGNAL: c_int = libc::SIGURG;
/// How often a thread is looked at until it has shown what it does.
const LOOK_INTERVAL: Duration = Duration::from_micros(60);
/// A thread works if this many samples in a row do not find it polling.
const MOST_MISSES: u32 = 12;
/// It also counts as working if it shows nothing in this many looks.
const MOST_LOOKS: u32 = 200;

/// The latest sample: the thread's id in the upper half, and in the lower [`POLLING`] or a hash of
/// its registers.
static SAMPLE: AtomicU64 = AtomicU64::new(0);
const POLLING: u32 = 0;

/// The other threads of this process.
pub(super) fn others() -> Vec<pid_t> {
    let (entries, this) = (fs::read_dir("/proc/self/task").into_iter().flatten(), os::thread_id());
    let threads = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    threads.filter(|thread| *thread != this).collect()
}

/// Whether a thread is found asleep or polling. Only one thread at a time may ask.
///
/// A thread `in_a_call` to the runtime waits only if it sleeps on a lock or a timer. If it reads a
/// pipe or waits for a child process, work is being done for it elsewhere.
pub(super) fn is_waiting(thread: pid_t, in_a_call: bool) -> bool {
    let (mut misses, mut last_hash) = (0, None);
    SAMPLE.store(0, Ordering::Release);
    for _ in 0..MOST_LOOKS {
        let Some((name, state)) = name_and_state(thread) else { return true };
        match state {
            'Z' | 'X' => return true,
            'S' if sleeps_in_a_wait(thread, in_a_call) => return true,
            'R' if !name.starts_with(os::THREAD_PREFIX) => interrupt(thread),
            _ => {}
        }
        thread::sleep(LOOK_INTERVAL);
        let sample = SAMPLE.swap(0, Ordering::AcqRel);
        if (sample >> 32) as pid_t == thread {
            let hash = sample as u32;
            if hash == POLLING || last_hash.replace(hash) == Some(hash) {
                return true;
            }
            misses += 1;
            if misses == MOST_MISSES {
                break;
            }
        }
    }
    false
}

/// `None` if the thread has ended.
fn name_and_state(thread: pid_t) -> Option<(String, char)> {
    let status = fs::read(format!("/proc/self/task/{thread}/stat")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let (name, rest) = status.split_once('(')?.1.rsplit_once(") ")?;
    Some((name.into(), rest.chars().next()?))
}

fn sleeps_in_a_wait(thread: pid_t, in_a_call: bool) -> bool {
    let call = fs::read_to_string(format!("/proc/self/task/{thread}/syscall")).unwrap_or_default();
    // A thread that sleeps outside any system call has a page fault, and shows -1.
    match call.split(' ').next().and_then(|number| number.parse().ok()) {
        None | Some(..0) => false,
        Some(libc::SYS_futex | libc::SYS_nanosleep | libc::SYS_clock_nanosleep) => true,
        Some(_) => !in_a_call,
    }
}

/// Has a thread take a [`SAMPLE`] when it next runs.
fn interrupt(thread: pid_t) {
    static INSTALL: Once = Once::new();
    // SAFETY: zeros are an empty `sigaction`, and the handler is safe to run at any point.
    INSTALL.call_once(|| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = take_sample as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(SAMPLE_SIGNAL, &action, ptr::null_mut());
    });
    // SAFETY: the call takes only numbers, and reaches only a thread of this process.
    unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, SAMPLE_SIGNAL) };
}

extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the context of the interrupted thread.
    let registers = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let next_instruction = registers[libc::REG_RIP as usize].cast_unsigned();
    let hash = if is_polling_at(next_instruction) {
        POLLING
    } else {
        let mut hasher = DefaultHasher::new();
        registers[..=libc::REG_RIP as usize].hash(&mut hasher);
        hasher.finish() as u32 | 1
    };
    SAMPLE.store((os::thread_id() as u64) << 32 | u64::from(hash), Ordering::Release);
}

/// Whether a thread that was interrupted at `address` had just read the clock, paused or yielded.
fn is_polling_at(address: u64) -> bool {
    const RDTSC: &[u8] = &[0x0f, 0x31];
    const RDTSCP: &[u8] = &[0x0f, 0x01, 0xf9];
    const MONITORX: &[u8] = &[0x0f, 0x01, 0xfa];
    const MWAITX: &[u8] = &[0x0f, 0x01, 0xfb];
    const PAUSE: &[u8] = &[0xf3, 0x90];
    const SYSCALL: &[u8] = &[0x0f, 0x05];

    let len = (address % PAGE).min(3);
    // SAFETY: these bytes are in the page of code that the thread is running.
    let code = unsafe { slice::from_raw_parts((address - len) as *const u8, len as usize) };
    // SAFETY: the call only reads a table that never changes.
    let vdso = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) };
    let sched_yield = libc::sched_yield as *const () as u64;
    [RDTSC, RDTSCP, MONITORX, MWAITX, PAUSE].iter().any(|last| code.ends_with(last))
        // `clock_gettime` runs there.
        || (vdso..vdso + 2 * PAGE).contains(&address)
        || code.ends_with(SYSCALL) && (sched_yield..sched_yield + 16).contains(&address)
}

#[cfg(test)]
mod tests {
    use std::hint;
    use std::sync::atomic::AtomicBool;
    use std::sync::mpsc;
    use std::time::Instant;

    use super::*;

    /// In how many of 20 looks a thread that repeats `step` is found waiting.
    fn times_seen_waiting(step: fn(u64)) -> usize {
        let (stop, (sender, receiver)) = (AtomicBool::new(false), mpsc::channel());
        thread::scope(|scope| {
            scope.spawn(|| {
                sender.send(os::thread_id()).unwrap();
                (0..).take_while(|_| !stop.load(Ordering::Relaxed)).for_each(step);
            });
            let id = receiver.recv().unwrap();
            let count = (0..20).filter(|_| is_waiting(id, true)).count();
            stop.store(true, Ordering::Relaxed);
            count
        })
    }

    #[test]
    fn sleeping_and_polling_are_waiting_but_computing_is_not() {
        assert!(times_seen_waiting(|_| thread::sleep(Duration::from_millis(1))) >= 10);
        assert!(times_seen_waiting(|_| thread::yield_now()) >= 10);
        assert!(times_seen_waiting(|_| _ = hint::black_box(Instant::now())) >= 5);
        let compute =
            |start| _ = hint::black_box((start..start + 99_999).fold(1, u64::wrapping_mul));
        assert!(times_seen_waiting(compute) <= 5);
    }
}
