//! A kernel's code, translated block by block as waves reach it.

use rustc_hash::FxHashMap;

use crate::decode::{DecodeError, LONGEST_INSTRUCTION};
use crate::engine::{Builder, Constants, Entry, HostVectors, Memory, Mode, Op, Wave};
use crate::error::ErrorKind;
use crate::isa::Isa;

/// A block ends at the first instruction that brings it to this many ops.
const BLOCK_OPS: usize = 192;
/// It also ends after this many bytes, since some instructions make no op.
const BLOCK_BYTES: usize = 2048;

/// Straight-line code with one entry and any number of exits.
struct Block {
    /// The machine code that it was made from.
    code: Box<[u8]>,
    ops: Vec<Op>,
    /// The address of each op's instruction.
    addresses: Box<[u64]>,
    /// Whether it ends in code that could not be fetched or decoded, and so is never reused.
    incomplete: bool,
}

/// The translated blocks of one kernel and of the functions that it calls.
pub(super) struct Program {
    isa: &'static Isa,
    vectors: HostVectors,
    wave64: bool,
    blocks: FxHashMap<(u64, Mode), Block>,
    constants: Constants,
    ops: usize,
}

impl Program {
    /// Uses `vectors`, or the widest set that the host has if that is narrower.
    pub(super) fn new(isa: &'static Isa, vectors: HostVectors, wave64: bool) -> Self {
        let vectors = vectors.min(HostVectors::detect());
        Self {
            isa,
            vectors,
            wave64,
            blocks: Default::default(),
            constants: Default::default(),
            ops: 0,
        }
    }

    /// How many ops it holds.
    pub(super) fn size(&self) -> usize {
        self.ops
    }

    /// Whether memory still holds the code that was translated. Code can be unloaded, and other
    /// code loaded at its address, between any two dispatches.
    pub(super) fn is_current(&self, memory: &mut Memory) -> bool {
        let mut buffer = [0; BLOCK_BYTES + LONGEST_INSTRUCTION];
        self.blocks.iter().all(|(&(pc, _), block)| {
            let code = &mut buffer[..block.code.len()];
            !block.incomplete && memory.read(pc, code).is_ok() && *code == *block.code
        })
    }

    /// The first op of the code at `pc`.
    #[inline(never)]
    pub(super) fn entry(&mut self, pc: u64, mode: Mode, memory: &mut Memory) -> Entry {
        let block = self.blocks.entry((pc, mode)).or_insert_with(|| {
            let builder = Builder::new(
                self.isa.generation,
                self.vectors,
                self.wave64,
                mode,
                &mut self.constants,
            );
            let block = translate(self.isa, builder, pc, memory);
            self.ops += block.ops.len();
            block
        });
        Entry(block.ops.as_ptr())
    }

    /// Moves a wave that left its block with a jump to the target.
    ///
    /// # Safety
    ///
    /// `wave.next` must come from this program.
    #[inline(always)]
    pub(super) unsafe fn follow(&mut self, wave: &mut Wave, indirect: bool, memory: &mut Memory) {
        // SAFETY: the program never drops or moves the ops of a block.
        let op = unsafe { &*wave.next.0 };
        if indirect {
            wave.next = self.entry(wave.target, wave.mode, memory);
            return;
        }
        if op.link.get().0.is_null() {
            op.link.set(self.entry(op.branch_target(), wave.mode, memory));
        }
        wave.next = op.link.get();
    }

    /// The address of an op's instruction, and the half of the wave that the op works on.
    pub(super) fn locate(&self, entry: Entry) -> Option<(u64, usize)> {
        self.blocks.values().find_map(|block| {
            let index = block.ops.iter().position(|op| std::ptr::eq(op, entry.0))?;
            Some((block.addresses[index], block.ops[index].half.into()))
        })
    }
}

fn translate(isa: &'static Isa, mut builder: Builder, start: u64, memory: &mut Memory) -> Block {
    let mut buffer = [0; BLOCK_BYTES + LONGEST_INSTRUCTION];
    let fetched = match memory.read(start, &mut buffer) {
        Err(ErrorKind::MemoryFault { address, .. }) => address.wrapping_sub(start) as usize,
        _ => buffer.len(),
    };
    let (mut length, mut addresses, mut incomplete) = (0, Vec::new(), false);
    let mut pc = start;
    while builder.start_instruction(pc) && builder.len() < BLOCK_OPS && length < BLOCK_BYTES {
        let first_op = builder.len();
        let lowered = match isa.decode(&buffer[length..fetched]) {
            Ok(instruction) => {
                length += instruction.size();
                builder.next_pc = start.wrapping_add(length as u64);
                instruction.lower(&mut builder)
            }
            Err(DecodeError::Illegal(word)) => Err(ErrorKind::IllegalInstruction(word)),
            Err(DecodeError::Truncated) => {
                let address = start.wrapping_add(fetched as u64);
                Err(ErrorKind::MemoryFault { address, write: false })
            }
        };
        if let Err(kind) = lowered {
            incomplete = !matches!(kind, ErrorKind::Unsupported(_) | ErrorKind::Trap(_));
            builder.fail(first_op, kind);
        }
        addresses.resize(builder.len(), pc);
        pc = start.wrapping_add(length as u64);
        if incomplete {
            break;
        }
    }
    addresses.push(pc);
    let ops = builder.finish(pc);
    Block { code: buffer[..length].into(), ops, addresses: addresses.into(), incomplete }
}
