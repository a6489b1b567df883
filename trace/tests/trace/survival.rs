//! A tape outlives whatever happens to its process. Each test runs this binary again as the victim.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hiptape_api::model::Abi;
use hiptape_trace::write::Writer;
use hiptape_trace::{Ending, Header, Note, Tape, finish};

use crate::support::*;

const VICTIM_TAPE: &str = "HIPTAPE_TEST_VICTIM_TAPE";

/// In the victim, its tape's writer.
fn as_victim() -> Option<(Caller, PathBuf)> {
    let path = PathBuf::from(std::env::var_os(VICTIM_TAPE)?);
    let writer = Writer::create(&path, &Header { hip_major: 7, ..Header::default() }).unwrap();
    Some((Caller::new(&writer, Abi::V7), path))
}

/// Runs the current test as a victim, after the shell command `setup`.
fn victim(path: &Path, setup: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("{setup}; exec \"$@\""), "sh"])
        .arg(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(VICTIM_TAPE, path).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn devices(tape: &Tape) -> Vec<u64> {
    tape.calls().filter_map(|call| call.args.get("deviceId")?.bits()).collect()
}

#[test]
fn a_killed_process_leaves_every_call() {
    if let Some((mut caller, _)) = as_victim() {
        for device in 0.. {
            caller.ok("hipSetDevice", &[device]);
            if device % 1000 == 0 {
                caller.upload(DEVICE, &noise(3000, device));
                writeln!(std::io::stderr(), "{device}").unwrap();
            }
        }
    }
    for round in 0..12 {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("killed.tape");
        let mut child = victim(&path, ":").spawn().unwrap();
        let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
        let returned: usize = progress.nth(round * 2).unwrap().unwrap().parse().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();

        let bare = Tape::open(&path).unwrap();
        let seen = devices(&bare);
        assert!(seen.len() > returned && seen.iter().copied().eq(0..seen.len() as u64));
        finish(&path, &[Note::Ended(Ending::Signalled(9))]).unwrap();
        let finished = Tape::open(&path).unwrap();
        assert!(finished.calls().eq(bare.calls()));
        assert_eq!([bare.doubts(), finished.doubts()].concat(), [""; 0]);
    }
}

#[test]
fn the_call_in_flight_is_on_the_tape() {
    let recording = Recording::new();
    let mut caller = recording.thread();
    caller.enter("hipSetDevice", &[3]);
    assert_eq!(lines(&recording.open()), ["hipSetDevice(deviceId: 3) -> never returned"]);
}

#[test]
fn a_tape_that_cannot_grow_is_marked_and_the_program_goes_on() {
    if let Some((mut caller, _)) = as_victim() {
        return (0..100_000).for_each(|device| caller.ok("hipSetDevice", &[device]));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("full.tape");
    // In blocks of 512 bytes: room for the window and a chunk or so.
    let output = victim(&path, "ulimit -f 200").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    assert_eq!(stderr.matches("later calls are not recorded").count(), 1, "{stderr}");

    finish(&path, &[]).unwrap();
    let tape = Tape::open(&path).unwrap();
    let seen = devices(&tape);
    assert!((1000..100_000).contains(&seen.len()) && seen.iter().copied().eq(0..seen.len() as u64));
    assert!(tape.calls().all(|call| call.succeeded()));
    assert!(matches!(&tape.doubts()[..], [doubt] if doubt.contains("File too large")));
}

#[test]
fn a_program_may_reuse_the_descriptor_of_the_tape() {
    if let Some((mut caller, path)) = as_victim() {
        let links = std::fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
        let link =
            links.into_iter().find(|link| link.read_link().is_ok_and(|it| it == path)).unwrap();
        let descriptor = link.file_name().unwrap().to_str().unwrap().parse().unwrap();
        let own = std::fs::File::create(path.with_extension("own")).unwrap();
        // SAFETY: this does to the writer's descriptor what a careless program would.
        unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&own), descriptor) };
        return (0..20_000).for_each(|device| caller.ok("hipSetDevice", &[device]));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("reused.tape");
    assert!(victim(&path, ":").output().unwrap().status.success());
    assert_eq!(devices(&Tape::open(&path).unwrap()).len(), 20_000);
    assert_eq!(path.with_extension("own").metadata().unwrap().len(), 0);
}

#[test]
fn finishing_a_tape_that_is_still_written_loses_nothing() {
    let recording = Recording::new();
    let mut caller = recording.thread();
    caller.ok("hipSetDevice", &[0]);
    finish(&recording.path, &[Note::Ended(Ending::Exited(0))]).unwrap();
    (1..20_000).for_each(|device| caller.ok("hipSetDevice", &[device]));
    let tape = recording.open();
    assert_eq!((devices(&tape).len(), tape.ending()), (20_000, Some(Ending::Exited(0))));
    assert_eq!(tape.doubts(), [""; 0]);
}
