//! Runs replays side by side, as far as the machine allows.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::Result;

use crate::replayer::{Progress, Replayer, Target};

/// What a runtime and its compiler take before a program has allocated anything.
const RUNTIME_BYTES: u64 = 512 << 20;

/// One of several jobs, by its number. It reports its progress to the second argument.
pub(crate) type Job<'a, T> = dyn Fn(usize, &dyn Fn(Progress<'_>)) -> Result<T> + Sync + 'a;

enum Message<T> {
    Progress { stage: String, done: u64, total: u64 },
    Done(Result<T>),
}

/// Does `count` jobs, `at_once` at a time, and returns their results in order. `each` sees a result
/// as soon as those before it are there. No job starts after one has failed.
pub(crate) fn run<T: Send>(
    count: usize,
    at_once: usize,
    job: &Job<'_, T>,
    progress: &dyn Fn(Progress<'_>),
    each: &dyn Fn(&T),
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..count).map(|_| mpsc::channel()).unzip();
    let senders: Vec<_> = senders.into_iter().map(|it| Mutex::new(Some(it))).collect();
    let work = || {
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            // The job owns its sender, so that a panic in it does not leave the receiver waiting.
            let Some(sender) = senders.get(number).and_then(|it| it.lock().ok()?.take()) else {
                break;
            };
            let result = job(number, &|Progress { stage, done, total }| {
                _ = sender.send(Message::Progress { stage: stage.to_owned(), done, total });
            });
            if result.is_err() {
                next.store(count, Ordering::Relaxed);
            }
            _ = sender.send(Message::Done(result));
        }
    };
    thread::scope(|scope| {
        for _ in 0..at_once.clamp(1, count.max(1)) {
            scope.spawn(work);
        }
        let receive = |receiver: mpsc::Receiver<Message<T>>| loop {
            match receiver.recv()? {
                Message::Progress { stage, done, total } => {
                    progress(Progress { stage: &stage, done, total })
                }
                Message::Done(result) => return result.inspect(each),
            }
        };
        receivers.into_iter().map(receive).collect()
    })
}

impl Replayer {
    /// How many replays may run at once. On a real GPU they would take each other's memory.
    pub(crate) fn jobs(&self, target: &Target) -> usize {
        if let Some(jobs) = self.options.jobs {
            return jobs.get();
        }
        // The simulated GPU's memory is the host's, as far as it is touched.
        let ranges = self.survey.device.iter().chain(self.survey.host.iter());
        let touched = ranges.fold(0, |sum: u64, range| sum.saturating_add(range.end - range.start));
        let each = touched.saturating_add(RUNTIME_BYTES + 2 * self.tape.size());
        let fit = available_memory().map_or(1, |bytes| bytes / each) as usize;
        let processors = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        if target.device.is_simulated() { fit.clamp(1, processors) } else { 1 }
    }
}

/// What the machine has free, or less if a container's limit is near.
fn available_memory() -> Option<u64> {
    let machine = fs::read_to_string("/proc/meminfo").ok()?;
    let line = machine.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let free = line.split_whitespace().next()?.parse::<u64>().ok()? << 10;
    let number = |path: String| fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = groups.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/");
    let folders = Path::new(group).ancestors().map(|it| format!("/sys/fs/cgroup{}", it.display()));
    Some(folders.filter_map(|folder| number(format!("{folder}/memory.max"))).fold(free, u64::min))
}
