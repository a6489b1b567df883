//! The kernel descriptor, and the state in which it has each wave start.

use super::Dispatch;
use crate::bits::Bits;
use crate::engine::{LANES, Lanes, Memory, Mode, Sgpr, Vgpr, Wave};
use crate::error::ErrorKind;
use crate::isa::{Generation, Isa};
use crate::memory::BufferResource;

/// The vector registers that fit in the first-level cache of a host.
const CACHED_VGPRS: usize = 320;
/// Sixteen user registers, four that place the wave, and its offset in scratch memory, which is 0.
const INITIAL_SGPRS: usize = 21;
const MAX_GROUP_SIZE: u32 = 1024;
const MAX_LDS_BYTES: u32 = 64 << 10;
const LDS_GRANULE: u32 = 512;
/// Code that has its arguments preloaded starts with this many bytes for firmware that cannot.
const PRELOAD_FALLBACK: u64 = 256;

/// A dispatch, checked and combined with its kernel descriptor.
pub(super) struct Kernel {
    pub isa: &'static Isa,
    pub entry: u64,
    pub wave64: bool,
    pub mode: Mode,
    pub cooperative: bool,
    pub groups: u64,
    pub lds_rows: usize,
    /// How many vector registers a wave may use.
    pub vgprs: u16,
    /// How many accumulation registers it may use.
    pub agprs: u16,
    /// The most waves to run in step.
    pub waves_together: usize,
    grid_size: [u32; 3],
    group_size: [u32; 3],
    group_counts: [u32; 3],
    /// The scalar registers that are the same in every wave, followed by zeros.
    common_sgprs: [u32; INITIAL_SGPRS],
    /// Where the group's index along each axis goes, and then the wave's place in its group.
    system_sgprs: [Sgpr; 4],
    /// How many of a work-item's indices are packed into v0, ten bits each.
    pub packed_axes: u32,
    /// Whether its y and z indices go to v1 and v2.
    has_more_axes: bool,
}

impl Kernel {
    pub(super) fn load(
        isa: &'static Isa,
        dispatch: &Dispatch,
        memory: &mut Memory,
    ) -> Result<Self, ErrorKind> {
        let mut bytes = [[0; 4]; 16];
        memory.read(dispatch.kernel_object, bytes.as_flattened_mut())?;
        let words = bytes.map(u32::from_le_bytes);
        let entry_offset = u64::from(words[4]) | u64::from(words[5]) << 32;
        let [resources, system, properties] = [words[12], words[13], words[14]];

        let group_size = dispatch.workgroup_size.map(u32::from);
        let items: u64 = group_size.iter().copied().map(u64::from).product();
        if items == 0 || items > MAX_GROUP_SIZE.into() {
            return Err(ErrorKind::InvalidDispatch("a work-group must have 1 to 1024 work-items"));
        }
        if dispatch.group_segment_size > MAX_LDS_BYTES {
            return Err(ErrorKind::InvalidDispatch("a work-group can have at most 64 KiB of LDS"));
        }
        let group_counts =
            [0, 1, 2].map(|axis| dispatch.grid_size[axis].div_ceil(group_size[axis]));
        let groups: u128 = group_counts.iter().copied().map(u128::from).product();
        let groups = i64::try_from(groups)
            .map_err(|_| ErrorKind::InvalidDispatch("the grid has too many work-groups"))?;

        let mut next = Sgpr(system.field(1, 5) as u8);
        let system_sgprs = [7, 8, 9, 10].map(|bit| match system.bit(bit) {
            true => {
                let register = next;
                next = next.offset(1);
                register
            }
            false => Sgpr::SINK,
        });
        let is_cdna = isa.generation.is_cdna();
        let wave64 = is_cdna || !properties.bit(10);
        let registers = (resources.field(0, 6) as u16 + 1) * if wave64 && !is_cdna { 4 } else { 8 };
        // CDNA divides them at the descriptor's `accum_offset`.
        let vgprs =
            registers.min(if is_cdna { 4 * (words[11].field(0, 6) as u16 + 1) } else { 256 });
        let mut preloaded =
            vec![[0; 4]; if is_cdna { properties.field(16, 7) as usize } else { 0 }];
        let first_preloaded = 4 * u64::from(properties.field(23, 9));
        memory.read(
            dispatch.kernarg_address.wrapping_add(first_preloaded),
            preloaded.as_flattened_mut(),
        )?;
        let skipped = if preloaded.is_empty() { 0 } else { PRELOAD_FALLBACK };
        let (axes, packs) = (system.field(11, 2) + 1, isa.generation != Generation::Rdna2);
        let lds_bytes = dispatch.group_segment_size.next_multiple_of(LDS_GRANULE);
        Ok(Self {
            isa,
            entry: dispatch.kernel_object.wrapping_add(entry_offset).wrapping_add(skipped),
            wave64,
            mode: initial_mode(isa.generation, resources),
            cooperative: dispatch.cooperative,
            groups: groups as u64,
            lds_rows: lds_bytes as usize / size_of::<Lanes>(),
            vgprs,
            agprs: if is_cdna { (registers - vgprs).min(256) } else { 0 },
            waves_together: CACHED_VGPRS / usize::from(registers << u8::from(wave64)),
            grid_size: dispatch.grid_size,
            group_size,
            group_counts,
            common_sgprs: user_sgprs(dispatch, properties, &preloaded),
            system_sgprs,
            packed_axes: if packs { axes } else { 1 },
            has_more_axes: !packs && axes > 1,
        })
    }

    pub(super) fn halves(&self) -> usize {
        1 + usize::from(self.wave64)
    }

    /// The position in the grid of the group with a flat index.
    pub(super) fn group_position(&self, index: u64) -> [u32; 3] {
        let [width, height, _] = self.group_counts.map(u64::from);
        if index < width {
            return [index as u32, 0, 0];
        }
        [index % width, index / width % height, index / width / height].map(|index| index as u32)
    }

    /// The size of a group. Those at the far edges of the grid may be cut short.
    pub(super) fn group_size(&self, position: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| {
            let full = self.group_size[axis];
            full.min(self.grid_size[axis] - position[axis] * full)
        })
    }

    /// Sets the registers of wave `index` of a group.
    #[inline]
    pub(super) fn start_wave(
        &self,
        wave: &mut Wave,
        position: [u32; 3],
        items: &Items,
        index: usize,
    ) {
        wave.sgprs_mut(Sgpr(0))[..INITIAL_SGPRS].copy_from_slice(&self.common_sgprs);
        let waves = (items.rows.len() + self.halves() - 1) >> u8::from(self.wave64);
        let place = u32::from(index == 0) << 31 | (index as u32) << 20 | waves as u32;
        for (register, value) in
            self.system_sgprs.into_iter().zip([position[0], position[1], position[2], place])
        {
            wave[register] = value;
        }
        if self.isa.generation == Generation::Rdna4 {
            // An axis that the kernel has not asked for reads as zero.
            let [x, y, z] = [0, 1, 2]
                .map(|axis| if self.system_sgprs[axis] == Sgpr::SINK { 0 } else { position[axis] });
            let ids = [y & 0xffff | z << 16, (index as u32) << 25, x];
            wave.sgprs_mut(Sgpr::TTMP)[7..10].copy_from_slice(&ids);
        }
        let mut start_half = |half: usize, row: Option<&Row>| {
            wave[Sgpr::EXEC.offset(half)] = row.map_or(0, |row| row.exec);
            if let Some(Row { indices: [x, others @ ..], .. }) = row {
                let [v0, v1, v2, _] = wave.run_mut(Vgpr::named(0, half));
                *v0 = *x;
                if self.has_more_axes {
                    [*v1, *v2] = *others;
                }
            }
        };
        start_half(0, items.rows.get(index * self.halves()));
        start_half(1, items.rows.get(2 * index + 1).filter(|_| self.wave64));
        wave.mode = self.mode;
    }
}

/// The MODE register that a descriptor's first word of resources asks for.
fn initial_mode(generation: Generation, resources: u32) -> Mode {
    // RDNA 4 has no IEEE mode, and always clamps a NaN to zero.
    let [clamps_nan, ieee] = match generation {
        Generation::Rdna4 => [1, 0],
        _ => [21, 23].map(|bit| resources.field(bit, 1)),
    };
    Mode(resources.field(12, 8) | clamps_nan << 8 | ieee << 9 | resources.field(26, 1) << 23)
}

/// The values that the descriptor's properties ask for, in their fixed order, and then the kernel
/// arguments that are preloaded.
fn user_sgprs(dispatch: &Dispatch, properties: u32, preloaded: &[[u8; 4]]) -> [u32; INITIAL_SGPRS] {
    let pair = |value: u64| [value as u32, (value >> 32) as u32];
    let offered: [&[u32]; 7] = [
        &BufferResource::SCRATCH.0,
        &pair(dispatch.packet_address),
        &pair(dispatch.queue_address),
        &pair(dispatch.kernarg_address),
        &pair(dispatch.dispatch_id),
        // The base of flat scratch.
        &pair(0),
        &[dispatch.private_segment_size.next_multiple_of(4)],
    ];
    let wanted = offered.into_iter().zip(0..).filter(|&(_, bit)| properties.bit(bit));
    let mut sgprs = [0; INITIAL_SGPRS];
    let arguments = preloaded.iter().copied().map(u32::from_le_bytes);
    let values = wanted.flat_map(|(values, _)| values).copied().chain(arguments);
    for (sgpr, value) in sgprs.iter_mut().zip(values) {
        *sgpr = value;
    }
    sgprs
}

/// The indices of a group's work-items, 32 to a row.
#[derive(Default)]
pub(super) struct Items {
    size: [u32; 3],
    packed_axes: u32,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    indices: [Lanes; 3],
    exec: u32,
}

impl Items {
    /// Makes these the indices of a group of the given size.
    #[inline]
    pub(super) fn resize(&mut self, size: [u32; 3], packed_axes: u32) {
        if size != self.size || packed_axes != self.packed_axes {
            *self = Self::new(size, packed_axes);
        }
    }

    fn new(size: [u32; 3], packed_axes: u32) -> Self {
        let count: u32 = size.iter().product();
        let registers = |index: u32| {
            let [x, y, z] = item(size, index);
            [(x | y << 10 | z << 20).field(0, 10 * packed_axes.min(3)), y, z]
        };
        let row = |first: u32| Row {
            indices: [0, 1, 2]
                .map(|axis| Lanes::from_fn(|lane| registers(first + lane as u32)[axis])),
            exec: u32::MAX.field(0, (count - first).min(32)),
        };
        Self { size, packed_axes, rows: (0..count).step_by(LANES).map(row).collect() }
    }
}

/// The position of a work-item in a group of the given size.
pub(super) fn item([width, height, _]: [u32; 3], index: u32) -> [u32; 3] {
    [index % width, index / width % height, index / width / height]
}
