//! The kernel descriptor, and the state in which it has each wave start.

use super::Dispatch;
use crate::ErrorKind;
use crate::bits::Bits;
use crate::engine::{LANES, Lanes, Mode, Sgpr, Vgpr, Wave};
use crate::memory::{BufferResource, Memory};

/// The vector registers that fit in the first-level cache of a host.
const CACHED_VGPRS: usize = 320;
/// Sixteen user registers, four that place the wave, and its offset in scratch memory, which is 0.
const INITIAL_SGPRS: usize = 21;
const MAX_GROUP_SIZE: u32 = 1024;
const MAX_LDS_BYTES: u32 = 64 << 10;
const LDS_GRANULE: u32 = 512;

/// A dispatch, checked and combined with its kernel descriptor.
pub(super) struct Kernel {
    pub entry: u64,
    pub wave64: bool,
    pub mode: Mode,
    pub cooperative: bool,
    pub groups: u64,
    pub lds_rows: usize,
    /// How many vector registers a wave may use.
    pub vgprs: usize,
    /// The most waves to run in step.
    pub waves_together: usize,
    grid_size: [u32; 3],
    group_size: [u32; 3],
    group_counts: [u32; 3],
    /// The scalar registers that are the same in every wave, followed by zeros.
    common_sgprs: [u32; INITIAL_SGPRS],
    /// Where the group's index along each axis goes, and then the wave's place in its group.
    system_sgprs: [Sgpr; 4],
    /// Whether the kernel wants a work-item's index along more axes than x.
    has_more_axes: bool,
}

impl Kernel {
    pub(super) fn load(dispatch: &Dispatch, memory: &mut Memory) -> Result<Self, ErrorKind> {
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
        let wave64 = !properties.bit(10);
        let vgprs = ((resources.field(0, 6) as usize + 1) * if wave64 { 4 } else { 8 }).min(256);
        let lds_bytes = dispatch.group_segment_size.next_multiple_of(LDS_GRANULE);
        Ok(Self {
            entry: dispatch.kernel_object.wrapping_add(entry_offset),
            wave64,
            mode: Mode(
                resources.field(12, 8) | resources.field(21, 1) << 8 | resources.field(23, 1) << 9,
            ),
            cooperative: dispatch.cooperative,
            groups: groups as u64,
            lds_rows: lds_bytes as usize / size_of::<Lanes>(),
            vgprs,
            waves_together: CACHED_VGPRS / (vgprs << u8::from(wave64)),
            grid_size: dispatch.grid_size,
            group_size,
            group_counts,
            common_sgprs: user_sgprs(dispatch, properties),
            system_sgprs,
            has_more_axes: system.field(11, 2) != 0,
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

/// The values that the descriptor's properties ask for, in their fixed order.
fn user_sgprs(dispatch: &Dispatch, properties: u32) -> [u32; INITIAL_SGPRS] {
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
    for (sgpr, value) in sgprs.iter_mut().zip(wanted.flat_map(|(values, _)| values)) {
        *sgpr = *value;
    }
    sgprs
}

/// The indices of a group's work-items, 32 to a row.
#[derive(Default)]
pub(super) struct Items {
    size: [u32; 3],
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    indices: [Lanes; 3],
    exec: u32,
}

impl Items {
    /// Makes these the indices of a group of the given size.
    #[inline]
    pub(super) fn resize(&mut self, size: [u32; 3]) {
        if size != self.size {
            *self = Self::new(size);
        }
    }

    fn new(size: [u32; 3]) -> Self {
        let count: u32 = size.iter().product();
        let row = |first: u32| Row {
            indices: [0, 1, 2]
                .map(|axis| Lanes::from_fn(|lane| item(size, first + lane as u32)[axis])),
            exec: u32::MAX.field(0, (count - first).min(32)),
        };
        Self { size, rows: (0..count).step_by(LANES).map(row).collect() }
    }
}

/// The position of a work-item in a group of the given size.
pub(super) fn item([width, height, _]: [u32; 3], index: u32) -> [u32; 3] {
    [index % width, index / width % height, index / width / height]
}
