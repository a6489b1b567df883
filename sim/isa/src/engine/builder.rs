//! Collects the ops of one block.

use rustc_hash::FxHashMap;

use super::{
    ComputeUnit, Exit, Fault, Flow, Handlers, HostVectors, Lanes, Mode, Op, Scalar, Sgpr, Source,
    VectorRoutine, Vgpr, Wave,
};
use crate::error::ErrorKind;
use crate::isa::Generation;

/// The outcome of lowering an instruction. An error is raised only if a wave gets there.
pub(crate) type Lowered = Result<(), ErrorKind>;

/// Constants with the same value in every lane. Each is boxed because ops hold its address.
pub(crate) type Constants = FxHashMap<u64, Box<[Lanes; 4]>>;

/// A following instruction that an op can do as part of its own work. These two surround nearly
/// every `if` in a kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Absorbs {
    Nothing,
    /// `s_cbranch_execz`, after an op that writes all of EXEC and heeds `guards`.
    Guard,
    /// `s_mov_b32` from this register, after an op that writes it and also `extra`.
    CopyOf(Sgpr),
}

/// Turns instructions into ops.
pub(crate) struct Builder<'a> {
    pub generation: Generation,
    pub wave64: bool,
    /// The float mode, which is the same throughout a block.
    pub mode: Mode,
    /// The address after the instruction that is being lowered.
    pub next_pc: u64,
    /// The half of the wave that is being lowered.
    pub half: usize,
    /// The register that selects the lanes of new ops.
    pub exec: Sgpr,
    /// Whether every path to here has waited for global memory since its last barrier.
    pub has_paused: bool,
    vectors: HostVectors,
    constants: &'a mut Constants,
    ops: Vec<Op>,
    temporaries: usize,
    /// Whether control can reach the next op from the one before.
    falls_through: bool,
    /// What the last op can absorb, if nothing branches to the place after it.
    absorbs: Absorbs,
    /// Branches whose target has not been reached, as indices of ops.
    open_branches: Vec<usize>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(
        generation: Generation,
        vectors: HostVectors,
        wave64: bool,
        mode: Mode,
        constants: &'a mut Constants,
    ) -> Self {
        Self {
            generation,
            wave64,
            mode,
            next_pc: 0,
            half: 0,
            has_paused: false,
            exec: Sgpr::EXEC,
            vectors,
            constants,
            ops: Vec::new(),
            temporaries: 0,
            falls_through: true,
            absorbs: Absorbs::Nothing,
            open_branches: Vec::new(),
        }
    }

    /// Adds an op, whose operands the caller fills in.
    pub(crate) fn emit(&mut self, handlers: Handlers) -> &mut Op {
        self.absorbs = Absorbs::Nothing;
        self.ops.push_mut(Op::new(handlers.select(self.vectors), self.exec, self.half as u8))
    }

    /// Adds an op that runs a closure and may leave the block.
    pub(crate) fn call_with_flow(
        &mut self,
        routine: impl Fn(&mut Wave, &Op, &mut ComputeUnit) -> Result<Flow, Fault> + Send + 'static,
    ) -> &mut Op {
        let op = self.emit(Handlers::of_caller(run_routine));
        op.routine = Some(Box::new(Box::new(routine)));
        op
    }

    /// Adds an op that runs a closure.
    pub(crate) fn call(
        &mut self,
        routine: impl Fn(&mut Wave, &Op, &mut ComputeUnit) -> Result<(), Fault> + Send + 'static,
    ) -> &mut Op {
        self.call_with_flow(move |wave, op, unit| routine(wave, op, unit).map(|()| Flow::Next))
    }

    /// Adds an op that runs a routine with the host's vector instructions.
    pub(crate) fn call_vectorised<R: VectorRoutine + Send + 'static>(&mut self, routine: R) {
        let run = self.vectors.select::<R>();
        self.call(move |wave, _, _| {
            // SAFETY: a builder is given only vector instructions that the host has.
            unsafe { run(&routine, wave) };
            Ok(())
        });
    }

    /// Adds an op that never continues with the next one.
    pub(crate) fn leave(&mut self, handlers: Handlers) -> &mut Op {
        self.falls_through = false;
        self.emit(handlers)
    }

    /// Adds an op that ends in [`Flow::Branch`]. The target takes its second scalar source.
    pub(crate) fn branch(&mut self, handlers: Handlers, target: u64) -> &mut Op {
        self.open_branches.push(self.ops.len());
        self.emit(handlers).set_scalar(1, Scalar::Constant(target))
    }

    /// Says what the op that was just added can absorb.
    pub(crate) fn offer(&mut self, absorbs: Absorbs) {
        self.absorbs = absorbs;
    }

    /// The last op, if it has made this offer.
    pub(crate) fn absorb(&mut self, wanted: Absorbs) -> Option<&mut Op> {
        let offered = std::mem::replace(&mut self.absorbs, Absorbs::Nothing);
        self.ops.last_mut().filter(|_| offered == wanted)
    }

    /// Has the last op branch if it leaves EXEC empty. Returns whether it can.
    pub(crate) fn guard(&mut self, target: u64) -> bool {
        let Some(op) = self.absorb(Absorbs::Guard) else { return false };
        op.set_scalar(1, Scalar::Constant(target)).guards = true;
        self.open_branches.push(self.ops.len() - 1);
        true
    }

    pub(crate) fn jump(&mut self, target: u64) {
        self.branch(Handlers::of(|_, _, _| Flow::Branch(true)), target);
        self.falls_through = false;
    }

    /// Jumps to the address in a scalar source, and picks up the wave's float mode.
    pub(crate) fn jump_indirect(&mut self, target: Scalar) {
        let jump = Handlers::of(|wave, op, _| {
            wave.target = op.scalar_pair(wave, 0);
            Flow::Exit(Exit::IndirectJump)
        });
        self.leave(jump).set_scalar(0, target);
    }

    /// Lowers a vector instruction for each half of the wave.
    pub(crate) fn for_each_half(&mut self, mut lower: impl FnMut(&mut Self) -> Lowered) -> Lowered {
        let shared_temporaries = self.temporaries;
        for half in 0..=usize::from(self.wave64) {
            (self.half, self.exec) = (half, Sgpr::EXEC.offset(half));
            self.temporaries = shared_temporaries;
            lower(self)?;
        }
        Ok(())
    }

    /// The index of the wave's last lane.
    pub(crate) fn last_lane(&self) -> u32 {
        if self.wave64 { 63 } else { 31 }
    }

    /// A bit for each lane of the wave.
    pub(crate) fn all_lanes(&self) -> u64 {
        u64::MAX >> (63 - self.last_lane())
    }

    /// How many times 32 lanes the wave has.
    pub(crate) fn halves(&self) -> usize {
        1 + usize::from(self.wave64)
    }

    /// `v{number}` in the current half.
    pub(crate) fn vgpr(&self, number: u16) -> Vgpr {
        Vgpr::named(number, self.half)
    }

    /// A pair of registers that is free until the instruction ends.
    pub(crate) fn temporary(&mut self) -> Vgpr {
        self.temporaries += 2;
        Vgpr::temporary(self.temporaries - 2)
    }

    /// A source with `value` in every lane.
    pub(crate) fn constant(&mut self, value: u64) -> Source {
        Source::constant(self.constants.entry(value).or_insert_with(|| {
            let [low, high] = [value as u32, (value >> 32) as u32].map(Lanes::splat);
            Box::new([low, high, Lanes::ZERO, Lanes::ZERO])
        }))
    }

    pub(crate) fn len(&self) -> usize {
        self.ops.len()
    }

    /// Starts the instruction at `pc`, and points earlier branches at it. Returns whether control
    /// can get there.
    pub(crate) fn start_instruction(&mut self, pc: u64) -> bool {
        (self.half, self.exec, self.temporaries) = (0, Sgpr::EXEC, 0);
        let here = self.ops.len();
        self.open_branches.retain(|&branch| {
            let op = &mut self.ops[branch];
            let arrives = op.branch_target() == pc;
            if arrives {
                op.immediate = (here - branch) as u32;
                self.has_paused = false;
                (self.falls_through, self.absorbs) = (true, Absorbs::Nothing);
            }
            !arrives
        });
        self.falls_through
    }

    /// Replaces the ops from `first` on with one that raises an error.
    pub(crate) fn fail(&mut self, first: usize, kind: ErrorKind) {
        self.ops.truncate(first);
        self.call(move |_, _, _| Err(kind.clone().into()));
        self.falls_through = false;
    }

    /// Ends the block, which continues at `pc`.
    pub(crate) fn finish(mut self, pc: u64) -> Vec<Op> {
        self.jump(pc);
        self.ops.shrink_to_fit();
        self.ops
    }
}

fn run_routine(wave: &mut Wave, op: &Op, unit: &mut ComputeUnit) -> Flow {
    // Out of line, so that the handler has no locals and can jump to the next.
    #[inline(never)]
    fn run(wave: &mut Wave, op: &Op, unit: &mut ComputeUnit) -> Flow {
        let routine = op.routine.as_ref().expect("the op was made by `call_with_flow`");
        routine(wave, op, unit).unwrap_or_else(|fault| unit.stop(fault))
    }
    run(wave, op, unit)
}
