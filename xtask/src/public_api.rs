//! `cargo xtask public-api`

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use public_api::tokens::Token;
use public_api::{Builder, PublicItem};

use crate::workspace;

/// Each public crate has a file here, `CRATE.txt`, that lists its items at the last release.
const LISTINGS: &str = "xtask/public-api";

/// Check that code written against the last release still compiles
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take the items of the checkout in DIR as those of the last release
    #[arg(long, value_name = "DIR")]
    release: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let folder = workspace::root().join(LISTINGS);
    let checkout = args.release.as_deref().unwrap_or(workspace::root());
    let mut doc = workspace::cargo();
    doc.args(["doc", "--workspace", "--lib", "--no-deps", "--quiet", "--target-dir", "target"]);
    doc.current_dir(checkout).env("RUSTDOC", folder.join("rustdoc"));
    ensure!(workspace::succeeds(&mut doc)?, "rustdoc failed");

    let mut is_kept = true;
    for entry in fs::read_dir(&folder)? {
        let listing = entry?.path();
        let name = listing.file_name().and_then(|name| name.to_str()?.strip_suffix(".txt"));
        let Some(name) = name else { continue };
        let json = checkout.join(format!("target/doc/{name}.json"));
        let api = Builder::from_rustdoc_json(json).omit_blanket_impls(true).build();
        let api = api.with_context(|| format!("cannot list the items of {name}"))?;
        let items = BTreeSet::from_iter(api.items().filter_map(|item| line(name, item)));
        if args.release.is_some() {
            fs::write(&listing, String::from_iter(items.iter().map(|item| format!("{item}\n"))))?;
        }
        for broken in breaks(&fs::read_to_string(&listing)?, &items) {
            println!("{broken}");
            is_kept = false;
        }
    }
    Ok(if is_kept { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// An item as text, unless it says nothing that callers commonly rely on.
fn line(own_crate: &str, item: &PublicItem) -> Option<String> {
    // rustdoc names another crate's type by the private module that defines it, which may change.
    let (mut text, mut path) = (String::new(), Vec::new());
    for token in item.tokens() {
        match token {
            Token::Identifier(segment) => path.push(segment.as_str()),
            Token::Symbol(symbol) if symbol == "::" && !path.is_empty() => {}
            _ => {
                if path.first().is_some_and(|first| *first != own_crate) {
                    path.truncate(1);
                }
                let is_last_segment = matches!(token, Token::Type(_) | Token::Function(_));
                path.extend((is_last_segment && !path.is_empty()).then_some(""));
                text.extend([&path.join("::"), token.text()]);
                path.clear();
            }
        }
    }
    text += &path.join("::");
    let is_marker = ["Freeze", "Unpin", "UnwindSafe", "StructuralPartialEq"]
        .iter()
        .any(|marker| text.contains(&format!("{marker} for ")));
    let is_derived =
        ["clone", "cmp", "default", "eq", "fmt", "hash", "partial_cmp"].iter().any(|method| {
            text.contains(&format!("::{method}(")) || text.contains(&format!("::{method}<"))
        });
    (!is_marker && !is_derived && !text.starts_with("impl !")).then_some(text)
}

/// What would stop a released caller from compiling: an item that is gone or changed, and a new
/// variant or field of a type that it may match or build whole.
fn breaks(released: &str, now: &BTreeSet<String>) -> Vec<String> {
    let released = BTreeSet::from_iter(released.lines());
    let gone = released.iter().filter(|&&item| !now.contains(item));
    let owner = |item: &str| {
        let path = item.strip_prefix("pub ")?.split([' ', '(']).next()?;
        Some(path.trim_end_matches(':').rsplit_once("::")?.0.to_owned())
    };
    let exhaustive: BTreeSet<_> = (released.iter())
        .filter(|item| !item.contains("non_exhaustive"))
        .filter_map(|item| item.split_once("pub enum ").or(item.split_once("pub struct ")))
        .filter_map(|(_, rest)| rest.split(['<', '(', ' ']).next())
        .collect();
    let with_members = BTreeSet::from_iter(released.iter().filter_map(|item| owner(item)));
    let added = now.iter().filter(|item| !released.contains(item.as_str())).filter(|item| {
        owner(item).is_some_and(|it| exhaustive.contains(&*it) && with_members.contains(&it))
    });
    let gone = gone.map(|item| format!("gone or changed: {item}"));
    gone.chain(added.map(|item| format!("added to an exhaustive type: {item}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED: &str = "pub enum a::Closed\npub a::Closed::One\n\
        #[non_exhaustive] pub struct a::Open\npub a::Open::size: u64\npub fn a::f(u8)";

    fn breaks_of(now: &str) -> Vec<String> {
        breaks(RELEASED, &now.lines().map(String::from).collect())
    }

    #[test]
    fn new_items_and_members_of_open_types_break_nothing() {
        let now = format!("{RELEASED}\npub a::Open::name: u8\npub fn a::Closed::new()");
        assert_eq!(breaks_of(&now), [""; 0]);
    }

    #[test]
    fn a_changed_item_and_a_new_variant_are_breaks() {
        let now = RELEASED.replace("f(u8)", "f(u16)") + "\npub a::Closed::Two(u8)";
        assert_eq!(
            breaks_of(&now),
            [
                "gone or changed: pub fn a::f(u8)",
                "added to an exhaustive type: pub a::Closed::Two(u8)"
            ]
        );
    }
}
