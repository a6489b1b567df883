//! Tests of the `hiptape` binary, a module per topic.

mod guarding;
mod impact;
mod launch;
mod reading;
mod record;
mod runtime;
mod shell;
mod signals;
#[path = "../story/mod.rs"]
mod story;
mod support;
mod triage;
mod tutorial;
