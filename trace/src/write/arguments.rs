//! Writes a kernel's arguments, in the same form whichever way the program passed them.

use std::sync::Arc;

use hiptape_api::model::{Expr, Path};

use super::Program;
use super::encode::Encoder;
use crate::ArgumentLayout;
use crate::wire::values::{put_inline_payload, put_number, tag};

/// The most bytes in all of a kernel's arguments, and the most arguments.
const MAX_ARGUMENT_BYTES: u64 = 64 << 10;
/// `HIP_LAUNCH_PARAM_BUFFER_POINTER` and `_BUFFER_SIZE`. The runtimes take no other order.
const EXTRA_KEYS: [u64; 2] = [1, 2];

impl<P: Program> Encoder<'_, P> {
    /// Writes the arguments that an array of pointers leads to.
    pub(super) fn argument_array(&mut self, array: u64, kernel: &Path, record: &[u8]) {
        let Some(layout) = self.layout(kernel, record) else { return self.out.push(tag::OMITTED) };
        if !layout.is_empty() && self.read_word(array, 8).is_none() {
            return self.tagged(tag::UNREADABLE, array);
        }
        self.arguments(&layout, |encoder, index, _| {
            encoder.read_word(array.wrapping_add(8 * index as u64), 8)
        });
    }

    /// Writes the arguments in the buffer of a `HIP_LAUNCH_PARAM_*` list.
    pub(super) fn packed_arguments(&mut self, list: u64, kernel: &Path, record: &[u8]) {
        if self.read_word(list, 8).is_none() {
            return self.tagged(tag::UNREADABLE, list);
        }
        let Some((buffer, size)) = self.packed_buffer(list) else {
            return self.out.push(tag::OMITTED);
        };
        let whole = [ArgumentLayout { offset: 0, size: size as u32, pointer: false }];
        let layout = self.layout(kernel, record);
        // The runtimes go by the kernel's metadata, whatever size the list gives.
        if layout.is_none() && size > MAX_ARGUMENT_BYTES {
            return self.out.push(tag::OMITTED);
        }
        self.arguments(layout.as_deref().unwrap_or(&whole), |_, _, argument| {
            buffer.checked_add(argument.offset.into())
        });
    }

    fn packed_buffer(&mut self, list: u64) -> Option<(u64, u64)> {
        let mut entry = |index: u64| self.read_word(list.wrapping_add(8 * index), 8);
        let (buffer, size) = (entry(1)?, entry(3)?);
        if [entry(0)?, entry(2)?] != EXTRA_KEYS {
            return None;
        }
        Some((buffer, self.read_word(size, 8)?))
    }

    fn layout(&mut self, kernel: &Path, record: &[u8]) -> Option<Arc<[ArgumentLayout]>> {
        let kernel = self.eval(&Expr::Load(*kernel), record)?;
        self.program.kernel_layout(kernel).filter(|layout| {
            layout.iter().map(|argument| u64::from(argument.size.max(1))).sum::<u64>()
                <= MAX_ARGUMENT_BYTES
        })
    }

    fn arguments(
        &mut self,
        layout: &[ArgumentLayout],
        locate: impl Fn(&mut Self, usize, &ArgumentLayout) -> Option<u64>,
    ) {
        self.values += layout.len();
        self.out.push(tag::PRESENT);
        put_number(self.out, layout.len() as u64);
        for (index, argument) in layout.iter().enumerate() {
            put_number(self.out, argument.offset.into());
            put_number(self.out, argument.size.into());
            self.out.push(argument.pointer.into());
            let address = locate(self, index, argument);
            let size = argument.size as usize;
            if self.scratch.len() < size {
                self.scratch.resize(size, 0);
            }
            let bytes = &mut self.scratch[..size];
            let readable = address.is_some_and(|address| self.program.read(address, bytes));
            self.out.push(readable.into());
            match (readable, argument.pointer) {
                (true, true) => put_inline_payload(self.out, bytes),
                (true, false) => {
                    self.shared.blobs.put_argument(self.out, bytes, &mut self.addresses)
                }
                (false, _) => {}
            }
        }
    }
}
