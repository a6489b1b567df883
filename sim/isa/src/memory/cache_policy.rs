//! The bits that tell caches how to treat an access. There are no caches here, so they matter only
//! as a sign that waves communicate.

use crate::bits::Bits;
use crate::engine::{Builder, Flow, Handlers};
use crate::isa::Generation;
use crate::text::Line;

#[derive(Clone, Copy)]
pub(crate) enum CachePolicy {
    /// Three flags with their names. The first makes an atomic return the old value.
    Flags([(&'static str, bool); 3]),
    /// RDNA 4's temporal hint, and its scope from 0, the compute unit, to 3, the system.
    Scoped { hint: u32, scope: u32 },
}

impl CachePolicy {
    /// The flags that gfx1030 calls `glc`, `slc` and `dlc`, or those that have their places.
    pub(super) fn new(generation: Generation, set: [bool; 3]) -> Self {
        let names = match generation {
            Generation::Cdna2 => ["glc", "slc", "scc"],
            Generation::Cdna3 => ["sc0", "nt", "sc1"],
            _ => ["glc", "slc", "dlc"],
        };
        Self::Flags([0, 1, 2].map(|index| (names[index], set[index])))
    }

    /// From two bits of scope, followed by the hint.
    pub(crate) fn scoped(field: u32) -> Self {
        Self::Scoped { hint: field >> 2, scope: field.field(0, 2) }
    }

    /// Whether an atomic returns the old value.
    pub(crate) fn returns(self) -> bool {
        match self {
            Self::Flags([(_, first), ..]) => first,
            Self::Scoped { hint, .. } => hint.bit(0),
        }
    }

    /// Whether a load is meant to see what other waves write.
    pub(crate) fn is_coherent(self) -> bool {
        match self {
            Self::Flags([(_, first), _, third]) => first || third == ("sc1", true),
            Self::Scoped { scope, .. } => scope != 0,
        }
    }

    /// Whether an invalidation reaches past the work-group, whose waves share a host thread.
    pub(super) fn reaches_other_groups(self) -> bool {
        match self {
            Self::Flags([.., (name, set)]) => set || name != "sc1",
            Self::Scoped { scope, .. } => scope > 1,
        }
    }

    pub(crate) fn write(self, line: &mut Line) {
        match self {
            Self::Flags(flags) => {
                flags.into_iter().fold(line, |line, (name, set)| line.flag(name, set))
            }
            Self::Scoped { hint, scope } => line.number("th", hint).number("scope", scope),
        };
    }
}

/// Marks an access that can see another wave's writes, and so may be part of a wait.
pub(crate) fn poll(builder: &mut Builder) {
    builder.emit(Handlers::of(|wave, _, _| {
        wave.poll();
        fence();
        Flow::Next
    }));
}

/// Invalidates a cache that other groups write through, as an acquiring fence does.
pub(super) fn invalidate(builder: &mut Builder) {
    builder.emit(Handlers::of(|_, _, _| {
        fence();
        Flow::Next
    }));
}

/// Orders a wave's earlier stores before its later loads. An x86 host keeps every other order.
fn fence() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}
