//! Tests of the `hiptape` binary, a module per topic.

mod impact;
mod launch;
mod reading;
mod record;
mod runtime;
mod shell;
mod signals;
mod support;
mod triage;
