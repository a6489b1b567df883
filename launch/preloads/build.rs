//! Builds the preload libraries with a nested cargo, since cargo builds no other package's cdylib.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

const PACKAGES: [&str; 4] = ["hiptape-sim", "hiptape-interpose", "hiptape-cuda", "hiptape-audit"];

/// Settings of the outer build that must not reach the nested one. Lints, coverage or a sanitiser
/// would rebuild the libraries on every switch, and break the programs that they are loaded into.
const OUTER_SETTINGS: [&str; 4] =
    ["RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS"];

fn main() -> Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").context("OUT_DIR is not set")?);
    println!("cargo::rerun-if-env-changed=HIPTAPE_PREBUILT");
    let prebuilt = env::var_os("HIPTAPE_PREBUILT").map(PathBuf::from).filter(|dir| dir.is_dir());
    if let Some(folder) = &prebuilt {
        watch(folder);
    }

    for package in PACKAGES {
        let file_name = format!("lib{}.so", package.replace('-', "_"));
        let library = match prebuilt.as_ref().map(|folder| folder.join(&file_name)) {
            Some(library) if library.is_file() => library,
            _ => build(package, &file_name, &out_dir)?,
        };
        let bytes = fs::read(&library).with_context(|| format!("reading {}", library.display()))?;
        let hash = twox_hash::XxHash3_64::oneshot(&bytes);
        println!("cargo::rustc-env=HASH_OF_{file_name}={hash:016x}");
        fs::write(out_dir.join(file_name), bytes)?;
    }
    Ok(())
}

/// Builds one package as a shared library, and asks to be run again when its sources change.
fn build(package: &str, file_name: &str, out_dir: &Path) -> Result<PathBuf> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let target = env::var("TARGET")?;
    // OUT_DIR is TARGET_DIR/PROFILE/build/PACKAGE/out, so all profiles share this folder.
    let target_dir = out_dir.ancestors().nth(4).unwrap_or(out_dir).join("preloads");

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir(&workspace)
        .args(["rustc", "--lib", "--crate-type=cdylib", "--profile=preload"])
        .args(["--package", package, "--target", &target])
        .env("CARGO_TARGET_DIR", &target_dir)
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .stdout(io::stderr());
    for name in OUTER_SETTINGS {
        cargo.env_remove(name);
    }
    ensure!(cargo.status().context("starting cargo")?.success(), "{package} did not build");

    let library = target_dir.join(target).join("preload").join(file_name);
    for source in sources(&fs::read_to_string(library.with_extension("d"))?) {
        watch(&source);
        let mut manifests = source.ancestors().map(|folder| folder.join("Cargo.toml"));
        if let Some(manifest) = manifests.find(|manifest| manifest.is_file()) {
            watch(&manifest);
        }
    }
    watch(&workspace.join("Cargo.toml"));
    watch(&workspace.join("Cargo.lock"));
    Ok(library)
}

/// The inputs in one of cargo's dependency files: `OUTPUT: INPUT INPUT...`, with spaces escaped.
fn sources(rule: &str) -> Vec<PathBuf> {
    let words = rule.trim_end().replace("\\ ", "\0");
    words.split(' ').skip(1).map(|word| word.replace('\0', " ").into()).collect()
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
