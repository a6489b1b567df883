//! The ioctls of `/dev/kfd`.

mod device;
mod events;
mod memory;
mod queues;
mod sharing;
mod svm;

use crate::driver::Driver;
use crate::ioctl::{Plain, Request};
use crate::os::{Errno, Result};
use crate::report;

pub(crate) const FAMILY: u8 = b'K';

pub(crate) fn ioctl(driver: &'static Driver, request: &Request) -> Result {
    if request.family() != FAMILY {
        return Err(Errno(libc::ENOTTY));
    }
    let call = Call { driver, request };
    match request.number() {
        0x01 => call.to(device::version),
        0x02 => call.to(queues::create),
        0x03 => call.to(queues::destroy),
        // The policy chooses between caching modes, and simulated memory is always coherent.
        0x04 => Ok(()),
        0x05 => call.to(device::clock_counters),
        0x07 => call.to(queues::update),
        0x08 => call.to(events::create),
        0x09 => call.to(events::destroy),
        0x0a => call.to(events::set),
        0x0b => call.to(events::reset),
        0x0c => call.to(events::wait),
        // The interpreter provides scratch memory itself.
        0x11 => Ok(()),
        0x12 => call.to(device::tile_config),
        // The queue raises the exception that the runtime's trap handler would.
        0x13 => Ok(()),
        0x14 => call.to(device::apertures),
        0x15 => call.to(device::acquire_vm),
        0x16 => call.to(memory::allocate),
        0x17 => call.to(memory::free),
        0x18 => call.to(memory::map),
        0x19 => call.to(memory::unmap),
        0x1a => call.to(queues::set_compute_unit_mask),
        0x1c => call.to(sharing::describe_dma_buf),
        0x1d => call.to(sharing::import_dma_buf),
        0x1e => call.to(queues::allocate_global_wave_sync),
        0x20 => svm::attributes(driver, request),
        0x21 => call.to(device::xnack_mode),
        0x23 => call.to(memory::available),
        0x24 => call.to(sharing::export_dma_buf),
        0x25 => call.to(device::enable_runtime),
        0x80 => call.to(sharing::import_ipc_handle),
        0x81 => call.to(sharing::export_ipc_handle),
        // The debugger calls that the real driver has retired.
        0x0d..=0x10 => Err(Errno::NOT_PERMITTED),
        0x1b | 0x26 | 0x82 => Err(report::gap("debugging kernels")),
        0x1f => Err(report::gap("system management events")),
        0x22 => Err(report::gap("checkpoints")),
        0x84 | 0x85 => Err(report::gap("profiling counters and samples")),
        number => Err(report::gap(format_args!("KFD ioctl {number:#04x}"))),
    }
}

struct Call<'a> {
    driver: &'static Driver,
    request: &'a Request,
}

impl Call<'_> {
    fn to<A: Plain>(&self, handler: fn(&'static Driver, &mut A) -> Result) -> Result {
        self.request.serve(|arguments| handler(self.driver, arguments))
    }
}
