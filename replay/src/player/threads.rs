//! The threads that make the calls.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use hiptape_trace::Call;

use super::callbacks::StandIns;
use crate::recorded::{Survey, ThreadKey};

/// As much as a program's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Work for another thread.
pub(super) type Task = Box<dyn FnOnce() + Send>;

/// Does tasks until there will be no more.
pub(super) fn serve(tasks: Receiver<Task>) {
    tasks.into_iter().for_each(|task| task());
}

/// Starts a thread that does the tasks that it is sent.
pub(super) fn spawn() -> io::Result<(Sender<Task>, JoinHandle<()>)> {
    let (sender, tasks) = mpsc::channel();
    Ok((sender, thread::Builder::new().stack_size(STACK_BYTES).spawn(|| serve(tasks))?))
}

/// A thread for each recorded thread. The calls of a host callback go to its stand-in.
#[derive(Default)]
pub(super) struct Threads {
    /// By first call: the last call, and for a callback the way to its stand-in.
    planned: HashMap<u64, (u64, Option<Sender<Task>>)>,
    open: HashMap<ThreadKey, (u64, Sender<Task>)>,
    threads: Vec<JoinHandle<()>>,
}

impl Threads {
    pub(super) fn new(survey: &Survey, stand_ins: &mut StandIns) -> Threads {
        let planned = survey.threads.iter().map(|lane| {
            let tasks = lane.callback.map(|(function, data)| stand_ins.expect(function, data));
            (lane.first, (lane.last, tasks))
        });
        Threads { planned: planned.collect(), ..Threads::default() }
    }

    /// Opens a call's lane if it is the first there, and closes it after the last. In between, it
    /// gives the lane the call's task, if it has one.
    pub(super) fn send(&mut self, call: &Call, task: Option<Task>) -> io::Result<()> {
        if let Some((last, stand_in)) = self.planned.remove(&call.index) {
            let tasks = stand_in.map_or_else(|| self.start_thread(), Ok)?;
            self.open.insert(ThreadKey::of(call), (last, tasks));
        }
        let changed = || io::Error::other("the tape changed while it was replayed");
        let (last, tasks) = self.open.get(&ThreadKey::of(call)).ok_or_else(changed)?;
        task.map_or(Ok(()), |task| tasks.send(task)).map_err(|_| changed())?;
        if *last == call.index {
            self.open.remove(&ThreadKey::of(call));
        }
        Ok(())
    }

    fn start_thread(&mut self) -> io::Result<Sender<Task>> {
        let (tasks, thread) = spawn()?;
        self.threads.retain(|thread| !thread.is_finished());
        self.threads.push(thread);
        Ok(tasks)
    }

    /// Ends every lane, and waits for the threads. No call may be in flight.
    pub(super) fn finish(self) {
        drop((self.planned, self.open));
        for thread in self.threads {
            // A panic has been reported by its hook.
            _ = thread.join();
        }
    }
}
