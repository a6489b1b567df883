//! Checks that the runtime named is the runtime run, from the records of `hiptape-audit`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::error::{Error, Result};
use crate::runtime::Runtime;

/// The HIP runtimes that were loaded, or the error that says which other one the program wants.
pub(super) fn check<'a>(log: &'a [u8], runtime: &Runtime) -> Result<Vec<&'a Path>> {
    let records = |letter: u8| {
        let names = log.split(|&byte| byte == 0).filter_map(move |r| r.strip_prefix(&[letter]));
        names.map(|name| Path::new(OsStr::from_bytes(name)))
    };
    let loaded: Vec<_> = records(b'+').collect();
    let problem = if let Some(other) = records(b'!').next() {
        format!("loads {other:?}")
    } else if let Some(wanted) = records(b'?').next()
        && runtime.named
        && loaded.is_empty()
    {
        format!("asks for {wanted:?}")
    } else {
        return Ok(loaded);
    };
    Err(Error::WrongRuntime { runtime: runtime.to_string(), problem })
}
