//! What one pass over a tape's frames learns.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use super::frames::{FrameFile, Located, Stretch};
use super::schema::Schema;
use super::{Cause, Thread};
use crate::wire::Malformed;
use crate::wire::events::{ChunkKey, window};
use crate::wire::frame::{Kind, Preamble, u32_at, u64_at};
use crate::wire::records::{self, Fact, Heading, Timing};
use crate::wire::values::Input;
use crate::{Note, Payload};

/// The most bytes in all of a tape's header, notes and definitions together.
const MAX_DESCRIPTION: usize = 32 << 20;
/// The most findings of damage that are kept.
const MAX_FINDINGS: usize = 16;

#[derive(Default)]
pub(super) struct Index {
    pub(super) heading: Heading,
    pub(super) notes: Vec<Note>,
    pub(super) schema: Schema,
    /// The threads that have events, by number.
    pub(super) threads: Vec<Thread>,
    /// The chunks of each of those threads, in order.
    pub(super) chunks: Vec<Vec<Chunk>>,
    /// The first half of each blob's hash, with its frame's offset; sorted.
    pub(super) blobs: Vec<(u64, u64)>,
    /// What stands for the images that events name so.
    pub(super) images: HashMap<[u8; 16], Payload>,
    /// The bytes that windows take in the file.
    pub(super) window_bytes: u64,
    /// Where the last whole frame ends.
    pub(super) end: u64,
    /// Whether events are known to be missing at the end.
    pub(super) ends_early: bool,
    pub(super) damage: Damage,
}

/// Some of a thread's events.
pub(super) struct Chunk {
    pub(super) key: ChunkKey,
    pub(super) source: Source,
}

pub(super) enum Source {
    Frame(Located),
    /// Copied when the tape was opened, since a running process may reuse the window.
    Window(Vec<u8>),
}

/// What has been found wrong so far.
#[derive(Default)]
pub(super) struct Damage(Mutex<Vec<String>>);

impl Damage {
    pub(super) fn report(&self, finding: String) {
        let mut findings = self.0.lock().expect("nothing panics under this lock");
        if findings.len() < MAX_FINDINGS && !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    pub(super) fn report_frame(&self, frame: &Located, Malformed(cause): Malformed) {
        self.report(format!("the frame at byte {} is lost: {cause}", frame.offset));
    }

    pub(super) fn findings(&self) -> Vec<String> {
        self.0.lock().expect("nothing panics under this lock").clone()
    }
}

/// The state of the pass.
struct Indexer<'a> {
    file: &'a FrameFile,
    index: Index,
    has_header: bool,
    described: usize,
    os_ids: BTreeMap<u32, u32>,
    chunks: BTreeMap<u32, Vec<Chunk>>,
}

impl Index {
    pub(super) fn build(file: &FrameFile) -> Result<Index, Cause> {
        let mut indexer = Indexer {
            file,
            index: Index { end: Preamble::SIZE as u64, ..Index::default() },
            has_header: false,
            described: 0,
            os_ids: BTreeMap::new(),
            chunks: BTreeMap::new(),
        };
        indexer.check_preamble();
        file.scan(|stretch| indexer.visit(stretch))?;
        Ok(indexer.finish())
    }

    /// The image that an event means by `named`.
    pub(super) fn image(&self, named: Payload) -> Payload {
        self.images.get(&named.hash).cloned().unwrap_or(named)
    }
}

impl Indexer<'_> {
    fn check_preamble(&mut self) {
        let FrameFile { preamble, size, .. } = self.file;
        let (Some(length), Some(failure)) = (preamble.length, preamble.failure) else {
            return self.index.damage.report("a checksum in the preamble is wrong".into());
        };
        if length > *size {
            self.index.damage.report(format!("it is cut short, at byte {size} of {length}"));
        }
        if failure != 0 {
            let error = std::io::Error::from_raw_os_error(failure as i32);
            let text = format!("later calls are missing, since the tape could not grow: {error}");
            self.index.notes.push(Note::RecorderFailure(text));
        }
        self.index.ends_early = length > *size || failure != 0;
    }

    fn visit(&mut self, stretch: Stretch) -> Result<(), Cause> {
        match stretch {
            Stretch::Frame(frame) => {
                self.index.end = frame.end();
                if let Err(malformed) = self.add(frame) {
                    self.index.damage.report_frame(&frame, malformed);
                }
            }
            Stretch::Broken(range) => {
                let length = self.file.preamble.length.unwrap_or(u64::MAX);
                // Nothing relies on a frame until it is whole, so one that a kill tore is no loss.
                let is_torn_append = range.start >= length;
                let is_the_cut = range.end == self.file.size && self.index.ends_early;
                if !is_torn_append && !is_the_cut {
                    let finding = format!("bytes {} to {} are no frame", range.start, range.end);
                    self.index.damage.report(finding);
                }
            }
        }
        if self.described > MAX_DESCRIPTION {
            let cause = "its notes and definitions are over the limit of 32 MiB";
            return Err(Cause::Damaged(cause.into()));
        }
        Ok(())
    }

    fn add(&mut self, frame: Located) -> Result<(), Malformed> {
        let key = &frame.header.key;
        match frame.header.kind {
            Kind::HEADER => {
                let facts = self.record(&frame)?;
                self.index.heading = Heading::from_facts(facts)?;
                self.has_header = true;
            }
            Kind::NOTE => match self.record::<Fact>(&frame)?.into_note() {
                Note::Fact { name, value } if name == Timing::MEASURED_RATE => {
                    self.index.heading.timing.measured_rate = value.parse().ok();
                }
                note => self.index.notes.push(note),
            },
            Kind::DEFINITIONS => {
                let definitions = self.record(&frame)?;
                self.index.schema.add(definitions)?;
            }
            Kind::THREAD => _ = self.os_ids.insert(u32_at(key, 0), u32_at(key, 4)),
            Kind::CHUNK => self.add_chunk(ChunkKey::decode(key), Source::Frame(frame)),
            Kind::WINDOW => {
                self.index.window_bytes += u64::from(frame.header.size);
                let body = self.file.stored(&frame).map_err(|_| Malformed("it cannot be read"))?;
                let padding = frame.body_offset().wrapping_neg() % window::ALIGNMENT;
                let aligned = body.get(padding as usize..).unwrap_or_default();
                if let Some((key, events)) = window::decode(aligned)? {
                    self.add_chunk(key, Source::Window(events.into()));
                }
            }
            Kind::BLOB => self.index.blobs.push((u64_at(key, 0), frame.offset)),
            Kind::IMAGE => {
                let body = self.file.body(&frame)?;
                self.described += body.len();
                self.index.images.insert(*key, Input(&body).payload()?);
            }
            _ => {}
        }
        Ok(())
    }

    fn record<T: bincode::Decode<()>>(&mut self, frame: &Located) -> Result<T, Malformed> {
        let body = self.file.body(frame)?;
        self.described += body.len();
        records::decode(&body)
    }

    fn add_chunk(&mut self, key: ChunkKey, source: Source) {
        self.chunks.entry(key.thread).or_default().push(Chunk { key, source });
    }

    fn finish(mut self) -> Index {
        if !self.has_header {
            self.index.damage.report("its header is lost".into());
        }
        self.index.blobs.sort_unstable();
        for (number, mut chunks) in self.chunks {
            // A window still holds its events after they went into a frame, which then stands for it.
            chunks.sort_by_key(|it| (it.key.sequence, matches!(it.source, Source::Window(_))));
            chunks.dedup_by_key(|chunk| chunk.key.sequence);
            let os_id = self.os_ids.get(&number).copied().unwrap_or(0);
            self.index.threads.push(Thread { number, os_id });
            self.index.chunks.push(chunks);
        }
        self.index
    }
}
