//! Tests of the tape, a module per topic. They write calls by hand; recorded runs are tested with the CLI.

mod crafted;
mod damage;
mod diff;
mod fixture;
mod normal;
mod perfetto;
mod properties;
mod round_trip;
mod support;
mod survival;
