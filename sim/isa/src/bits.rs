//! Bit fields of instructions and descriptors.

/// Access to the bits of a dword. `width` is from 1 to 32.
pub(crate) trait Bits: Copy {
    fn field(self, low: u32, width: u32) -> u32;
    fn signed_field(self, low: u32, width: u32) -> i32;

    #[inline(always)]
    fn bit(self, index: u32) -> bool {
        self.field(index, 1) != 0
    }

    #[inline(always)]
    fn byte(self, low: u32) -> u8 {
        self.field(low, 8) as u8
    }
}

impl Bits for u32 {
    #[inline(always)]
    fn field(self, low: u32, width: u32) -> u32 {
        self >> low & u32::MAX >> (32 - width)
    }

    #[inline(always)]
    fn signed_field(self, low: u32, width: u32) -> i32 {
        ((self >> low << (32 - width)) as i32) >> (32 - width)
    }
}
