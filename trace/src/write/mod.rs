//! Writes a tape from inside the recorded process.
//!
//! Each thread puts its events in a window of its own: a mapped part of the tape's file, which the
//! kernel keeps however the process ends. That takes no lock and no system call. A full window is
//! appended to the file as a chunk, and used again.

mod arguments;
mod blobs;
pub mod claims;
pub(crate) mod clock;
mod define;
mod encode;
mod file;
mod kernels;
mod repeat;
mod stream;
mod thread;
mod window;

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use hiptape_api::model::{FUNCTION_COUNT, Function};

use self::blobs::{Blobs, Buffers, Content};
use self::clock::Clock;
use self::define::{Dictionary, Plan};
use self::file::TapeFile;
use self::stream::Stream;
pub use self::thread::ThreadWriter;
use self::window::Window;
use crate::wire::events::Context;
use crate::wire::frame::{Frame, Kind, thread_key};
use crate::wire::records::{self, Fact, Heading};
use crate::wire::values::put_hashed_payload;
use crate::{ArgumentLayout, Header, HostCallback, LeftOut, Membership, Note, is_registration};

/// What the writer needs to know about the recorded program.
pub trait Program {
    /// Copies its memory, and says whether all of it was readable. This must never fault.
    fn read(&mut self, address: u64, into: &mut [u8]) -> bool;

    /// The size of the code object or offload bundle at `address`, if that is to be recorded.
    fn image_size(&mut self, address: u64) -> Option<u64>;

    /// The explicit arguments of the kernel with this handle, if they are known.
    fn kernel_layout(&mut self, kernel: u64) -> Option<Arc<[ArgumentLayout]>>;

    /// A number that changes whenever a handle may have come to mean another kernel.
    fn kernels_version(&self) -> u64;

    /// Learns that a call is about to use this kernel, variable or texture reference.
    fn will_use(&mut self, _handle: u64) {}

    /// A slot for the image of the fat binary with this wrapper, unless it is to be stored at once.
    fn fat_binary(&mut self, _wrapper: u64) -> Option<ImageSlot> {
        None
    }

    /// What to store for the image at `address`, if not the image itself.
    fn trimmed_image(&mut self, _address: u64) -> Option<Vec<u8>> {
        None
    }
}

/// The place on a tape of a fat binary, which stays empty unless the program uses it.
#[derive(Clone, Copy, Debug)]
pub struct ImageSlot {
    size: u64,
    key: [u8; 16],
}

/// A tape that is being written. It needs no closing.
///
/// If the file cannot grow, the writer says so once on stderr, marks the tape and drops later calls.
/// A forked child must forget its parent's writers, and create its own.
#[derive(Clone)]
pub struct Writer {
    shared: Arc<Shared>,
}

type LateNotes = fn() -> Vec<Note>;

struct Shared {
    file: TapeFile,
    clock: Clock,
    blobs: Blobs,
    /// By the model's index; `None` inside for a function whose definition could not be written.
    plans: Box<[OnceLock<Option<Plan>>]>,
    dictionary: Mutex<Dictionary>,
    threads: AtomicU32,
    image_slots: AtomicU64,
    idle_windows: Mutex<Vec<Window>>,
    notes: Mutex<HashSet<Note>>,
    late_notes: Mutex<Option<LateNotes>>,
}

impl Writer {
    /// Creates a tape that only its owner can read. Fails if the file exists.
    pub fn create(path: impl AsRef<Path>, header: &Header) -> io::Result<Writer> {
        Writer::create_in(path, header, &Membership::default())
    }

    /// As [`create`](Self::create), for a process of a recording or of a parallel job.
    pub fn create_in(
        path: impl AsRef<Path>,
        header: &Header,
        membership: &Membership,
    ) -> io::Result<Writer> {
        let (clock, timing) = Clock::start();
        let facts =
            Heading { header: header.clone(), timing, membership: membership.clone() }.encode();
        let shared = Shared {
            file: TapeFile::create(path.as_ref(), &Frame::plain(Kind::HEADER, [0; 16], &facts))?,
            clock,
            blobs: Blobs::new(header.data),
            plans: (0..FUNCTION_COUNT).map(|_| OnceLock::new()).collect(),
            dictionary: Mutex::default(),
            threads: AtomicU32::new(0),
            image_slots: AtomicU64::new(0),
            idle_windows: Mutex::default(),
            notes: Mutex::default(),
            late_notes: Mutex::default(),
        };
        Ok(Writer { shared: Arc::new(shared) })
    }

    /// A writer for one thread. The thread is on the tape from its first call.
    pub fn thread(&self) -> ThreadWriter {
        ThreadWriter::new(self.shared.clone())
    }

    /// Adds a note, unless the tape has it already.
    pub fn note(&self, note: &Note) {
        self.shared.note(note);
    }

    /// Adds the notes that `notes` gives at the first call which is no registration. Registrations come
    /// before `main`, and the runtime starts only later.
    pub fn note_when_runtime_starts(&self, notes: fn() -> Vec<Note>) {
        *lock(&self.shared.late_notes) = Some(notes);
    }

    /// A new slot, for a fat binary of `size` bytes. Until it is filled, it reads as `left_out`.
    pub fn image_slot(&self, size: u64, left_out: LeftOut) -> ImageSlot {
        ImageSlot {
            size,
            key: left_out.key(self.shared.image_slots.fetch_add(1, Ordering::Relaxed)),
        }
    }

    /// Puts an image in its slot, before the first call that needs it. With no `image`, the tape
    /// says that one is needed and missing.
    pub fn fill_slot(&self, slot: ImageSlot, image: Option<&[u8]>) {
        let Shared { file, blobs, .. } = &*self.shared;
        let mut body = Vec::new();
        let buffers = Buffers { out: &mut body, scratch: &mut Vec::new() };
        if !image.is_some_and(|image| blobs.put_bytes(file, buffers, Content::Code, image)) {
            put_hashed_payload(&mut body, slot.size, [0; 16], false);
        }
        file.append(&Frame::plain(Kind::IMAGE, slot.key, &body));
    }

    /// The error that stopped the writing, if one did.
    pub fn failure(&self) -> Option<io::Error> {
        self.shared.file.failure()
    }
}

impl Shared {
    fn note(&self, note: &Note) {
        if lock(&self.notes).insert(note.clone()) {
            let record = records::encode(&Fact::from_note(note));
            self.file.append(&Frame::plain(Kind::NOTE, [0; 16], &record));
        }
    }

    #[inline(always)]
    fn plan(&self, function: &'static Function) -> Option<&Plan> {
        self.plans[function.index].get_or_init(|| self.define(function)).as_ref()
    }

    #[cold]
    fn define(&self, function: &'static Function) -> Option<Plan> {
        if let Some(notes) = lock(&self.late_notes).take_if(|_| !is_registration(function.name)) {
            notes().iter().for_each(|note| self.note(note));
        }
        // Held while writing, so that a type reaches the tape before any that refers to it.
        let mut dictionary = lock(&self.dictionary);
        let (plan, definitions) = dictionary.define(function);
        let record = records::encode(&definitions);
        self.file.append(&Frame::packed(Kind::DEFINITIONS, [0; 16], &record)).then_some(plan)
    }

    #[cold]
    fn open_stream(&self, callback: Option<(HostCallback, u64)>) -> Option<Stream> {
        if self.file.failure().is_some() {
            return None;
        }
        let thread = self.threads.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the call takes no argument and cannot fail.
        let os_id = unsafe { libc::gettid() } as u32;
        if !self.file.append(&Frame::plain(Kind::THREAD, thread_key(thread, os_id), &[])) {
            return None;
        }
        let idle = lock(&self.idle_windows).pop();
        let window = idle.or_else(|| Window::create(&self.file))?;
        Some(Stream::new(window, thread, Context { ordinal: 0, callback }, self.clock.now()))
    }
}

/// Locks a mutex. A panic under one of the writer's leaves nothing half done that matters.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
