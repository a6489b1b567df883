//! `linux/kfd_ioctl.h` and `linux/kfd_sysfs.h`, and what AMD's out-of-tree driver adds to them.

use bytemuck::{Pod, Zeroable};

use super::declare::declare;
use crate::ioctl::UserArray;

declare! {
    ioctls {
        AMDKFD_IOC_GET_VERSION = 0x01,
        AMDKFD_IOC_CREATE_QUEUE = 0x02,
        AMDKFD_IOC_DESTROY_QUEUE = 0x03,
        AMDKFD_IOC_SET_MEMORY_POLICY = 0x04,
        AMDKFD_IOC_GET_CLOCK_COUNTERS = 0x05,
        AMDKFD_IOC_UPDATE_QUEUE = 0x07,
        AMDKFD_IOC_CREATE_EVENT = 0x08,
        AMDKFD_IOC_DESTROY_EVENT = 0x09,
        AMDKFD_IOC_SET_EVENT = 0x0a,
        AMDKFD_IOC_RESET_EVENT = 0x0b,
        AMDKFD_IOC_WAIT_EVENTS = 0x0c,
        AMDKFD_IOC_DBG_REGISTER_DEPRECATED = 0x0d,
        AMDKFD_IOC_DBG_WAVE_CONTROL_DEPRECATED = 0x10,
        AMDKFD_IOC_SET_SCRATCH_BACKING_VA = 0x11,
        AMDKFD_IOC_GET_TILE_CONFIG = 0x12,
        AMDKFD_IOC_SET_TRAP_HANDLER = 0x13,
        AMDKFD_IOC_GET_PROCESS_APERTURES_NEW = 0x14,
        AMDKFD_IOC_ACQUIRE_VM = 0x15,
        AMDKFD_IOC_ALLOC_MEMORY_OF_GPU = 0x16,
        AMDKFD_IOC_FREE_MEMORY_OF_GPU = 0x17,
        AMDKFD_IOC_MAP_MEMORY_TO_GPU = 0x18,
        AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU = 0x19,
        AMDKFD_IOC_SET_CU_MASK = 0x1a,
        AMDKFD_IOC_GET_QUEUE_WAVE_STATE = 0x1b,
        AMDKFD_IOC_GET_DMABUF_INFO = 0x1c,
        AMDKFD_IOC_IMPORT_DMABUF = 0x1d,
        AMDKFD_IOC_ALLOC_QUEUE_GWS = 0x1e,
        AMDKFD_IOC_SMI_EVENTS = 0x1f,
        AMDKFD_IOC_SVM = 0x20,
        AMDKFD_IOC_SET_XNACK_MODE = 0x21,
        AMDKFD_IOC_CRIU_OP = 0x22,
        AMDKFD_IOC_AVAILABLE_MEMORY = 0x23,
        AMDKFD_IOC_EXPORT_DMABUF = 0x24,
        AMDKFD_IOC_RUNTIME_ENABLE = 0x25,
        AMDKFD_IOC_DBG_TRAP = 0x26,
    }

    constants {
        AMDKFD_IOCTL_BASE: u8 = b'K',

        KFD_IOC_QUEUE_TYPE_COMPUTE: u32 = 0,
        KFD_IOC_QUEUE_TYPE_SDMA: u32 = 1,
        KFD_IOC_QUEUE_TYPE_COMPUTE_AQL: u32 = 2,
        KFD_IOC_QUEUE_TYPE_SDMA_XGMI: u32 = 3,
        KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID: u32 = 4,

        KFD_IOC_EVENT_SIGNAL: u32 = 0,
        KFD_IOC_EVENT_DEBUG_EVENT: u32 = 5,
        KFD_IOC_EVENT_MEMORY: u32 = 8,
        KFD_IOC_WAIT_RESULT_COMPLETE: u32 = 0,
        KFD_IOC_WAIT_RESULT_TIMEOUT: u32 = 1,
        KFD_IOC_WAIT_RESULT_FAIL: u32 = 2,
        KFD_SIGNAL_EVENT_LIMIT: u32 = 4096,

        KFD_IOC_ALLOC_MEM_FLAGS_VRAM: u32 = 1 << 0,
        KFD_IOC_ALLOC_MEM_FLAGS_GTT: u32 = 1 << 1,
        KFD_IOC_ALLOC_MEM_FLAGS_USERPTR: u32 = 1 << 2,
        KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL: u32 = 1 << 3,
        KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP: u32 = 1 << 4,
        KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED: u32 = 1 << 25,
        KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM: u32 = 1 << 27,
        KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE: u32 = 1 << 31,

        KFD_IOCTL_SVM_OP_SET_ATTR: u32 = 0,
        KFD_IOCTL_SVM_OP_GET_ATTR: u32 = 1,
        KFD_IOCTL_SVM_ATTR_PREFERRED_LOC: u32 = 0,
        KFD_IOCTL_SVM_ATTR_PREFETCH_LOC: u32 = 1,
        KFD_IOCTL_SVM_ATTR_ACCESS: u32 = 2,
        KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE: u32 = 3,
        KFD_IOCTL_SVM_ATTR_NO_ACCESS: u32 = 4,
        KFD_IOCTL_SVM_ATTR_SET_FLAGS: u32 = 5,
        KFD_IOCTL_SVM_ATTR_CLR_FLAGS: u32 = 6,
        KFD_IOCTL_SVM_ATTR_GRANULARITY: u32 = 7,
        KFD_IOCTL_SVM_LOCATION_SYSMEM: u32 = 0,
        KFD_IOCTL_SVM_LOCATION_UNDEFINED: u32 = u32::MAX,
        KFD_IOCTL_SVM_FLAG_HOST_ACCESS: u32 = 1 << 0,
        KFD_IOCTL_SVM_FLAG_COHERENT: u32 = 1 << 1,
        KFD_IOCTL_SVM_FLAG_GPU_RO: u32 = 1 << 3,

        EC_QUEUE_WAVE_ABORT: u32 = 1,
        EC_QUEUE_WAVE_TRAP: u32 = 2,
        EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION: u32 = 4,
        EC_QUEUE_WAVE_APERTURE_VIOLATION: u32 = 6,
        EC_QUEUE_PACKET_DISPATCH_DIM_INVALID: u32 = 16,
        EC_QUEUE_PACKET_UNSUPPORTED: u32 = 20,

        HSA_CAP_WATCH_POINTS_SUPPORTED: u64 = 0x80,
        HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT: u64 = 8,
        HSA_CAP_DOORBELL_TYPE_2_0: u64 = 2,
        HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT: u64 = 12,
        HSA_CAP_MEM_EDCSUPPORTED: u64 = 0x0010_0000,
        HSA_CAP_SRAM_EDCSUPPORTED: u64 = 0x0400_0000,
        HSA_CAP_SVMAPI_SUPPORTED: u64 = 0x0800_0000,
        HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED: u64 = 0x2000_0000,
        HSA_MEM_HEAP_TYPE_SYSTEM: u64 = 0,
        HSA_MEM_HEAP_TYPE_FB_PUBLIC: u64 = 1,
        HSA_MEM_HEAP_TYPE_FB_PRIVATE: u64 = 2,
        HSA_CACHE_TYPE_DATA: u64 = 1,
        HSA_CACHE_TYPE_CPU: u64 = 4,
        HSA_CACHE_TYPE_HSACU: u64 = 8,
        HSA_IOLINK_TYPE_PCIEXPRESS: u64 = 2,
        HSA_IOLINK_TYPE_XGMI: u64 = 11,
        HSA_IOLINK_FLAGS_ENABLED: u64 = 1,
    }

    struct kfd_ioctl_get_version_args { major_version: u32, minor_version: u32 }
    struct kfd_ioctl_get_clock_counters_args {
        gpu_clock_counter: u64,
        cpu_clock_counter: u64,
        system_clock_counter: u64,
        system_clock_freq: u64,
    }
    struct kfd_ioctl_get_tile_config_args {
        tile_config_ptr: u64,
        macro_tile_config_ptr: u64,
        num_tile_configs: u32,
        num_macro_tile_configs: u32,
        gpu_id: u32,
        gb_addr_config: u32,
        num_banks: u32,
        num_ranks: u32,
    }
    struct kfd_process_device_apertures {
        lds_base: u64,
        lds_limit: u64,
        scratch_base: u64,
        scratch_limit: u64,
        gpuvm_base: u64,
        gpuvm_limit: u64,
        gpu_id: u32,
        pad: u32,
    }
    struct kfd_ioctl_get_process_apertures_new_args {
        kfd_process_device_apertures_ptr: UserArray<kfd_process_device_apertures>,
        num_of_nodes: u32,
        pad: u32,
    }
    struct kfd_ioctl_acquire_vm_args { drm_fd: i32, gpu_id: u32 }
    struct kfd_ioctl_set_xnack_mode_args { xnack_enabled: i32 }
    struct kfd_ioctl_runtime_enable_args { r_debug: u64, mode_mask: u32, capabilities_mask: u32 }

    struct kfd_ioctl_create_queue_args {
        ring_base_address: u64,
        write_pointer_address: u64,
        read_pointer_address: u64,
        doorbell_offset: u64,
        ring_size: u32,
        gpu_id: u32,
        queue_type: u32,
        queue_percentage: u32,
        queue_priority: u32,
        queue_id: u32,
        eop_buffer_address: u64,
        eop_buffer_size: u64,
        ctx_save_restore_address: u64,
    }
    struct kfd_ioctl_destroy_queue_args { queue_id: u32 }
    struct kfd_ioctl_update_queue_args {
        ring_base_address: u64,
        queue_id: u32,
        ring_size: u32,
        queue_percentage: u32,
        queue_priority: u32,
    }
    struct kfd_ioctl_set_cu_mask_args { queue_id: u32, num_cu_mask: u32 }
    struct kfd_ioctl_alloc_queue_gws_args { queue_id: u32, num_gws: u32, first_gws: u32 }
    /// The start of a queue's save area.
    struct kfd_context_save_area_header {
        wave_state: [u32; 4],
        debug_offset: u32,
        debug_size: u32,
        err_payload_addr: u64,
        err_event_id: u32,
        reserved1: u32,
    }

    /// `event_page_offset` brings the handle of the event page, once, and returns nonzero if the
    /// event has a slot in it.
    struct kfd_ioctl_create_event_args {
        event_page_offset: u64,
        event_trigger_data: u32,
        event_type: u32,
        auto_reset: u32,
        node_id: u32,
        event_id: u32,
        event_slot_index: u32,
    }
    struct kfd_ioctl_destroy_event_args { event_id: u32 }
    struct kfd_ioctl_set_event_args { event_id: u32 }
    struct kfd_ioctl_reset_event_args { event_id: u32 }
    struct kfd_hsa_memory_exception_data {
        not_present as "failure.NotPresent": u32,
        read_only as "failure.ReadOnly": u32,
        no_execute as "failure.NoExecute": u32,
        imprecise as "failure.imprecise": u32,
        va: u64,
        gpu_id: u32,
        error_type as "ErrorType": u32,
    }
    /// `data` is a union: a memory exception, or a signal event's age in its first word.
    struct kfd_event_data {
        data as "memory_exception_data": [u64; 4],
        kfd_event_data_ext: u64,
        event_id: u32,
        pad: u32,
    }
    struct kfd_ioctl_wait_events_args {
        events_ptr: UserArray<kfd_event_data>,
        num_events: u32,
        wait_for_all: u32,
        timeout: u32,
        wait_result: u32,
    }

    /// `mmap_offset` brings the CPU address of the program's own pages.
    struct kfd_ioctl_alloc_memory_of_gpu_args {
        va_addr: u64,
        size: u64,
        handle: u64,
        mmap_offset: u64,
        gpu_id: u32,
        flags: u32,
    }
    struct kfd_ioctl_free_memory_of_gpu_args { handle: u64 }
    /// The arguments for unmapping are the same.
    struct kfd_ioctl_map_memory_to_gpu_args {
        handle: u64,
        device_ids_array_ptr: UserArray<u32>,
        n_devices: u32,
        n_success: u32,
    }
    struct kfd_ioctl_get_available_memory_args { available: u64, gpu_id: u32, pad: u32 }
    struct kfd_ioctl_get_dmabuf_info_args {
        size: u64,
        metadata_ptr: UserArray<u8>,
        metadata_size: u32,
        gpu_id: u32,
        flags: u32,
        dmabuf_fd: i32,
    }
    struct kfd_ioctl_import_dmabuf_args { va_addr: u64, handle: u64, gpu_id: u32, dmabuf_fd: i32 }
    struct kfd_ioctl_export_dmabuf_args { handle: u64, flags: u32, dmabuf_fd: i32 }
    /// `nattr` attributes follow.
    struct kfd_ioctl_svm_args { start_addr: u64, size: u64, op: u32, nattr: u32 }
    struct kfd_ioctl_svm_attribute { kind as "type": u32, value: u32 }
}

// The rest is in AMD's out-of-tree driver only, so no header of Linux's can vouch for it.

pub(crate) const AMDKFD_IOC_IPC_IMPORT_HANDLE: u8 = 0x80;
pub(crate) const AMDKFD_IOC_IPC_EXPORT_HANDLE: u8 = 0x81;
pub(crate) const AMDKFD_IOC_DBG_TRAP_DEPRECATED: u8 = 0x82;
pub(crate) const AMDKFD_IOC_RLC_SPM: u8 = 0x84;
pub(crate) const AMDKFD_IOC_PC_SAMPLE: u8 = 0x85;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct kfd_ioctl_ipc_export_handle_args {
    pub(crate) handle: u64,
    pub(crate) share_handle: [u32; 4],
    pub(crate) gpu_id: u32,
    pub(crate) flags: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct kfd_ioctl_ipc_import_handle_args {
    pub(crate) handle: u64,
    pub(crate) va_addr: u64,
    pub(crate) mmap_offset: u64,
    pub(crate) share_handle: [u32; 4],
    pub(crate) gpu_id: u32,
    pub(crate) flags: u32,
}
