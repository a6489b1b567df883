//! Running a grid of work-groups.

use crate::{Device, Error, ErrorKind};

/// The flat address at which a work-group's LDS appears, for 4 GiB.
pub const LDS_APERTURE: u64 = 1 << 48;
/// The flat address at which a work-item's scratch memory appears, for 4 GiB.
pub const SCRATCH_APERTURE: u64 = 1 << 49;

/// One kernel launch: the fields of its AQL packet, and what the queue adds.
///
/// The interpreter provides LDS and scratch memory itself and ignores the queue's scratch.
#[derive(Debug, Clone, Default)]
pub struct Dispatch {
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    /// The address of the kernel's arguments.
    pub kernarg_address: u64,
    /// Work-items in the grid. Unused dimensions are 1.
    pub grid_size: [u32; 3],
    /// Work-items in a group. Unused dimensions are 1.
    pub workgroup_size: [u16; 3],
    /// Bytes of LDS per group, static and dynamic.
    pub group_segment_size: u32,
    /// Bytes of scratch per work-item.
    pub private_segment_size: u32,
    /// The GPU address of the packet, which the kernel may read.
    pub packet_address: u64,
    /// The GPU address of the `amd_queue_t`, which the kernel may read.
    pub queue_address: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
    /// Whether all groups must be resident at once, as for a grid-wide barrier.
    pub cooperative: bool,
}

/// Runs a dispatch to its end, on the calling thread and, if it lasts, on all other cores.
///
/// Concurrent calls progress independently of each other.
pub fn run(_device: &dyn Device, _dispatch: &Dispatch) -> Result<(), Error> {
    let kind = ErrorKind::Unsupported("running kernels".into());
    Err(Error { kind, pc: 0, work_group: [0; 3], work_item: [0; 3] })
}
