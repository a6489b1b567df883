//! What a render node says about its driver and its GPU.

use std::slice;

use crate::ioctl::{Plain, UserArray, plain_structs};
use crate::memory::ADDRESSES;
use crate::os::{PAGE, Result};
use crate::settings::Model;
use crate::{clock, report};

const PCI_REVISION: u32 = 0xc1;
/// The graphics, compute and copy blocks. The ones that would follow are for video.
const BLOCK_VERSIONS: [[u32; 2]; 3] = [[10, 3], [10, 3], [5, 2]];

plain_structs! {
    /// `len` brings the room at `bytes` and returns the text's length.
    struct Text { len: u64, bytes: UserArray<u8> }
    struct Version { number: [u32; 3], name: Text, date: Text, description: Text }
    struct Client { index: u32, authenticated: u32 }
    struct Query {
        answer: UserArray<u8>,
        answer_size: u32,
        subject: u32,
        argument: u32,
        count: u32,
    }
    struct DeviceInfo {
        pci_device: u32,
        chip_revision: u32,
        external_revision: u32,
        pci_revision: u32,
        family: u32,
        shader_engines: u32,
        arrays_per_engine: u32,
        counter_khz: u32,
        engine_khz: u64,
        memory_khz: u64,
        compute_units: u32,
        graphics: [u32; 21],
        flags: u64,
        first_address: u64,
        address_limit: u64,
        address_alignment: u32,
        fragment_size: u32,
        page_size: u32,
        constant_ram: u32,
        memory_type: u32,
        memory_bus_bits: u32,
    }
}

/// libdrm's table of product names, with a line for this model.
pub(crate) fn name_table(model: &Model) -> String {
    format!("1.0.0\n{:X},\t{PCI_REVISION:X},\t{}\n", model.pci_device, model.name)
}

/// Copies as much of `answer` as fits.
fn fill(room: &mut [u8], answer: &[u8]) {
    let len = room.len().min(answer.len());
    room[..len].copy_from_slice(&answer[..len]);
}

pub(super) fn version(version: &mut Version) -> Result {
    version.number = [3, 57, 0];
    let Version { name, date, description, .. } = version;
    for (field, text) in [(name, "amdgpu"), (date, "0"), (description, "AMD GPU")] {
        // SAFETY: `len` is the array's length.
        fill(unsafe { field.bytes.get(field.len as usize) }, text.as_bytes());
        field.len = text.len() as u64;
    }
    Ok(())
}

/// Clients of a render node are never authenticated.
pub(super) fn client(client: &mut Client) -> Result {
    client.authenticated = 0;
    Ok(())
}

pub(super) fn query(model: &Model, query: &mut Query) -> Result {
    const ACCELERATION_WORKS: u32 = 0x00;
    const BLOCK_INFO: u32 = 0x02;
    const BLOCK_COUNT: u32 = 0x03;
    const READ_REGISTERS: u32 = 0x15;
    const DEVICE_INFO: u32 = 0x16;
    const GB_ADDR_CONFIG: u32 = 0x263e;

    // SAFETY: `answer_size` is the array's length.
    let room = unsafe { query.answer.get(query.answer_size as usize) };
    let block = BLOCK_VERSIONS.get(query.argument as usize);
    match query.subject {
        ACCELERATION_WORKS => fill(room, &1_u32.to_le_bytes()),
        BLOCK_COUNT => fill(room, &u32::from(block.is_some()).to_le_bytes()),
        BLOCK_INFO => {
            // All but the version describes rings of the kernel's, and there are none.
            room.fill(0);
            fill(room, block.unwrap_or(&[0; 2]).map(u32::to_le_bytes).as_flattened());
        }
        READ_REGISTERS if (query.argument, query.count) == (GB_ADDR_CONFIG, 1) => {
            fill(room, &Model::ADDRESS_CONFIG.to_le_bytes());
        }
        DEVICE_INFO => {
            let info = device_info(model);
            room.fill(0);
            // SAFETY: the structure is integers without padding.
            fill(room, unsafe {
                slice::from_raw_parts((&raw const info).cast(), size_of_val(&info))
            });
        }
        subject => return Err(report::gap(format_args!("amdgpu query {subject:#04x}"))),
    }
    Ok(())
}

fn device_info(model: &Model) -> DeviceInfo {
    const FAMILY_NAVI: u32 = 143;
    const REVISION_NAVI_21: u32 = 0x29;
    const GDDR6: u32 = 9;
    DeviceInfo {
        pci_device: model.pci_device,
        chip_revision: 1,
        external_revision: REVISION_NAVI_21,
        pci_revision: PCI_REVISION,
        family: FAMILY_NAVI,
        shader_engines: model.shader_engines,
        arrays_per_engine: Model::ARRAYS_PER_ENGINE,
        counter_khz: (clock::FREQUENCY / 1000) as u32,
        engine_khz: u64::from(model.clock_mhz) * 1000,
        memory_khz: u64::from(Model::MEMORY_CLOCK_MHZ) * 1000,
        compute_units: model.compute_units(),
        first_address: ADDRESSES.start,
        address_limit: ADDRESSES.end,
        address_alignment: PAGE as u32,
        fragment_size: 2 << 20,
        page_size: PAGE as u32,
        memory_type: GDDR6,
        memory_bus_bits: Model::MEMORY_BUS_BITS,
        ..DeviceInfo::zeroed()
    }
}
