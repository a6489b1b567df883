//! The instruction sets that the interpreter runs.

/// A generation of the architecture, in the order of LLVM's numbers. The chips of one generation
/// share their encodings, their special registers and the state in which a kernel starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Generation {
    Cdna2,
    Cdna3,
    Rdna2,
    Rdna3,
    Rdna4,
}

impl Generation {
    pub(crate) fn is_cdna(self) -> bool {
        self <= Self::Cdna3
    }
}

/// The instruction set of one GPU.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    name: &'static str,
    pub(crate) generation: Generation,
    /// Its place in [`Isa::ALL`], and its column in the table of opcodes.
    pub(crate) index: usize,
}

impl Isa {
    /// Every instruction set.
    pub const ALL: &'static [&'static Self] = &[
        Self::GFX1030,
        &Self { name: "gfx90a", generation: Generation::Cdna2, index: 1 },
        &Self { name: "gfx942", generation: Generation::Cdna3, index: 2 },
        &Self { name: "gfx1100", generation: Generation::Rdna3, index: 3 },
        &Self { name: "gfx1151", generation: Generation::Rdna3, index: 4 },
        &Self { name: "gfx1201", generation: Generation::Rdna4, index: 5 },
    ];

    pub(crate) const GFX1030: &'static Self =
        &Self { name: "gfx1030", generation: Generation::Rdna2, index: 0 };

    /// The instruction set with a name such as `gfx942`.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().copied().find(|isa| isa.name == name)
    }

    /// The name that compilers know it by.
    pub fn name(&self) -> &'static str {
        self.name
    }
}
