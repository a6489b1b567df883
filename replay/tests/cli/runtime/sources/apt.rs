//! Signed apt repositories: one laid out as AMD's, and an old snapshot of Debian's.

use std::env;

use super::server::Server;
use super::{CATALOGUE_FILE, Machine};
use crate::support::{Ran, Run};

/// Publishes the tree `root` as the first of these packages, with lists that expired long ago.
/// The key goes to `www/repo.radeon.com/rocm/rocm.gpg.key`. Returns its fingerprint.
fn publish(machine: &Machine, folder: &str, suite: &str, packages: &str) -> String {
    machine.sh(&format!(
        r#"export GNUPGHOME=$PWD/gnupg; mkdir -m 700 gnupg; trap 'gpgconf --kill gpg-agent' EXIT
        gpg --quiet --batch --passphrase '' --quick-generate-key test ed25519 sign never
        lists={folder}/dists/{suite}/main/binary-amd64; mkdir -p $lists www/repo.radeon.com/rocm
        gpg --armor --export | tee key.asc > www/repo.radeon.com/rocm/rocm.gpg.key
        for name in {packages}; do
          mkdir -p root/DEBIAN; chmod 755 root/DEBIAN; deb={folder}/$name.deb
          printf 'Package: %s\nVersion: 7.1.1\nArchitecture: amd64\nMaintainer: test\nDescription: test\n' $name > root/DEBIAN/control
          dpkg-deb -Zgzip --root-owner-group --build root $deb > /dev/null
          cat root/DEBIAN/control; rm -r root
          printf 'Filename: %s.deb\nSize: %s\nSHA256: %s\n\n' $name $(wc -c < $deb) $(sha256sum $deb | cut -c-64)
        done > $lists/Packages
        gpg --clearsign > {folder}/dists/{suite}/InRelease <<END
Suite: {suite}
Date: Wed, 01 Jan 2025 00:00:00 UTC
Valid-Until: Wed, 08 Jan 2025 00:00:00 UTC
Architectures: amd64
Components: main
SHA256:
 $(sha256sum $lists/Packages | cut -c-64) $(wc -c < $lists/Packages) main/binary-amd64/Packages
END
        gpg --with-colons --list-keys | grep ^fpr | cut -d: -f10"#
    ))
}

/// Runs `hiptape` with apt at hand, and the server for both AMD and Debian.
fn with_apt(machine: &Machine, server: &Server, line: &str) -> Ran {
    let mut command = machine.command(line);
    command.env("PATH", env::var_os("PATH").unwrap()).env("HIPTAPE_AMD_MIRROR", &server.url);
    command.env("HIPTAPE_DEBIAN_MIRROR", format!("{}/debian", server.url));
    command
        .env("HIPTAPE_DEBIAN_KEYRING", machine.path("key.asc"))
        .env("no_proxy", "127.0.0.1")
        .ran()
}

#[test]
fn amds_packages_are_fetched_if_the_key_is_the_one_that_is_pinned() {
    let machine = Machine::new();
    machine.install("root/opt/rocm-7.1.1", "7.1.70101");
    let packages = "hip-runtime-amd hsa-rocr comgr rocm-core hip-dev rocprofiler-register";
    let fingerprint = publish(&machine, "www/repo.radeon.com/rocm/apt/7.1.1", "jammy", packages);
    let server = Server::of(&machine.path("www"));

    // The test's key is not AMD's.
    with_apt(&machine, &server, "runtime add 7.1.1 amd").exits(2).says("InRelease");
    assert!(!machine.lists("7.1.1"));

    let source = "source.apt.url = 'https://repo.radeon.com/rocm/apt/7.1.1'";
    let entry =
        format!("[[runtime]]\nname = '7.1.1'\n{source}\nsource.apt.fingerprint = '{fingerprint}'");
    machine.write(CATALOGUE_FILE, &entry);
    with_apt(&machine, &server, "runtime fetch 7.1").exits(0).says("ROCm 7.1.1 is ready");
    let files = machine.files_of("7.1.1");
    assert!(files.contains("opt/rocm-7.1.1/lib/libamdhip64.so.7.1.70101"), "{files}");
    assert!(!files.contains("rocrand") && !files.contains("clang"), "{files}");
}

#[test]
fn a_snapshot_of_debian_serves_after_its_lists_have_expired() {
    let machine = Machine::new();
    machine.install("root/usr", "7.1.52802");
    let packages = "libamdhip64-7 libamdhip64-dev libhiprtc7 libhiprtc-builtins7";
    publish(&machine, "www/debian", "sid", packages);
    let server = Server::of(&machine.path("www"));
    with_apt(&machine, &server, "runtime add 7.1.1 debian:sid").exits(0);
    assert!(machine.files_of("7.1.1").contains("usr/lib/libamdhip64.so.7.1.52802"));
}
