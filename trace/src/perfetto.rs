//! Exports a tape as a timeline in Perfetto's own format: a track for each thread, a slice for each call.

use std::io::{self, Write};

use prost::Message;

use crate::normal::{NormalCall, Normaliser};
use crate::{Call, Tape};

/// The track of the process. Those of the threads follow it.
const PROCESS_TRACK: u64 = 1;
const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;

/// Writes the timeline. The slice of a call that never returned has no end.
pub fn export(tape: &Tape, out: impl Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    let mut write = |packet: Packet| {
        // Traces concatenate, so each packet can go out as a trace of its own.
        out.write_all(&Trace { packet: Some(Packet { sequence: 1, ..packet }) }.encode_to_vec())
    };
    for track in tracks(tape) {
        write(Packet { track: Some(track), ..Packet::default() })?;
    }
    let mut normaliser = Normaliser::new(tape);
    for call in tape.calls() {
        let at = |time, event| Packet { time: Some(time), event: Some(event), ..Packet::default() };
        write(at(call.entered, beginning(tape, &call, &normaliser.normalise(&call))))?;
        if let Some(returned) = call.returned {
            let end =
                Event { kind: SLICE_END, track: track_of(call.id.thread), ..Event::default() };
            write(at(returned, end))?;
        }
    }
    out.flush()
}

fn track_of(thread: u32) -> u64 {
    PROCESS_TRACK + 1 + u64::from(thread)
}

fn tracks(tape: &Tape) -> impl Iterator<Item = Track> {
    let header = tape.header();
    let pid = header.pid as i32;
    let process = Process { pid, name: header.command.first().cloned() };
    let threads = tape.threads().iter().map(move |thread| {
        let name = format!("thread {}", thread.number);
        let descriptor = Thread { pid, tid: thread.os_id as i32, name };
        Track { uuid: track_of(thread.number), process: None, thread: Some(descriptor) }
    });
    std::iter::once(Track { uuid: PROCESS_TRACK, process: Some(process), thread: None })
        .chain(threads)
}

fn beginning(tape: &Tape, call: &Call, normal: &NormalCall) -> Event {
    let text = |name: String, value: String| Annotation { name, text: Some(value), number: None };
    let result = normal.result.as_ref().map_or("never returned".into(), ToString::to_string);
    let mut annotations = vec![
        Annotation { name: "call".into(), number: Some(call.index), text: None },
        text("result".into(), result),
    ];
    for (prefix, members) in [("in", &normal.args), ("out", &normal.outputs)] {
        let members = members.iter();
        annotations
            .extend(members.map(|(name, it)| text(format!("{prefix}_{name}"), it.to_string())));
    }
    annotations
        .extend(normal.data.iter().map(|it| text(it.kind.name().into(), it.bytes.to_string())));
    Event {
        annotations,
        kind: SLICE_BEGIN,
        track: track_of(call.id.thread),
        category: call.model(tape.abi()).map(|function| function.area.into()),
        name: Some(normal.name().into()),
    }
}

// The parts of Perfetto's messages that are used, with its field numbers.

/// `Trace`
#[derive(Message)]
struct Trace {
    #[prost(message, optional, tag = "1")]
    packet: Option<Packet>,
}

/// `TracePacket`
#[derive(Message)]
struct Packet {
    #[prost(uint64, optional, tag = "8")]
    time: Option<u64>,
    #[prost(uint32, tag = "10")]
    sequence: u32,
    #[prost(message, optional, tag = "11")]
    event: Option<Event>,
    #[prost(message, optional, tag = "60")]
    track: Option<Track>,
}

/// `TrackDescriptor`
#[derive(Message)]
struct Track {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(message, optional, tag = "3")]
    process: Option<Process>,
    #[prost(message, optional, tag = "4")]
    thread: Option<Thread>,
}

/// `ProcessDescriptor`
#[derive(Message)]
struct Process {
    #[prost(int32, required, tag = "1")]
    pid: i32,
    #[prost(string, optional, tag = "6")]
    name: Option<String>,
}

/// `ThreadDescriptor`
#[derive(Message)]
struct Thread {
    #[prost(int32, required, tag = "1")]
    pid: i32,
    #[prost(int32, required, tag = "2")]
    tid: i32,
    #[prost(string, tag = "5")]
    name: String,
}

/// `TrackEvent`
#[derive(Message)]
struct Event {
    #[prost(message, repeated, tag = "4")]
    annotations: Vec<Annotation>,
    #[prost(int32, tag = "9")]
    kind: i32,
    #[prost(uint64, tag = "11")]
    track: u64,
    #[prost(string, optional, tag = "22")]
    category: Option<String>,
    #[prost(string, optional, tag = "23")]
    name: Option<String>,
}

/// `DebugAnnotation`
#[derive(Message)]
struct Annotation {
    #[prost(uint64, optional, tag = "3")]
    number: Option<u64>,
    #[prost(string, optional, tag = "6")]
    text: Option<String>,
    #[prost(string, tag = "10")]
    name: String,
}
