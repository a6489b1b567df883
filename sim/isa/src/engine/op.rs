//! The unit of execution.

use std::cell::Cell;

use super::wavefronts::Handler;
use super::{GridBarriers, Host, Lanes, Memory, Sgpr, Vgpr, Wave, Wavefronts};
use crate::error::ErrorKind;

/// The body of an op that is too rare to deserve a handler of its own.
pub(super) type Routine =
    Box<dyn Fn(&mut Wave, &Op, &mut ComputeUnit) -> Result<Flow, Fault> + Send>;

/// A handler and its operands. Each handler reads only the fields that it needs.
pub(crate) struct Op {
    pub(super) handler: Handler,
    pub sources: [Source; 3],
    pub destination: Vgpr,
    pub immediate: u32,
    scalar_constants: [u64; 2],
    scalar_registers: [Sgpr; 2],
    /// One more scalar register: a mask of lanes, a descriptor, or a second destination.
    pub extra: Sgpr,
    pub scalar_destination: Sgpr,
    /// The register that selects the lanes to work on.
    pub exec: Sgpr,
    /// The half of a wave64 to work on.
    pub half: u8,
    /// Whether an `s_cbranch_execz` has been folded into this op, which writes EXEC.
    pub guards: bool,
    /// Where in the translation cache this op last found its memory.
    pub span_hint: Cell<u8>,
    /// The waves that have skipped to this op.
    pub(super) waiting: Cell<u32>,
    /// The block that this op jumps to, once it has been looked up.
    pub link: Cell<Entry>,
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
            guards: false,
            span_hint: Cell::new(0),
            waiting: Cell::new(0),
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

    /// The address that a branch goes to.
    pub(crate) fn branch_target(&self) -> u64 {
        self.scalar_constants[1]
    }
}

/// An op of a translated program, or nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entry(pub *const Op);

// SAFETY: an entry is followed only by the thread that has its program, which is `Send`.
unsafe impl Send for Entry {}

/// A scalar source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scalar {
    Register(Sgpr),
    Constant(u64),
}

impl Scalar {
    /// Its low dword. For ops with more scalar sources than an [`Op`] has room for.
    pub(crate) fn read(self, wave: &Wave) -> u32 {
        match self {
            Self::Register(register) => wave[register.read()],
            Self::Constant(value) => value as u32,
        }
    }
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
pub(crate) struct ComputeUnit<'a> {
    pub memory: Memory<'a>,
    /// The LDS of the running group.
    pub lds: Vec<Lanes>,
    pub grid_barriers: &'a GridBarriers,
    /// Why the first wave to leave with [`Exit::Fault`] did so.
    pub fault: Option<Fault>,
}

impl ComputeUnit<'_> {
    /// Continues after a success, and stops the wave after a fault.
    #[inline(always)]
    pub(crate) fn flow(&mut self, result: Result<(), Fault>) -> Flow {
        result.map_or_else(|fault| self.stop(fault), |()| Flow::Next)
    }

    #[cold]
    pub(super) fn stop(&mut self, fault: Fault) -> Flow {
        self.fault.get_or_insert(fault);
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
    /// If true, to the branch target: `immediate` ops ahead, or if that is 0, in another block.
    Branch(bool),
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
    /// The wave continues at the next op once those that are behind have had their turn.
    Pause,
    /// The op must run again later.
    Blocked,
    End,
    Fault,
}

/// What an op does.
pub(crate) trait Action {
    /// Whether `run` only reads the op and passes it to nothing that is out of line. It then gets a
    /// copy, whose fields stay in host registers from wave to wave.
    const SELF_CONTAINED: bool = false;

    /// Called once for the set of waves that are at the op. If false, they all just pass it.
    #[inline(always)]
    fn begin(_: &mut Wavefronts, _: u32) -> bool {
        true
    }

    fn run<H: Host>(wave: &mut Wave, op: &Op, unit: &mut ComputeUnit) -> Flow;
}

/// The value of a function type that captures nothing. This lets a table row hold a closure and
/// still get a handler with that closure inlined.
#[inline(always)]
pub(crate) fn zero_sized<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "the function must capture nothing") };
    // SAFETY: `F` has no bytes, is `Copy`, and is only ever inferred from a value of it.
    unsafe { std::mem::zeroed() }
}
