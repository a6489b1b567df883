//! The text of a real program: thread by thread, with its registrations and loops folded.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Weak};

use super::NormalCall;
use super::loops::Loops;
use super::term::{Form, Identities, Identity, Term};
use crate::Tape;
use crate::call::is_registration;

/// A thread's text leaves memory once it has this many bytes.
const SPILL_BYTES: usize = 64 << 10;

/// Writes the lines of a tape's `calls`, thread by thread in the order that the process started them.
///
/// A run of registrations is one line. Of a loop only the first round is written, with a hash of all
/// rounds. Rounds are alike if they call the same functions and kernels with the same results.
pub fn write_folded(
    tape: &Tape,
    calls: impl Iterator<Item = NormalCall>,
    out: impl Write,
) -> io::Result<()> {
    fold(tape, calls, false, out)
}

/// A [`snapshot`](super::snapshot) that is folded as by [`write_folded`], of the calls that `keep`
/// accepts and as it leaves them.
///
/// So that the runs of a real program read the same, each thread numbers its names for itself,
/// registrations are not counted, and a kernel argument of more than eight bytes, whose padding may
/// hold anything, shows only its size.
pub fn folded_snapshot(
    tape: &Tape,
    mut keep: impl FnMut(&mut NormalCall) -> bool,
) -> io::Result<String> {
    let calls = super::calls(tape).following_facts().with_read_backs_at_origins();
    let mut text = Vec::new();
    fold(tape, calls.filter_map(|mut it| keep(&mut it).then_some(it)), true, &mut text)?;
    String::from_utf8(text).map_err(io::Error::other)
}

fn fold(
    tape: &Tape,
    calls: impl Iterator<Item = NormalCall>,
    is_snapshot: bool,
    mut out: impl Write,
) -> io::Result<()> {
    let order: HashMap<_, _> =
        tape.threads().iter().map(|&thread| (thread.number, tape.start_order(thread))).collect();
    let (mut threads, mut spool) = (BTreeMap::new(), Spool::default());
    for call in calls {
        let key = order.get(&call.thread).copied().unwrap_or((u32::MAX, call.thread));
        let thread = threads.entry(key).or_insert_with(|| ThreadText::new(is_snapshot));
        thread.push(call);
        if thread.text.len() >= SPILL_BYTES {
            thread.spilled.push(spool.put(&std::mem::take(&mut thread.text))?);
        }
    }
    for (position, ((_, number), mut thread)) in threads.into_iter().enumerate() {
        match (is_snapshot, position, number) {
            (true, 0, _) | (false, 0, 0) => {}
            (true, ..) => writeln!(out, "# thread {position}")?,
            (false, ..) => writeln!(out, "# thread {number}")?,
        }
        thread.spilled.iter().try_for_each(|&part| out.write_all(&spool.get(part)?))?;
        thread.end_registrations();
        thread.loops.flush(&mut thread.text);
        out.write_all(thread.text.as_bytes())?;
    }
    Ok(())
}

struct ThreadText {
    /// In a snapshot, the names as this text numbers them.
    names: Option<Names>,
    /// The registrations since the last other call.
    registrations: u64,
    loops: Loops,
    spilled: Vec<(u64, usize)>,
    text: String,
}

impl ThreadText {
    fn new(is_snapshot: bool) -> ThreadText {
        let (registrations, loops, spilled, text) = Default::default();
        ThreadText { names: is_snapshot.then(Names::default), registrations, loops, spilled, text }
    }

    fn push(&mut self, mut call: NormalCall) {
        if is_registration(&call.function) && call.result.is_some() {
            self.registrations += 1;
            return;
        }
        self.end_registrations();
        if let Some(names) = &mut self.names {
            call.args.iter_mut().for_each(|(_, term)| hide_structs(term));
            call.objects_mut(&mut |object| object.identity = names.rename(&object.identity));
        }
        self.loops.push(shape(&call), call.to_string(), &mut self.text);
    }

    fn end_registrations(&mut self) {
        let line = match std::mem::take(&mut self.registrations) {
            0 => return,
            _ if self.names.is_some() => "# registrations".to_owned(),
            count => format!("# registrations: {count}"),
        };
        self.loops.push(0, line, &mut self.text);
    }
}

/// What a call has in common with those at its place in a loop's other rounds.
fn shape(call: &NormalCall) -> u64 {
    let mut hasher = DefaultHasher::new();
    (call.name(), call.in_callback).hash(&mut hasher);
    call.result.as_ref().map(|result| format!("{result:#}")).hash(&mut hasher);
    call.objects(&mut |object| object.identity.label.iter().for_each(|it| it.hash(&mut hasher)));
    hasher.finish()
}

fn hide_structs(term: &mut Term) {
    match &mut term.0 {
        Form::Data(data) if data.is_argument && data.payload.size() > 8 => {
            term.0 = Form::Name(format!("<{} bytes>", data.payload.size()).into());
        }
        Form::List(items) => items.iter_mut().for_each(hide_structs),
        Form::Struct(members) => members.iter_mut().for_each(|(_, term)| hide_structs(term)),
        _ => {}
    }
}

/// Numbers names in the order that they are asked for.
#[derive(Default)]
struct Names {
    identities: Identities,
    /// By the serial number of the old identity, which is gone once no call can name it again.
    known: HashMap<usize, (Weak<Identity>, Arc<Identity>)>,
}

impl Names {
    fn rename(&mut self, old: &Arc<Identity>) -> Arc<Identity> {
        if self.known.len() == self.known.capacity() {
            self.known.retain(|_, (old, _)| old.strong_count() > 0);
            self.known.reserve(self.known.len());
        }
        let mut new = || self.identities.next(old.kind, old.made_by, old.label.clone());
        self.known.entry(old.serial).or_insert_with(|| (Arc::downgrade(old), new())).1.clone()
    }
}

/// Text that waits in a temporary file for its turn.
#[derive(Default)]
struct Spool {
    file: Option<File>,
    size: u64,
}

impl Spool {
    /// Returns the offset and the size of the text.
    fn put(&mut self, text: &str) -> io::Result<(u64, usize)> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(text.as_bytes(), self.size)?;
        self.size += text.len() as u64;
        Ok((self.size - text.len() as u64, text.len()))
    }

    fn get(&self, (offset, size): (u64, usize)) -> io::Result<Vec<u8>> {
        let mut text = vec![0; size];
        self.file.iter().try_for_each(|file| file.read_exact_at(&mut text, offset))?;
        Ok(text)
    }
}
