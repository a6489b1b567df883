//! Device code as HIP takes it: offload bundles, compressed or not, and the AMDGPU code objects in them.
//!
//! Nothing here trusts its input. A damaged image gives an [`Error`], and no image makes this crate
//! allocate more than a small multiple of [`MAX_IMAGE_BYTES`].

mod bundle;
mod code_object;
mod compressed;
mod error;
mod image;
pub mod kpack;
mod metadata;
mod msgpack;
mod selection;
mod source;
mod stub;
mod target;

pub use bundle::{CUDA_SOURCE_ID, Entry, write_bundle};
pub use code_object::{CodeObject, Variable};
pub use error::Error;
pub use image::{Format, Image, MAX_IMAGE_BYTES, entry_ids, image_size};
pub use metadata::{Argument, ArgumentKind, Kernel, MAX_ARGUMENT_BYTES};
pub use selection::{CodeFor, SIMULATED, Selection};
pub use stub::{empty_fat_binary, stub};
pub use target::machine;
