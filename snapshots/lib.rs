//! The reviewed snapshots, for the binary that carries them.
//!
//! A release build embeds this folder. A debug build reads it where it lies, so that accepting a
//! snapshot rebuilds nothing.

use hiptape_drift::{History, Store};

/// The area, name and contents of each file, in a release build.
const EMBEDDED: Option<&[(&str, &str, &str)]> = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The history that this folder holds.
pub fn history() -> anyhow::Result<History> {
    match EMBEDDED {
        Some(files) => History::from_files(files),
        None => History::read(&Store::open(env!("CARGO_MANIFEST_DIR"))?),
    }
}
