//! GPU architectures, as ELF headers number them.

/// `EF_AMDGPU_MACH` values.
#[rustfmt::skip]
const MACHINES: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"),
    (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"), (0x25, "gfx703"), (0x26, "gfx704"), (0x3b, "gfx705"),
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"), (0x31, "gfx909"),
    (0x3f, "gfx90a"), (0x32, "gfx90c"), (0x40, "gfx940"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4f, "gfx950"),
    (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3e, "gfx1034"),
    (0x3d, "gfx1035"), (0x45, "gfx1036"),
    (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"),
    (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"),
    (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"), (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"), (0x59, "gfx12-generic"),
];

pub(crate) fn name(machine: u8) -> Option<&'static str> {
    MACHINES.iter().find(|&&(known, _)| known == machine).map(|&(_, name)| name)
}

/// The number that an ELF header's flags hold for an architecture such as `gfx1030`.
pub fn machine(architecture: &str) -> Option<u8> {
    MACHINES.iter().find(|&&(_, name)| name == architecture).map(|&(machine, _)| machine)
}

/// The generic target whose code this GPU runs.
pub(crate) fn generic_family(gpu: &str) -> Option<&'static str> {
    let without_stepping = gpu.get(..gpu.len().checked_sub(1)?)?;
    Some(match without_stepping {
        "gfx90" if !matches!(gpu, "gfx908" | "gfx90a") => "gfx9-generic",
        "gfx94" | "gfx95" => "gfx9-4-generic",
        "gfx101" => "gfx10-1-generic",
        "gfx103" => "gfx10-3-generic",
        "gfx110" | "gfx115" => "gfx11-generic",
        "gfx120" => "gfx12-generic",
        _ => return None,
    })
}
