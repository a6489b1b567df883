//! Runs each case in a process of its own under the recorder, and holds its tape to the snapshots.
//!
//! One binary plays both parts: the harness, which speaks libtest's command line, and its children.

pub(crate) mod child;
mod declared;
mod driver;
mod ledger;
mod machine;
mod options;
mod slots;
mod stale;
mod starter;
mod suite;
mod summary;
mod target;
mod trial;
mod undefined;
mod verdict;

use std::env;
use std::process::ExitCode;

use clap::Parser;

pub use driver::{Driver, End, Run};
pub(crate) use undefined::UNDEFINED;

use crate::case::Declaration;

/// The exit status when a case fails or differs from its snapshot.
const DIFFERENT: u8 = 1;
/// The exit status when the run could not tell.
const TROUBLE: u8 = 2;

/// The `main` of a suite with these areas.
pub fn main(areas: &[Declaration]) -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let result = match arguments.as_slice() {
        [flag, order] if flag == child::FLAG => {
            child::main(areas, &order.to_string_lossy()).map(|()| ExitCode::SUCCESS)
        }
        _ => {
            hiptape_runtimes::cli::init();
            suite::run(areas, options::Options::parse())
        }
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(TROUBLE)
    })
}
