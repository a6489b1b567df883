//! Shows that the harness's checks can fail, by running it on real runtimes against spoilt snapshots.
//!
//! This binary is also a small suite of cases that misbehave on purpose: see `fixture`.

mod fixture;
mod lab;
mod outcomes;
mod runners;
mod snapshots;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// A test and its name.
type Test = (&'static str, fn());

/// Lists functions as tests.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub(crate) const TESTS: &[crate::Test] = &[$((stringify!($name), $name)),*];
    };
}
use tests;

fn main() -> ExitCode {
    if std::env::var_os(fixture::SWITCH).is_some() {
        return hiptape_tests::harness::main(fixture::AREAS);
    }
    let tests = [outcomes::TESTS, runners::TESTS, snapshots::TESTS].concat();
    let trial = |(name, test): Test| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), tests.into_iter().map(trial).collect()).exit_code()
}
