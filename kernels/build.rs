//! Lists `src/*.hip`, so that a new file needs no registering.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    let mut rows = Vec::new();
    for entry in fs::read_dir(Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("src"))? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".hip")) {
            rows.push(format!("({name:?}, include_str!({path:?})),\n"));
        }
    }
    rows.sort();
    let table = Path::new(&env::var("OUT_DIR")?).join("sources.rs");
    Ok(fs::write(table, format!("&[\n{}]", rows.concat()))?)
}
