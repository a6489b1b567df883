//! Tests of the `hiptape` binary, a module per topic.

mod launch;
mod runtime;
mod shell;
mod signals;
mod support;
