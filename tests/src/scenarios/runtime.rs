//! The runtime as a whole.

use std::collections::BTreeSet;

use hiptape_api::model::{self, Abi};
use object::{Object, ObjectSymbol};

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("exports", exports).skip(CUDA, "the bridge's exports are ours");
}

/// Lists the exported functions, whether or not the model knows them. The report takes the functions
/// added and removed from this snapshot, and coverage its total.
fn exports() {
    let path = std::env::var_os("HIPTAPE_LIBRARY").expect("the launcher names the library");
    let bytes = std::fs::read(path).expect("the library is readable");
    let library = object::File::parse(&*bytes).expect("the library is an ELF file");
    let functions = model::functions(Abi::LATEST);
    let names: BTreeSet<&str> = (library.dynamic_symbols())
        .filter(|symbol| symbol.is_definition() && symbol.kind() == object::SymbolKind::Text)
        .filter_map(|symbol| {
            let symbol = symbol.name().ok()?;
            let known = functions.iter().find(|function| function.symbol == symbol);
            let is_hip = ["hip", "__hip"].iter().any(|prefix| symbol.starts_with(prefix));
            known.map(|function| function.name).or(is_hip.then_some(symbol))
        })
        .collect();
    note!("{}", Vec::from_iter(names).join("\n"));
}
