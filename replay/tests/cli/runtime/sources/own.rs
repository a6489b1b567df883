//! `hiptape runtime add` and `remove`, the file that they write, and damage in the cache.

use std::fs;

use super::{CATALOGUE_FILE, Machine};
use crate::runtime::{INTO_PREFIX, install_micromamba};

#[test]
fn added_runtimes_take_their_places_and_removal_spares_the_users_folder() {
    let machine = Machine::new();
    machine.install("rocm", "6.4.60401");
    machine.write(CATALOGUE_FILE, "# The lab's runtimes.\n");
    machine.hiptape("runtime add MyBuild rocm").exits(0).says("ROCm 6.4.1");
    for nightly in ["7.14.0a20260602", "7.14.0a20260601"] {
        machine.hiptape(&format!("runtime add --no-fetch {nightly} amd")).exits(0);
    }
    let listing = machine.hiptape("runtime list").stdout;
    let names: Vec<_> = listing.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(
        names[4..12].join(" "),
        "6.3.3 mybuild 6.4.3 7.0.0 7.2.4 7.14.0a20260601 7.14.0a20260602 7.14.0"
    );
    assert_eq!(machine.folder_of("mybuild"), machine.path("rocm"));

    for name in ["mybuild", "7.14.0a20260601", "7.14.0a20260602"] {
        machine.hiptape(&format!("runtime remove {name}")).exits(0);
    }
    machine.hiptape("runtime remove mybuild").exits(2).says("is not listed");
    assert_eq!(
        fs::read_to_string(machine.path(CATALOGUE_FILE)).unwrap().trim(),
        "# The lab's runtimes."
    );
    assert!(machine.path("rocm/lib").is_dir());
}

#[test]
fn what_cannot_be_added_is_refused_and_not_listed() {
    let machine = Machine::new();
    machine.tarball("rocm.tgz", "7.1.70101");
    machine.sh("head -c 20000 rocm.tgz > cut.tgz; echo text > text; tar czf other.tgz text");
    machine.hiptape("runtime add first rocm.tgz").exits(0);
    let before = fs::read(machine.path(CATALOGUE_FILE)).unwrap();
    for (arguments, cause) in [
        ("first rocm.tgz", "listed already"),
        ("7.2.4 rocm.tgz", "built-in release"),
        ("a/b rocm.tgz", "cannot be a name"),
        ("6.2.0 rocm.tgz", "it holds ROCm 7.1.1"),
        ("mine absent", "No such file"),
        ("mine text", "is not a .whl"),
        ("mine cut.tgz", "cannot be unpacked"),
        ("mine other.tgz", "holds no libamdhip64"),
        ("mine amd", "--rocm VERSION"),
        ("mine rocm.tgz --sha256 abc", "64 hexadecimal digits"),
    ] {
        machine.hiptape(&format!("runtime add {arguments}")).exits(2).says(cause);
    }
    assert_eq!(fs::read(machine.path(CATALOGUE_FILE)).unwrap(), before);
}

#[test]
fn a_malformed_catalogue_gets_its_line_and_is_not_overwritten() {
    let machine = Machine::new();
    machine.install("rocm", "7.1.70101");
    machine.write(CATALOGUE_FILE, "[[runtime]]\nname = 'a'\nsorce.folder = '/'\n");
    let cause = "catalogue.toml, line 3: unknown field `sorce`";
    for line in ["runtime list", "runtime add b rocm", "runtime remove a", "run --runtime a true"] {
        machine.hiptape(line).exits(2).says(cause);
    }
    assert!(machine.hiptape("doctor").exits(2).stdout.contains(cause));
    machine.hiptape("runtime path ./rocm").exits(0);
}

#[test]
fn a_damaged_runtime_is_mended_or_named() {
    let machine = Machine::new();
    machine.tarball("rocm.tgz", "7.1.70101");
    machine.hiptape("runtime add mine rocm.tgz").exits(0);
    let folder = machine.folder_of("mine");
    let library = folder.join("lib/libamdhip64.so.7.1.70101");
    let whole = fs::read(&library).unwrap();

    fs::write(&library, &whole[..999]).unwrap();
    assert!(machine.hiptape("doctor").stdout.contains("`hiptape runtime fetch mine` mends it"));
    machine.hiptape(&format!("runtime path {}", folder.display())).exits(2).says("has 999 bytes");
    machine.hiptape("run --runtime mine /bin/true").exits(0).says("is damaged, and is replaced");
    assert_eq!(fs::read(&library).unwrap(), whole);

    // A change that keeps the size and the time shows only when all is read.
    machine.sh(&format!(
        "cp -p {library:?} was; echo x | dd of={library:?} conv=notrunc; touch -r was {library:?}"
    ));
    machine.hiptape("runtime fetch mine").exits(0).says("has changed");
    assert_eq!(fs::read(&library).unwrap(), whole);

    machine.sh("truncate -s 999 tree-*/lib/libamdhip64.so.7.1.70101");
    machine.hiptape("runtime path tree-7.1.70101").exits(2).says("is cut short");
}

#[test]
fn damage_shows_in_a_cache_that_has_no_manifest() {
    let machine = Machine::new();
    machine.install("rocm", "6.3.42134");
    let hip = machine.path("rocm/lib/libamdhip64.so.6.3.42134");
    let copies = "libamdhip64.so.6.3.42134 libhsa-runtime64.so.1 libamd_comgr.so.2";
    install_micromamba(
        machine.0.path(),
        &format!("{INTO_PREFIX}; for name in {copies}; do cp {hip:?} $name; done"),
    );
    let folder = machine.folder_of("6.3.3");
    fs::remove_file(folder.join(".manifest")).unwrap();
    assert_eq!(machine.hiptape("runtime path 6.3.3").exits(0).stderr, "");
    fs::write(folder.join("lib/libamd_comgr.so.2"), "\x7fELF").unwrap();
    machine.hiptape("runtime path 6.3.3").exits(0).says("libamd_comgr.so.2 is cut short");
}
