//! Vector memory instructions, and the address spaces that they reach.

mod access;
mod atomic;
mod buffer;
mod buffer_resource;
mod cache_policy;
mod data_share;
mod flat;
mod format;
mod lds;
mod space;
mod transfer;

pub(crate) use access::Size;
pub(crate) use atomic::Atomic;
pub(crate) use buffer::Buffer;
pub(crate) use buffer_resource::BufferResource;
pub(crate) use cache_policy::{CachePolicy, poll};
pub(crate) use data_share::DataShare;
pub(crate) use flat::Flat;
pub(crate) use format::{Channels, Format, Registers, Texel};
pub(crate) use space::{Lane, Place};
pub(crate) use transfer::Transfer;
