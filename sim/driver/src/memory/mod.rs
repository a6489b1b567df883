//! Memory: the buffers that hold it, and the addresses at which each GPU sees it.
//!
//! As in the real driver, a buffer lives while a handle, a mapping or a dma-buf refers to it.

mod allocations;
mod budget;
mod buffer;
mod cpu_mappings;
mod dma_bufs;
mod page_tables;
mod region;
mod space;
mod svm;

pub(crate) use allocations::{Allocation, Allocations};
pub(crate) use buffer::{Buffer, Buffers, Kind};
pub(crate) use page_tables::{ADDRESSES, Memory};
pub(crate) use region::Region;
pub(crate) use space::{AddressSpace, Fault, Pinned};
pub(crate) use svm::{Access, SvmAttributes};
