//! The ioctls of `/dev/kfd`.

mod device;
mod events;
mod memory;
mod queues;
mod sharing;
mod svm;

use bytemuck::Pod;

use crate::driver::Driver;
use crate::ioctl::Request;
use crate::os::{Errno, Result};
use crate::report;
use crate::uapi::kfd::*;

pub(crate) fn ioctl(driver: &'static Driver, request: &Request) -> Result {
    if request.base() != AMDKFD_IOCTL_BASE {
        return Err(Errno::NOTTY);
    }
    let call = Call { driver, request };
    match request.number() {
        AMDKFD_IOC_GET_VERSION => call.to(device::version),
        AMDKFD_IOC_CREATE_QUEUE => call.to(queues::create),
        AMDKFD_IOC_DESTROY_QUEUE => call.to(queues::destroy),
        // The policy chooses between caching modes, and simulated memory is always coherent.
        AMDKFD_IOC_SET_MEMORY_POLICY => Ok(()),
        AMDKFD_IOC_GET_CLOCK_COUNTERS => call.to(device::clock_counters),
        AMDKFD_IOC_UPDATE_QUEUE => call.to(queues::update),
        AMDKFD_IOC_CREATE_EVENT => call.to(events::create),
        AMDKFD_IOC_DESTROY_EVENT => call.to(events::destroy),
        AMDKFD_IOC_SET_EVENT => call.to(events::set),
        AMDKFD_IOC_RESET_EVENT => call.to(events::reset),
        AMDKFD_IOC_WAIT_EVENTS => call.to(events::wait),
        // The interpreter provides scratch memory itself.
        AMDKFD_IOC_SET_SCRATCH_BACKING_VA => Ok(()),
        AMDKFD_IOC_GET_TILE_CONFIG => call.to(device::tile_config),
        // The queue raises the exception that the runtime's trap handler would.
        AMDKFD_IOC_SET_TRAP_HANDLER => Ok(()),
        AMDKFD_IOC_GET_PROCESS_APERTURES_NEW => call.to(device::apertures),
        AMDKFD_IOC_ACQUIRE_VM => call.to(device::acquire_vm),
        AMDKFD_IOC_ALLOC_MEMORY_OF_GPU => call.to(memory::allocate),
        AMDKFD_IOC_FREE_MEMORY_OF_GPU => call.to(memory::free),
        AMDKFD_IOC_MAP_MEMORY_TO_GPU => call.to(memory::map),
        AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU => call.to(memory::unmap),
        AMDKFD_IOC_SET_CU_MASK => call.to(queues::set_compute_unit_mask),
        AMDKFD_IOC_GET_DMABUF_INFO => call.to(sharing::describe_dma_buf),
        AMDKFD_IOC_IMPORT_DMABUF => call.to(sharing::import_dma_buf),
        AMDKFD_IOC_ALLOC_QUEUE_GWS => call.to(queues::allocate_global_wave_sync),
        AMDKFD_IOC_SVM => svm::attributes(driver, request),
        AMDKFD_IOC_SET_XNACK_MODE => call.to(device::xnack_mode),
        AMDKFD_IOC_AVAILABLE_MEMORY => call.to(memory::available),
        AMDKFD_IOC_EXPORT_DMABUF => call.to(sharing::export_dma_buf),
        AMDKFD_IOC_RUNTIME_ENABLE => call.to(device::enable_runtime),
        AMDKFD_IOC_IPC_IMPORT_HANDLE => call.to(sharing::import_ipc_handle),
        AMDKFD_IOC_IPC_EXPORT_HANDLE => call.to(sharing::export_ipc_handle),
        // The debugger calls that the real driver has retired.
        AMDKFD_IOC_DBG_REGISTER_DEPRECATED..=AMDKFD_IOC_DBG_WAVE_CONTROL_DEPRECATED => {
            Err(Errno::PERM)
        }
        AMDKFD_IOC_GET_QUEUE_WAVE_STATE | AMDKFD_IOC_DBG_TRAP | AMDKFD_IOC_DBG_TRAP_DEPRECATED => {
            Err(report::gap("debugging kernels"))
        }
        AMDKFD_IOC_SMI_EVENTS => Err(report::gap("system management events")),
        AMDKFD_IOC_CRIU_OP => Err(report::gap("checkpoints")),
        AMDKFD_IOC_RLC_SPM | AMDKFD_IOC_PC_SAMPLE => {
            Err(report::gap("profiling counters and samples"))
        }
        number => Err(report::gap(format_args!("KFD ioctl {number:#04x}"))),
    }
}

struct Call<'a> {
    driver: &'static Driver,
    request: &'a Request,
}

impl Call<'_> {
    fn to<A: Pod>(&self, handler: fn(&'static Driver, &mut A) -> Result) -> Result {
        self.request.serve(|arguments| handler(self.driver, arguments))
    }
}
