//! Exports tapes as a timeline in Perfetto's own format: a track for each thread, a slice for each call.

use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use hiptape_api::model::{Effect, Function};
use prost::Message;

use crate::normal::{NormalCall, Normaliser};
use crate::{Call, Tape, TapeSet};

const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const REALTIME: u32 = 1;
/// The clock of a packet that names none.
const BOOTTIME: u32 = 6;

/// Writes the timeline of one tape, as [`export_set`] does.
pub fn export(tape: &Tape, out: impl Write) -> io::Result<()> {
    export_set(&TapeSet::single(tape), out)
}

/// Writes the timeline of several processes, on `CLOCK_BOOTTIME` as rocprofv3's traces are. The
/// slice of a call that never returned has no end.
pub fn export_set(set: &TapeSet, out: impl Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    let mut write = |packet: Packet| {
        // Traces concatenate, so each packet can go out as a trace of its own.
        out.write_all(&Trace { packet: Some(Packet { sequence: 1, ..packet }) }.encode_to_vec())
    };
    let started = set.tapes()[0].started().duration_since(UNIX_EPOCH).unwrap_or_default();
    let clocks = [(BOOTTIME, set.time(0, 0)), (REALTIME, started.as_nanos() as u64)];
    let clocks = clocks.map(|(id, time)| Clock { id, time }).into();
    write(Packet { clocks: Some(ClockSnapshot { clocks }), ..Packet::default() })?;

    for (position, tape) in set.tapes().iter().enumerate() {
        for track in tracks(position, tape) {
            write(Packet { track: Some(track), ..Packet::default() })?;
        }
        let at = |time, event| Packet {
            time: Some(set.time(position, time)),
            event: Some(event),
            ..Packet::default()
        };
        let mut normaliser = Normaliser::new(tape);
        normaliser.keeps_machine_values = true;
        for call in tape.calls() {
            let track = thread_track(position, call.id.thread);
            let beginning = beginning(tape, &call, &normaliser.normalise(&call));
            write(at(call.entered, Event { track, ..beginning }))?;
            if let Some(returned) = call.returned {
                write(at(returned, Event { kind: SLICE_END, track, ..Event::default() }))?;
            }
        }
    }
    out.flush()
}

/// The track of the process whose tape is at this position. Those of its threads follow it.
fn process_track(position: usize) -> u64 {
    (position as u64) << 33 | 1
}

fn thread_track(position: usize, thread: u32) -> u64 {
    process_track(position) + 1 + u64::from(thread)
}

fn tracks(position: usize, tape: &Tape) -> impl Iterator<Item = Track> {
    let header = tape.header();
    let pid = header.pid as i32;
    let name = header.command.first().map(|program| match tape.membership().rank {
        Some(rank) => format!("{program}, rank {rank}"),
        None => program.clone(),
    });
    let threads = tape.threads().iter().map(move |thread| {
        let name = format!("thread {}", thread.number);
        let descriptor = Thread { pid, tid: thread.os_id as i32, name };
        Track {
            uuid: thread_track(position, thread.number),
            process: None,
            thread: Some(descriptor),
        }
    });
    let process = Some(Process { pid, name });
    std::iter::once(Track { uuid: process_track(position), process, thread: None }).chain(threads)
}

/// The function, and for a launch its kernel.
fn slice_name(function: Option<&Function>, call: &NormalCall) -> String {
    let mut kernel = None;
    if function.is_some_and(|it| it.effects.iter().any(|it| matches!(it, Effect::Launches))) {
        call.objects(&mut |object| kernel = kernel.or(object.identity.label.as_deref()));
    }
    match kernel {
        Some(kernel) => format!("{} {}", call.name(), String::from_utf8_lossy(kernel)),
        None => call.name().into(),
    }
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
    let function = call.model(tape.abi());
    Event {
        annotations,
        kind: SLICE_BEGIN,
        category: function.map(|function| function.area.into()),
        name: Some(slice_name(function, normal)),
        ..Event::default()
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
    #[prost(message, optional, tag = "6")]
    clocks: Option<ClockSnapshot>,
    #[prost(uint64, optional, tag = "8")]
    time: Option<u64>,
    #[prost(uint32, tag = "10")]
    sequence: u32,
    #[prost(message, optional, tag = "11")]
    event: Option<Event>,
    #[prost(message, optional, tag = "60")]
    track: Option<Track>,
}

/// `ClockSnapshot`
#[derive(Message)]
struct ClockSnapshot {
    #[prost(message, repeated, tag = "1")]
    clocks: Vec<Clock>,
}

/// `ClockSnapshot.Clock`
#[derive(Message)]
struct Clock {
    #[prost(uint32, required, tag = "1")]
    id: u32,
    #[prost(uint64, required, tag = "2")]
    time: u64,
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
