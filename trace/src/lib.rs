//! The tape: its format, its normal form and its differences.

mod allocations;
mod call;
mod header;
mod payload;
mod value;
mod wire;
pub mod write;

pub use allocations::{Allocation, AllocationMap};
pub use call::{Call, HostCallback};
pub use header::{DataMode, Ending, Header, Library, Note};
pub use payload::{Attachment, AttachmentKind, CallId, Payload, Region};
pub use value::{ArgumentLayout, Fields, KernelArgument, Member, Name, Value};
pub use wire::FORMAT;
