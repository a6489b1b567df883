//! What the driver holds for the process.

use hiptape_protocol::footprint::Resources;

use crate::driver::Driver;

pub(super) extern "C" fn resources() -> Resources {
    let Some(Driver { memory, queues, events, .. }) = Driver::running() else {
        return Resources::default();
    };
    let descriptors = memory.dma_bufs.forget_closed();
    let on_devices = memory.buffers.device_budgets.iter().map(|budget| budget.used());
    let [device_bytes, device_buffers] =
        on_devices.fold([0; 2], |[bytes, buffers], used| [bytes + used[0], buffers + used[1]]);
    let [host_bytes, host_buffers] = memory.buffers.host_budget.used();
    let managed_bytes = memory.with_svm(|ranges| ranges.managed_bytes());
    let [gpu_mappings, cpu_mappings] = memory.mapping_counts();
    Resources {
        device_bytes: device_bytes as i64,
        pinned_bytes: (host_bytes + managed_bytes) as i64,
        buffers: (device_buffers + host_buffers) as i64,
        gpu_mappings: gpu_mappings as i64,
        cpu_mappings: cpu_mappings as i64,
        descriptors: descriptors as i64,
        queues: queues.all().len() as i64,
        events: events.count() as i64,
    }
}
