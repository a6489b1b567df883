//! Work-groups, barriers, waiting, faults and cancellation.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use hiptape_gfx1030::{Device, Dispatch, Error, ErrorKind, HostVectors, Isa};

use crate::machine::{Machine, compile, gfx1030};

const SOURCE: &str = "tests/isa/scheduling.hip";

fn machine(threads: usize) -> Machine {
    Machine::new(gfx1030(), threads, HostVectors::detect())
}

/// The kernels for each GPU, and for gfx1030 in both wave sizes.
static BUILDS: LazyLock<Vec<(&Isa, Vec<u8>)>> = LazyLock::new(|| {
    let usual = Isa::ALL.iter().map(|&isa| (isa, compile(isa, SOURCE, &[])));
    usual.chain([(gfx1030(), compile(gfx1030(), SOURCE, &["-mwavefrontsize64"]))]).collect()
});

/// For each build, a machine and the address of one of its kernels.
fn every_build(threads: usize, name: &str) -> impl Iterator<Item = (Machine, u64)> {
    BUILDS.iter().map(move |(isa, code)| {
        let machine = Machine::new(isa, threads, HostVectors::detect());
        let kernel = machine.load(code)(name);
        (machine, kernel)
    })
}

/// A one-dimensional launch on gfx1030.
fn launch(machine: &Machine, name: &str, [groups, size]: [u16; 2], arguments: &[u64]) -> Dispatch {
    let items = [u32::from(groups) * u32::from(size), 1, 1];
    machine.dispatch(machine.load(&BUILDS[0].1)(name), items, [size, 1, 1], arguments)
}

#[test]
fn every_work_item_runs_once_even_in_groups_that_are_cut_short() {
    for (machine, kernel) in
        [1, 3].into_iter().flat_map(|threads| every_build(threads, "positions"))
    {
        let out = machine.buffer(&[0; 50 * 31 * 22]);
        machine
            .run(&machine.dispatch(kernel, [50, 31, 22], [8, 3, 4], &[out.address, 50, 31]))
            .unwrap();
        let expected =
            (0..50 * 31 * 22).map(|i| 1 + i % 50 + ((i / 50 % 31) << 8) + ((i / 50 / 31) << 16));
        assert!(out.read().into_iter().eq(expected));
    }
}

#[test]
fn barriers_hold_for_every_group_size() {
    let builds = |size: u16| every_build(2, "scan").map(move |build| (build, size));
    for ((machine, kernel), size) in [2, 96, 250, 1024].into_iter().flat_map(builds) {
        let items = 20 * u32::from(size);
        let data = machine.buffer(&vec![1; items as usize]);
        machine
            .run(&machine.dispatch(kernel, [items, 1, 1], [size, 1, 1], &[data.address]))
            .unwrap();
        assert!(data.read().into_iter().eq((0..items).map(|item| item % u32::from(size) + 1)));
    }
}

#[test]
fn a_wave_may_wait_for_an_earlier_or_a_later_one() {
    for (threads, direction) in [(1, -1), (1, 1), (3, -1), (3, 1)] {
        let machine = machine(threads);
        let numbers = machine.buffer(&[&[1][..], &[0; 48], &[1]].concat());
        machine
            .run(&launch(&machine, "relay", [12, 128], &[numbers.address, direction as u64]))
            .unwrap();
        let expected = (1..=48).map(|wave| if direction < 0 { wave + 1 } else { 50 - wave });
        assert!(numbers.read()[1..=48].iter().copied().eq(expected));
    }
}

#[test]
fn atomics_lose_no_update_between_threads() {
    for (machine, kernel) in every_build(3, "sums") {
        let [halves, wide, counts] = [(); 3].map(|()| machine.buffer(&[0; 4]));
        let arguments = [halves.address, wide.address, counts.address];
        machine.run(&machine.dispatch(kernel, [48_000, 1, 1], [240, 1, 1], &arguments)).unwrap();
        assert_eq!(f32::from_bits(halves.read()[0]), 24_000.0);
        assert_eq!(wide.read(), [0, 12_000, 0, 12_000]);
        assert_eq!(counts.read(), [12_000; 4]);
    }
}

#[test]
fn lds_reads_after_a_barrier_come_before_any_result_from_global_memory() {
    for (machine, kernel) in every_build(1, "overwrite") {
        let out = machine.buffer(&[0; 128]);
        machine.run(&machine.dispatch(kernel, [128, 1, 1], [128, 1, 1], &[out.address])).unwrap();
        assert_eq!(out.read(), [7; 128], "{}", machine.isa.name());
    }
}

#[test]
fn on_every_gpu_a_wave_may_wait_for_a_later_group() {
    for (machine, kernel) in every_build(1, "relay").take(Isa::ALL.len()) {
        // Groups of one wave, whatever its size.
        let lanes = if machine.isa.name().starts_with("gfx9") { 64 } else { 32 };
        let numbers = machine.buffer(&[0, 0, 0, 0, 0, 1]);
        let dispatch = machine.dispatch(
            kernel,
            [4 * lanes, 1, 1],
            [lanes as u16, 1, 1],
            &[numbers.address, 1],
        );
        machine.run(&dispatch).unwrap();
        assert_eq!(numbers.read(), [0, 5, 4, 3, 2, 1]);
    }
}

#[test]
fn a_grid_wide_barrier_holds() {
    for threads in [1, 3] {
        let machine = machine(threads);
        let numbers = machine.buffer(&Vec::from_iter(0..10));
        let dispatch = launch(&machine, "rotate", [10, 64], &[numbers.address]);
        machine.run(&Dispatch { cooperative: true, ..dispatch }).unwrap();
        assert_eq!(numbers.read(), [3, 4, 5, 6, 7, 8, 9, 0, 1, 2]);
    }
}

/// Runs a kernel that waits for a flag, and calls `release` once it has started.
fn await_flag(release: impl FnOnce(&Machine, u64) + Send) -> Result<(), ErrorKind> {
    let machine = machine(2);
    let flags = machine.buffer(&[0; 2]);
    let dispatch = launch(&machine, "await_flag", [4, 64], &[flags.address]);
    thread::scope(|scope| {
        scope.spawn(|| {
            while flags.words()[1].load(SeqCst) == 0 {
                thread::yield_now();
            }
            release(&machine, flags.address);
        });
        machine.run(&dispatch).map_err(|error| error.kind)
    })
}

#[test]
fn a_waiting_kernel_can_be_released_by_another() {
    let set = |machine: &Machine, flags| {
        machine.run(&launch(machine, "set_flag", [1, 1], &[flags])).unwrap()
    };
    assert_eq!(await_flag(set), Ok(()));
}

#[test]
fn a_waiting_kernel_can_be_cancelled() {
    assert_eq!(
        await_flag(|machine, _| machine.cancelled.store(true, SeqCst)),
        Err(ErrorKind::Cancelled)
    );
}

#[test]
fn a_running_kernel_notices_that_its_memory_is_unmapped() {
    let result = await_flag(|machine, flags| {
        machine.buffers.lock().unwrap().retain(|buffer| buffer.address != flags);
        machine.epoch.fetch_add(1, SeqCst);
    });
    assert!(matches!(result, Err(ErrorKind::MemoryFault { .. })), "{result:?}");
}

#[test]
fn a_kernel_sees_the_clock_advance() {
    for (machine, kernel) in every_build(1, "delay") {
        let before = machine.clock();
        machine.run(&machine.dispatch(kernel, [512, 1, 1], [64, 1, 1], &[1_000_000])).unwrap();
        assert!(machine.clock() - before >= 1_000_000);
    }
}

#[test]
fn waits_that_are_noticed_late_still_take_the_sum_of_their_lengths() {
    const MILLISECOND: u64 = 100_000;
    let mut machine = machine(1);
    // As if the thread lost its core for 3 ms after every 500 readings, which take 0.1 µs each.
    machine.scripted_clock = Some(|reading| 10 * reading + reading / 500 * 3 * MILLISECOND);
    machine.run(&launch(&machine, "delays", [1, 1], &[MILLISECOND, 200])).unwrap();
    let elapsed = machine.clock() / MILLISECOND;
    assert!((200..225).contains(&elapsed), "{elapsed} ms");
}

#[test]
fn a_fault_names_the_first_work_item_past_the_end() {
    let machine = machine(1);
    let out = machine.buffer(&[0; 202]);
    let error = machine.run(&launch(&machine, "fill", [4, 128], &[out.address])).unwrap_err();
    let kind = ErrorKind::MemoryFault { address: out.address + 4 * 202, write: true };
    assert_eq!(error, Error { kind, pc: error.pc, work_group: [1, 0, 0], work_item: [74, 0, 0] });
    assert_eq!(out.read(), [1; 202]);
}

#[test]
fn an_access_may_span_two_mappings() {
    let machine = machine(1);
    let (first, second) =
        (machine.buffer_at(0x10000, &[0; 6]), machine.buffer_at(0x10018, &[0; 28]));
    machine.run(&launch(&machine, "fill", [1, 32], &[first.address + 2])).unwrap();
    assert_eq!([first.read(), second.read()].concat()[..32], [1 << 16; 32]);
}

#[test]
fn an_oversized_group_is_refused() {
    let machine = machine(1);
    let error = machine.run(&launch(&machine, "fill", [1, 1025], &[0])).unwrap_err();
    assert!(matches!(error.kind, ErrorKind::InvalidDispatch(_)), "{error}");
}
