//! Which of the device's work the program has waited for.
//!
//! Only work that touches host memory is followed. Each piece gets a [`Mark`], and each stream and
//! event knows the latest mark of every stream that comes before it.

use std::collections::BTreeMap;

/// A stream. A handle that is used again names another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Queue {
    pub(super) device: u32,
    pub(super) kind: QueueKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum QueueKind {
    /// The null stream, which waits for the blocking ones, as they do for it.
    Null,
    Blocking(u64),
    NonBlocking(u64),
}

/// A piece of work: its stream, and a number that grows along it.
pub(super) type Mark = (Queue, u64);

/// For some streams, the work up to a mark.
#[derive(Clone, Debug, Default)]
pub(super) struct Marks(BTreeMap<Queue, u64>);

impl Marks {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Mark> {
        self.0.iter().map(|(&queue, &number)| (queue, number))
    }

    pub(super) fn extend(&mut self, marks: impl IntoIterator<Item = Mark>) {
        for (queue, number) in marks {
            let latest = self.0.entry(queue).or_default();
            *latest = number.max(*latest);
        }
    }

    pub(super) fn latest(&self, queue: Queue) -> Option<Mark> {
        Some((queue, *self.0.get(&queue)?))
    }

    /// Whether a piece of work is among these.
    pub(super) fn covers(&self, (queue, number): Mark) -> bool {
        self.0.get(&queue).is_some_and(|&reached| reached >= number)
    }

    pub(super) fn remove(&mut self, queue: Queue) {
        self.0.remove(&queue);
    }

    /// Keeps the marks that are later than `finished`.
    pub(super) fn subtract(&mut self, finished: &Marks) {
        self.0.retain(|&queue, &mut number| !finished.covers((queue, number)));
    }
}

#[derive(Default)]
pub(super) struct Timeline {
    last_number: u64,
    /// For each stream, the unfinished work that it does or waits for. None is empty.
    ahead: BTreeMap<Queue, Marks>,
    events: BTreeMap<u64, Marks>,
}

impl Timeline {
    pub(super) fn is_idle(&self) -> bool {
        self.ahead.is_empty()
    }

    /// Takes in that something was put on a stream, which thereby waits as the null stream's rules say.
    pub(super) fn enqueue(&mut self, queue: Queue) {
        let implied = match queue.kind {
            QueueKind::Null => self.up_to_stream(queue),
            QueueKind::Blocking(_) => self.own(Queue { kind: QueueKind::Null, ..queue }),
            QueueKind::NonBlocking(_) => return,
        };
        self.put_behind(queue, &implied);
    }

    /// A mark for what was last enqueued on a stream.
    pub(super) fn mark(&mut self, queue: Queue) -> Mark {
        self.last_number += 1;
        self.ahead.entry(queue).or_default().extend([(queue, self.last_number)]);
        (queue, self.last_number)
    }

    pub(super) fn record(&mut self, event: u64, queue: Queue) {
        self.events.insert(event, self.own(queue));
    }

    pub(super) fn wait_for_event(&mut self, queue: Queue, event: u64) {
        self.put_behind(queue, &self.up_to_event(event).unwrap_or_default());
    }

    pub(super) fn forget_event(&mut self, event: u64) {
        self.events.remove(&event);
    }

    /// What has finished once this event has; `None` if no such event was recorded.
    pub(super) fn up_to_event(&self, event: u64) -> Option<Marks> {
        self.events.get(&event).cloned()
    }

    /// What has finished once this stream has.
    pub(super) fn up_to_stream(&self, queue: Queue) -> Marks {
        let blocks = |other: &Queue| {
            other.device == queue.device && !matches!(other.kind, QueueKind::NonBlocking(_))
        };
        if queue.kind == QueueKind::Null { self.union(blocks) } else { self.own(queue) }
    }

    /// What has finished once this device is idle.
    pub(super) fn up_to_device(&self, device: u32) -> Marks {
        self.union(|queue| queue.device == device)
    }

    pub(super) fn finish(&mut self, finished: &Marks) {
        self.ahead.retain(|_, marks| {
            marks.subtract(finished);
            !marks.is_empty()
        });
    }

    /// The unfinished work that a stream's next piece comes after.
    pub(super) fn own(&self, queue: Queue) -> Marks {
        self.ahead.get(&queue).cloned().unwrap_or_default()
    }

    fn union(&self, wanted: impl Fn(&Queue) -> bool) -> Marks {
        let mut union = Marks::default();
        union.extend(
            self.ahead
                .iter()
                .filter(|(queue, _)| wanted(queue))
                .flat_map(|(_, marks)| marks.iter()),
        );
        union
    }

    fn put_behind(&mut self, queue: Queue, marks: &Marks) {
        if !marks.is_empty() {
            self.ahead.entry(queue).or_default().extend(marks.iter());
        }
    }
}
