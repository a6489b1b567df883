//! Data-parallel primitives: a modifier that moves the first source between lanes.

use crate::bits::Bits;
use crate::engine::{Builder, LANES, Sgpr, Source, active};
use crate::isa::Generation;
use crate::text::Line;

/// A DPP modifier: which lane each lane takes its first source from.
#[derive(Debug, Clone, Copy)]
pub(super) struct Dpp {
    pattern: Pattern,
    /// Whether lanes that are not active can be read.
    fetch_inactive: bool,
    /// Whether a lane with nothing to read takes zero. If not, it is not written.
    zero_fill: bool,
    row_mask: u32,
    bank_mask: u32,
}

#[derive(Debug, Clone, Copy)]
enum Pattern {
    /// Two bits for each lane of a quad.
    Quads(u32),
    /// Three bits for each lane of a group of eight.
    Octets(u32),
    ShiftLeft(u32),
    ShiftRight(u32),
    RotateRight(u32),
    Mirror,
    HalfMirror,
    Share(u32),
    Xor(u32),
    // The rest are CDNA's.
    /// As `Share`.
    NewBroadcast(u32),
    /// Lane 15 of each row goes to the next row, or lane 31 to the second half of the wave.
    Broadcast(u32),
    /// The whole wave moves by one lane.
    Wave {
        left: bool,
        rotate: bool,
    },
}

impl Dpp {
    /// Decodes the second word of DPP16.
    pub(super) fn rows(word: u32, generation: Generation) -> Option<Self> {
        let (control, amount) = (word.field(8, 9), word.field(8, 4));
        let is_cdna = generation.is_cdna();
        let pattern = match control {
            0x000..=0x0ff => Pattern::Quads(control),
            0x101..=0x10f => Pattern::ShiftLeft(amount),
            0x111..=0x11f => Pattern::ShiftRight(amount),
            0x121..=0x12f => Pattern::RotateRight(amount),
            0x140 => Pattern::Mirror,
            0x141 => Pattern::HalfMirror,
            0x130 | 0x134 | 0x138 | 0x13c if is_cdna => {
                Pattern::Wave { left: !control.bit(3), rotate: control.bit(2) }
            }
            0x142 if is_cdna => Pattern::Broadcast(15),
            0x143 if is_cdna => Pattern::Broadcast(31),
            0x150..=0x15f if is_cdna => Pattern::NewBroadcast(amount),
            0x150..=0x15f => Pattern::Share(amount),
            0x160..=0x16f if !is_cdna => Pattern::Xor(amount),
            _ => return None,
        };
        Some(Self {
            pattern,
            fetch_inactive: word.bit(18) && !is_cdna,
            zero_fill: word.bit(19),
            row_mask: word.field(28, 4),
            bank_mask: word.field(24, 4),
        })
    }

    pub(super) fn octets(selectors: u32, fetch_inactive: bool) -> Self {
        let pattern = Pattern::Octets(selectors);
        Self { pattern, fetch_inactive, zero_fill: true, row_mask: 0xf, bank_mask: 0xf }
    }

    /// The lane that `lane` reads, or `None` if there is none.
    fn source_lane(self, lane: u32) -> Option<u8> {
        let column = lane % 16;
        let source = match self.pattern {
            Pattern::Quads(selectors) => column & !3 | selectors.field(2 * (column % 4), 2),
            Pattern::Octets(selectors) => column & !7 | selectors.field(3 * (column % 8), 3),
            Pattern::ShiftLeft(by) => column + by,
            Pattern::ShiftRight(by) => column.wrapping_sub(by),
            Pattern::RotateRight(by) => column.wrapping_sub(by) % 16,
            Pattern::Mirror => column ^ 15,
            Pattern::HalfMirror => column ^ 7,
            Pattern::Share(source) | Pattern::NewBroadcast(source) => source,
            Pattern::Xor(mask) => column ^ mask,
            Pattern::Broadcast(last) => {
                return (lane & !last).checked_sub(1).map(|lane| lane as u8);
            }
            Pattern::Wave { left, rotate } => {
                let source = if left { lane + 1 } else { lane.wrapping_sub(1) };
                return (rotate || source < 64).then_some(source as u8 % 64);
            }
        };
        (source < 16).then_some((lane & !15 | source) as u8)
    }

    /// Adds the op that moves `v{from}` into a temporary for each half of the wave, and that sets
    /// [`Sgpr::WRITTEN_LANES`].
    pub(super) fn emit(self, builder: &mut Builder, from: u16, is_wide: bool) -> [Source; 2] {
        let (halves, all) = (builder.halves(), builder.all_lanes());
        let set = |test: &dyn Fn(u32) -> bool| {
            (0..64).map(|lane| u64::from(test(lane)) << lane).sum::<u64>() & all
        };
        let valid = set(&|lane| self.source_lane(lane).is_some());
        let enabled =
            set(&|lane| self.row_mask.bit(lane / 16) && self.bank_mask.bit(lane % 16 / 4));
        let sources: [u8; 2 * LANES] =
            std::array::from_fn(|lane| self.source_lane(lane as u32).unwrap_or(0));
        let moved = [builder.temporary(), builder.temporary()];
        builder.call(move |wave, _, _| {
            let exec = wave.pair(Sgpr::EXEC) & all;
            let mut found = valid;
            if exec != all && !self.fetch_inactive {
                let is_active = |(lane, &source): (usize, &u8)| (exec >> source & 1) << lane;
                found &= sources[..halves * LANES].iter().enumerate().map(is_active).sum::<u64>();
            }
            for dword in 0..=usize::from(is_wide) {
                let values = wave.lanes(from + dword as u16);
                for (half, sources) in
                    sources.as_chunks::<LANES>().0.iter().enumerate().take(halves)
                {
                    let to = &mut wave.run_mut(moved[half])[dword];
                    for (value, &source) in to.iter_mut().zip(sources) {
                        *value = values[usize::from(source) % 64];
                    }
                    for lane in active(!(found >> (LANES * half)) as u32) {
                        to[lane] = 0;
                    }
                }
            }
            let written = if self.zero_fill { exec } else { exec & found };
            wave.set_pair(Sgpr::WRITTEN_LANES, written & enabled);
            Ok(())
        });
        moved.map(Source::from)
    }

    pub(super) fn write(self, line: &mut Line) {
        let list = |selectors: u32, width: u32| {
            let fields = (0..1 << width).map(|i| selectors.field(width * i, width).to_string());
            fields.collect::<Vec<_>>().join(",")
        };
        line.push(match self.pattern {
            Pattern::Quads(selectors) => format!(" quad_perm:[{}]", list(selectors, 2)),
            Pattern::Octets(selectors) => format!(" dpp8:[{}]", list(selectors, 3)),
            Pattern::ShiftLeft(by) => format!(" row_shl:{by}"),
            Pattern::ShiftRight(by) => format!(" row_shr:{by}"),
            Pattern::RotateRight(by) => format!(" row_ror:{by}"),
            Pattern::Mirror => " row_mirror".into(),
            Pattern::HalfMirror => " row_half_mirror".into(),
            Pattern::Share(source) => format!(" row_share:{source}"),
            Pattern::Xor(mask) => format!(" row_xmask:{mask}"),
            Pattern::NewBroadcast(source) => format!(" row_newbcast:{source}"),
            Pattern::Broadcast(last) => format!(" row_bcast:{last}"),
            Pattern::Wave { left, rotate } => {
                format!(
                    " wave_{}{}:1",
                    if rotate { "ro" } else { "sh" },
                    if left { 'l' } else { 'r' }
                )
            }
        });
        if !matches!(self.pattern, Pattern::Octets(_)) {
            line.push(format_args!(
                " row_mask:{:#x} bank_mask:{:#x}",
                self.row_mask, self.bank_mask
            ));
            line.number("bound_ctrl", self.zero_fill);
        }
        line.number("fi", self.fetch_inactive);
    }
}
