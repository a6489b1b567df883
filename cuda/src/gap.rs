//! What the bridge cannot do, and how the launcher learns of it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::sync::Mutex;
use std::{env, fmt};

/// Something that the bridge does not support, as a noun phrase.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Gap(String);

impl Gap {
    pub(crate) fn new(what: impl fmt::Display) -> Gap {
        Gap(what.to_string())
    }

    /// Says it on stderr and in the file that `HIPTAPE_GAPS` names, once.
    pub(crate) fn report(self) {
        static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let line = format!("the CUDA bridge does not support {}\n", self.0.replace('\n', " "));
        if REPORTED.lock().is_ok_and(|mut reported| !reported.insert(self.0)) {
            return;
        }
        eprint!("hiptape: {line}");
        if let Some(path) = env::var_os("HIPTAPE_GAPS") {
            let file = File::options().create(true).append(true).open(path);
            if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
                eprintln!("hiptape: cannot write to HIPTAPE_GAPS: {error}");
            }
        }
    }
}
