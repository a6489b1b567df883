//! What the preloaded library exports, and what it is made of.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use hiptape_preloads::Preload;
use hiptape_runtimes::Runtime;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSymbol, SymbolKind};

fn exported_functions(library: &Path) -> BTreeSet<String> {
    let bytes = fs::read(library).unwrap();
    let file: ElfFile64 = ElfFile64::parse(&*bytes).unwrap();
    let functions = file
        .dynamic_symbols()
        .filter(|symbol| symbol.is_definition() && symbol.kind() == SymbolKind::Text);
    functions.map(|symbol| symbol.name().unwrap().to_owned()).collect()
}

#[test]
fn it_exports_every_runtimes_functions_and_five_more() {
    let mut expected = BTreeSet::from(
        ["dlopen", "dlsym", "dlvsym", "hiptape_ignore_thread", "mprotect"].map(String::from),
    );
    for runtime in Runtime::all().unwrap() {
        expected.extend(
            exported_functions(runtime.library()).into_iter().filter(|name| name.contains("hip")),
        );
    }
    let ours = exported_functions(&Preload::Recorder.path().unwrap());
    assert_eq!(Vec::from_iter(ours.symmetric_difference(&expected)), [""; 0]);
}

/// All of it runs inside other people's programs, so each addition should be a decision.
#[test]
fn its_dependencies_are_few() {
    let tree = Command::new(env!("CARGO"))
        .args([
            "tree",
            "--package=hiptape-interpose",
            "--edges=normal,no-proc-macro",
            "--prefix=none",
        ])
        .output()
        .unwrap();
    assert!(tree.status.success(), "{tree:?}");
    let names =
        str::from_utf8(&tree.stdout).unwrap().lines().filter_map(|line| line.split(' ').next());
    let foreign = BTreeSet::from_iter(names.filter(|name| !name.starts_with("hiptape-")));
    let allowed = "adler2 bincode cfg-if crc32fast libc libloading memchr memmap2 miniz_oxide num-traits object rmp rmpv \
                   thiserror twox-hash unty zstd zstd-safe zstd-sys";
    assert_eq!(Vec::from_iter(foreign.difference(&allowed.split(' ').collect())), [&""; 0]);
}
