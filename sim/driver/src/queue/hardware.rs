//! What all queues have in common.

use std::sync::{Mutex, OnceLock};

use hiptape_protocol::footprint::Cost;

use super::progress::Progress;
use super::signal_pages::SignalPages;
use crate::events::Events;
use crate::memory::Memory;
use crate::settings::Settings;

/// The parts of the machine that a queue can reach.
pub(super) struct Hardware {
    pub(super) settings: &'static Settings,
    pub(super) memory: &'static Memory,
    pub(super) events: &'static Events,
    pub(super) progress: Progress,
    pub(super) signal_pages: OnceLock<SignalPages>,
    /// The packets that queues have counted so far.
    pub(super) packets: Mutex<Cost>,
}

impl Hardware {
    /// A signal may have changed: wakes the queues and the threads that could be waiting for it.
    pub(super) fn announce(&self) {
        self.signal_pages.get().inspect(|pages| pages.interrupt());
        self.progress.announce();
    }
}
