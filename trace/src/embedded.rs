//! Finds pointers in bytes of unknown layout, however they are aligned or tagged.
//!
//! An address has 48 bits, so programs put tags in the other 16, on either side, and packed structs put
//! pointers at any offset. Every six bytes are therefore tried. Data matches that often enough by chance
//! for each find to be weighed.

use crate::{Allocation, AllocationMap};

/// How far outside its allocation a pointer may lie.
const SLACK: u64 = 4096;
/// Smaller numbers are far more often counts than addresses.
const LOWEST: u64 = 1 << 32;
/// Up to this size, bytes are more likely a struct than an array of numbers.
const MAX_STRUCT: usize = 4096;
/// This many pointers make a table. An array of rising integers passes an allocation only once.
const MIN_TABLE: usize = 4;
/// Tagged pointers must be this many times as many as random bytes would give.
const SIGNIFICANCE: f64 = 1e4;

/// Six bytes that may be an address in or near an allocation.
#[derive(Debug)]
#[non_exhaustive]
pub struct EmbeddedPointer<'a, T> {
    /// Where the bytes are.
    pub offset: usize,
    /// The address.
    pub address: u64,
    /// The allocation that it is in, or nearest to.
    pub allocation: &'a Allocation<T>,
    /// Whether other data is unlikely to look like this.
    pub is_likely: bool,
}

impl<T> EmbeddedPointer<'_, T> {
    /// The bytes that an address takes.
    pub const BYTES: usize = ADDRESS_BYTES;
}

const ADDRESS_BYTES: usize = 6;

impl<T> AllocationMap<T> {
    /// All that may be pointers in `bytes`, in order. They do not overlap.
    pub fn embedded_pointers(&self, bytes: &[u8]) -> Vec<EmbeddedPointer<'_, T>> {
        let Some((extent, bytes_in_use)) = self.extent() else { return Vec::new() };
        let lowest = extent.start().saturating_sub(SLACK).max(LOWEST);
        let highest = extent.end().saturating_add(SLACK);
        // Mappings lie close together, so that their addresses seldom differ in the top byte.
        let top = (lowest >> 40 == highest >> 40).then_some((lowest >> 40) as u8);

        let (mut found, mut offset) = (Vec::new(), 0);
        while let Some(tops) = bytes.get(offset + ADDRESS_BYTES - 1..)
            && let Some(skipped) = top.map_or(Some(0), |top| position(tops, top))
            && let Some(&[a, b, c, d, e, f]) = bytes[offset + skipped..].first_chunk()
        {
            offset += skipped;
            let address = u64::from_le_bytes([a, b, c, d, e, f, 0, 0]);
            if (lowest..=highest).contains(&address)
                && let Some(allocation) =
                    self.find(address).or_else(|| self.find_near(address, SLACK))
            {
                found.push(EmbeddedPointer { offset, address, allocation, is_likely: false });
                offset += ADDRESS_BYTES;
            } else {
                offset += 1;
            }
        }

        let is_plain = |offset: usize| bytes[offset + ADDRESS_BYTES..].starts_with(&[0, 0]);
        let plain = found.iter().filter(|pointer| is_plain(pointer.offset)).count();
        let by_chance = bytes.len() as f64 * bytes_in_use as f64 / (1_u64 << 48) as f64;
        let has_tags = (found.len() - plain) as f64 >= SIGNIFICANCE * by_chance;
        let is_struct = bytes.len() <= MAX_STRUCT;
        for pointer in &mut found {
            let is_start = pointer.address == pointer.allocation.start;
            pointer.is_likely = if is_plain(pointer.offset) {
                is_start || is_struct || plain >= MIN_TABLE
            } else {
                has_tags || (is_start && is_struct)
            };
        }
        found
    }
}

/// Where a byte first occurs. Uploads run to gigabytes, and the C library's search is vectorised.
fn position(bytes: &[u8], byte: u8) -> Option<usize> {
    // SAFETY: it reads no more than the slice.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), byte.into(), bytes.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 0x7f12_0000_0000 - (1 << 20);

    fn finds(bytes: &[u8]) -> Vec<(usize, i64, bool)> {
        let mut map = AllocationMap::default();
        map.insert(START, 4 << 20, ());
        let found = map.embedded_pointers(bytes).into_iter();
        found.map(|it| (it.offset, it.address.wrapping_sub(START) as i64, it.is_likely)).collect()
    }

    #[test]
    fn pointers_may_be_unaligned_tagged_shifted_or_just_outside() {
        let words = [START + 8, START | 5 << 48, START << 16 | 7, START - 4, START + (4 << 20), 9];
        let bytes = [&[1][..], words.map(u64::to_le_bytes).as_flattened()].concat();
        let expected = [(1, 8), (9, 0), (19, 0), (25, -4), (33, 4 << 20)];
        assert_eq!(finds(&bytes), expected.map(|(offset, within)| (offset, within, true)));
    }

    #[test]
    fn rising_integers_are_not_taken_for_a_pointer() {
        let bytes: Vec<u8> = (0..1_u32 << 16).flat_map(u32::to_le_bytes).collect();
        let found = finds(&bytes);
        assert!(!found.is_empty() && found.iter().all(|(.., is_likely)| !is_likely), "{found:?}");
    }
}
