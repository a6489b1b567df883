//! The environment that puts a program, and all that it starts, on a runtime and a device.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use hiptape_preloads::{Preload, cache_dir};
use hiptape_protocol::topology;

use super::builder::Launch;
use super::loader::{self, Program};
use super::on_demand;
use crate::device::{AMD_VISIBLE, DXG, Device};
use crate::error::{Error, Result};
use crate::gpu::SimArch;
use crate::host;
use crate::layout::Layer;
use crate::runtime::Kind;

/// The files in a launch's scratch folder that the preloaded libraries report to.
pub(super) const GAPS: &str = "gaps";
pub(super) const LOADS: &str = "loads";

/// The static TLS that is set aside for libraries that we cannot see ahead, such as a jemalloc in a
/// script's child. It comes out of every thread's stack, so it is not larger.
const SPARE_TLS_BYTES: u64 = 4 << 10;

/// The launch as a command. Its reports go to files in `scratch`.
pub(super) fn command(launch: &Launch, scratch: &Path) -> Result<Command> {
    let ours = loader::library_dirs(&launch.runtime, scratch)?;
    let search_path = search_path(launch, ours.clone())?;
    let program = Program::of(launch, &search_path);
    let mut command = loader::command(launch, program.as_ref(), &search_path)?;
    command.args(&launch.args);
    for (name, value) in &launch.env {
        set(&mut command, name, value.as_ref());
    }
    if let Some(folder) = &launch.current_dir {
        command.current_dir(folder);
    }
    let library = match launch.runtime.kind {
        Kind::OnDemand { .. } => on_demand::folder(scratch).join("libamdhip64.so"),
        _ => launch.runtime.library().to_owned(),
    };
    command
        .env("LD_LIBRARY_PATH", search_path)
        .env("HIPTAPE_LIBRARY", library)
        .env("HIPTAPE_GAPS", scratch.join(GAPS));
    add_preloads(launch, &mut command)?;
    add_auditor(launch, program.as_ref(), &mut command)?;
    instruct_auditor(launch, ours, &mut command, scratch)?;
    describe_simulator(launch, &mut command)?;
    limit_gpus(launch, &mut command);
    limit_core(launch, &mut command);
    avoid_start_up_race(launch, &mut command);
    Ok(command)
}

/// A runtime that the user named comes first. One that we chose is the last resort.
fn search_path(launch: &Launch, mut ours: Vec<PathBuf>) -> Result<OsString> {
    let users = launch.users_list("LD_LIBRARY_PATH");
    if launch.runtime.named {
        return join([ours, users].concat());
    }
    ours.retain(|folder| *folder != *host::GLIBC_DIR);
    join([users, ours].concat())
}

fn add_preloads(launch: &Launch, command: &mut Command) -> Result<()> {
    let mut preloads = launch.preloads.clone();
    if launch.device().is_simulated() {
        preloads.push(Preload::Simulator.path()?);
    }
    if !preloads.is_empty() {
        command.env("LD_PRELOAD", join([preloads, launch.users_list("LD_PRELOAD")].concat())?);
        // AddressSanitizer ends a program in which any library is loaded ahead of its own.
        let mut options = OsString::from("verify_asan_link_order=0:");
        options.push(launch.users_setting("ASAN_OPTIONS").unwrap_or_default());
        command.env("ASAN_OPTIONS", options);
    }
    Ok(())
}

/// Adds `hiptape-audit`, unless the user has switched it off.
///
/// With any auditor, glibc sizes static TLS before it has seen the program's libraries, and then has
/// no room for those of jemalloc or a sanitiser. So room for them is asked for.
fn add_auditor(launch: &Launch, program: Option<&Program>, command: &mut Command) -> Result<()> {
    if launch.users_setting("HIPTAPE_AUDIT").is_some_and(|value| host::means_off(&value)) {
        return Ok(());
    }
    let auditors = [vec![Preload::Auditor.path()?], launch.users_list("LD_AUDIT")];
    command.env("LD_AUDIT", join(auditors.concat())?);

    let bytes = SPARE_TLS_BYTES + program.map_or(0, Program::tls_bytes);
    // Of two values for a tunable, the last counts.
    let mut tunables = OsString::from(format!("glibc.rtld.optional_static_tls={bytes}"));
    if let Some(users) = launch.users_setting("GLIBC_TUNABLES") {
        tunables.extend([OsStr::new(":"), &users]);
    }
    command.env("GLIBC_TUNABLES", tunables);
    Ok(())
}

/// Sets the variables of `hiptape-audit`, whose modules say what each means.
fn instruct_auditor(
    launch: &Launch,
    mut ours: Vec<PathBuf>,
    command: &mut Command,
    scratch: &Path,
) -> Result<()> {
    let runtime = &launch.runtime;
    let users = launch.users_list("LD_LIBRARY_PATH");
    ours.retain(|folder| !users.contains(folder));
    let yields = !runtime.named && runtime.original.is_none();
    command.env("HIPTAPE_LOADS", scratch.join(LOADS));
    set(command, "HIPTAPE_EXPECT", runtime.named.then(|| runtime.library()));
    set(command, "HIPTAPE_FALLBACK", yields.then(|| join(ours)).transpose()?);
    set(command, "HIPTAPE_ORIGINAL", runtime.original.as_ref());
    set(command, "HIPTAPE_ON_DEMAND", on_demand::triggers(runtime));

    let is_off =
        launch.users_setting("HIPTAPE_STARTUP_CACHE").is_some_and(|it| host::means_off(&it));
    set(command, "HIPTAPE_STARTUP_DIR", (!is_off).then(|| cache_dir().join("startup")));
    Ok(())
}

/// Names the simulated GPU, and hides the settings that are meant for the machine's own.
fn describe_simulator(launch: &Launch, command: &mut Command) -> Result<()> {
    let Some(architecture) = launch.gpu.sim_arch() else { return Ok(()) };
    let mut versions = Layer::ALL.iter().filter_map(|&it| launch.runtime.source_of(it).version());
    if versions.any(|rocm| !architecture.is_known_to(rocm)) {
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
    let rocr = launch.runtime.source_of(Layer::Rocr).version();
    let has_race = rocr.is_some_and(|it| (it.major, it.minor) == (6, 1));
    if has_race && launch.device().is_simulated() && launch.users_setting(SWITCH).is_none() {
        command.env(SWITCH, "0");
    }
}

fn set(command: &mut Command, name: impl AsRef<OsStr>, value: Option<impl AsRef<OsStr>>) {
    match value {
        Some(value) => command.env(name, value),
        None => command.env_remove(name),
    };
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

pub(super) fn distinct<T: Clone + Eq + std::hash::Hash, U: From<T>>(
    items: impl IntoIterator<Item = T>,
) -> Vec<U> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).map(U::from).collect()
}
