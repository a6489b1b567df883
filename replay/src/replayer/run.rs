//! What a player left behind.

use anyhow::{Result, bail};
use hiptape_record::Recorded;
use hiptape_runtimes::Status;
use hiptape_trace::{Ending, Tape};

use crate::player::Event;
use crate::recorded::is_crash;

/// What a player left behind.
pub(super) struct Run {
    /// `None` if it made no call.
    pub(super) tape: Option<Tape>,
    pub(super) events: Vec<Event>,
    /// The call that it was at in the end.
    pub(super) position: Option<u64>,
    /// How it ended, unless by its own choice.
    pub(super) death: Option<Ending>,
    pub(super) gaps: Vec<String>,
    pub(super) stderr: String,
}

impl Run {
    /// Fails if the player did, as opposed to the runtime.
    pub(super) fn new(
        recorded: Recorded,
        events: Vec<Event>,
        position: Option<u64>,
    ) -> Result<Run> {
        let stderr = String::from_utf8_lossy(&recorded.outcome.stderr).into_owned();
        let has_finished = events.iter().any(|event| matches!(event, Event::Finished { .. }));
        let death = match recorded.outcome.status {
            _ if events.iter().any(|event| matches!(event, Event::Hung { .. })) => {
                Some(Ending::TimedOut)
            }
            Status::Exited(0) if has_finished => None,
            Status::Exited(status) => Some(Ending::Exited(status)),
            Status::Signalled(signal) => Some(Ending::Signalled(signal)),
            Status::TimedOut => Some(Ending::TimedOut),
        };
        if let Some(Event::Failed(cause)) = events.iter().find(|it| matches!(it, Event::Failed(_)))
        {
            bail!("{cause}");
        }
        if let Some(death) = death.filter(|_| position.is_none()) {
            bail!("the process {} before its first call\n{stderr}", fate(death));
        }
        // Such a signal is from a user or from the system, which may be out of memory.
        if let Some(death @ Ending::Signalled(_)) = death.filter(|&death| !is_crash(death)) {
            bail!("the process was {death}");
        }
        let tape = recorded.tapes.first().map(Tape::open).transpose()?;
        Ok(Run { tape, events, position, death, gaps: recorded.outcome.gaps, stderr })
    }
}

/// How a process ended, as the predicate of a sentence.
pub(super) fn fate(ending: Ending) -> String {
    match ending {
        Ending::TimedOut => "hung".to_owned(),
        Ending::Signalled(_) => format!("was {ending}"),
        Ending::Exited(_) => ending.to_string(),
    }
}
