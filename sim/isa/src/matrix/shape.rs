//! What a matrix instruction's mnemonic says about its operands.

/// The type of a matrix's elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    F64,
    F32,
    /// An f32 of which only ten bits of fraction count.
    Xf32,
    F16,
    Bf16,
    Fp8,
    Bf8,
    /// An integer of this many bits.
    Integer(u32),
}

impl Element {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "fp8" => Self::Fp8,
            "bf8" => Self::Bf8,
            _ => Self::Integer(name.strip_prefix('i')?.trim_start_matches('u').parse().ok()?),
        })
    }

    #[inline(always)]
    pub(super) fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Fp8 | Self::Bf8 => 8,
            Self::Integer(bits) => bits as usize,
        }
    }
}

/// The product D = A × B + C, for each of `blocks` sets of matrices. D is square.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    /// The rows of D.
    pub(super) order: usize,
    /// The columns of A.
    pub(super) depth: usize,
    pub(super) blocks: usize,
    /// The types of A and B.
    pub(super) inputs: [Element; 2],
    /// The type of C and D.
    pub(super) output: Element,
    /// Whether only two of every four elements of A are given, and C is D.
    pub(super) is_sparse: bool,
}

impl Shape {
    /// Reads a mnemonic such as `v_mfma_f32_32x32x4_2b_f16`, or returns `None` for any other kind.
    pub(crate) fn parse(mnemonic: &str) -> Option<Self> {
        let mut parts = mnemonic.split('_').skip(1).peekable();
        let is_sparse = match parts.next()? {
            "mfma" | "wmma" => false,
            "smfmac" | "swmmac" => true,
            _ => return None,
        };
        let output = Element::parse(parts.next()?)?;
        let (order, rest) = parts.next()?.split_once('x')?;
        let (order, rest): (usize, _) = (order.parse().ok()?, rest.split_once('x')?.1);
        let (depth, attached) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        let depth: usize = depth.parse().ok()?;
        let (blocks, inputs) = if attached.is_empty() {
            let blocks = parts.next_if(|part| part.ends_with('b'));
            let blocks = blocks.map_or(Some(1), |part| part.trim_end_matches('b').parse().ok())?;
            let a = Element::parse(parts.next()?)?;
            (blocks, [a, parts.next().map_or(Some(a), Element::parse)?])
        } else {
            // CDNA 2 does not name the blocks, but has as many as fill its registers.
            let input = Element::parse(attached)?;
            let is_pair =
                matches!(input, Element::F64 | Element::F16) || parts.next() == Some("1k");
            let per_lane = (32 << u8::from(is_pair)) / input.bits();
            (64 * per_lane / (order * depth), [input; 2])
        };
        Some(Self { order, depth, blocks, inputs, output, is_sparse })
    }
}
