//! Host memory as the tape last showed it.

use std::collections::BTreeMap;
use std::rc::Rc;

/// Pieces that do not overlap, by their recorded address. None is copied.
#[derive(Default)]
pub(super) struct View {
    pieces: BTreeMap<u64, Piece>,
}

#[derive(Clone)]
struct Piece {
    end: u64,
    /// The address of the first of `bytes`.
    base: u64,
    bytes: Rc<Vec<u8>>,
}

impl View {
    pub(super) fn put(&mut self, start: u64, bytes: &Rc<Vec<u8>>) {
        let Some(end) = start.checked_add(bytes.len() as u64).filter(|&end| end > start) else {
            return;
        };
        while let Some((&other, piece)) = self.pieces.range(..end).next_back()
            && piece.end > start
        {
            let piece = piece.clone();
            self.pieces.remove(&other);
            if other < start {
                self.pieces.insert(other, Piece { end: start, ..piece.clone() });
            }
            if piece.end > end {
                self.pieces.insert(end, piece);
            }
        }
        self.pieces.insert(start, Piece { end, base: start, bytes: Rc::clone(bytes) });
    }

    /// Whether it has these bytes at an address; `None` if it lacks any of them.
    pub(super) fn holds(&self, mut address: u64, mut bytes: &[u8]) -> Option<bool> {
        let mut is_equal = true;
        while !bytes.is_empty() {
            let (_, piece) =
                self.pieces.range(..=address).next_back().filter(|it| address < it.1.end)?;
            let part = bytes.split_off(..bytes.len().min((piece.end - address) as usize))?;
            is_equal &= piece.bytes[(address - piece.base) as usize..].starts_with(part);
            address += part.len() as u64;
        }
        Some(is_equal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_pieces_cover_earlier_ones() {
        let mut view = View::default();
        for (start, text) in [(10, "abcdefgh"), (12, "XY"), (17, "12"), (9, "__")] {
            view.put(start, &Rc::new(text.into()));
        }
        assert_eq!(view.holds(9, b"__bXYefg12"), Some(true));
        assert_eq!(view.holds(11, b"bcd"), Some(false));
        assert_eq!(view.holds(18, b"2?"), None);
    }
}
