//! What the environment asks for.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;

use hiptape_codeobj::CodeFor;
use hiptape_trace::write::claims::Claims;
use hiptape_trace::{DataMode, Membership};

use crate::notice;

pub(crate) struct Settings {
    /// The tape of the first process that calls HIP.
    pub(crate) tape: PathBuf,
    pub(crate) data: DataMode,
    pub(crate) code_for: CodeFor,
    /// The architecture of the GPU, where a launcher knows better than the driver's topology.
    pub(crate) gpu: Option<String>,
    /// Whether the runtime gets empty kernels in place of the program's.
    pub(crate) stubs: bool,
    /// Set under a launcher.
    pub(crate) claims: Option<Claims>,
    pub(crate) membership: Membership,
}

pub(crate) fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let membership = Membership::of_this_process();
        let template = variable("HIPTAPE_TAPE").unwrap_or_else(default_tape);
        let tape = membership.tape_path(template.as_ref());
        Settings {
            tape: path::absolute(&tape).unwrap_or(tape),
            data: variable("HIPTAPE_DATA").map_or(DataMode::Full, data_mode),
            code_for: variable(CodeFor::VARIABLE).map_or(CodeFor::Recorded, code_for),
            gpu: variable("HIPTAPE_GPU").and_then(|name| name.into_string().ok()),
            stubs: variable("HIPTAPE_KERNELS")
                .is_some_and(|kind| kind.eq_ignore_ascii_case("stub")),
            claims: variable(Claims::VARIABLE).map(|folder| Claims::at(folder.into())),
            membership,
        }
    })
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn default_tape() -> OsString {
    let program = command().into_iter().next().unwrap_or_default();
    let mut name = Path::new(&program).file_name().unwrap_or("hip".as_ref()).to_owned();
    name.push(".tape");
    name
}

/// A misspelt request must not put data on a tape that was meant to hold none.
fn data_mode(name: OsString) -> DataMode {
    if name.eq_ignore_ascii_case("full") {
        return DataMode::Full;
    }
    if !name.eq_ignore_ascii_case("hashes") {
        notice::say(format_args!(
            "HIPTAPE_DATA is {name:?}, not `full` or `hashes`; keeping only hashes"
        ));
    }
    DataMode::Hashes
}

/// A misspelt request must lose no code.
fn code_for(list: OsString) -> CodeFor {
    list.to_string_lossy().parse().unwrap_or_else(|error| {
        notice::say(format_args!("{}: {error}; keeping the code of all GPUs", CodeFor::VARIABLE));
        CodeFor::All
    })
}

/// The program and its arguments. `env::args` is empty until this library's constructor has run.
pub(crate) fn command() -> Vec<OsString> {
    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
    words.map(|word| OsString::from_vec(word.to_vec())).collect()
}
