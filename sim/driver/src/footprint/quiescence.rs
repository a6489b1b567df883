//! Seeing that the process has come to a stop, which is when no queue runs and every thread waits.
//!
//! Nothing but held work or a timer can move it on from there. How long anything takes plays no
//! part, so a busy machine only delays the answer.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use libc::pid_t;

use super::{cost, threads};
use crate::driver::Driver;
use crate::os;
use crate::queue::Queue;

/// The least time between two surveys. Runtimes also spin or sleep for a moment and then go on, for
/// 200 microseconds at the most, and that must not fill a series of surveys.
const SURVEY_INTERVAL: Duration = Duration::from_micros(200);
/// How much processor time the process may use with no packet or ioctl to show for it.
const PROCESSOR_LIMIT: Duration = Duration::from_secs(5);
/// The same in real time, for a kernel that mostly sleeps.
const REAL_TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Quiescent,
    /// It has neither stopped nor got further within the limits.
    StaysBusy,
    Cancelled,
}

/// The queues of this process.
pub(super) fn queues() -> Vec<Arc<Queue>> {
    Driver::running().map(|driver| driver.queues.all()).unwrap_or_default()
}

/// Waits until so many surveys in a row find the process at a stop. `callers` are the threads that
/// are in a call to the runtime.
pub(super) fn wait(surveys: u32, callers: &[pid_t], cancelled: impl Fn() -> bool) -> Outcome {
    let processor_time = || os::read_clock(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or_default();
    loop {
        let (start, start_time, start_progress) = (Instant::now(), processor_time(), progress());
        let mut in_a_row = 0;
        loop {
            let stopped = survey(callers, &cancelled);
            if cancelled() {
                return Outcome::Cancelled;
            }
            if progress() != start_progress {
                break;
            }
            in_a_row = if stopped { in_a_row + 1 } else { 0 };
            if in_a_row == surveys {
                return Outcome::Quiescent;
            }
            if processor_time() - start_time > PROCESSOR_LIMIT || start.elapsed() > REAL_TIME_LIMIT
            {
                return Outcome::StaysBusy;
            }
            // Surveys of a busy process grow rarer, to leave it the processor.
            let backoff = if stopped { Duration::ZERO } else { start.elapsed() / 8 };
            thread::sleep(backoff.clamp(SURVEY_INTERVAL, 10 * SURVEY_INTERVAL));
        }
        thread::sleep(SURVEY_INTERVAL);
    }
}

/// A number that changes with each ioctl, and when a packet is queued or finished.
fn progress() -> u64 {
    queues()
        .iter()
        .map(|queue| queue.progress())
        .fold(cost::ioctls_of_all_threads(), u64::wrapping_add)
}

/// Looks once at every queue and thread.
fn survey(callers: &[pid_t], cancelled: impl Fn() -> bool) -> bool {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

    let _turn = ONE_AT_A_TIME.lock().unwrap();
    let no_queue_runs = || !queues().iter().any(|queue| queue.is_busy());
    let waits =
        |thread: pid_t| !cancelled() && threads::is_waiting(thread, callers.contains(&thread));
    if !no_queue_runs() || !callers.iter().copied().all(waits) {
        return false;
    }
    // A blocked queue must have read its signal again before it counts as asleep.
    Driver::running().inspect(|driver| driver.queues.announce());
    let others = threads::others();
    others.into_iter().filter(|thread| !callers.contains(thread)).all(waits) && no_queue_runs()
}
