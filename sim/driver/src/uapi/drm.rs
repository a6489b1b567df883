//! `drm/drm.h` and `drm/amdgpu_drm.h`.

use super::declare::declare;
use crate::ioctl::UserArray;

declare! {
    ioctls {
        DRM_IOCTL_VERSION = 0x00,
        DRM_IOCTL_GET_CLIENT = 0x05,
        DRM_IOCTL_GEM_CLOSE = 0x09,
        DRM_IOCTL_PRIME_HANDLE_TO_FD = 0x2d,
        DRM_IOCTL_PRIME_FD_TO_HANDLE = 0x2e,
        DRM_IOCTL_AMDGPU_GEM_MMAP = 0x41,
        DRM_IOCTL_AMDGPU_INFO = 0x45,
        DRM_IOCTL_AMDGPU_GEM_METADATA = 0x46,
        DRM_IOCTL_AMDGPU_GEM_VA = 0x48,
        DRM_IOCTL_AMDGPU_GEM_OP = 0x50,
        DRM_IOCTL_SYNCOBJ_CREATE = 0xbf,
        DRM_IOCTL_SYNCOBJ_DESTROY = 0xc0,
        DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT = 0xca,
    }

    constants {
        DRM_IOCTL_BASE: u8 = b'd',
        DRM_SYNCOBJ_CREATE_SIGNALED: u32 = 1,
        DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL: u32 = 1 << 0,
        DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT: u32 = 1 << 1,
        DRM_SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE: u32 = 1 << 2,

        AMDGPU_INFO_ACCEL_WORKING: u32 = 0x00,
        AMDGPU_INFO_HW_IP_INFO: u32 = 0x02,
        AMDGPU_INFO_HW_IP_COUNT: u32 = 0x03,
        AMDGPU_INFO_READ_MMR_REG: u32 = 0x15,
        AMDGPU_INFO_DEV_INFO: u32 = 0x16,
        AMDGPU_HW_IP_GFX: u32 = 0,
        AMDGPU_HW_IP_COMPUTE: u32 = 1,
        AMDGPU_HW_IP_DMA: u32 = 2,
        AMDGPU_IDS_FLAGS_FUSION: u64 = 1,
        AMDGPU_FAMILY_AI: u32 = 141,
        AMDGPU_FAMILY_NV: u32 = 143,
        AMDGPU_FAMILY_GC_11_0_0: u32 = 145,
        AMDGPU_FAMILY_GC_11_5_0: u32 = 150,
        AMDGPU_FAMILY_GC_12_0_0: u32 = 152,
        AMDGPU_VRAM_TYPE_HBM: u32 = 6,
        AMDGPU_VRAM_TYPE_GDDR6: u32 = 9,
        AMDGPU_VRAM_TYPE_LPDDR5: u32 = 12,

        AMDGPU_GEM_METADATA_OP_SET_METADATA: u32 = 1,
        AMDGPU_GEM_METADATA_OP_GET_METADATA: u32 = 2,
        AMDGPU_GEM_OP_GET_GEM_CREATE_INFO: u32 = 0,
        AMDGPU_GEM_DOMAIN_GTT: u64 = 2,
        AMDGPU_GEM_DOMAIN_VRAM: u64 = 4,
        AMDGPU_VA_OP_MAP: u32 = 1,
        AMDGPU_VA_OP_UNMAP: u32 = 2,
        AMDGPU_VM_PAGE_READABLE: u32 = 1 << 1,
        AMDGPU_VM_PAGE_WRITEABLE: u32 = 1 << 2,
    }

    /// Each length brings the room for its text, and returns the text's length.
    struct drm_version {
        version_major: u32,
        version_minor: u32,
        version_patchlevel: u32,
        padding as "": u32,
        name_len: u64,
        name: UserArray<u8>,
        date_len: u64,
        date: UserArray<u8>,
        desc_len: u64,
        desc: UserArray<u8>,
    }
    struct drm_client { idx: u32, auth: u32 }
    struct drm_amdgpu_info {
        return_pointer: UserArray<u8>,
        return_size: u32,
        query: u32,
        ip_type_or_register as "read_mmr_reg.dword_offset": u32,
        register_count as "read_mmr_reg.count": u32,
    }
    struct drm_amdgpu_info_device {
        device_id: u32,
        chip_rev: u32,
        external_rev: u32,
        pci_rev: u32,
        family: u32,
        num_shader_engines: u32,
        num_shader_arrays_per_engine: u32,
        gpu_counter_freq: u32,
        max_engine_clock: u64,
        max_memory_clock: u64,
        cu_active_number: u32,
        cu_ao_mask: u32,
        cu_bitmap: [[u32; 4]; 4],
        enabled_rb_pipes_mask: u32,
        num_rb_pipes: u32,
        num_hw_gfx_contexts: u32,
        pcie_gen: u32,
        ids_flags: u64,
        virtual_address_offset: u64,
        virtual_address_max: u64,
        virtual_address_alignment: u32,
        pte_fragment_size: u32,
        gart_page_size: u32,
        ce_ram_size: u32,
        vram_type: u32,
        vram_bit_width: u32,
    }

    struct drm_gem_close { handle: u32 }
    struct drm_prime_handle { handle: u32, flags: u32, fd: i32 }
    /// It is in a union with the arguments, so it brings a handle in its low half.
    struct drm_amdgpu_gem_mmap_out { addr_ptr: u64 }
    struct drm_amdgpu_gem_metadata {
        handle: u32,
        op: u32,
        flags as "data.flags": u64,
        tiling_info as "data.tiling_info": u64,
        data_size_bytes as "data.data_size_bytes": u32,
        data as "data.data": [u8; 256],
        padding as "": u32,
    }
    struct drm_amdgpu_gem_va {
        handle: u32,
        _pad: u32,
        operation: u32,
        flags: u32,
        va_address: u64,
        offset_in_bo: u64,
        map_size: u64,
        vm_timeline_point: u64,
        vm_timeline_syncobj_out: u32,
        num_syncobj_handles: u32,
    }
    struct drm_amdgpu_gem_create_in { bo_size: u64, alignment: u64, domains: u64, domain_flags: u64 }
    struct drm_amdgpu_gem_op { handle: u32, op: u32, value: UserArray<drm_amdgpu_gem_create_in> }

    struct drm_syncobj_create { handle: u32, flags: u32 }
    struct drm_syncobj_destroy { handle: u32 }
    struct drm_syncobj_timeline_wait {
        handles: UserArray<u32>,
        points: UserArray<u64>,
        timeout_nsec: i64,
        count_handles: u32,
        flags: u32,
        first_signaled: u32,
        pad: u32,
    }
}
