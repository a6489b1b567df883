//! The unit of execution.

use std::cell::Cell;

use super::{Entry, Host, Lanes, Sgpr, Vgpr, Wave};
use crate::ErrorKind;
use crate::memory::{GridBarriers, Memory};

/// Runs an op and those after it, until one leaves the block.
///
/// The op must be in a block that a `Builder` finished, for vector instructions that the host has.
pub(super) type Handler = unsafe fn(&mut Wave, *const Op, &mut Unit) -> Exit;

/// The body of an op that is too rare to deserve a handler of its own.
pub(super) type Routine = Box<dyn Fn(&mut Wave, &Op, &mut Unit) -> Result<Flow, Fault> + Send>;

/// A handler and its operands. Each handler reads only the fields that it needs.
pub(crate) struct Op {
    pub(super) handler: Handler,
    pub sources: [Source; 3],
    pub destination: Vgpr,
    pub immediate: u32,
    scalar_constants: [u64; 2],
    scalar_registers: [Sgpr; 2],
    /// A third scalar source: the condition code, a mask of lanes or a descriptor.
    pub extra: Sgpr,
    pub scalar_destination: Sgpr,
    /// The register that selects the lanes to work on.
    pub exec: Sgpr,
    /// The half of a wave64 to work on.
    pub half: u8,
    /// Where in the translation cache this op last found its memory.
    pub span_hint: Cell<u8>,
    /// The block that this op jumps to, once it has been looked up.
    pub(super) link: Cell<Entry>,
    pub(super) routine: Option<Box<Routine>>,
}

impl Op {
    pub(super) fn new(handler: Handler, exec: Sgpr, half: u8) -> Self {
        Self {
            handler,
            sources: [Source::UNUSED; 3],
            destination: Vgpr::temporary(0),
            immediate: 0,
            scalar_constants: [0; 2],
            scalar_registers: [Sgpr::ZERO; 2],
            extra: Sgpr::ZERO,
            scalar_destination: Sgpr::SINK,
            exec,
            half,
            span_hint: Cell::new(0),
            link: Cell::default(),
            routine: None,
        }
    }

    pub(crate) fn set_scalar(&mut self, index: usize, scalar: Scalar) -> &mut Self {
        (self.scalar_registers[index], self.scalar_constants[index]) = match scalar {
            Scalar::Register(register) => (register.read(), 0),
            Scalar::Constant(value) => (Sgpr::ZERO, value),
        };
        self
    }

    /// A 32-bit scalar source. Its register or its constant is zero, so no branch is needed.
    #[inline(always)]
    pub(crate) fn scalar(&self, wave: &Wave, index: usize) -> u32 {
        wave[self.scalar_registers[index]] | self.scalar_constants[index] as u32
    }

    /// A 64-bit scalar source.
    #[inline(always)]
    pub(crate) fn scalar_pair(&self, wave: &Wave, index: usize) -> u64 {
        wave.pair(self.scalar_registers[index]) | self.scalar_constants[index]
    }

    /// A vector source and the three registers after it. A constant has only two of meaning.
    #[inline(always)]
    pub(crate) fn vectors<'a>(&'a self, wave: &'a Wave, index: usize) -> &'a [Lanes; 4] {
        let Source(place) = self.sources[index];
        let in_wave = std::ptr::from_ref(wave).cast::<[Lanes; 4]>().wrapping_byte_add(place);
        let is_register = place < size_of::<Wave>();
        let constant = std::ptr::with_exposed_provenance(place);
        // SAFETY: a register's run is inside the wave, whose first field is the register file. A
        // constant belongs to the program that holds this op.
        unsafe { &*std::hint::select_unpredictable(is_register, in_wave, constant) }
    }

    /// A 32-bit vector source.
    #[inline(always)]
    pub(crate) fn vector<'a>(&'a self, wave: &'a Wave, index: usize) -> &'a Lanes {
        &self.vectors(wave, index)[0]
    }

    /// One lane of a 64-bit vector source.
    #[inline(always)]
    pub(crate) fn lane_pair(&self, wave: &Wave, index: usize, lane: usize) -> u64 {
        let [low, high, ..] = self.vectors(wave, index);
        u64::from(low[lane]) | u64::from(high[lane]) << 32
    }

    /// Takes a branch: within the block if the builder found its target there.
    #[inline(always)]
    pub(crate) fn branch_if(&self, taken: bool) -> Flow {
        match (taken, self.immediate) {
            (false, _) => Flow::Next,
            (true, 0) => Flow::Exit(Exit::Jump),
            (true, _) => Flow::Skip,
        }
    }

    /// The address that a branch goes to.
    pub(super) fn branch_target(&self) -> u64 {
        self.scalar_constants[1]
    }
}

/// A scalar source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scalar {
    Register(Sgpr),
    Constant(u64),
}

/// A vector source: a register's offset in the wave, or the address of a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Source(usize);

impl Source {
    /// The placeholder for a source that the handler does not read.
    pub(crate) const UNUSED: Self = Self(0);

    /// The constant must outlive every op that is given this source.
    pub(super) fn constant(lanes: &[Lanes; 4]) -> Self {
        let address = std::ptr::from_ref(lanes).expose_provenance();
        assert!(address >= size_of::<Wave>(), "a constant's address looks like a register");
        Self(address)
    }
}

impl From<Vgpr> for Source {
    fn from(register: Vgpr) -> Self {
        Self(register.byte_offset())
    }
}

/// What a wave shares with the others on its host thread.
pub(crate) struct Unit<'a> {
    pub memory: Memory<'a>,
    /// The LDS of the running group.
    pub lds: Vec<Lanes>,
    pub grid_barriers: &'a GridBarriers,
    /// Why the wave left with [`Exit::Fault`].
    pub fault: Option<Fault>,
}

impl Unit<'_> {
    /// Continues after a success, and stops the wave after a fault.
    #[inline(always)]
    pub(crate) fn flow(&mut self, result: Result<(), Fault>) -> Flow {
        result.map_or_else(|fault| self.stop(fault), |()| Flow::Next)
    }

    #[cold]
    pub(super) fn stop(&mut self, fault: Fault) -> Flow {
        self.fault = Some(fault);
        Flow::Exit(Exit::Fault)
    }
}

/// An error, and the lane of the op's half that caused it.
pub(crate) struct Fault {
    pub kind: ErrorKind,
    pub lane: usize,
}

impl From<ErrorKind> for Fault {
    fn from(kind: ErrorKind) -> Self {
        Self { kind, lane: 0 }
    }
}

/// Where control goes after an op.
#[derive(Clone, Copy)]
pub(crate) enum Flow {
    Next,
    /// Forward by `immediate` ops.
    Skip,
    /// The same op once more, now that its span hint is right.
    Again,
    Exit(Exit),
}

/// Why control left a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// To the op's branch target.
    Jump,
    /// To the wave's `target`, in the wave's mode.
    IndirectJump,
    /// The wave continues at the next op when its whole group has arrived.
    Barrier,
    /// The op must run again later.
    Blocked,
    End,
    Fault,
}

/// What an op does.
pub(crate) trait Action {
    fn run<H: Host>(wave: &mut Wave, op: &Op, unit: &mut Unit) -> Flow;
}

/// Runs one op, then calls the next. The call compiles to a jump; where it does not, the length of
/// a block bounds the depth.
#[inline(always)]
pub(super) unsafe fn step<A: Action, H: Host>(
    wave: &mut Wave,
    op: *const Op,
    unit: &mut Unit,
) -> Exit {
    // SAFETY: the op is in a finished block. Such a block ends with an op that exits, and its skips
    // stay inside it.
    unsafe {
        let next = match A::run::<H>(wave, &*op, unit) {
            Flow::Next => op.add(1),
            Flow::Skip => op.add((*op).immediate as usize),
            Flow::Again => op,
            Flow::Exit(exit) => {
                wave.next = Entry(if exit == Exit::Barrier { op.add(1) } else { op });
                return exit;
            }
        };
        ((*next).handler)(wave, next, unit)
    }
}

/// The value of a function type that captures nothing. This lets a table row hold a closure and
/// still get a handler with that closure inlined.
#[inline(always)]
pub(crate) fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "the function must capture nothing") };
    // SAFETY: `F` has no bytes, is `Copy`, and is only ever inferred from a value of it.
    unsafe { std::mem::zeroed() }
}
