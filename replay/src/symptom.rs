//! What a reduced tape is to show, where its calls' results do not show it.
//!
//! `reduce` notes it on the tape, and `export` turns it into a check.

use hiptape_trace::{Note, Tape};
use serde::{Deserialize, Serialize};

use crate::finding::Resource;

const FACT: &str = "symptom";

/// Each is of the tape's last call, but for a leak.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Symptom {
    /// What all calls of a function take, without the leak and with it.
    Leak { function: String, resource: Resource, totals: [i64; 2] },
    /// On the recorded runtime it does not wait for earlier work.
    Wait,
    /// Its result on the recorded runtime, while earlier work is pending.
    Query(String),
    /// It gives a counter of a pool, while earlier work is pending.
    Pool,
    /// It gives a value of the device.
    Device,
}

impl Symptom {
    pub(crate) fn of(tape: &Tape) -> Option<Symptom> {
        serde_json::from_str(tape.fact(FACT)?).ok()
    }

    pub(crate) fn note(&self) -> serde_json::Result<Note> {
        Ok(Note::Fact { name: FACT.to_owned(), value: serde_json::to_string(self)? })
    }
}
