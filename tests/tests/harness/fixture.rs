//! Cases that crash, hang, vary and deviate on purpose.

use std::ptr::without_provenance_mut;

use hiptape_tests::case::Declaration;
use hiptape_tests::check;
use hiptape_tests::harness::Driver;
use hiptape_tests::prelude::*;

/// The environment variable that turns this binary into the suite of these cases.
pub(crate) const SWITCH: &str = "HIPTAPE_FIXTURE_SUITE";

pub(crate) const AREAS: &[Declaration] = &[("fixture", cases)];

fn cases(area: &mut Area) {
    area.case("undeclared_crash", crash);
    area.case("declared_crash", crash).deviates(ROCM, "the pointer is wild");
    area.case("hang", || {
        let delay = Kernel::register("delay", c"delay");
        let stream = Stream::create();
        delay.launch(1, 1, stream.0, &Args::default().with(u32::MAX).with(100_000_u32));
        hangs_after(1);
        stream.synchronize();
    });
    area.case("endless", || {
        healthy();
        loop {
            std::thread::park();
        }
    });
    area.case("false_claim", || {
        healthy();
        check::equal(&1, &2, format_args!("one is two"));
    });
    area.case("cured", healthy).deviates(ROCM, "it once failed");
    area.case("varies", || check::note(std::process::id().to_string()));
    area.case("undefined", crash).undefined(ROCM, "it reads freed memory");
    area.case("random", || check::note(std::process::id().to_string())).undefined(ROCM, "a pid");
    area.case("declares_new_function", healthy).needs(&["hipGraphAddBatchMemOpNode"]);
    area.case("calls_new_function", || {
        // SAFETY: the function refuses null pointers.
        unsafe { table().hipGraphBatchMemOpNodeGetParams(null_mut(), null_mut()) };
    });
    area.cases("sees", [("one_gpu", 1), ("three_gpus", 3)], |expected| {
        check::equal(&device_count(), &expected, format_args!("the count is as declared"));
    })
    .with("three_gpus", |case| case.gpus(3));
    area.case("fills_array", || {
        let array =
            Array::new_2d(one_channel(32, hipChannelFormatKindSigned), 4, 4, hipArrayDefault);
        let source = DeviceBuffer::<i32>::zeroed(16);
        let kind = hipMemcpyDeviceToDevice;
        // SAFETY: both sides hold four rows of 16 bytes.
        let result =
            unsafe { table().hipMemcpy2DToArray(array.0, 0, 0, source.ptr(), 16, 16, 4, kind) };
        check::succeeded("hipMemcpy2DToArray", result);
    });
    area.two_processes("pair", |_| healthy(), |_| _ = Event::create());
    area.case("switches", || {
        check::note(format!("{:?}", std::env::var_os("HIP_LAUNCH_BLOCKING")));
    });
    area.scripted("scripted", script, |step| if step == "crash" { crash() } else { healthy() });
}

fn device_count() -> i32 {
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    check::succeeded("hipGetDeviceCount", unsafe { table().hipGetDeviceCount(&mut count) });
    count
}

fn healthy() {
    device_count();
}

fn crash() {
    // SAFETY: the write through this pointer faults, which ends a process that has no other job.
    unsafe { table().hipGetDeviceCount(without_provenance_mut(16)) };
}

fn script(driver: &mut Driver) -> anyhow::Result<String> {
    let section = |step| Ok(format!("## {step}\n{}\n", driver.run(step)?.text()));
    ["crash", "carry on"].into_iter().map(section).collect()
}
