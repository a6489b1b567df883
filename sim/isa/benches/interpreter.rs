//! The interpreter against native scalar code. docs/performance.md gives the method.
//!
//! Arguments may name kernels and GPUs to run alone.

#[path = "../tests/isa/machine.rs"]
mod machine;

use std::time::{Duration, Instant};

use half::f16;
use hiptape_gfx1030::{HostVectors, Isa};
use machine::{Machine, compile, compile_for_host, gfx1030};

const SOURCE: &str = "benches/kernels.hip";
const SCALAR: [&str; 4] =
    ["-march=native", "-fno-vectorize", "-fno-slp-vectorize", "-fno-builtin-memcpy"];
const RUNS: usize = 9;

struct Workload {
    name: &'static str,
    items: [u32; 3],
    group: [u16; 3],
    input_dwords: usize,
    output_dwords: usize,
    /// Makes a dword of input.
    input: fn(&mut fastrand::Rng) -> u32,
}

const WORKLOADS: [Workload; 4] = [
    Workload {
        name: "sgemm",
        items: [512, 512, 1],
        group: [16, 16, 1],
        input_dwords: 2 << 18,
        output_dwords: 1 << 18,
        input: single,
    },
    Workload {
        name: "philox",
        items: [1 << 22, 1, 1],
        group: [256, 1, 1],
        input_dwords: 2,
        output_dwords: 4 << 22,
        input: single,
    },
    Workload {
        name: "reduction",
        items: [1 << 24, 1, 1],
        group: [256, 1, 1],
        input_dwords: 1 << 24,
        output_dwords: 1 << 16,
        input: single,
    },
    // A wave for each tile, if it has 32 lanes.
    Workload {
        name: "hgemm",
        items: [32 << 10, 1, 1],
        group: [256, 1, 1],
        input_dwords: 1 << 18,
        output_dwords: 1 << 18,
        input: small_halves,
    },
];

fn single(random: &mut fastrand::Rng) -> u32 {
    random.f32().to_bits()
}

/// Whole numbers, whose sums do not depend on their order.
fn small_halves(random: &mut fastrand::Rng) -> u32 {
    bytemuck::cast([(); 2].map(|()| f16::from(random.i8(-8..8)).to_bits()))
}

/// The processor time of this thread, which other programs disturb less than the time of day.
fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer comes from a reference.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The least processor time of the calling thread, and the least elapsed time.
fn fastest(mut run: impl FnMut()) -> [Duration; 2] {
    (0..RUNS).fold([Duration::MAX; 2], |[least_used, least_elapsed], _| {
        let (started, used) = (Instant::now(), thread_time());
        run();
        [least_used.min(thread_time() - used), least_elapsed.min(started.elapsed())]
    })
}

/// The items that an argument names, or all of them if none is named.
fn chosen<T>(all: &[T], name: impl Fn(&T) -> &str) -> Vec<&T> {
    let named: Vec<_> =
        all.iter().filter(|item| std::env::args().any(|word| word == name(item))).collect();
    if named.is_empty() { all.iter().collect() } else { named }
}

fn main() {
    let native = compile_for_host(SOURCE, &SCALAR);
    let gpus = chosen(Isa::ALL, |isa| isa.name()).into_iter();
    let builds: Vec<_> = gpus.map(|&isa| (isa, compile(isa, SOURCE, &[]))).collect();
    let mut random = fastrand::Rng::with_seed(1);
    println!("kernel     GPU      vectors     native   one core  slowdown  two cores  speed-up");
    for workload in chosen(&WORKLOADS, |workload| workload.name) {
        let &Workload { name, items, group, .. } = workload;
        let input: Vec<_> =
            (0..workload.input_dwords).map(|_| (workload.input)(&mut random)).collect();
        let mut expected = vec![0u32; workload.output_dwords];
        // SAFETY: each host function has this signature, and stays within these sizes.
        let [native, _] = fastest(|| unsafe {
            let function = native.get::<extern "C" fn(*const u32, *mut u32, u32)>(name.as_bytes());
            function.unwrap()(input.as_ptr(), expected.as_mut_ptr(), items[0]);
        });

        let widest = HostVectors::detect();
        let sets =
            [widest].into_iter().chain((widest > HostVectors::Avx2).then_some(HostVectors::Avx2));
        for (vectors, (isa, code)) in
            sets.flat_map(|set| builds.iter().map(move |build| (set, build)))
        {
            let items = match (name, isa.name()) {
                ("hgemm", "gfx1030") => continue,
                ("hgemm", "gfx90a" | "gfx942") => [2 * items[0], 1, 1],
                _ => items,
            };
            let [[used, one], [_, two]] = [1, 2].map(|threads| {
                let machine = Machine::new(isa, threads, vectors);
                let buffers = [machine.buffer(&input), machine.buffer(&vec![0; expected.len()])];
                let arguments = [buffers[0].address, buffers[1].address];
                let dispatch = machine.dispatch(machine.load(code)(name), items, group, &arguments);
                let times = fastest(|| machine.run(&dispatch).unwrap());
                assert!(buffers[1].read() == expected, "{name} differs from the native result");
                times
            });
            println!(
                "{name:10} {:8} {:8} {native:9.1?} {used:10.1?} {:8.2}x {two:10.1?} {:8.2}x",
                isa.name(),
                format!("{vectors:?}"),
                used.div_duration_f64(native),
                one.div_duration_f64(two),
            );
        }
    }

    let machine = Machine::new(gfx1030(), 2, HostVectors::detect());
    let (buffer, code) = (machine.buffer(&[0; 128]).address, compile(gfx1030(), SOURCE, &[]));
    let tiny =
        machine.dispatch(machine.load(&code)("philox"), [32, 1, 1], [32, 1, 1], &[buffer; 2]);
    let [thousand, _] = fastest(|| (0..1000).for_each(|_| machine.run(&tiny).unwrap()));
    println!("a dispatch of one wave takes {:.1?}", thousand / 1000);
}
