//! A launch that is interrupted, or runs out of time, leaves no process behind.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use hiptape_runtimes::{Device, Launch, Status};

use crate::support::{hiptape, release};

/// Leaves an orphan that ignores signals, and that speaks if it is left alive. The shell starts no
/// program after that, since dash loses a SIGINT that comes while it does.
const STUBBORN: &str =
    "sleep 60 & (trap '' INT TERM; (echo ready; sleep 60; echo survived) &); wait";

/// Starts `script` under `hiptape run` as a job of its own, and waits for its first line.
fn start(script: &str) -> (Child, impl BufRead) {
    let mut command = hiptape(["run", "--device", "sim", "--runtime", "6.4.3", "sh", "-c", script]);
    // SAFETY: `signal` is async-signal-safe. Tests that run in the background inherit SIGINT ignored.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        });
    }
    let mut child = command.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    stdout.read_line(&mut String::new()).unwrap();
    (child, stdout)
}

/// Signals the child, or with a `sign` of -1 its whole job, as a terminal does.
fn send(signal: i32, sign: i32, child: &Child) {
    // SAFETY: `kill` touches no memory.
    assert_eq!(unsafe { libc::kill(sign * child.id() as i32, signal) }, 0);
}

#[test]
fn a_signal_to_hiptape_or_to_its_job_ends_every_process() {
    for (signal, sign) in [(libc::SIGTERM, 1), (libc::SIGINT, -1)] {
        let (mut child, stdout) = start(STUBBORN);
        send(signal, sign, &child);
        assert_eq!(child.wait().unwrap().code(), Some(128 + signal));
        assert_eq!(io::read_to_string(stdout).unwrap(), "");
    }
}

#[test]
fn a_program_may_handle_the_signal_and_choose_its_status() {
    let (mut child, stdout) = start("trap 'echo saved; exit 3' TERM; echo ready; sleep 300 & wait");
    send(libc::SIGTERM, 1, &child);
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(io::read_to_string(stdout).unwrap(), "saved\n");
}

#[test]
fn a_crash_leaves_no_child_waiting() {
    // The child holds the lock for as long as it lives.
    let lock = tempfile::NamedTempFile::new().unwrap();
    let script = "exec 3>\"$0\"; flock 3; (sleep 60; echo survived >&3) & kill -KILL $$";
    let launch = Launch::new(&release("6.4.3"), &Device::SIM, "sh").args(["-c", script]);
    assert_eq!(launch.arg(lock.path()).output().unwrap().status, Status::Signalled(libc::SIGKILL));
    lock.as_file().lock().unwrap();
    assert_eq!(io::read_to_string(lock).unwrap(), "");
}

#[test]
fn a_time_limit_ends_the_program_and_its_gaps_are_kept_once_each() {
    let script = "for gap in a b a; do echo $gap >> \"$HIPTAPE_GAPS\"; done; sleep 300";
    let launch = Launch::new(&release("6.4.3"), &Device::SIM, "sh").args(["-c", script]);
    let outcome = launch.time_limit(Duration::from_secs(3)).output().unwrap();
    assert_eq!((outcome.status, outcome.gaps), (Status::TimedOut, vec!["a".into(), "b".into()]));
}
