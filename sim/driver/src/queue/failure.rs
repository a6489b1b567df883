//! A queue that stops: what the user is told, and what the runtime is told.

use std::ops::Range;
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Zeroable;
use hiptape_gfx1030::{Error, ErrorKind};

use super::kernel_name::kernel_name;
use super::ring::{Destroyed, Engine, Queue};
use crate::memory::{Fault, Kind};
use crate::os::PAGE;
use crate::report;
use crate::uapi::kfd::*;

/// Why a queue runs no more packets.
pub(super) enum Stop {
    Destroyed,
    /// The engine itself touched bad memory.
    Fault(Fault),
    /// A packet that the hardware refuses, with one of KFD's exception codes.
    Refused {
        exception: u32,
        description: String,
    },
    Kernel {
        kernel_object: u64,
        error: Error,
    },
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Destroyed> for Stop {
    fn from(_: Destroyed) -> Self {
        Self::Destroyed
    }
}

impl Stop {
    /// Explains the stop on stderr, then passes it to the runtime as the real driver would.
    pub(super) fn deliver(self, queue: &Queue) {
        let delivered = match self {
            Self::Destroyed => true,
            Self::Fault(fault) => {
                let engine = if queue.engine == Engine::Sdma { "a copy" } else { "a packet" };
                explain_fault(queue, fault, engine);
                raise_fault(queue, fault)
            }
            Self::Refused { exception, description } => {
                report::notice(format_args!(
                    "GPU {} refused an invalid {description}",
                    queue.gpu.0
                ));
                raise(queue, exception)
            }
            Self::Kernel { kernel_object, error } => {
                deliver_from_kernel(queue, kernel_object, error)
            }
        };
        // With nobody listening, the program would wait for the queue forever.
        if !delivered {
            process::abort();
        }
    }
}

fn deliver_from_kernel(queue: &Queue, kernel_object: u64, error: Error) -> bool {
    const ABORT_TRAP: u8 = 2;

    let Error { kind, pc, work_group, work_item } = error;
    let place = || {
        let name = kernel_name(queue.space(), kernel_object);
        let name =
            name.map_or(format!("at {kernel_object:#x}"), |name| name.escape_debug().to_string());
        format!("kernel {name}, work-group {work_group:?}, work-item {work_item:?}, pc {pc:#x}")
    };
    let exception = match kind {
        ErrorKind::Cancelled => return true,
        ErrorKind::Unsupported(what) => {
            report::notice(format_args!("GPU {} stopped in {}", queue.gpu.0, place()));
            report::fatal_gap(what);
        }
        ErrorKind::MemoryFault { address, write } => {
            let fault = Fault { address, write };
            explain_fault(queue, fault, &place());
            // Addresses have 48 bits, and the rest must repeat the highest.
            let canonical = matches!(address.cast_signed() >> 47, 0 | -1);
            return if canonical {
                raise_fault(queue, fault)
            } else {
                raise(queue, EC_QUEUE_WAVE_APERTURE_VIOLATION)
            };
        }
        ErrorKind::Trap(ABORT_TRAP) => EC_QUEUE_WAVE_ABORT,
        ErrorKind::Trap(_) => EC_QUEUE_WAVE_TRAP,
        ErrorKind::IllegalInstruction(_) => EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION,
        ErrorKind::InvalidDispatch(_) => EC_QUEUE_PACKET_DISPATCH_DIM_INVALID,
    };
    report::notice(format_args!("{kind} on GPU {}\n  in {}", queue.gpu.0, place()));
    raise(queue, exception)
}

fn explain_fault(queue: &Queue, Fault { address, write }: Fault, place: &str) {
    let nearest = queue.hardware.memory.nearest(queue.gpu, address).map_or(String::new(), |region| {
        let Range { start, end } = region.addresses;
        let position = match address {
            _ if address < start => format!("{} bytes before", start - address),
            _ if address >= end => format!("{} bytes past the end of", address - end),
            _ => format!("{} bytes into", address - start),
        };
        let access = if region.writable { "" } else { "read-only " };
        let kind = match region.kind() {
            Kind::Device(_) => "device memory",
            Kind::Host | Kind::User => "host memory",
            Kind::Doorbells => "doorbells",
        };
        let size = end - start;
        format!(
            "\n  {position} the nearest allocation: {size} bytes of {access}{kind} at {start:#x}"
        )
    });
    let (gpu, verb) = (queue.gpu.0, if write { "writing" } else { "reading" });
    report::notice(format_args!(
        "memory fault on GPU {gpu} {verb} {address:#x}\n  in {place}{nearest}"
    ));
}

fn raise_fault(queue: &Queue, Fault { address, .. }: Fault) -> bool {
    let present = queue.space().region(address, false).is_ok();
    queue.hardware.events.raise(kfd_hsa_memory_exception_data {
        not_present: (!present).into(),
        read_only: present.into(),
        va: address & !(PAGE - 1),
        gpu_id: queue.gpu.id(),
        ..Zeroable::zeroed()
    })
}

fn raise(queue: &Queue, exception: u32) -> bool {
    let space = queue.space();
    let Ok(header) = space.read::<kfd_context_save_area_header>(queue.layout.save_area) else {
        return false;
    };
    let Ok(word) = space.word::<AtomicU64>(header.err_payload_addr, true) else { return false };
    word.fetch_or(1 << (exception - 1), Ordering::AcqRel);
    // A runtime that runs without interrupts has no event, and polls the word.
    _ = queue.hardware.events.set(header.err_event_id);
    true
}
