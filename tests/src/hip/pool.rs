//! Memory pools and virtual memory.

use std::ffi::c_void;
use std::ptr::null_mut;

use hiptape_api::sys::*;

use super::{access, on_device};

owner!(
    /// A memory pool. A case that uses one `uses(Feature::MemoryPools)`.
    Pool(hipMemPool_t),
    hipMemPoolDestroy
);

impl Pool {
    /// The properties of a plain pool on device 0.
    pub fn properties() -> hipMemPoolProps {
        let location = on_device(0);
        hipMemPoolProps { allocType: hipMemAllocationTypePinned, location, ..Default::default() }
    }

    /// A plain pool on device 0.
    #[track_caller]
    pub fn create() -> Pool {
        Pool::with_properties(&Pool::properties())
    }

    /// A pool with these properties.
    #[track_caller]
    pub fn with_properties(properties: &hipMemPoolProps) -> Pool {
        Pool(out!(|pool| hipMemPoolCreate(pool, properties)))
    }

    /// Allocates in a stream's order.
    #[track_caller]
    pub fn allocate(&self, bytes: usize, stream: hipStream_t) -> *mut c_void {
        out!(|start| hipMallocFromPoolAsync(start, bytes, self.0, stream))
    }

    /// An attribute that counts bytes.
    #[track_caller]
    pub fn bytes(&self, attribute: hipMemPoolAttr) -> u64 {
        out!(|bytes: u64| hipMemPoolGetAttribute(self.0, attribute, bytes.cast()))
    }
}

/// A size for physical memory and mappings: a multiple of every GPU's granularity.
pub const GRANULE: usize = 2 << 20;

owner!(
    /// Physical memory. A case that makes some `uses(Feature::VirtualMemory)`.
    Physical(hipMemGenericAllocationHandle_t),
    hipMemRelease
);

impl Physical {
    /// The properties of plain memory on device 0.
    pub fn properties() -> hipMemAllocationProp {
        let (type_, location) = (hipMemAllocationTypePinned, on_device(0));
        hipMemAllocationProp { type_, location, ..Default::default() }
    }

    /// A granule of plain memory on device 0.
    #[track_caller]
    pub fn create() -> Physical {
        Physical::with_properties(&Physical::properties())
    }

    /// A granule with these properties.
    #[track_caller]
    pub fn with_properties(properties: &hipMemAllocationProp) -> Physical {
        Physical(out!(|handle| hipMemCreate(handle, GRANULE, properties, 0)))
    }
}

/// Addresses with no memory behind them yet.
pub struct Reservation {
    start: *mut c_void,
    granules: usize,
}

impl Reservation {
    /// Reserves this many granules.
    #[track_caller]
    pub fn new(granules: usize) -> Reservation {
        let start = out!(|start| hipMemAddressReserve(start, granules * GRANULE, 0, null_mut(), 0));
        Reservation { start, granules }
    }

    /// The address of a granule.
    pub fn at(&self, granule: usize) -> *mut c_void {
        self.start.wrapping_byte_add(granule * GRANULE)
    }

    /// Puts memory behind a granule, for device 0 to read and write.
    #[track_caller]
    pub fn map(&self, granule: usize, memory: &Physical) -> Mapping {
        let start = self.at(granule);
        ok!(hipMemMap(start, GRANULE, 0, memory.0, 0));
        ok!(hipMemSetAccess(start, GRANULE, &access(0, hipMemAccessFlagsProtReadWrite), 1));
        Mapping(start)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        expect!(hipSuccess, hipMemAddressFree(self.start, self.granules * GRANULE));
    }
}

/// A mapped granule, by its address.
pub struct Mapping(pub *mut c_void);

impl Drop for Mapping {
    fn drop(&mut self) {
        expect!(hipSuccess, hipMemUnmap(self.0, GRANULE));
    }
}
