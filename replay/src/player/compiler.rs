//! Run-time compiles: whether this build of ROCm can repeat one, and why one failed.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::{env, io, ptr};

use hiptape_api::Hip;
use hiptape_api::sys::{HIPRTC_SUCCESS, hiprtcProgram};
use hiptape_trace::{Call, Value};

use super::helper::Helper;

/// The only argument of a process that tries the compiler.
pub(super) const TRIAL_FLAG: &str = "--try-hiprtc-for-hiptape";
/// A source that every working hiprtc compiles.
const EMPTY_KERNEL: &CStr = c"extern \"C\" __global__ void empty() {}";

/// Makes hiprtc calls that are not on the tape.
pub(super) struct Compiler {
    helper: Helper,
    works: bool,
}

impl Compiler {
    /// Tries the compiler once, so that a packager's broken build is not taken for a change in ROCm.
    pub(super) fn start(hip: &'static Hip) -> io::Result<Compiler> {
        let trial = Command::new(env::current_exe()?).arg(TRIAL_FLAG).output()?;
        Ok(Compiler { helper: Helper::unrecorded(hip)?, works: trial.status.success() })
    }

    /// The trial, which has a process of its own because a broken build aborts.
    pub(super) fn trial(hip: &'static Hip) -> bool {
        let helper = Helper::unrecorded(hip);
        helper.is_ok_and(|helper| helper.run(0, |hip| Ok(compiles_empty_kernel(hip))) == Ok(true))
    }

    /// Why a recorded call of the compiler cannot be repeated here, if it cannot.
    pub(super) fn admit(&self, call: &Call) -> Result<(), String> {
        if !self.works {
            return Err("this build's hiprtc cannot compile even an empty kernel".to_owned());
        }
        // A folder that the compile did without on the tape's machine cannot be told from a missing one.
        match include_folders(call).into_iter().find(|folder| !folder.is_dir()) {
            Some(folder) => {
                Err(format!("it compiles with headers in {folder:?}, which is not here"))
            }
            None => Ok(()),
        }
    }

    /// What the compiler said about the program at this address.
    pub(super) fn log(&self, program: u64) -> String {
        let read = move |hip: &Hip| {
            let (program, mut size) = (program as hiprtcProgram, 0);
            if program.is_null() {
                return Ok(String::new());
            }
            // SAFETY: the replay has just compiled this program, and the buffer outgrows its log.
            unsafe {
                hip.hiprtcGetProgramLogSize(program, &mut size);
                let mut log = vec![0_u8; size + 1];
                hip.hiprtcGetProgramLog(program, log.as_mut_ptr().cast());
                Ok(CStr::from_ptr(log.as_ptr().cast()).to_string_lossy().into_owned())
            }
        };
        self.helper.run(0, read).unwrap_or_default()
    }
}

fn compiles_empty_kernel(hip: &Hip) -> bool {
    let (mut program, name, none) = (ptr::null_mut(), c"empty.hip".as_ptr(), ptr::null());
    // SAFETY: the texts are C strings, and there are no headers or options.
    hip.has("hiprtcCreateProgram")
        && unsafe {
            hip.hiprtcCreateProgram(&mut program, EMPTY_KERNEL.as_ptr(), name, 0, none, none)
                == HIPRTC_SUCCESS
                && [
                    hip.hiprtcCompileProgram(program, 0, none),
                    hip.hiprtcDestroyProgram(&mut program),
                ] == [HIPRTC_SUCCESS; 2]
        }
}

/// The folders that a compile's `-I` options name.
fn include_folders(call: &Call) -> Vec<&Path> {
    let Some(Value::List(options)) = call.args.get("options") else { return Vec::new() };
    let mut options = options.iter().filter_map(|option| match option {
        Value::Text(text) => Some(&text[..]),
        _ => None,
    });
    let mut folders = Vec::new();
    while let Some(option) = options.next() {
        let prefixes: [&[u8]; 3] = [b"-I", b"-isystem", b"--include-path="];
        let folder = prefixes.into_iter().find_map(|prefix| option.strip_prefix(prefix));
        let folder = folder.and_then(|it| if it.is_empty() { options.next() } else { Some(it) });
        folders.extend(folder.map(|it| Path::new(OsStr::from_bytes(it.trim_ascii()))));
    }
    folders
}
