//! `replay`, `bisect`, `reduce` and `export`, on the tapes of `programs/triage.hip`.

mod bad_input;
mod compiles;
mod controls;
mod findings;
mod footprint;
mod memory;
mod processes;
mod reproducers;
mod same;

use std::path::{Path, PathBuf};
use std::process::Command;

use hiptape_trace::{Call, Tape};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Ran, Run, hiptape, program, release};

/// The runtime that the programs are built for and recorded on.
const HOME: &str = "6.4.3";

/// A folder with a tape, `app.tape`, in which commands run.
struct Desk(TempDir);

impl Desk {
    /// Records one of the programs.
    fn record(arguments: &str) -> Desk {
        Desk::record_on(HOME, "", &program("triage", &release(HOME), &[]), arguments)
    }

    fn record_on(runtime: &str, options: &str, program: &Path, arguments: &str) -> Desk {
        let desk = Desk(TempDir::new().unwrap());
        let mut record = desk
            .command(&format!("record --device sim --runtime {runtime} -o app.tape {options} --"));
        record.arg(program).args(arguments.split_whitespace()).ran().says("wrote");
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = hiptape(line.split_whitespace());
        command.current_dir(&self.0);
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.command(line).ran()
    }

    /// The JSON report of a verb on the simulated GPU, which must exit with `code`.
    #[track_caller]
    fn report(&self, line: &str, code: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --device sim --json")).exits(code).stdout)
            .unwrap()
    }

    /// The report of a replay of `app.tape`.
    #[track_caller]
    fn replay(&self, runtime: &str, options: &str, code: i32) -> Value {
        self.report(&format!("replay app.tape --runtime {runtime} {options}"), code)
    }

    fn calls(&self, tape: &str) -> Vec<Call> {
        Tape::open(self.path(tape)).unwrap().calls().collect()
    }

    /// Takes a function's calls off `app.tape`, so that the rest no longer goes as recorded.
    fn without(self, function: &str) -> Desk {
        let tape = Tape::open(self.path("app.tape")).unwrap();
        tape.write_subset(tape.path(), |call| *call.function != *function).unwrap();
        self
    }

    /// Builds an export with the host's compiler and HIP's headers alone, and runs it.
    fn run_export(&self, source: &str, version: &str) -> Ran {
        let runtime = release(version);
        let headers = runtime.include_dir().or_else(|| release(HOME).include_dir()).unwrap();
        let mut compiler = Command::new("c++");
        compiler.current_dir(&self.0).args([source, "-o", "export", "-D__HIP_PLATFORM_AMD__"]);
        compiler.args(["-std=c++17", "-Wall", "-Wextra", "-Werror", "-Wl,--allow-shlib-undefined"]);
        compiler.arg("-idirafter").arg(headers).arg(runtime.library()).ran().exits(0);
        self.run(&format!("run --device sim --runtime {version} -- ./export"))
    }
}

/// Whether any text in a list holds `part`.
fn mentions(list: &Value, part: &str) -> bool {
    list.as_array().unwrap().iter().any(|text| text.to_string().contains(part))
}
