//! The tape: its format, its normal form and its differences.
//!
//! [`write`](mod@write) makes a tape inside the recorded process. With the `read` feature, `Tape`
//! streams its [`Call`]s, `normal` reduces them to what holds on any machine, and `diff` compares
//! two tapes. The bytes on disk are described in `docs/tape-format.md`.

mod address_space;
mod allocations;
mod call;
#[cfg(feature = "read")]
pub mod diff;
mod embedded;
mod header;
#[cfg(feature = "read")]
pub mod normal;
mod payload;
#[cfg(feature = "perfetto")]
pub mod perfetto;
mod provenance;
#[cfg(feature = "read")]
mod read;
mod sample;
mod state;
#[cfg(feature = "read")]
mod summary;
#[cfg(feature = "read")]
mod text;
mod value;
mod wire;
pub mod write;

pub use address_space::AddressSpace;
pub use allocations::{Allocation, AllocationMap};
pub use call::{Call, HostCallback, is_registration, without_revision};
pub use embedded::EmbeddedPointer;
pub use header::{DataMode, Ending, Header, Library, Note, signal_name};
pub use payload::{Attachment, AttachmentKind, CallId, LeftOut, Payload, Region};
pub use provenance::{Membership, Switches, driver_note};
#[cfg(feature = "read")]
pub use read::{
    Calls, Cause, Error, Replacement, Scan, ScannedCall, Tape, TapeSet, Thread, finish,
};
pub use sample::{CallbackRun, Moment, Sample};
pub use state::{Captures, Contexts};
#[cfg(feature = "read")]
pub use summary::Summary;
#[cfg(feature = "read")]
pub use text::{printable, write_json_line};
pub use value::{ArgumentLayout, Fields, KernelArgument, Member, Name, Value};
pub use wire::FORMAT;
