//! Tests of the tape, a module per topic. They write calls by hand; recorded runs are tested with the CLI.

mod crafted;
mod damage;
mod diff;
mod fixture;
mod fold;
mod normal;
mod perfetto;
mod properties;
mod round_trip;
mod sets;
mod support;
mod survival;
