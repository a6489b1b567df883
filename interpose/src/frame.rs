//! The model's paths and expressions, evaluated on a live call.

use std::collections::BTreeMap;

use hiptape_api::model::{Expr, Field, Path, Scope, Span};
use hiptape_trace::Region;

use crate::memory::Memory;

/// A record in the program's memory, which is a call's frame unless it says otherwise.
pub(crate) struct Frame<'a> {
    pub(crate) address: u64,
    pub(crate) memory: &'a mut Memory,
}

impl Frame<'_> {
    pub(crate) fn field(&mut self, field: &Field) -> Option<u64> {
        self.memory.integer(self.address.wrapping_add(field.offset as u64), field.ty.size())
    }

    /// The address of the value at the end of a path.
    pub(crate) fn locate(&mut self, path: &Path, index: usize) -> Option<u64> {
        let follow = |at: usize| {
            self.memory.integer(at as u64, size_of::<usize>()).map(|pointer| pointer as usize)
        };
        path.locate(self.address as usize, index, follow).map(|address| address as u64)
    }

    pub(crate) fn load(&mut self, path: &Path) -> Option<u64> {
        self.load_element(path, 0)
    }

    fn load_element(&mut self, path: &Path, index: usize) -> Option<u64> {
        let address = self.locate(path, index)?;
        self.memory.integer(address, path.bytes)
    }

    pub(crate) fn text(&mut self, path: &Path) -> Option<Vec<u8>> {
        let address = self.load(path)?;
        self.memory.text(address)
    }

    /// `arrays` has the bytes per element of each array handle.
    pub(crate) fn eval(&mut self, expr: &Expr, arrays: &BTreeMap<u64, u64>) -> Option<u64> {
        expr.eval(&mut Element { frame: self, arrays, index: 0 })
    }

    pub(crate) fn has(&mut self, field: &Field) -> bool {
        field
            .when
            .as_ref()
            .is_none_or(|when| self.eval(when, &BTreeMap::new()).is_some_and(|test| test != 0))
    }

    /// The regions of a span that are not empty.
    pub(crate) fn regions(&mut self, span: &Span, arrays: &BTreeMap<u64, u64>) -> Vec<Region> {
        let mut regions = Vec::new();
        let count = span.each.as_ref().map_or(Some(1), |each| self.eval(each, arrays)).unwrap_or(0);
        for index in 0..count as usize {
            // A count that runs past readable memory ends here.
            let Some(address) = self.load_element(&span.address, index) else { break };
            let region = Element { frame: self, arrays, index }.region(span, address);
            regions.extend(
                region.filter(|region| address != 0 && region.size().is_some_and(|size| size != 0)),
            );
        }
        regions
    }
}

/// A frame, and the element of a batch that its paths select.
struct Element<'a, 'b> {
    frame: &'a mut Frame<'b>,
    arrays: &'a BTreeMap<u64, u64>,
    index: usize,
}

impl Element<'_, '_> {
    fn region(&mut self, span: &Span, address: u64) -> Option<Region> {
        if span.when.as_ref().map_or(Some(1), |when| when.eval(self))? == 0 {
            return None;
        }
        Some(Region {
            address: address.checked_add(span.offset.eval(self)?)?,
            width: span.width.eval(self)?,
            rows: span.rows.eval(self)?,
            pitch: span.pitch.eval(self)?,
            slices: span.slices.eval(self)?,
            slice_pitch: span.slice_pitch.eval(self)?,
        })
    }
}

impl Scope for Element<'_, '_> {
    fn load(&mut self, path: &Path) -> Option<u64> {
        self.frame.load_element(path, self.index)
    }

    fn element_size(&mut self, array: u64) -> Option<u64> {
        self.arrays.get(&array).copied()
    }
}
