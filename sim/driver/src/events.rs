//! Events: how a GPU wakes a thread of the program's.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytemuck::Zeroable;

use crate::memory::Buffer;
use crate::os::{Errno, Result};
use crate::uapi::kfd::*;

/// Signal events have the lowest ids, and each has that slot in the mailbox page.
const FIRST_OTHER_ID: u32 = 1 << 30;
const EMPTY_SLOT: u64 = u64::MAX;

/// How long a wait takes that would only repeat the thread's last one.
const REPEAT_PAUSE: Duration = Duration::from_millis(2);

struct Event {
    kind: u32,
    auto_reset: bool,
    signalled: bool,
    /// One more than the number of times it was set.
    age: u64,
    waiters: Vec<Arc<Condvar>>,
}

impl Event {
    fn set(&mut self) {
        self.signalled = !self.auto_reset || self.waiters.is_empty();
        self.age += 1;
        self.waiters.iter().for_each(|waiter| waiter.notify_one());
    }
}

/// An event at some age. It has fired once its age is another.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Mark {
    id: u32,
    age: u64,
}

thread_local! {
    /// The events of this thread's last wait, as they were when it returned.
    static LAST_TOLD: RefCell<Vec<Mark>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
struct State {
    events: BTreeMap<u32, Event>,
    /// Signal ids that were used and are free again.
    free_ids: Vec<u32>,
    last_signal_id: u32,
    others: u32,
    mailboxes: Option<Arc<Buffer>>,
    exception: Option<kfd_hsa_memory_exception_data>,
}

impl State {
    fn event(&mut self, id: u32) -> Result<&mut Event> {
        self.events.get_mut(&id).ok_or(Errno::INVAL)
    }

    /// The same events at their present ages.
    fn current(&self, marks: &[Mark]) -> Vec<Mark> {
        let at_present = |id| self.events.get(&id).map(|event| Mark { id, age: event.age });
        marks.iter().filter_map(|mark| at_present(mark.id)).collect()
    }

    /// Whether one or all of `marks` have fired. It is an error if one was destroyed.
    fn has_fired(&self, marks: &[Mark], all: bool) -> Result<bool> {
        let mut fired = 0;
        for mark in marks {
            fired += usize::from(self.events.get(&mark.id).ok_or(Errno::IO)?.age != mark.age);
        }
        Ok(fired == marks.len() || (fired > 0 && !all))
    }

    /// Empties an event's mailbox, and says whether a GPU had written to it.
    fn take_mail(&self, id: u32) -> bool {
        let Some(page) = self.mailboxes.as_ref().filter(|_| id < KFD_SIGNAL_EVENT_LIMIT) else {
            return false;
        };
        // SAFETY: the page has a slot for every signal id, and is shared memory that we hold.
        let slot = unsafe { AtomicU64::from_ptr((page.host as *mut u64).add(id as usize)) };
        slot.load(Ordering::Relaxed) != EMPTY_SLOT
            && slot.swap(EMPTY_SLOT, Ordering::AcqRel) != EMPTY_SLOT
    }

    fn new_signal_id(&mut self) -> Result<u32> {
        if let Some(id) = self.free_ids.pop() {
            return Ok(id);
        }
        if self.last_signal_id + 1 == KFD_SIGNAL_EVENT_LIMIT {
            return Err(Errno::NOSPC);
        }
        self.last_signal_id += 1;
        Ok(self.last_signal_id)
    }
}

/// The events of this process.
#[derive(Default)]
pub(crate) struct Events(Mutex<State>);

impl Events {
    /// Takes the memory in which GPUs mark the events that an interrupt is about.
    pub(crate) fn set_mailboxes(&self, page: Arc<Buffer>) -> Result {
        if page.size < u64::from(KFD_SIGNAL_EVENT_LIMIT) * 8 {
            return Err(Errno::INVAL);
        }
        self.0.lock().unwrap().mailboxes = Some(page);
        Ok(())
    }

    pub(crate) fn count(&self) -> usize {
        self.0.lock().unwrap().events.len()
    }

    /// Returns the new event's id, and whether it has a mailbox.
    pub(crate) fn create(&self, kind: u32, auto_reset: bool) -> Result<(u32, bool)> {
        let mut state = self.0.lock().unwrap();
        let has_mailbox = matches!(kind, KFD_IOC_EVENT_SIGNAL | KFD_IOC_EVENT_DEBUG_EVENT);
        let id = if has_mailbox {
            state.new_signal_id()?
        } else {
            state.others += 1;
            FIRST_OTHER_ID + state.others
        };
        state.take_mail(id);
        let event = Event { kind, auto_reset, signalled: false, age: 1, waiters: Vec::new() };
        state.events.insert(id, event);
        Ok((id, has_mailbox))
    }

    pub(crate) fn destroy(&self, id: u32) -> Result {
        let mut state = self.0.lock().unwrap();
        state.events.remove(&id).ok_or(Errno::INVAL)?.set();
        if id < KFD_SIGNAL_EVENT_LIMIT {
            state.free_ids.push(id);
        }
        Ok(())
    }

    pub(crate) fn set(&self, id: u32) -> Result {
        let mut state = self.0.lock().unwrap();
        state.take_mail(id);
        state.event(id).map(Event::set)
    }

    pub(crate) fn reset(&self, id: u32) -> Result {
        self.0.lock().unwrap().event(id).map(|event| event.signalled = false)
    }

    /// Sets every event whose mailbox was written. A wave's interrupt may carry only a part of
    /// the event's id.
    pub(crate) fn deliver_mail(&self) {
        let mut state = self.0.lock().unwrap();
        for id in 1..=state.last_signal_id {
            if state.take_mail(id) {
                _ = state.event(id).map(Event::set);
            }
        }
    }

    /// Tells the runtime about a memory fault. Returns false if it has no event for one.
    pub(crate) fn raise(&self, exception: kfd_hsa_memory_exception_data) -> bool {
        let mut state = self.0.lock().unwrap();
        state.exception = Some(exception);
        let listeners =
            state.events.values_mut().filter(|event| event.kind == KFD_IOC_EVENT_MEMORY);
        listeners.map(Event::set).count() > 0
    }

    /// Waits for one or all of `awaited`, and fills in their data. Returns false at the deadline.
    pub(crate) fn wait(
        &self,
        awaited: &mut [kfd_event_data],
        all: bool,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let mut state = self.0.lock().unwrap();
        let mut marks = Vec::with_capacity(awaited.len());
        for entry in &*awaited {
            let event = state.event(entry.event_id)?;
            let last_seen =
                Some(entry.data[0]).filter(|age| *age != 0 && event.kind == KFD_IOC_EVENT_SIGNAL);
            let age = if event.signalled { 0 } else { last_seen.unwrap_or(event.age) };
            marks.push(Mark { id: entry.event_id, age });
            event.signalled &= !event.auto_reset;
        }

        // ROCm 6.4 forgets the ages that a wait gave it, and so asks in a busy loop. That would
        // take a core from the kernels, so news that a thread has had already is slow to come.
        let current = state.current(&marks);
        if state.has_fired(&marks, all) == Ok(true)
            && LAST_TOLD.try_with(|told| *told.borrow() == current) == Ok(true)
        {
            let pause_end = Instant::now() + REPEAT_PAUSE;
            (state, _) = sleep(
                state,
                &current,
                false,
                Some(deadline.map_or(pause_end, |end| end.min(pause_end))),
            );
        }
        let (mut state, outcome) = sleep(state, &marks, all, deadline);
        if outcome != Ok(true) {
            return outcome;
        }

        _ = LAST_TOLD.try_with(|told| told.replace(state.current(&marks)));
        let exception = state.exception.unwrap_or_else(kfd_hsa_memory_exception_data::zeroed);
        for (entry, mark) in awaited.iter_mut().zip(marks) {
            let event = state.event(mark.id)?;
            match event.kind {
                _ if event.age == mark.age => {}
                KFD_IOC_EVENT_SIGNAL if entry.data[0] != 0 => entry.data[0] = event.age,
                KFD_IOC_EVENT_MEMORY => entry.data = bytemuck::cast(exception),
                _ => {}
            }
        }
        Ok(true)
    }
}

/// Sleeps until one or all of `marks` have fired. Gives false at the deadline.
fn sleep<'a>(
    mut state: MutexGuard<'a, State>,
    marks: &[Mark],
    all: bool,
    deadline: Option<Instant>,
) -> (MutexGuard<'a, State>, Result<bool>) {
    let waiter = Arc::new(Condvar::new());
    for mark in marks {
        _ = state.event(mark.id).map(|event| event.waiters.push(Arc::clone(&waiter)));
    }
    let pending = |state: &mut State| state.has_fired(marks, all) == Ok(false);
    let timeout =
        deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
    (state, _) = waiter.wait_timeout_while(state, timeout, pending).unwrap();
    for mark in marks {
        _ = state
            .event(mark.id)
            .map(|event| event.waiters.retain(|other| !Arc::ptr_eq(other, &waiter)));
    }
    let outcome = state.has_fired(marks, all);
    (state, outcome)
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn awaited(event_id: u32, age: u64) -> kfd_event_data {
        kfd_event_data { event_id, data: [age, 0, 0, 0], ..kfd_event_data::zeroed() }
    }

    fn poll(events: &Events, awaited: &mut [kfd_event_data], all: bool) -> bool {
        events.wait(awaited, all, Some(Instant::now())).unwrap()
    }

    #[test]
    fn an_automatic_event_wakes_one_wait_but_its_age_wakes_every_wait() {
        let events = Events::default();
        let (id, _) = events.create(KFD_IOC_EVENT_SIGNAL, true).unwrap();
        events.set(id).unwrap();
        assert!(poll(&events, &mut [awaited(id, 0)], false));
        assert!(!poll(&events, &mut [awaited(id, 0)], false));

        let mut aged = [awaited(id, 1)];
        assert!(poll(&events, &mut aged, false));
        assert!(!poll(&events, &mut aged, false));
    }

    #[test]
    fn a_wait_for_all_needs_every_event() {
        let events = Events::default();
        let ids = [(); 2].map(|()| events.create(KFD_IOC_EVENT_SIGNAL, false).unwrap().0);
        let mut both = ids.map(|id| awaited(id, 0));
        events.set(ids[0]).unwrap();
        assert!(poll(&events, &mut both, false));
        assert!(!poll(&events, &mut both, true));
        thread::scope(|scope| {
            scope.spawn(|| events.set(ids[1]).unwrap());
            assert_eq!(events.wait(&mut both, true, None), Ok(true));
        });
    }

    #[test]
    fn signal_events_run_out_and_their_ids_are_reused() {
        let events = Events::default();
        let created = std::iter::from_fn(|| events.create(KFD_IOC_EVENT_SIGNAL, true).ok()).count();
        assert_eq!(created, KFD_SIGNAL_EVENT_LIMIT as usize - 1);
        events.destroy(7).unwrap();
        assert_eq!(events.create(KFD_IOC_EVENT_SIGNAL, true), Ok((7, true)));
    }
}
