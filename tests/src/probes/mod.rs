//! Probes: from one valid call of each function, vary one thing at a time.
//!
//! `recipes` says what a valid call is, `variation` derives the changes from the API model, `child` makes
//! the calls, and `script` turns them into one snapshot per function.

mod arguments;
mod child;
mod noise;
mod recipe;
mod recipes;
mod script;
mod variation;

use hiptape_api::model::{self, Abi};

use self::recipe::Recipe;
use crate::case::Area;

pub(crate) fn cases(area: &mut Area) {
    for &function in model::functions(Abi::LATEST) {
        if recipe::matches(recipes::UNPROBED, function.base) {
            continue;
        }
        let gpus = if recipe::matches(recipes::TWO_GPUS, function.base) { 2 } else { 1 };
        area.scripted(
            function.name,
            move |driver| script::probe(driver, function),
            move |probes| child::run(function, &Recipe::of(function), probes),
        )
        .about(function.name)
        .needs(&[function.name])
        .gpus(gpus);
    }
}
