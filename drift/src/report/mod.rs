//! The drift map: one HTML page that needs nothing else.
//!
//! Every comparison is made here. The page's script only filters and shows the results.

mod changes;
mod data;
mod table;

use anyhow::Result;

use crate::{Coverage, History};

/// The script's modules, each after those that it imports.
const MODULES: [&str; 10] = [
    include_str!("script/dom.js"),
    include_str!("script/data.js"),
    include_str!("script/address.js"),
    include_str!("script/filter.js"),
    include_str!("script/totals.js"),
    include_str!("script/grid.js"),
    include_str!("script/card.js"),
    include_str!("script/detail.js"),
    include_str!("script/controls.js"),
    include_str!("script/main.js"),
];

/// The page.
pub fn report(history: &History, coverage: &Coverage) -> Result<String> {
    page(history, Some(coverage))
}

/// The page, for a history that need not be the suite's.
pub(crate) fn page(history: &History, coverage: Option<&Coverage>) -> Result<String> {
    // Joined into one module, they have no need of their imports, each of which takes one line.
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let script: Vec<_> = lines.filter(|line| !line.starts_with("import ")).collect();
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("style.css"),
        script = script.join("\n"),
        // In JSON a `<` can only be in a string, where this spelling cannot end the element.
        data = serde_json::to_string(&data::Data::of(history, coverage)?)?.replace('<', "\\u003c"),
    ))
}
