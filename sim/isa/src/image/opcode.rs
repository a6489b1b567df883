//! The image opcodes. Those that sample are made of bit fields, and so are their names.

use crate::bits::Bits;
use crate::memory::Atomic::{self, *};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Load { mip: bool },
    Store { mip: bool },
    Update(Atomic),
    Size,
    Sample(Sampling),
    Missing,
}

/// Where the level of detail comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lod {
    Implicit,
    Biased,
    Gradients,
    Explicit,
    Zero,
}

/// The options of a sampling opcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Sampling {
    pub gather: bool,
    pub lod: Lod,
    /// Whether the last address is a least level of detail.
    pub clamp: bool,
    pub compare: bool,
    pub offsets: bool,
    pub coarse: bool,
    pub half_gradients: bool,
}

static OPCODES: &[(u32, &str, Meaning)] = &[
    (0x00, "load", Meaning::Load { mip: false }),
    (0x01, "load_mip", Meaning::Load { mip: true }),
    (0x08, "store", Meaning::Store { mip: false }),
    (0x09, "store_mip", Meaning::Store { mip: true }),
    (0x0e, "get_resinfo", Meaning::Size),
    (0x0f, "atomic_swap", Meaning::Update(Swap)),
    (0x10, "atomic_cmpswap", Meaning::Update(CompareSwap)),
    (0x11, "atomic_add", Meaning::Update(Add)),
    (0x12, "atomic_sub", Meaning::Update(Subtract)),
    (0x14, "atomic_smin", Meaning::Update(MinSigned)),
    (0x15, "atomic_umin", Meaning::Update(MinUnsigned)),
    (0x16, "atomic_smax", Meaning::Update(MaxSigned)),
    (0x17, "atomic_umax", Meaning::Update(MaxUnsigned)),
    (0x18, "atomic_and", Meaning::Update(And)),
    (0x19, "atomic_or", Meaning::Update(Or)),
    (0x1a, "atomic_xor", Meaning::Update(Xor)),
    (0x1b, "atomic_inc", Meaning::Update(Increment)),
    (0x1c, "atomic_dec", Meaning::Update(Decrement)),
    (0x1d, "atomic_fcmpswap", Meaning::Update(FloatCompareSwap)),
    (0x1e, "atomic_fmin", Meaning::Update(FloatMin)),
    (0x1f, "atomic_fmax", Meaning::Update(FloatMax)),
    (0x02, "load_pck", Meaning::Missing),
    (0x03, "load_pck_sgn", Meaning::Missing),
    (0x04, "load_mip_pck", Meaning::Missing),
    (0x05, "load_mip_pck_sgn", Meaning::Missing),
    (0x0a, "store_pck", Meaning::Missing),
    (0x0b, "store_mip_pck", Meaning::Missing),
    (0x60, "get_lod", Meaning::Missing),
    (0x61, "gather4h", Meaning::Missing),
    (0x80, "msaa_load", Meaning::Missing),
    (0xe6, "bvh_intersect_ray", Meaning::Missing),
    (0xe7, "bvh64_intersect_ray", Meaning::Missing),
];

impl Meaning {
    pub(super) fn decode(code: u32) -> Option<Self> {
        let listed = OPCODES.iter().find(|row| row.0 == code).map(|row| row.2);
        listed.or_else(|| Sampling::decode(code).map(Self::Sample))
    }
}

impl Sampling {
    fn decode(code: u32) -> Option<Self> {
        let (gather, coarse) = match code.field(0, 7) {
            0x20..=0x3f => (false, false),
            0x40..=0x5f => (true, false),
            0x68..=0x6f => (false, true),
            _ => return None,
        };
        let (lod, clamp) = match code.field(0, 3) {
            _ if coarse => (Lod::Gradients, code.bit(0)),
            low @ (0 | 1) => (Lod::Implicit, low == 1),
            low @ (2 | 3) if !gather => (Lod::Gradients, low == 3),
            4 => (Lod::Explicit, false),
            low @ (5 | 6) => (Lod::Biased, low == 6),
            7 => (Lod::Zero, false),
            _ => return None,
        };
        let [compare, offsets] = if coarse { [1, 2] } else { [3, 4] }.map(|bit| code.bit(bit));
        let half_gradients = code.bit(7);
        let sampling = Self { gather, lod, clamp, compare, offsets, coarse, half_gradients };
        (!half_gradients || lod == Lod::Gradients).then_some(sampling)
    }

    fn name(self) -> String {
        let parts = [
            (!self.gather, "sample"),
            (self.gather, "gather4"),
            (self.compare, "_c"),
            (self.lod == Lod::Biased, "_b"),
            (self.lod == Lod::Gradients, if self.coarse { "_cd" } else { "_d" }),
            (self.lod == Lod::Explicit, "_l"),
            (self.lod == Lod::Zero, "_lz"),
            (self.clamp, "_cl"),
            (self.offsets, "_o"),
            (self.half_gradients, "_g16"),
        ];
        parts.into_iter().filter_map(|(present, part)| present.then_some(part)).collect()
    }
}

/// The mnemonic of a valid code.
pub(super) fn name(code: u32) -> String {
    let listed = OPCODES.iter().find(|row| row.0 == code).map(|row| row.1.to_owned());
    let name = listed.or_else(|| Sampling::decode(code).map(Sampling::name));
    format!("image_{}", name.unwrap_or_default())
}
