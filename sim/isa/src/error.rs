//! Why a dispatch stopped early.

/// A dispatch that did not complete, and the work-item that stopped it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{kind} (work-group {work_group:?}, work-item {work_item:?}, pc {pc:#x})")]
pub struct Error {
    /// What happened.
    pub kind: ErrorKind,
    /// The address of the instruction, or 0 if no wave had started.
    pub pc: u64,
    /// The work-group's index in the grid.
    pub work_group: [u32; 3],
    /// The work-item's index in its group. For a scalar instruction, the wave's first.
    pub work_item: [u32; 3],
}

/// The ways in which a dispatch stops early.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ErrorKind {
    /// An access to memory that is not mapped, or a write to read-only memory.
    #[error("memory fault {} {address:#x}", if *write { "writing" } else { "reading" })]
    MemoryFault {
        /// The GPU address.
        address: u64,
        /// Whether the access was a store or an atomic.
        write: bool,
    },
    /// `s_trap`. Compilers use id 2 for `abort`, a failed `assert` and `__builtin_trap`.
    #[error("trap {0}")]
    Trap(u8),
    /// Words that encode no instruction of the GPU.
    #[error("illegal instruction {0:#010x}")]
    IllegalInstruction(u32),
    /// A dispatch that the hardware refuses, such as one with too much LDS.
    #[error("invalid dispatch: {0}")]
    InvalidDispatch(&'static str),
    /// A gap in the interpreter. The text completes "does not support ...".
    #[error("the simulated GPU does not support {0}")]
    Unsupported(String),
    /// [`Device::cancelled`](crate::Device::cancelled) returned true.
    #[error("cancelled")]
    Cancelled,
}

impl From<ErrorKind> for Error {
    /// An error that belongs to no wave.
    fn from(kind: ErrorKind) -> Self {
        Self { kind, pc: 0, work_group: [0; 3], work_item: [0; 3] }
    }
}
