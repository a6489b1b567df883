//! Real runtimes on the simulated driver, through the HIP program in `client/`.

mod chips;
mod client;
mod failures;
mod features;
mod footprint;
mod machine;
