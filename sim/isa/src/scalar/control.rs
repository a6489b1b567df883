//! Branches, calls, messages and hardware registers.

use super::Alu;
use crate::bits::Bits;
use crate::decode::unsupported;
use crate::device::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::engine::{
    Action, Builder, ComputeUnit, Exit, Flow, Handlers, Host, Lowered, Mode, Op, Scalar, Sgpr,
    Wave, Wavefronts,
};
use crate::error::ErrorKind;
use crate::isa::Generation;

// Numbers of hardware registers.
const MODE: u32 = 1;
const TRAP_STATUS: u32 = 3;
const HW_ID: u32 = 4;
const MEMORY_BASES: u32 = 15;
/// On CDNA 3 this is the number of the chiplet.
const FLAT_SCRATCH_LOW: u32 = 20;
const FLAT_SCRATCH_HIGH: u32 = 21;
const HW_ID1: u32 = 23;
const HW_ID2: u32 = 24;
const SCHEDULING_MODE: u32 = 26;
const SHADER_CYCLES: u32 = 29;
const SHADER_CYCLES_HIGH: u32 = 30;

/// The barrier of the whole work-group, among the named barriers of RDNA 4.
const GROUP_BARRIER: i16 = -1;

impl Alu {
    fn branch_target(&self, builder: &Builder) -> u64 {
        builder.next_pc.wrapping_add_signed(4 * i64::from(self.immediate as i16))
    }

    /// Branches if a register is zero, or if it is not.
    pub(super) fn branch<const IF_ZERO: bool>(&self, builder: &mut Builder, on: Sgpr) -> Lowered {
        let target = self.branch_target(builder);
        if IF_ZERO && on == Sgpr::EXEC && builder.guard(target) {
            return Ok(());
        }
        let handlers = if builder.wave64 && on != Sgpr::SCC {
            Handlers::of(|wave, op, _| Flow::Branch((wave.pair(op.extra) == 0) == IF_ZERO))
        } else {
            Handlers::of(|wave, op, _| Flow::Branch((wave[op.extra] == 0) == IF_ZERO))
        };
        builder.branch(handlers, target).extra = on;
        Ok(())
    }

    /// Moves between registers whose numbers are offset by what `offsets` makes of M0.
    pub(super) fn move_relative(
        &self,
        builder: &mut Builder,
        offsets: fn(u32) -> (u32, u32),
    ) -> Lowered {
        let (source, destination) = (self.input(0)?, self.destination);
        let dwords = u32::from(self.opcode.signature.result.dwords());
        builder.call(move |wave, _, _| {
            let (from, to) = offsets(wave[Sgpr::M0]);
            let indexed = |base: Sgpr, by: u32| {
                let inside = by.saturating_add(u32::from(base.0) + dwords) <= Sgpr::M0.0.into();
                (inside || by == 0).then(|| base.offset(by as usize))
            };
            // Out of range, a read gives s0 and a write is dropped.
            let value = match source {
                Scalar::Register(base) => {
                    wave.pair(indexed(base, from).map_or(Sgpr(0), Sgpr::read))
                }
                Scalar::Constant(value) => value,
            };
            let target = indexed(destination, to).map_or(Sgpr::SINK, Sgpr::written);
            if dwords == 2 {
                wave.set_pair(target, value)
            } else {
                wave[target] = value as u32
            }
            Ok(())
        });
        Ok(())
    }

    /// Waits for vector loads, unless all bits of their `counter` are set in the immediate.
    ///
    /// Global memory is slow on a GPU, so the waves that leave a barrier all make their first LDS
    /// accesses before any gets a result from it. Libraries depend on that without saying so.
    pub(super) fn wait_for_loads(&self, builder: &mut Builder, counter: u16) -> Lowered {
        struct Pause;
        impl Action for Pause {
            fn begin(wavefronts: &mut Wavefronts, running: u32) -> bool {
                wavefronts.behind &= !running;
                wavefronts.behind != 0
            }

            fn run<H: Host>(_: &mut Wave, _: &Op, _: &mut ComputeUnit) -> Flow {
                Flow::Exit(Exit::Pause)
            }
        }
        if self.immediate & counter != counter && !builder.has_paused {
            builder.emit(Handlers::portable::<Pause>());
            builder.has_paused = true;
        }
        Ok(())
    }

    /// Sets four bits of the mode from the immediate.
    pub(super) fn set_mode_field(&self, builder: &mut Builder, offset: u32) -> Lowered {
        set_mode(builder, Scalar::Constant(self.immediate.into()), offset, 4);
        Ok(())
    }

    /// The number of a hardware register, and the offset and width of a field in it.
    fn hardware_register(&self) -> (u32, u32, u32) {
        let selector = u32::from(self.immediate);
        (selector.field(0, 6), selector.field(6, 5), selector.field(11, 5) + 1)
    }
}

pub(super) fn nothing(_: &Alu, _: &mut Builder) -> Lowered {
    Ok(())
}

pub(super) fn missing(instruction: &Alu, _: &mut Builder) -> Lowered {
    Err(unsupported(instruction.name))
}

pub(super) fn code_end(instruction: &Alu, _: &mut Builder) -> Lowered {
    Err(ErrorKind::IllegalInstruction(0xbf9f_0000 | u32::from(instruction.immediate)))
}

pub(super) fn end(_: &Alu, builder: &mut Builder) -> Lowered {
    builder.leave(Handlers::of(|_, _, _| Flow::Exit(Exit::End)));
    Ok(())
}

pub(super) fn barrier(_: &Alu, builder: &mut Builder) -> Lowered {
    struct Barrier;
    impl Action for Barrier {
        fn begin(wavefronts: &mut Wavefronts, running: u32) -> bool {
            let all_here = running == wavefronts.live;
            if all_here {
                wavefronts.behind = running;
            }
            !all_here
        }

        fn run<H: Host>(_: &mut Wave, _: &Op, _: &mut ComputeUnit) -> Flow {
            Flow::Exit(Exit::Barrier)
        }
    }
    builder.emit(Handlers::portable::<Barrier>());
    builder.has_paused = false;
    Ok(())
}

/// RDNA 4 splits a barrier in two. The second half does all the work here.
pub(super) fn signal_barrier(instruction: &Alu, _: &mut Builder) -> Lowered {
    match instruction.input(0)? {
        Scalar::Constant(barrier) if barrier as i16 == GROUP_BARRIER => Ok(()),
        _ => Err(unsupported("s_barrier_signal of a named barrier")),
    }
}

pub(super) fn await_barrier(instruction: &Alu, builder: &mut Builder) -> Lowered {
    match instruction.immediate as i16 {
        GROUP_BARRIER => barrier(instruction, builder),
        _ => Err(unsupported("s_barrier_wait of a named barrier")),
    }
}

/// `s_waitcnt`.
pub(super) fn wait(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let counter = if builder.generation >= Generation::Rdna3 { 0xfc00 } else { 0xc00f };
    instruction.wait_for_loads(builder, counter)
}

/// `s_set_gpr_idx_idx`.
pub(super) fn set_index(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let set = Handlers::of(|wave, op, _| {
        wave[Sgpr::M0] = wave[Sgpr::M0] & !0xff | op.scalar(wave, 0) & 0xff;
        Flow::Next
    });
    builder.emit(set).set_scalar(0, instruction.input(0)?);
    Ok(())
}

/// `s_set_gpr_idx_on`, which is how CDNA reaches a vector register that is chosen at run time.
pub(super) fn start_indexing(instruction: &Alu, builder: &mut Builder) -> Lowered {
    set_index(instruction, builder)?;
    index_operands(builder, instruction.immediate >> 8)
}

pub(super) fn index_operands(builder: &mut Builder, operands: u16) -> Lowered {
    set_mode(builder, Scalar::Constant(operands.into()), Mode::INDEXED_OPERANDS, 4);
    Ok(())
}

pub(super) fn sleep(_: &Alu, builder: &mut Builder) -> Lowered {
    builder.emit(Handlers::of(|wave, _, _| {
        wave.poll();
        Flow::Next
    }));
    Ok(())
}

pub(super) fn trap(instruction: &Alu, _: &mut Builder) -> Lowered {
    /// A breakpoint, which does nothing when no debugger is attached.
    const DEBUG_TRAP: u8 = 3;
    match instruction.immediate as u8 {
        DEBUG_TRAP => Ok(()),
        id => Err(ErrorKind::Trap(id)),
    }
}

pub(super) fn jump(instruction: &Alu, builder: &mut Builder) -> Lowered {
    builder.jump(instruction.branch_target(builder));
    Ok(())
}

pub(super) fn get_pc(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let pc = Scalar::Constant(builder.next_pc);
    let op = builder.emit(Handlers::of(|wave, op, _| {
        wave.set_pair(op.scalar_destination, op.scalar_pair(wave, 0));
        Flow::Next
    }));
    op.set_scalar(0, pc).scalar_destination = instruction.destination.written();
    Ok(())
}

pub(super) fn set_pc(instruction: &Alu, builder: &mut Builder) -> Lowered {
    builder.jump_indirect(instruction.input(0)?);
    Ok(())
}

pub(super) fn swap_pc(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let (target, back) = (instruction.input(0)?, Scalar::Constant(builder.next_pc));
    let op = builder.leave(Handlers::of(|wave, op, _| {
        wave.target = op.scalar_pair(wave, 0);
        wave.set_pair(op.scalar_destination, op.scalar_pair(wave, 1));
        Flow::Exit(Exit::IndirectJump)
    }));
    op.set_scalar(0, target).set_scalar(1, back);
    op.scalar_destination = instruction.destination.written();
    Ok(())
}

pub(super) fn call(instruction: &Alu, builder: &mut Builder) -> Lowered {
    get_pc(instruction, builder)?;
    jump(instruction, builder)
}

pub(super) fn send_message(instruction: &Alu, builder: &mut Builder) -> Lowered {
    const INTERRUPT: u16 = 1;
    const DEALLOCATE_VGPRS: u16 = 3;
    const GET_DOORBELL: u16 = 10;
    let renumbered = builder.generation >= Generation::Rdna3;
    match instruction.immediate & if renumbered { 0xff } else { 0xf } {
        DEALLOCATE_VGPRS if renumbered => return Ok(()),
        INTERRUPT => builder.call(|wave, _, unit| {
            unit.memory.device.interrupt(wave[Sgpr::M0].field(0, 24));
            Ok(())
        }),
        GET_DOORBELL if !renumbered => builder.call(|wave, _, unit| {
            wave[Sgpr::EXEC] = unit.memory.device.doorbell_id();
            Ok(())
        }),
        message => return Err(unsupported(&format!("s_sendmsg with message {message}"))),
    };
    Ok(())
}

/// `s_sendmsg_rtn`: a message with an answer.
pub(super) fn ask(instruction: &Alu, builder: &mut Builder) -> Lowered {
    const GET_DOORBELL: u16 = 128;
    const GET_REALTIME: u16 = 131;
    let answer: fn(&mut Wave, &ComputeUnit) -> u64 = match instruction.immediate & 0xff {
        GET_DOORBELL => |_, unit| unit.memory.device.doorbell_id().into(),
        GET_REALTIME => real_time,
        message => {
            return Err(unsupported(&format!("{} with message {message}", instruction.name)));
        }
    };
    let (to, wide) =
        (instruction.destination.written(), instruction.opcode.signature.result.is_wide());
    builder.call(move |wave, _, unit| {
        let value = answer(wave, unit);
        if wide {
            wave.set_pair(to, value)
        } else {
            wave[to] = value as u32
        }
        Ok(())
    });
    Ok(())
}

/// The 100 MHz clock.
pub(super) fn real_time(wave: &mut Wave, unit: &ComputeUnit) -> u64 {
    wave.read_clock(unit.memory.device.clock())
}

pub(super) fn shader_cycles(wave: &mut Wave, unit: &ComputeUnit) -> u64 {
    real_time(wave, unit).wrapping_mul(u64::from(unit.memory.device.shader_clock_mhz()) / 100)
}

pub(super) fn get_register(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let (register, offset, width) = instruction.hardware_register();
    let is_rdna4 = builder.generation == Generation::Rdna4;
    let read: fn(&mut Wave, &ComputeUnit) -> u32 = match register {
        MODE => |wave, _| wave.mode.0,
        MEMORY_BASES => |_, _| (LDS_APERTURE >> 48 << 16 | SCRATCH_APERTURE >> 48) as u32,
        SHADER_CYCLES if is_rdna4 => |wave, unit| shader_cycles(wave, unit) as u32,
        SHADER_CYCLES_HIGH if is_rdna4 => |wave, unit| (shader_cycles(wave, unit) >> 32) as u32,
        SHADER_CYCLES => |wave, unit| shader_cycles(wave, unit) as u32 & 0xf_ffff,
        // Every wave is in the first slot of the first unit, and its scratch starts at zero.
        HW_ID | HW_ID1 | HW_ID2 | FLAT_SCRATCH_LOW | FLAT_SCRATCH_HIGH => |_, _| 0,
        _ => return Err(unsupported(&format!("s_getreg_b32 of hardware register {register}"))),
    };
    let destination = instruction.destination.written();
    builder.call(move |wave, _, unit| {
        wave[destination] = read(wave, unit).field(offset, width);
        Ok(())
    });
    Ok(())
}

pub(super) fn set_register(instruction: &Alu, builder: &mut Builder) -> Lowered {
    match instruction.hardware_register() {
        (MODE, offset, width) => set_mode(builder, instruction.input(0)?, offset, width),
        // Each wave has scratch memory of its own, and nothing here reads the trap status.
        (FLAT_SCRATCH_LOW | FLAT_SCRATCH_HIGH | TRAP_STATUS, ..) => {}
        (SCHEDULING_MODE, ..) if builder.generation == Generation::Rdna4 => {}
        (register, ..) => {
            return Err(unsupported(&format!("s_setreg_b32 of hardware register {register}")));
        }
    }
    Ok(())
}

/// Changes a field of the mode. That ends the block, since a block is translated for one mode.
fn set_mode(builder: &mut Builder, value: Scalar, offset: u32, width: u32) {
    let mask = u32::MAX.field(0, width) << offset;
    let op = builder.call(move |wave, op, _| {
        wave.mode.0 = wave.mode.0 & !mask | op.scalar(wave, 0) << offset & mask;
        Ok(())
    });
    op.set_scalar(0, value);
    builder.jump_indirect(Scalar::Constant(builder.next_pc));
}
