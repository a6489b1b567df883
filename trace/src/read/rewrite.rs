//! Finishes a recorded tape, and copies part of one.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::events::{Events, Step};
use super::frames::{Located, Stretch};
use super::index::Source;
use super::{Cause, Error, Tape};
use crate::wire::events::{ChunkKey, Context, Event, EventKind};
use crate::wire::frame::{Frame, Kind, Preamble, seal};
use crate::wire::records::{self, Fact, Heading, Timing};
use crate::write::clock;
use crate::{AttachmentKind, Call, CallId, Ending, Membership, Note, Payload, Value};

/// A tape is copied to get rid of its windows only if they take at least this part of it.
const WORTH_COPYING: u64 = 64;
/// A copied thread's chunks end once they have this many bytes.
const CHUNK_SIZE: usize = 64 << 10;

/// Adds the launcher's notes to a tape. If no process writes it any more, it also loses the room
/// that the writer kept for itself.
pub fn finish(path: impl AsRef<Path>, notes: &[Note]) -> Result<(), Error> {
    let path = path.as_ref();
    let file = File::options().append(true).open(path).map_err(|error| Error::new(path, error))?;
    let in_use = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    let tape = Tape::open(path)?;
    let rate = clock::measured_rate(&tape.index().heading.timing)
        .map(|rate| Note::Fact { name: Timing::MEASURED_RATE.to_owned(), value: rate.to_string() });
    let notes = &[notes, rate.as_slice()].concat();
    // A copy would hide the damage, and a running process would not follow the file.
    let settled = !in_use && tape.damage().is_empty();
    let worth_copying = tape.index().window_bytes > tape.file().size / WORTH_COPYING;
    if settled && worth_copying && tape.copy_without_windows(notes).is_ok() {
        return Ok(());
    }
    tape.append(&file, notes, settled).map_err(|error| tape.error(error))
}

impl Tape {
    /// Writes a tape with only the calls that `keep` accepts, and only their payloads.
    /// It replaces any file at `path`, and only once it is complete.
    pub fn write_subset(
        &self,
        path: impl AsRef<Path>,
        mut keep: impl FnMut(&Call) -> bool,
    ) -> Result<(), Error> {
        let (mut calls, mut blobs) = (HashSet::new(), HashSet::new());
        let (mut is_whole, mut lost_last_call) = (true, false);
        for call in self.calls() {
            if keep(&call) {
                calls.insert(call.id);
                let mut payloads = data_payloads(&call).chain(images(&call));
                payloads.try_for_each(|payload| self.collect_blobs(payload, &mut blobs))?;
            } else {
                is_whole = false;
                lost_last_call |= call.result.is_none();
            }
        }
        let write = || -> Result<(), Cause> {
            let mut copy = Copy::start(self, path.as_ref())?;
            // A part of a tape must not be taken for a process of the recording.
            let membership =
                if is_whole { self.membership().clone() } else { Membership::default() };
            copy.heading(&Heading { membership, ..self.index().heading.clone() })?;
            copy.frames(|frame| match frame.header.kind {
                Kind::BLOB => blobs.contains(&frame.header.key),
                kind => !matches!(kind, Kind::HEADER | Kind::CHUNK | Kind::WINDOW | Kind::NOTE),
            })?;
            for thread in 0..self.threads().len() {
                copy.calls(Events::new(self, thread), &calls)?;
            }
            // A crash goes with the call that crashed.
            let is_crash =
                |note: &&Note| matches!(note, Note::Ended(Ending::Signalled(_) | Ending::TimedOut));
            let notes = self.notes().iter().filter(|note| !(lost_last_call && is_crash(note)));
            let damage = self.damage().into_iter().map(|finding| {
                Note::RecorderFailure(format!("it was copied from a damaged tape: {finding}"))
            });
            Ok(copy.complete(&notes.cloned().chain(damage).collect::<Vec<_>>(), 0)?)
        };
        write().map_err(|cause| Error::new(path.as_ref(), cause))
    }

    pub(super) fn collect_blobs(
        &self,
        payload: &Payload,
        blobs: &mut HashSet<[u8; 16]>,
    ) -> Result<(), Error> {
        if payload.is_stored() && payload.inline().is_none() && blobs.insert(payload.hash) {
            blobs.extend(self.piece_hashes(payload)?);
        }
        Ok(())
    }

    fn copy_without_windows(&self, notes: &[Note]) -> Result<(), Cause> {
        let mut copy = Copy::start(self, &self.path().canonicalize()?)?;
        copy.frames(|frame| frame.header.kind != Kind::WINDOW)?;
        copy.windows()?;
        Ok(copy.complete(notes, self.file().preamble.failure.unwrap_or(0))?)
    }

    fn append(&self, file: &File, notes: &[Note], settled: bool) -> io::Result<()> {
        if settled {
            file.set_len(self.index().end)?;
        }
        write_notes(file, notes, self.file().preamble.salt)?;
        if settled {
            store_length(&File::options().write(true).open(self.path())?, file.metadata()?.len())?;
        }
        Ok(())
    }
}

/// The payloads of a call that are not code.
pub(super) fn data_payloads(call: &Call) -> impl Iterator<Item = &Payload> {
    payloads(call, false)
}

/// The code that a call loads or registers.
pub(super) fn images(call: &Call) -> impl Iterator<Item = &Payload> {
    payloads(call, true)
}

fn payloads(call: &Call, of_code: bool) -> impl Iterator<Item = &Payload> {
    let mut found = Vec::new();
    for member in call.args.iter().chain(call.outputs.iter()) {
        member.value.walk(&mut |value| match (value, of_code) {
            (Value::Buffer(payload), false) | (Value::Image(payload), true) => found.push(payload),
            _ => {}
        });
    }
    let attached =
        call.attachments.iter().filter(move |it| (it.kind == AttachmentKind::Code) == of_code);
    found.into_iter().chain(attached.map(|it| &it.payload))
}

fn write_notes(mut out: impl Write, notes: &[Note], salt: u32) -> io::Result<()> {
    notes.iter().try_for_each(|note| {
        let record = records::encode(&Fact::from_note(note));
        Frame::plain(Kind::NOTE, [0; 16], &record).write_to(&mut out, salt)
    })
}

fn store_length(file: &File, length: u64) -> io::Result<()> {
    file.write_all_at(&seal(length).to_le_bytes(), Preamble::LENGTH_AT as u64)
}

/// A new tape that is made from another, beside the place that it will take.
pub(super) struct Copy<'a> {
    source: &'a Tape,
    target: PathBuf,
    out: BufWriter<NamedTempFile>,
    salt: u32,
}

impl<'a> Copy<'a> {
    pub(super) fn start(source: &'a Tape, target: &Path) -> io::Result<Copy<'a>> {
        let target = std::path::absolute(target)?;
        if target.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other(Cause::NotAFile));
        }
        let mut out = BufWriter::new(NamedTempFile::new_in(target.parent().unwrap_or(&target))?);
        out.write_all(&[0; Preamble::SIZE])?;
        Ok(Copy { source, target, out, salt: source.file().preamble.salt })
    }

    pub(super) fn frames(&mut self, keep: impl Fn(&Located) -> bool) -> Result<(), Cause> {
        let file = self.source.file();
        file.scan(|stretch| match stretch {
            Stretch::Frame(frame) if keep(&frame) => {
                let frame = Frame { header: frame.header, body: file.stored(&frame)?.into() };
                Ok(frame.write_to(&mut self.out, self.salt)?)
            }
            _ => Ok(()),
        })
    }

    fn heading(&mut self, heading: &Heading) -> io::Result<()> {
        self.frame(&Frame::plain(Kind::HEADER, [0; 16], &heading.encode()))
    }

    fn chunk(&mut self, key: ChunkKey, events: &[u8]) -> io::Result<()> {
        self.frame(&Frame::packed(Kind::CHUNK, key.encode(), events))
    }

    pub(super) fn frame(&mut self, frame: &Frame) -> io::Result<()> {
        frame.write_to(&mut self.out, self.salt)
    }

    /// Writes the events that are still in windows as chunks.
    pub(super) fn windows(&mut self) -> io::Result<()> {
        self.source.index().chunks.iter().flatten().try_for_each(|chunk| match &chunk.source {
            Source::Window(events) => self.chunk(chunk.key, events),
            Source::Frame(_) => Ok(()),
        })
    }

    /// Copies the events of those of a thread's calls that are `kept`.
    fn calls(&mut self, mut events: Events, kept: &HashSet<CallId>) -> io::Result<()> {
        let thread = events.thread_number();
        let mut key = ChunkKey { thread, sequence: 0, start: 0 };
        let (mut chunk, mut tick) = (Vec::new(), 0);
        // For each running call, whether it is kept.
        let mut running = Vec::new();
        let mut expected: Option<Context> = None;
        while let Some(step) = events.next() {
            let mut new_context = None;
            let (is_kept, kind, function, body) = match step {
                Step::Enter { function, context, body } => {
                    let is_kept = kept.contains(&CallId { thread, ordinal: context.ordinal });
                    running.push(is_kept);
                    if is_kept {
                        let next = Context { ordinal: context.ordinal.wrapping_add(1), ..context };
                        new_context = (expected.replace(next) != Some(context)).then_some(context);
                    }
                    (Some(is_kept), EventKind::Enter, function, body)
                }
                Step::Return { function, body } => {
                    (running.pop(), EventKind::Return, function, body)
                }
                Step::Attach { body } => (running.last().copied(), EventKind::Attach, 0, body),
                Step::Unwound => (running.pop(), EventKind::Unwound, 0, 0..0),
                Step::Lost => {
                    running.clear();
                    continue;
                }
            };
            if is_kept != Some(true) {
                continue;
            }
            if chunk.is_empty() {
                (key.start, tick) = (events.tick(), events.tick());
            }
            if let Some(context) = new_context {
                let body = &context.encode();
                Event { kind: EventKind::Context, function: 0, elapsed: 0, body }
                    .encode(&mut chunk);
            }
            let elapsed = events.tick().saturating_sub(tick);
            tick += elapsed;
            Event { kind, function, elapsed, body: events.body(body) }.encode(&mut chunk);
            if chunk.len() >= CHUNK_SIZE {
                self.chunk(key, &std::mem::take(&mut chunk))?;
                key.sequence += 1;
                expected = None;
            }
        }
        if chunk.is_empty() { Ok(()) } else { self.chunk(key, &chunk) }
    }

    pub(super) fn complete(mut self, notes: &[Note], failure: u64) -> io::Result<()> {
        write_notes(&mut self.out, notes, self.salt)?;
        let mut file = self.out.into_inner().map_err(|error| error.into_error())?;
        file.as_file().write_all_at(&Preamble::encode(self.salt, failure), 0)?;
        let length = file.stream_position()?;
        store_length(file.as_file(), length)?;
        file.persist(self.target)?;
        Ok(())
    }
}
