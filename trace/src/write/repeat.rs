//! Recognises a call that repeats its function's last one, without walking the model again.
//!
//! An event's body follows from the frame, the result and what the walk learns from the program. So
//! when a body comes twice, the next walk notes all that, and later calls only compare it.

use std::sync::Arc;

use hiptape_api::model::{Field, Function};

use super::kernels::KnownKernels;
use super::{ImageSlot, Program};
use crate::ArgumentLayout;
use crate::wire::values::word;

/// Comparing more words than this is no quicker than the walk.
const MAX_WORDS: usize = 96;

/// Up to eight bytes, at an offset in a record or at an address in the program.
#[derive(Clone, Copy)]
struct Word {
    place: u64,
    size: usize,
    value: u64,
}

/// All that one event was made from.
#[derive(Default)]
pub(super) struct Inputs {
    /// Of the frame for an entry, and of the result for a return.
    record: Vec<Word>,
    /// In the order of reading, so that an address is used only if those that led to it still hold.
    memory: Vec<Word>,
    /// The version of the program's kernels, if the walk met one.
    kernels: Option<u64>,
    is_complete: bool,
}

impl Inputs {
    /// Starts again, with the fields of a record. Its padding is left out.
    pub(super) fn restart(&mut self, fields: &[Field], record: &[u8]) -> &mut Inputs {
        self.record.clear();
        self.memory.clear();
        self.kernels = None;
        self.is_complete = true;
        for field in fields {
            let bytes = &record[field.offset..][..field.ty.size()];
            self.is_complete &= add_words(&mut self.record, field.offset as u64, bytes);
        }
        self
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Whether a walk would find all of them again.
    #[inline(always)]
    pub(super) fn still_hold(&self, record: &[u8], program: &mut impl Program) -> bool {
        if !self.record.iter().all(|it| word(&record[it.place as usize..], it.size) == it.value)
            || self.kernels.is_some_and(|version| version != program.kernels_version())
        {
            return false;
        }
        // With `all`, the compiler makes this loop a call.
        for it in &self.memory {
            if read_word(program, it.place, it.size) != Some(it.value) {
                return false;
            }
        }
        true
    }
}

/// Says whether there was room.
fn add_words(words: &mut Vec<Word>, start: u64, bytes: &[u8]) -> bool {
    let size = if bytes.len().is_multiple_of(8) { 8 } else { 4 };
    let fits = words.len() + bytes.len().div_ceil(size) <= MAX_WORDS;
    if fits {
        let pieces = bytes.chunks(size).zip((start..).step_by(size));
        words.extend(pieces.map(|(piece, place)| Word {
            place,
            size: piece.len(),
            value: word(piece, piece.len()),
        }));
    }
    fits
}

/// The number of `size` bytes, at most 8, at an address in the program.
#[inline(always)]
pub(super) fn read_word(program: &mut impl Program, address: u64, size: usize) -> Option<u64> {
    // Separate buffers of constant size: reading 8 bytes back after storing 4 stalls the processor.
    if size == 4 {
        let mut bytes = [0; 4];
        return program.read(address, &mut bytes).then(|| word(&bytes, 4));
    }
    let mut bytes = [0; 8];
    program.read(address, &mut bytes[..size]).then(|| word(&bytes, 8))
}

/// A function's last call on one thread.
pub(super) struct LastCall {
    pub(super) function: &'static Function,
    /// The tape's number for the function.
    pub(super) number: u32,
    pub(super) entry: Inputs,
    /// As in `ThreadWriter::before`.
    pub(super) before: Vec<Option<u64>>,
    pub(super) exit: Inputs,
    /// Whether its entry had the same body as the one before.
    pub(super) was_repeat: bool,
    /// The chunk in which the function's last entry and return were made from these inputs, if they were.
    pub(super) chunk: Option<u32>,
}

impl LastCall {
    pub(super) fn new(function: &'static Function, number: u32) -> LastCall {
        let (entry, before, exit) = Default::default();
        LastCall { function, number, entry, before, exit, was_repeat: false, chunk: None }
    }
}

/// The program, with what is learned from it noted in `inputs`.
pub(super) struct Noting<'a, P> {
    pub(super) program: &'a mut P,
    pub(super) kernels: &'a mut KnownKernels,
    pub(super) inputs: Option<&'a mut Inputs>,
}

impl<P: Program> Noting<'_, P> {
    fn cannot_repeat(&mut self) -> &mut P {
        if let Some(inputs) = &mut self.inputs {
            inputs.is_complete = false;
        }
        self.program
    }
}

impl<P: Program> Program for Noting<'_, P> {
    #[inline(always)]
    fn read(&mut self, address: u64, into: &mut [u8]) -> bool {
        let readable = self.program.read(address, into);
        if let Some(inputs) = &mut self.inputs {
            inputs.is_complete &= readable && add_words(&mut inputs.memory, address, into);
        }
        readable
    }

    fn image_size(&mut self, address: u64) -> Option<u64> {
        self.cannot_repeat().image_size(address)
    }

    fn fat_binary(&mut self, wrapper: u64) -> Option<ImageSlot> {
        self.cannot_repeat().fat_binary(wrapper)
    }

    fn trimmed_image(&mut self, address: u64) -> Option<Vec<u8>> {
        self.cannot_repeat().trimmed_image(address)
    }

    fn will_use(&mut self, handle: u64) {
        if let Some(inputs) = &mut self.inputs {
            inputs.kernels.get_or_insert(self.program.kernels_version());
        }
        self.kernels.get(handle, self.program);
    }

    fn kernel_layout(&mut self, kernel: u64) -> Option<Arc<[ArgumentLayout]>> {
        let version = self.program.kernels_version();
        let known = self.kernels.get(kernel, self.program);
        if known.layout.is_none() {
            known.layout = self.program.kernel_layout(kernel);
        }
        let layout = known.layout.clone();
        if let Some(inputs) = &mut self.inputs {
            inputs.is_complete &= layout.is_some();
            inputs.kernels.get_or_insert(version);
        }
        layout
    }

    fn kernels_version(&self) -> u64 {
        self.program.kernels_version()
    }
}
