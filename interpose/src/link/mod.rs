//! Finds the real function behind each export, and leads look-ups back to the exports.

mod hooks;
mod newer;
mod next;
mod object;
mod plugins;
mod route;

use std::ffi::CStr;

use hiptape_api::model::{self, Abi, Function};

pub(crate) use self::newer::{newer_functions, watch_imports};
pub(crate) use self::next::Next;
pub(crate) use self::object::{Object, with_objects};
pub(crate) use self::plugins::check_new_objects;
pub(crate) use self::route::Route;

/// The function of the model that is exported under this symbol.
pub(crate) fn function_named(symbol: &CStr) -> Option<&'static Function> {
    let symbol = symbol.to_str().ok().filter(|symbol| symbol.contains("hip"))?;
    let by_name = model::function(Abi::LATEST, symbol).filter(|function| function.symbol == symbol);
    by_name.or_else(|| {
        model::functions(Abi::LATEST).iter().copied().find(|function| function.symbol == symbol)
    })
}
