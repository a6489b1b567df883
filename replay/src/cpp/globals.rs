//! The variables and data that a reproducer's calls share.

use std::collections::HashMap;
use std::fmt::Write;

use hiptape_api::model::HandleKind;
use twox_hash::XxHash3_128;

use super::syntax;
use crate::recorded::{Block, Handle, Ledger, OWN_HANDLE_BYTES, Origin, Place, Ranges};

/// A global variable.
#[derive(Clone)]
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) ty: String,
}

/// Names the recorded process's handles and addresses.
#[derive(Default)]
pub(super) struct Globals {
    /// Each block has an expression for its anchor.
    pub(super) ledger: Ledger<String>,
    pub(super) handles: HashMap<Handle, Variable>,
    pub(super) declarations: String,
    pub(super) data: String,
    host_ranges: Ranges,
    host_names: HashMap<u64, String>,
    data_names: HashMap<u128, String>,
    counts: HashMap<&'static str, usize>,
}

impl Globals {
    pub(super) fn new(host_ranges: Ranges) -> Globals {
        Globals { host_ranges, ..Globals::default() }
    }

    fn name(&mut self, stem: &'static str) -> String {
        let count = self.counts.entry(stem).or_default();
        *count += 1;
        format!("{stem}_{count}")
    }

    pub(super) fn declare(&mut self, stem: &'static str, ty: &str) -> Variable {
        let name = self.name(stem);
        _ = writeln!(self.declarations, "static {ty} {name};");
        Variable { name, ty: ty.to_owned() }
    }

    /// The name of an array that holds `bytes`, and a zero after them.
    pub(super) fn constant(&mut self, stem: &'static str, bytes: &[u8]) -> String {
        let hash = XxHash3_128::oneshot(bytes);
        if let Some(name) = self.data_names.get(&hash) {
            return name.clone();
        }
        let name = self.name(stem);
        _ = writeln!(
            self.data,
            "alignas(256) static const char {name}[] = {};",
            syntax::string(bytes)
        );
        self.data_names.insert(hash, name.clone());
        name
    }

    /// A handle as a value of the type with this spelling. One that no call returned is an address
    /// in the program, and gets memory of its own.
    pub(super) fn handle(&mut self, handle: Handle, spelling: &str) -> String {
        if !self.handles.contains_key(&handle) {
            let name = self.name(handle.kind.name());
            _ = writeln!(self.declarations, "alignas(16) static char {name}[{OWN_HANDLE_BYTES}];");
            self.handles.insert(handle, Variable { name, ty: "char*".to_owned() });
        }
        let Variable { name, ty } = &self.handles[&handle];
        // Without a cast, the headers' templates would take a symbol by reference.
        let is_compatible = handle.kind != HandleKind::Symbol
            && (ty == spelling || *ty == spelling.replace("_const", ""));
        if is_compatible { name.clone() } else { format!("({spelling}){name}") }
    }

    /// An expression that converts to `void*`.
    pub(super) fn address(&mut self, address: u64) -> String {
        match self.ledger.place(address) {
            Place::Live(block, offset) | Place::Stale(block, offset) => self.within(block, offset),
            Place::Host | Place::Literal => self.host_address(address),
        }
    }

    pub(super) fn within(&self, block: &Block<String>, offset: i64) -> String {
        let anchor = match block.info.origin {
            Origin::Variable(symbol) if let Some(symbol) = self.handles.get(&symbol) => {
                format!("*(void**){}", symbol.name)
            }
            Origin::Object(_) => format!("(void*){}", block.data),
            _ => block.data.clone(),
        };
        if offset == 0 { anchor } else { format!("offset_by({anchor}, {offset})") }
    }

    pub(super) fn host_address(&mut self, address: u64) -> String {
        let Some(run) = self.host_ranges.find(address) else { return literal(address, "void*") };
        if !self.host_names.contains_key(&run.start) {
            let (name, size) = (self.name("host"), run.end - run.start);
            _ = writeln!(self.declarations, "static char* {name} = host_memory({size});");
            self.host_names.insert(run.start, name);
        }
        match (&self.host_names[&run.start], address - run.start) {
            (name, 0) => name.clone(),
            (name, offset) => format!("&{name}[{offset}]"),
        }
    }
}

/// A pointer that is just a number.
pub(super) fn literal(address: u64, spelling: &str) -> String {
    if address == 0 { "nullptr".to_owned() } else { format!("({spelling}){address:#x}") }
}
