//! Lists the files that a release build embeds.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let list = if env::var("PROFILE")? == "release" {
        println!("cargo::rerun-if-changed=.");
        format!("Some(&[{}])", entries(Path::new(&env::var("CARGO_MANIFEST_DIR")?))?)
    } else {
        println!("cargo::rerun-if-changed=build.rs");
        "None".to_owned()
    };
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), list)?)
}

fn entries(root: &Path) -> io::Result<String> {
    let coverage = root.join("coverage.toml");
    let mut entries = format!("(\"\", \"coverage.toml\", include_str!({coverage:?})),\n");
    for area in paths_in(root)?.iter().filter(|path| path.is_dir()) {
        for path in paths_in(area)? {
            if path.extension().is_some_and(|extension| extension == "snap" || extension == "jsonl")
            {
                let [area, name] = [area, &path].map(|path| path.file_name().unwrap_or_default());
                entries += &format!("({area:?}, {name:?}, include_str!({path:?})),\n");
            }
        }
    }
    Ok(entries)
}

fn paths_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
