//! The environment that puts a program, and all that it starts, on a runtime and a device.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use hiptape_preloads::Preload;
use hiptape_protocol::topology;

use super::{GAPS, LOADS, Launch, distinct, loader};
use crate::device::{AMD_VISIBLE, DXG};
use crate::{Device, Error, Result, SimArch, cache_dir, glibc};

/// The launch as a command. Its reports go to files in `scratch`.
pub(super) fn command(launch: &Launch, scratch: &Path) -> Result<Command> {
    let search_path = search_path(launch, scratch)?;
    let mut command = loader::command(launch, &search_path)?;
    command.args(&launch.args);
    for (name, value) in &launch.env {
        set(&mut command, name, value.as_ref());
    }
    if let Some(folder) = &launch.current_dir {
        command.current_dir(folder);
    }
    command
        .env("LD_LIBRARY_PATH", search_path)
        .env("HIPTAPE_LIBRARY", launch.runtime.library())
        .env("HIPTAPE_GAPS", scratch.join(GAPS));
    add_preloads(launch, &mut command)?;
    add_auditor(launch, &mut command, scratch)?;
    describe_simulator(launch, &mut command)?;
    limit_gpus(launch, &mut command);
    limit_core(launch, &mut command);
    avoid_start_up_race(launch, &mut command);
    Ok(command)
}

/// A runtime that the user named comes first. One that we chose is the last resort.
fn search_path(launch: &Launch, scratch: &Path) -> Result<OsString> {
    let mut ours = loader::library_dirs(&launch.runtime, scratch)?;
    let users = users_list(launch, "LD_LIBRARY_PATH");
    if launch.runtime.named {
        return join([ours, users].concat());
    }
    ours.retain(|folder| *folder != *glibc::HOST_DIR);
    join([users, ours].concat())
}

fn add_preloads(launch: &Launch, command: &mut Command) -> Result<()> {
    let mut preloads = launch.preloads.clone();
    if launch.device().is_simulated() {
        preloads.push(Preload::Simulator.path()?);
    }
    if !preloads.is_empty() {
        command.env("LD_PRELOAD", join([preloads, users_list(launch, "LD_PRELOAD")].concat())?);
        // AddressSanitizer ends a program in which any library is loaded ahead of its own.
        let mut options = OsString::from("verify_asan_link_order=0:");
        options.push(users_setting(launch, "ASAN_OPTIONS").unwrap_or_default());
        command.env("ASAN_OPTIONS", options);
    }
    Ok(())
}

/// Sets up `hiptape-audit`, whose modules say what each variable means.
fn add_auditor(launch: &Launch, command: &mut Command, scratch: &Path) -> Result<()> {
    let auditors = [vec![Preload::Auditor.path()?], users_list(launch, "LD_AUDIT")];
    command.env("LD_AUDIT", join(auditors.concat())?).env("HIPTAPE_LOADS", scratch.join(LOADS));

    let runtime = &launch.runtime;
    let is_users = |folder| users_list(launch, "LD_LIBRARY_PATH").iter().any(|dir| dir == folder);
    let yields = !runtime.named && runtime.original.is_none() && !is_users(runtime.library_dir());
    set(command, "HIPTAPE_EXPECT", runtime.named.then(|| runtime.library()));
    set(command, "HIPTAPE_FALLBACK", yields.then(|| runtime.library_dir()));
    set(command, "HIPTAPE_ORIGINAL", runtime.original.as_ref());

    let switch = users_setting(launch, "HIPTAPE_STARTUP_CACHE").unwrap_or_default();
    let is_off = ["0", "off", "no", "false"].iter().any(|off| switch.eq_ignore_ascii_case(off));
    set(command, "HIPTAPE_STARTUP_DIR", (!is_off).then(|| cache_dir().join("startup")));
    Ok(())
}

/// Names the simulated GPU, and hides the settings that are meant for the machine's own.
fn describe_simulator(launch: &Launch, command: &mut Command) -> Result<()> {
    let Some(architecture) = launch.gpu.sim_arch() else { return Ok(()) };
    if launch.runtime.version().is_some_and(|rocm| !architecture.is_known_to(rocm)) {
        let (runtime, architecture) = (launch.runtime.to_string(), architecture.name());
        return Err(Error::UnknownGpu { runtime, architecture });
    }
    if !launch.env.contains_key(OsStr::new(SimArch::VARIABLE)) {
        command.env(SimArch::VARIABLE, architecture.name());
    }
    for name in env::vars_os().map(|(name, _)| name).chain(launch.env.keys().cloned()) {
        if name.as_encoded_bytes().starts_with(topology::OVERRIDE.as_bytes()) {
            command.env_remove(name);
        }
    }
    if Path::new("/").join(DXG).exists() {
        command.env("HSA_ENABLE_DXG_DETECTION", "0");
    }
    Ok(())
}

fn limit_core(launch: &Launch, command: &mut Command) {
    let Some(bytes) = launch.core_limit else { return };
    // SAFETY: both calls are plain system calls on a valid limit, which is all that may run here.
    unsafe {
        command.pre_exec(move || {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            libc::getrlimit(libc::RLIMIT_CORE, &mut limit);
            limit.rlim_cur = bytes.min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_CORE, &limit);
            Ok(())
        });
    }
}

fn limit_gpus(launch: &Launch, command: &mut Command) {
    let mut count = launch.gpus;
    if let Device::Sim { gpus } = *launch.device() {
        if count.is_some() {
            // What the user hides of the machine's GPUs must not hide the ones that were asked for.
            for name in AMD_VISIBLE.iter().filter(|name| !launch.env.contains_key(OsStr::new(name)))
            {
                command.env_remove(name);
            }
        }
        count = count.or(gpus);
    }
    command.envs(count.map(|count| launch.device().limit(count)));
}

/// ROCr 6.1.0 and 6.1.1 set a thread's affinity once it runs, and free its arguments twice if it has
/// ended by then. On a busy machine that aborts a process at its first call, which would pass for drift.
fn avoid_start_up_race(launch: &Launch, command: &mut Command) {
    const SWITCH: &str = "HSA_OVERRIDE_CPU_AFFINITY_DEBUG";
    let has_race = launch.runtime.version().is_some_and(|it| (it.major, it.minor) == (6, 1));
    if has_race && launch.device().is_simulated() && users_setting(launch, SWITCH).is_none() {
        command.env(SWITCH, "0");
    }
}

fn set(command: &mut Command, name: impl AsRef<OsStr>, value: Option<impl AsRef<OsStr>>) {
    match value {
        Some(value) => command.env(name, value),
        None => command.env_remove(name),
    };
}

/// The value that the program would get for `name` without our settings.
pub(super) fn users_setting(launch: &Launch, name: &str) -> Option<OsString> {
    launch.env.get(OsStr::new(name)).cloned().unwrap_or_else(|| env::var_os(name))
}

fn users_list(launch: &Launch, name: &str) -> Vec<PathBuf> {
    let list = users_setting(launch, name).filter(|list| !list.is_empty());
    list.iter().flat_map(env::split_paths).collect()
}

/// A list for the loader, with each entry once: a launch within a launch finds ours in the user's.
fn join(paths: Vec<PathBuf>) -> Result<OsString> {
    let paths: Vec<PathBuf> = distinct(paths);
    env::join_paths(&paths).map_err(|_| {
        let culprit = paths.into_iter().find(|path| env::join_paths([path]).is_err());
        let source = io::Error::other("the loader cannot search a path with a colon in it");
        Error::File { path: culprit.unwrap_or_default(), source }
    })
}
