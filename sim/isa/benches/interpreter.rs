//! The interpreter against native scalar code. docs/performance.md gives the method.

#[path = "../tests/isa/machine.rs"]
mod machine;

use std::time::{Duration, Instant};

use hiptape_gfx1030::HostVectors;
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
}

const WORKLOADS: [Workload; 3] = [
    Workload {
        name: "sgemm",
        items: [512, 512, 1],
        group: [16, 16, 1],
        input_dwords: 2 << 18,
        output_dwords: 1 << 18,
    },
    Workload {
        name: "philox",
        items: [1 << 22, 1, 1],
        group: [256, 1, 1],
        input_dwords: 2,
        output_dwords: 4 << 22,
    },
    Workload {
        name: "reduction",
        items: [1 << 24, 1, 1],
        group: [256, 1, 1],
        input_dwords: 1 << 24,
        output_dwords: 1 << 16,
    },
];

fn fastest(mut run: impl FnMut()) -> Duration {
    let time = |_| {
        let started = Instant::now();
        run();
        started.elapsed()
    };
    (0..RUNS).map(time).min().unwrap()
}

fn main() {
    let (code, native) = (compile(gfx1030(), SOURCE, &[]), compile_for_host(SOURCE, &SCALAR));
    let mut random = fastrand::Rng::with_seed(1);
    println!("kernel     vectors     native   one core  slowdown  two cores  speed-up");
    for workload in WORKLOADS {
        let Workload { name, items, group, .. } = workload;
        let input: Vec<_> = (0..workload.input_dwords).map(|_| random.f32().to_bits()).collect();
        let mut expected = vec![0u32; workload.output_dwords];
        // SAFETY: each host function has this signature, and stays within these sizes.
        let native = fastest(|| unsafe {
            let function = native.get::<extern "C" fn(*const u32, *mut u32, u32)>(name.as_bytes());
            function.unwrap()(input.as_ptr(), expected.as_mut_ptr(), items[0]);
        });

        let widest = HostVectors::detect();
        for vectors in
            [widest].into_iter().chain((widest > HostVectors::Avx2).then_some(HostVectors::Avx2))
        {
            let [one, two] = [1, 2].map(|threads| {
                let machine = Machine::new(gfx1030(), threads, vectors);
                let buffers = [machine.buffer(&input), machine.buffer(&vec![0; expected.len()])];
                let arguments = [buffers[0].address, buffers[1].address];
                let dispatch =
                    machine.dispatch(machine.load(&code)(name), items, group, &arguments);
                let time = fastest(|| machine.run(&dispatch).unwrap());
                assert!(buffers[1].read() == expected, "{name} differs from the native result");
                time
            });
            println!(
                "{name:10} {:8} {native:9.1?} {one:10.1?} {:8.1}x {two:10.1?} {:8.2}x",
                format!("{vectors:?}"),
                one.div_duration_f64(native),
                one.div_duration_f64(two),
            );
        }
    }

    let machine = Machine::new(gfx1030(), 2, HostVectors::detect());
    let buffer = machine.buffer(&[0; 128]).address;
    let tiny =
        machine.dispatch(machine.load(&code)("philox"), [32, 1, 1], [32, 1, 1], &[buffer; 2]);
    let thousand = fastest(|| (0..1000).for_each(|_| machine.run(&tiny).unwrap()));
    println!("a dispatch of one wave takes {:.1?}", thousand / 1000);
}
