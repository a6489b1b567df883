//! The table of crates in `docs/architecture.md`, against cargo's dependency graph.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folders that each of the workspace's crates is built from, by its own folder.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let arguments = ["metadata", "--no-deps", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(root()).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let folder = |path: &Value| {
        let path = Path::new(path.as_str()?.trim_end_matches("/Cargo.toml"));
        Some(path.strip_prefix(root()).ok()?.to_str()?.to_owned())
    };
    let entry = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        let built_from = all.filter(|it| it["kind"] != "dev").filter_map(|it| folder(&it["path"]));
        (folder(&package["manifest_path"]).unwrap(), built_from.collect())
    };
    metadata["packages"].as_array().unwrap().iter().map(entry).collect()
}

/// Each row's folder, whether it is marked public, and the folders in its "Does not know" column.
fn table() -> BTreeMap<String, (bool, Vec<String>)> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let quoted = |cell: &str| Vec::from_iter(cell.split('`').skip(1).step_by(2).map(String::from));
    let lines = page.lines().skip_while(|line| !line.ends_with("| Does not know |")).skip(2);
    let row = |line: &str| match line.split('|').collect::<Vec<_>>()[..] {
        [_, folder, _job, api, unknown, _] => {
            Some((quoted(folder).remove(0), (api.trim() == "public", quoted(unknown))))
        }
        _ => None,
    };
    lines.map_while(row).collect()
}

#[test]
fn no_crate_depends_on_what_it_is_said_not_to_know() {
    let (graph, table) = (dependencies(), table());
    assert_eq!(Vec::from_iter(table.keys()), Vec::from_iter(graph.keys()));
    for (folder, (_, unknown)) in &table {
        let (mut reached, mut next) = (BTreeSet::new(), vec![folder]);
        while let Some(folder) = next.pop() {
            next.extend(graph[folder].iter().filter(|&it| reached.insert(it)));
        }
        for name in unknown {
            let is_named = |it: &str| Path::new(it).starts_with(name);
            assert!(graph.keys().any(|it| is_named(it)), "{name} is no crate's folder");
            let found = reached.iter().find(|it| is_named(it));
            assert_eq!(found, None, "{folder} is said not to know {name}");
        }
    }
}

#[test]
fn the_crates_marked_public_are_those_whose_items_are_checked() {
    for (folder, (is_public, _)) in table() {
        let manifest = fs::read_to_string(root().join(&folder).join("Cargo.toml")).unwrap();
        let manifest: toml::Table = manifest.parse().unwrap();
        let name = manifest["package"]["name"].as_str().unwrap().replace('-', "_");
        let listing = root().join(format!("xtask/public-api/{name}.txt"));
        assert_eq!(listing.exists(), is_public, "{folder}");
    }
}
