//! `hiptape doctor`

use std::fmt::Display;
use std::time::Duration;
use std::{env, fs, ptr};

use anyhow::{Context, bail, ensure};
use hiptape_api::Hip;
use hiptape_api::sys::HIPRTC_SUCCESS;
use hiptape_preloads::Preload;
use hiptape_runtimes::{
    CATALOGUE, Catalogue, Device, Launch, Release, Runtime, SimArch, cache_dir,
};
use hiptape_trace::printable;

use crate::Exit;
use crate::runtime::missing_libraries;

const AFTER_HELP: &str = "\
It fetches nothing. It reads the runtimes in the cache for damage, and has each compile a kernel.
Exits with 0 if hiptape can run programs on this machine, and with 2 if it cannot.

Example:
  HIPTAPE_CACHE=/scratch/hiptape hiptape doctor";

/// Show the GPUs, runtimes and fetch tools found, and what to do about what is missing
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// Be the process in which a runtime compiles, since some abort when asked to
    #[arg(long, hide = true)]
    try_hiprtc: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    if args.try_hiprtc {
        return compile_a_kernel().map(|()| Exit::Success);
    }
    println!("GPUs");
    let describe =
        |device: Device| format!("{} x {}", device.gpus().unwrap_or(1), device.architecture());
    report("AMD", Device::amd().map(describe));
    report("NVIDIA", Device::nvidia().map(describe));
    let can_preload =
        report("simulated", Preload::Simulator.path().map(|_| SimArch::names()).map_err(in_full));

    println!("\nFolders");
    let can_fetch = report("cache", writable_cache());
    let (catalogue, file) = (Catalogue::get(), Catalogue::users_file());
    let state = if file.exists() { "" } else { " (none yet)" };
    let can_list =
        report("catalogue", catalogue.as_ref().map(|_| format!("{}{state}", file.display())));

    println!("\nRuntimes");
    let system = Runtime::system().map_err(in_full);
    let mut has_runtime = report("system", system.as_ref()) && system.is_ok_and(|it| examine(&it));
    for release in catalogue.map_or(CATALOGUE, Catalogue::releases) {
        has_runtime |= examine_release(release, can_fetch);
    }

    if can_preload && can_list && has_runtime {
        println!("\nhiptape can run programs on this machine.");
        Ok(Exit::Success)
    } else {
        println!("\nhiptape cannot run programs on this machine yet.");
        Ok(Exit::Trouble)
    }
}

/// Prints the state of a release, and says whether a program could run on it without more ado.
fn examine_release(release: &Release, can_fetch: bool) -> bool {
    let name = release.name();
    let Some(folder) = release.fetched() else {
        let state = match release.obstacle() {
            Some(obstacle) => Err(obstacle),
            None if !can_fetch => Err("not fetched, and the cache is not writable".to_owned()),
            None => Ok(format!("{} can fetch it from {}", release.fetch_tool(), release.origin())),
        };
        return report(name, state) && CATALOGUE.contains(release);
    };
    let runtime = match release.damage() {
        Some(problem) => Err(format!(
            "damaged, in {}: {problem}; `hiptape runtime fetch {name}` mends it",
            folder.display()
        )),
        None => Runtime::fetch(release).map_err(in_full),
    };
    let state = runtime.as_ref().map(|_| format!("fetched, in {}", folder.display()));
    report(name, state) && runtime.is_ok_and(|runtime| examine(&runtime))
}

/// Prints a runtime's builds and whether it compiles, and says whether it has what it needs to load.
fn examine(runtime: &Runtime) -> bool {
    for build in runtime.builds() {
        let file = build.file.file_name().unwrap_or_default().to_string_lossy();
        println!("{:17}{:<6} {} {}", "", build.layer, printable(&file), build.id);
    }
    if let Some(missing) = missing_libraries(runtime) {
        return report("", Err::<&str, _>(format!("{runtime} {missing}")));
    }
    match try_hiprtc(runtime) {
        Ok(()) => println!("{:17}hiprtc compiles", ""),
        Err(why) => {
            let why = format!("{} cannot compile with hiprtc: {why:#}", runtime.name());
            report("", Err::<&str, _>(printable(&why)));
        }
    }
    true
}

fn try_hiprtc(runtime: &Runtime) -> anyhow::Result<()> {
    let launch = Launch::new(runtime, &Device::SIM, env::current_exe()?);
    let launch = launch.args(["doctor", "--try-hiprtc"]).clear_switches().core_limit(0);
    let outcome = launch.time_limit(Duration::from_secs(120)).output()?;
    let printed = String::from_utf8_lossy(&outcome.stderr);
    match printed.lines().find(|line| !line.trim().is_empty()) {
        _ if outcome.status.success() => Ok(()),
        Some(line) => match line.strip_prefix("hiptape: ") {
            Some(ours) => bail!("{ours}"),
            None => bail!("the process {}: {line}", outcome.status),
        },
        None => bail!("the process {}", outcome.status),
    }
}

fn compile_a_kernel() -> anyhow::Result<()> {
    let source = c"extern \"C\" __global__ void root(float* x) { x[threadIdx.x] = sqrtf(x[0]); }";
    let library = env::var_os("HIPTAPE_LIBRARY").context("HIPTAPE_LIBRARY is not set")?;
    // SAFETY: the launcher names a HIP runtime.
    let hip = unsafe { Hip::open(library) }?;
    ensure!(hip.has("hiprtcCompileProgram"), "it has no libhiprtc");
    let (mut program, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the strings end in NUL, the lists are empty, and the log gets the size that it asks for.
    unsafe {
        let none = ptr::null();
        let created = hip.hiprtcCreateProgram(
            &mut program,
            source.as_ptr(),
            c"root.hip".as_ptr(),
            0,
            none,
            none,
        );
        ensure!(created == HIPRTC_SUCCESS, "it cannot create a program");
        if hip.hiprtcCompileProgram(program, 0, none) == HIPRTC_SUCCESS {
            return Ok(());
        }
        let _ = hip.hiprtcGetProgramLogSize(program, &mut size);
        let mut log = vec![0_u8; size + 1];
        let _ = hip.hiprtcGetProgramLog(program, log.as_mut_ptr().cast());
        let log = String::from_utf8_lossy(&log);
        let mut lines = log.trim_end_matches('\0').lines();
        bail!(
            "{}",
            lines.find(|line| line.to_lowercase().contains("error")).unwrap_or("the compile fails")
        )
    }
}

fn in_full(error: impl std::error::Error + Send + Sync + 'static) -> String {
    format!("{:#}", anyhow::anyhow!(error))
}

/// Prints one finding, and says whether it is good.
fn report(subject: &str, finding: Result<impl Display, impl Display>) -> bool {
    match &finding {
        Ok(found) => println!("  ok  {subject:<10} {found}"),
        Err(missing) => println!("  --  {subject:<10} {missing}"),
    }
    finding.is_ok()
}

fn writable_cache() -> Result<String, String> {
    let cache = cache_dir();
    match fs::create_dir_all(&cache).and_then(|()| tempfile::tempfile_in(&cache)) {
        Ok(_) => Ok(cache.display().to_string()),
        Err(error) => {
            Err(format!("{}: {error}; set HIPTAPE_CACHE to a writable folder", cache.display()))
        }
    }
}
