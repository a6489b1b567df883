//! Counting memory against a limit.

use std::sync::{Arc, Mutex};

use crate::os::{Errno, Result};

/// The real driver reports free memory as if every allocation took a multiple of this.
const REPORTING_UNIT: u64 = 2 << 20;

#[derive(Default)]
struct Usage {
    exact: u64,
    rounded: u64,
    charges: u64,
}

/// A pool of memory of a fixed size.
pub(crate) struct Budget {
    limit: u64,
    usage: Mutex<Usage>,
}

/// Bytes taken from a [`Budget`] until this drops.
pub(super) struct Charge {
    budget: Arc<Budget>,
    bytes: u64,
}

impl Budget {
    pub(super) fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, usage: Mutex::default() })
    }

    pub(super) fn charge(self: &Arc<Self>, bytes: u64) -> Result<Charge> {
        let mut usage = self.usage.lock().unwrap();
        if bytes > self.limit - usage.exact {
            return Err(Errno::NOMEM);
        }
        usage.exact += bytes;
        usage.charges += 1;
        usage.rounded += bytes.next_multiple_of(REPORTING_UNIT);
        Ok(Charge { budget: Arc::clone(self), bytes })
    }

    /// Whether `bytes` more would fit.
    pub(crate) fn has_room(&self, bytes: u64) -> bool {
        bytes <= self.limit - self.usage.lock().unwrap().exact
    }

    /// The bytes in use, and the number of buffers that they are in.
    pub(crate) fn used(&self) -> [u64; 2] {
        let usage = self.usage.lock().unwrap();
        [usage.exact, usage.charges]
    }

    /// The free memory, as the driver reports it.
    pub(crate) fn available(&self) -> u64 {
        self.limit.saturating_sub(self.usage.lock().unwrap().rounded)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut usage = self.budget.usage.lock().unwrap();
        usage.exact -= self.bytes;
        usage.charges -= 1;
        usage.rounded -= self.bytes.next_multiple_of(REPORTING_UNIT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charge_counts_until_it_drops() {
        let budget = Budget::new(8 << 20);
        let charge = budget.charge(4096).unwrap();
        assert_eq!(budget.available(), 6 << 20);
        assert_eq!(budget.charge(8 << 20).err(), Some(Errno::NOMEM));
        assert_eq!(budget.charge(u64::MAX).err(), Some(Errno::NOMEM));
        drop(charge);
        assert!(budget.charge(8 << 20).is_ok());
    }
}
