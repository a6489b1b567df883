//! The loops, which run in a child process. Each prints one figure; times are the calling thread's processor time.

use std::ffi::c_void;
use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::time::Duration;
use std::{env, fs, mem, ptr, thread};

use anyhow::{Context, Result, ensure};
use hiptape_api::sys::{self, hipError_t};
use hiptape_api::{Hip, model};

const QUERIES: u32 = 2_000_000;
const LAUNCHES: u32 = 20_000;
/// Few enough that a batch never waits for room in the queue, which would hide the recorder's time.
const LAUNCH_BATCH: u32 = 500;
const UPLOAD_BYTES: usize = 64 << 20;
const UPLOADS: u64 = 4;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Workload {
    /// Nanoseconds for a `hipGetDevice`.
    Query,
    QueryInTwoThreads,
    /// Nanoseconds for a launch.
    Launch,
    LaunchChanging,
    LaunchBesidePinned,
    /// Nanoseconds for a byte.
    UploadNew,
    UploadSame,
    Memcpy,
    FileWrite,
    /// Milliseconds of the whole process, with the simulated GPU.
    ManagedLaunches,
    FewJobs,
    ManyJobs,
    /// The peak of resident memory in KiB.
    MillionCalls,
    TenMillionCalls,
}

impl Workload {
    pub(crate) fn run(self, bundle: &Path) -> Result<f64> {
        // SAFETY: the launcher names a HIP runtime.
        let hip = &unsafe { Hip::open(env::var_os("HIPTAPE_LIBRARY").context("no launcher")?) }?;
        // SAFETY: the call takes no pointer.
        check(unsafe { hip.hipSetDevice(0) })?;
        match self {
            Self::Query => query(hip, QUERIES),
            Self::QueryInTwoThreads => thread::scope(|scope| {
                let other = scope.spawn(|| query(hip, QUERIES));
                Ok((query(hip, QUERIES)? + other.join().expect("the loop does not panic")?) / 2.0)
            }),
            Self::Launch => launch(hip, bundle, 0, 0),
            Self::LaunchChanging => launch(hip, bundle, 0, 1),
            Self::LaunchBesidePinned => launch(hip, bundle, 1 << 30, 0),
            Self::UploadNew => upload(hip, true),
            Self::UploadSame => upload(hip, false),
            Self::Memcpy => {
                let mut target = vec![1; UPLOAD_BYTES / 8];
                time_copies(true, |source| {
                    black_box(&mut target).copy_from_slice(source);
                    Ok(())
                })
            }
            Self::FileWrite => {
                let mut file = tempfile::tempfile()?;
                time_copies(true, |source| Ok(file.write_all(object::pod::bytes_of_slice(source))?))
            }
            Self::ManagedLaunches => managed(hip, bundle, 256 << 20, 100, 100),
            Self::FewJobs => managed(hip, bundle, 4096, 200, 1),
            Self::ManyJobs => managed(hip, bundle, 4096, 2000, 1),
            Self::MillionCalls => query(hip, 1_000_000).and_then(|_| peak_memory()),
            Self::TenMillionCalls => query(hip, 10_000_000).and_then(|_| peak_memory()),
        }
    }
}

/// Of this thread, which does all of the recorder's work.
fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn check(result: hipError_t) -> Result<()> {
    ensure!(result == sys::hipSuccess, "a HIP call gave {result:?}");
    Ok(())
}

fn query(hip: &Hip, calls: u32) -> Result<f64> {
    let address =
        model::function(hip.abi(), "hipGetDevice").and_then(|function| hip.address(function));
    // SAFETY: this is its signature. Going through the table would pad the unrecorded loop.
    let get_device = unsafe {
        mem::transmute::<*const c_void, extern "C" fn(&mut i32) -> hipError_t>(
            address.context("no hipGetDevice")?,
        )
    };
    let mut device = 0;
    check(get_device(&mut device))?;
    let started = processor_time();
    for _ in 0..calls {
        get_device(&mut device);
    }
    Ok((processor_time() - started).as_nanos() as f64 / f64::from(calls))
}

/// Each launch adds `step` to an argument. The waits between batches are not timed.
fn launch(hip: &Hip, bundle: &Path, pinned_bytes: usize, step: i32) -> Result<f64> {
    let code = fs::read(bundle)?;
    let (mut module, mut fill) = (ptr::null_mut(), ptr::null_mut());
    let (mut values, mut pinned, mut value) = (ptr::null_mut(), ptr::null_mut(), 7);
    // SAFETY: each pointer is to what its call expects, and one thread of `fill` writes one `int`.
    unsafe {
        check(hip.hipModuleLoadData(&mut module, code.as_ptr().cast()))?;
        check(hip.hipModuleGetFunction(&mut fill, module, c"fill".as_ptr()))?;
        check(hip.hipMalloc(&mut values, size_of::<i32>()))?;
        if pinned_bytes > 0 {
            check(hip.hipHostMalloc(&mut pinned, pinned_bytes, 0))?;
        }
        let mut arguments = [(&raw mut values).cast(), (&raw mut value).cast::<c_void>()];
        let mut batch = || {
            let (stream, extra) = (ptr::null_mut(), ptr::null_mut());
            let started = processor_time();
            for _ in 0..LAUNCH_BATCH {
                *arguments[1].cast::<i32>() += step;
                check(hip.hipModuleLaunchKernel(
                    fill,
                    1,
                    1,
                    1,
                    1,
                    1,
                    1,
                    0,
                    stream,
                    arguments.as_mut_ptr(),
                    extra,
                ))?;
            }
            let elapsed = processor_time() - started;
            check(hip.hipDeviceSynchronize())?;
            Ok(elapsed)
        };
        batch()?;
        let total: Duration = (0..LAUNCHES / LAUNCH_BATCH).map(|_| batch()).sum::<Result<_>>()?;
        Ok(total.as_nanos() as f64 / f64::from(LAUNCHES))
    }
}

/// Makes `launches`, each with a wait, and takes a new managed buffer for every `each` of them. An
/// uploaded descriptor names the buffer, and a launch writes one word of it.
fn managed(hip: &Hip, bundle: &Path, bytes: usize, launches: i32, each: i32) -> Result<f64> {
    let code = fs::read(bundle)?;
    let (mut module, mut fill) = (ptr::null_mut(), ptr::null_mut());
    let (mut descriptor, mut buffer) = (ptr::null_mut(), ptr::null_mut::<c_void>());
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: each pointer is to what its call expects, and one thread of `fill` writes one `int`.
    unsafe {
        check(hip.hipModuleLoadData(&mut module, code.as_ptr().cast()))?;
        check(hip.hipModuleGetFunction(&mut fill, module, c"fill".as_ptr()))?;
        check(hip.hipMalloc(&mut descriptor, size_of::<usize>()))?;
        for mut value in 0..launches {
            if value % each == 0 {
                check(hip.hipMallocManaged(&mut buffer, bytes, sys::hipMemAttachGlobal))?;
                check(hip.hipMemcpyHtoD(
                    descriptor,
                    (&raw const buffer).cast(),
                    size_of::<usize>(),
                ))?;
            }
            let mut arguments = [(&raw mut buffer).cast(), (&raw mut value).cast::<c_void>()];
            let (stream, arguments, extra) =
                (ptr::null_mut(), arguments.as_mut_ptr(), ptr::null_mut());
            check(hip.hipModuleLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, stream, arguments, extra))?;
            check(hip.hipDeviceSynchronize())?;
        }
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time);
    }
    Ok(time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6)
}

fn upload(hip: &Hip, changing: bool) -> Result<f64> {
    let mut device = ptr::null_mut();
    // SAFETY: the pointer is to a pointer.
    check(unsafe { hip.hipMalloc(&mut device, UPLOAD_BYTES) })?;
    time_copies(changing, |source| {
        // SAFETY: both sides have this many bytes.
        check(unsafe { hip.hipMemcpyHtoD(device, source.as_ptr().cast(), UPLOAD_BYTES) })
    })
}

/// Nanoseconds a byte, for data that does not compress. The first copy is not timed.
fn time_copies(changing: bool, mut copy: impl FnMut(&[u64]) -> Result<()>) -> Result<f64> {
    let mut source: Vec<u64> = (0..UPLOAD_BYTES as u64 / 8).collect();
    let scramble = |source: &mut [u64]| {
        source
            .iter_mut()
            .for_each(|word| *word = word.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29));
    };
    scramble(&mut source);
    copy(&source)?;
    let mut nanoseconds = 0;
    for _ in 0..UPLOADS {
        if changing {
            scramble(&mut source);
        }
        let started = processor_time();
        copy(&source)?;
        nanoseconds += (processor_time() - started).as_nanos();
    }
    Ok(nanoseconds as f64 / (UPLOADS as f64 * UPLOAD_BYTES as f64))
}

fn peak_memory() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}
