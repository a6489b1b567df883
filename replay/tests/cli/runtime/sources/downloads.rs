//! Tarballs from a server that is laid out as AMD's are.

use std::fs;

use super::server::Server;
use super::{CATALOGUE_FILE, Machine};
use crate::support::Run;

#[test]
fn a_nightly_comes_from_amds_address_and_only_what_hip_needs_is_kept() {
    let machine = Machine::new();
    let file =
        "www/rocm.nightlies.amd.com/tarball/therock-dist-linux-gfx1151-7.13.0a20260430.tar.gz";
    let sha256 = machine.tarball(file, "7.13.26162");
    let server = Server::of(&machine.path("www"));
    let add = |name| {
        machine
            .command(&format!("runtime add {name} amd"))
            .env("HIPTAPE_AMD_MIRROR", &server.url)
            .ran()
    };
    add("7.13.0a20260430").exits(0).says("downloading");
    assert_eq!(
        machine.files_of("7.13.0a20260430"),
        "include/hip/hip_runtime.h lib/libamdhip64.so lib/libamdhip64.so.7 \
         lib/libamdhip64.so.7.13.26162 lib/rocm_sysdeps/lib/librocm_sysdeps_z.so.1"
    );
    assert_eq!(server.offsets(), [0]);
    assert!(fs::read_to_string(machine.path(CATALOGUE_FILE)).unwrap().contains(&sha256));
    assert_eq!(machine.sh("find cache/downloads -type f -size +0"), "");

    add("7.13.0a20260501").exits(2).says("7.13.0a20260501.tar.gz: 404");
    assert!(!machine.lists("7.13.0a20260501"));
}

#[test]
fn a_built_in_download_with_another_hash_is_refused() {
    let machine = Machine::new();
    let file = "www/repo.amd.com/rocm/tarball-multi-arch/therock-dist-linux-gfx1151-7.14.0.tar.gz";
    let sha256 = machine.tarball(file, "7.14.60850");
    let server = Server::of(&machine.path("www"));
    let fetch = machine.command("runtime fetch 7.14").env("HIPTAPE_AMD_MIRROR", server.url).ran();
    fetch.exits(2).says(&format!("its sha256 is {sha256}, not 2567d5e3"));
    assert_eq!(machine.sh("find cache -name 'libamdhip64*'"), "");
}

/// A machine, a server, and the command that adds the server's tarball.
fn with_tarball() -> (Machine, Server, String) {
    let machine = Machine::new();
    let sha256 = machine.tarball("www/rocm.tar.gz", "7.13.1");
    let server = Server::of(&machine.path("www"));
    let add = format!("runtime add mine {}/rocm.tar.gz --sha256 {sha256}", server.url);
    (machine, server, add)
}

#[test]
fn a_download_that_keeps_breaking_goes_on_where_it_was() {
    let (machine, server, add) = with_tarball();
    server.state.lock().unwrap().per_answer = Some(7000);
    machine.hiptape(&add).exits(0).says("resuming");
    assert_eq!(server.offsets(), [0, 7000, 14000, 21000, 28000]);
}

#[test]
fn a_later_process_resumes_or_starts_again() {
    for (ignores_ranges, is_spoilt, offsets) in
        [(false, false, &[9000][..]), (true, false, &[9000]), (false, true, &[9000, 0])]
    {
        let (machine, server, add) = with_tarball();
        server.state.lock().unwrap().budget = Some(9000);
        machine.hiptape(&add).exits(2).says("rocm.tar.gz");
        assert!(!machine.lists("mine"));
        if is_spoilt {
            machine.sh("head -c 9000 /dev/zero > $(find cache/downloads -type f -size +0)");
        }
        *server.state.lock().unwrap() =
            super::server::State { ignores_ranges, ..Default::default() };
        machine.hiptape(&add).exits(0);
        assert_eq!(server.offsets(), offsets);
    }
}

#[test]
fn defaults_leave_amds_builds_alone_and_all_passes_over_what_cannot_be_fetched() {
    let machine = Machine::new();
    machine.install("rocm", "7.1.70101");
    machine.hiptape("runtime add mine rocm").exits(0);
    let server = Server::of(&machine.path("www"));
    let hiptape = |line| {
        let mut command = machine.command(line);
        command.env("HIPTAPE_AMD_MIRROR", &server.url);
        command
    };
    hiptape("run --device sim /bin/true").ran().exits(0).says("using ROCm 7.1.1 (mine)");
    assert!(server.offsets().is_empty());

    let all = hiptape("runtime fetch all").ran().exits(0);
    all.says("passing over 6.4.3").says("passing over 7.14.0").says("(mine) is ready");
    assert_eq!(server.offsets(), [0]);
    hiptape("runtime fetch all").env("CI", "true").ran().exits(0);
    hiptape("runtime fetch all").env("HIPTAPE_REQUIRE_RUNTIMES", "1").ran().exits(2).says("5.7.1");
}
