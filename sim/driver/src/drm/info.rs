//! What a render node says about its driver and its GPU.

use bytemuck::Zeroable;

use crate::chip::Attachment;
use crate::memory::ADDRESSES;
use crate::os::{PAGE, Result};
use crate::settings::{Model, Settings};
use crate::uapi::drm::*;
use crate::{clock, report};

/// libdrm's table of product names, with a line for this model.
pub(crate) fn name_table(settings: &Settings) -> String {
    let (device, revision) = (settings.pci_device(), Model::PCI_REVISION);
    format!("1.0.0\n{device:X},\t{revision:X},\t{}\n", settings.model.name)
}

/// Copies as much of `answer` as fits.
fn fill(room: &mut [u8], answer: &[u8]) {
    let len = room.len().min(answer.len());
    room[..len].copy_from_slice(&answer[..len]);
}

pub(super) fn version(version: &mut drm_version) -> Result {
    [version.version_major, version.version_minor, version.version_patchlevel] = [3, 57, 0];
    for (len, room, text) in [
        (&mut version.name_len, version.name, "amdgpu"),
        (&mut version.date_len, version.date, "0"),
        (&mut version.desc_len, version.desc, "AMD GPU"),
    ] {
        // SAFETY: `len` is the array's length.
        fill(unsafe { room.get(*len as usize) }, text.as_bytes());
        *len = text.len() as u64;
    }
    Ok(())
}

/// Clients of a render node are never authenticated.
pub(super) fn client(client: &mut drm_client) -> Result {
    client.auth = 0;
    Ok(())
}

pub(super) fn query(settings: &Settings, info: &mut drm_amdgpu_info) -> Result {
    const GB_ADDR_CONFIG: u32 = 0x263e;

    // SAFETY: `return_size` is the array's length.
    let room = unsafe { info.return_pointer.get(info.return_size as usize) };
    // The other blocks are for video.
    let block = match info.ip_type_or_register {
        AMDGPU_HW_IP_GFX | AMDGPU_HW_IP_COMPUTE => Some(settings.chip.gc),
        AMDGPU_HW_IP_DMA => Some(settings.chip.sdma),
        _ => None,
    };
    let registers = (info.ip_type_or_register, info.register_count);
    match info.query {
        AMDGPU_INFO_ACCEL_WORKING => fill(room, &1_u32.to_le_bytes()),
        AMDGPU_INFO_HW_IP_COUNT => fill(room, &u32::from(block.is_some()).to_le_bytes()),
        AMDGPU_INFO_HW_IP_INFO => {
            // All but the version describes rings of the kernel's, and there are none.
            room.fill(0);
            fill(room, bytemuck::cast_slice(&block.unwrap_or_default()[..2]));
        }
        AMDGPU_INFO_READ_MMR_REG if registers == (GB_ADDR_CONFIG, 1) => {
            fill(room, &settings.chip.gb_addr_config.to_le_bytes());
        }
        AMDGPU_INFO_DEV_INFO => {
            room.fill(0);
            fill(room, bytemuck::bytes_of(&device_info(settings)));
        }
        query => return Err(report::gap(format_args!("amdgpu query {query:#04x}"))),
    }
    Ok(())
}

fn device_info(settings: &Settings) -> drm_amdgpu_info_device {
    let Settings { chip, model, .. } = settings;
    let integrated = chip.attachment == Attachment::Integrated;
    drm_amdgpu_info_device {
        device_id: settings.pci_device(),
        chip_rev: 1,
        external_rev: chip.external_revision,
        pci_rev: Model::PCI_REVISION,
        family: chip.family,
        num_shader_engines: model.shader_engines,
        num_shader_arrays_per_engine: chip.compute_unit.arrays_per_engine,
        gpu_counter_freq: (clock::FREQUENCY / 1000) as u32,
        max_engine_clock: u64::from(model.clock_mhz) * 1000,
        max_memory_clock: u64::from(Model::MEMORY_CLOCK_MHZ) * 1000,
        cu_active_number: model.compute_units(),
        ids_flags: if integrated { AMDGPU_IDS_FLAGS_FUSION } else { 0 },
        virtual_address_offset: ADDRESSES.start,
        virtual_address_max: ADDRESSES.end,
        virtual_address_alignment: PAGE as u32,
        pte_fragment_size: 2 << 20,
        gart_page_size: PAGE as u32,
        vram_type: chip.vram_type,
        vram_bit_width: chip.vram_bit_width,
        ..Zeroable::zeroed()
    }
}
