//! A minimal device around the interpreter, and the compiler runs that feed it.

use std::num::NonZero;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use hiptape_gfx1030::{Device, Dispatch, Error, HostVectors, Isa, Resources, Span};
use object::{Object, ObjectSegment, ObjectSymbol};

/// Runs a tool, and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub(crate) fn gfx1030() -> &'static Isa {
    Isa::named("gfx1030").unwrap()
}

/// Compiles a HIP source of this package to a code object.
pub(crate) fn compile(isa: &Isa, source: &str, flags: &[&str]) -> Vec<u8> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("kernels.co");
    output(
        Command::new("clang-19")
            .args(["-x", "hip", "-std=c++20", "-O2", "-Wall", "-Werror"])
            .arg(format!("--offload-arch={}", isa.name()))
            .args(["--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"])
            .args(["-mcode-object-version=4", "-include"])
            .args([package.join("../../kernels/src/prelude.h"), package.join(source)])
            .args(flags)
            .arg("-o")
            .arg(&object),
    );
    std::fs::read(object).unwrap()
}

/// Memory that both the host and the kernels use.
#[derive(Clone)]
pub(crate) struct Buffer {
    pub address: u64,
    words: Arc<[AtomicU64]>,
}

impl Buffer {
    pub(crate) fn words(&self) -> &[AtomicU32] {
        // SAFETY: the same bytes, as atomics with less alignment.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), 2 * self.words.len()) }
    }

    pub(crate) fn read(&self) -> Vec<u32> {
        self.words().iter().map(|word| word.load(SeqCst)).collect()
    }

    pub(crate) fn write(&self, values: &[u32]) {
        self.words().iter().zip(values).for_each(|(word, &value)| word.store(value, SeqCst));
    }
}

/// Splits 64-bit values into dwords.
pub(crate) fn dwords(values: &[u64]) -> Vec<u32> {
    values.iter().flat_map(|&value| [value as u32, (value >> 32) as u32]).collect()
}

/// Reads bytes as dwords.
pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// A device whose addresses differ from the host's, with unmapped space between its buffers.
pub(crate) struct Machine {
    pub isa: &'static Isa,
    pub resources: Resources,
    pub buffers: Mutex<Vec<Buffer>>,
    pub epoch: AtomicU64,
    pub cancelled: AtomicBool,
    pub interrupts: Mutex<Vec<u32>>,
    /// The time at each reading of the clock, in place of the true time.
    pub scripted_clock: Option<fn(u64) -> u64>,
    clock_readings: AtomicU64,
    next_address: AtomicU64,
    started: Instant,
}

impl Machine {
    pub(crate) fn new(isa: &'static Isa, threads: usize, vectors: HostVectors) -> Self {
        Self {
            isa,
            resources: Resources { threads: NonZero::new(threads).unwrap(), vectors },
            buffers: Mutex::default(),
            epoch: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
            interrupts: Mutex::default(),
            scripted_clock: None,
            clock_readings: AtomicU64::new(0),
            next_address: AtomicU64::new(0x7f00_0000_0000),
            started: Instant::now(),
        }
    }

    pub(crate) fn buffer(&self, values: &[u32]) -> Buffer {
        let room = (4 * values.len() as u64 + 1).next_multiple_of(1 << 16);
        self.buffer_at(self.next_address.fetch_add(room, SeqCst), values)
    }

    pub(crate) fn buffer_at(&self, address: u64, values: &[u32]) -> Buffer {
        let words = (0..values.len().div_ceil(2)).map(|_| AtomicU64::new(0)).collect();
        let buffer = Buffer { address, words };
        buffer.write(values);
        self.buffers.lock().unwrap().push(buffer.clone());
        buffer
    }

    /// Loads a code object that needs no relocation. Returns a function from a kernel's name to
    /// the address of its descriptor.
    pub(crate) fn load<'a>(&self, code: &'a [u8]) -> impl Fn(&str) -> u64 + 'a {
        let elf = object::File::parse(code).unwrap();
        let end = elf.segments().map(|segment| segment.address() + segment.size()).max().unwrap();
        let mut image = vec![0; end.next_multiple_of(4) as usize];
        for segment in elf.segments() {
            let data = segment.data().unwrap();
            image[segment.address() as usize..][..data.len()].copy_from_slice(data);
        }
        let base = self.buffer(&words(&image)).address;
        move |name| base + elf.symbol_by_name(&format!("{name}.kd")).expect(name).address()
    }

    /// Describes a launch with 8-byte arguments. `items` counts the whole grid.
    pub(crate) fn dispatch(
        &self,
        kernel: u64,
        items: [u32; 3],
        group: [u16; 3],
        arguments: &[u64],
    ) -> Dispatch {
        let [x, y, z] = group.map(u32::from);
        let packet = [0, x | y << 16, z, items[0], items[1], items[2]];
        Dispatch {
            kernel_object: kernel,
            kernarg_address: self.buffer(&[dwords(arguments), vec![0; 16]].concat()).address,
            grid_size: items,
            workgroup_size: group,
            group_segment_size: 4096,
            packet_address: self.buffer(&packet).address,
            ..Dispatch::default()
        }
    }

    pub(crate) fn run(&self, dispatch: &Dispatch) -> Result<(), Error> {
        self.isa.run_with(self, dispatch, self.resources)
    }
}

impl Device for Machine {
    fn translate(&self, address: u64) -> Option<Span> {
        self.buffers.lock().unwrap().iter().find_map(|buffer| {
            let (host, len) =
                (buffer.words.as_ptr().cast_mut().cast(), size_of_val(&*buffer.words) as u64);
            // SAFETY: the span keeps the words alive, and they are atomics.
            let span =
                || unsafe { Span::new(buffer.address, len, host, true, Arc::new(buffer.clone())) };
            (address.wrapping_sub(buffer.address) < len).then(span)
        })
    }

    fn mapping_epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    fn clock(&self) -> u64 {
        match self.scripted_clock {
            Some(script) => script(self.clock_readings.fetch_add(1, SeqCst)),
            None => self.started.elapsed().as_nanos() as u64 / 10,
        }
    }

    fn interrupt(&self, payload: u32) {
        self.interrupts.lock().unwrap().push(payload);
    }

    fn doorbell_id(&self) -> u32 {
        7
    }

    fn cancelled(&self) -> bool {
        self.cancelled.load(SeqCst)
    }
}

/// Compiles a source of this package as host C++, and loads it.
pub(crate) fn compile_for_host(source: &str, flags: &[&str]) -> libloading::Library {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("host.so");
    output(
        Command::new("clang-19")
            .args(["-x", "c++", "-std=c++20", "-O2", "-Wall", "-Werror", "-shared", "-fPIC"])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(source))
            .args(flags)
            .args(["-lm", "-o"])
            .arg(&library),
    );
    // SAFETY: these sources run no code when they are loaded.
    unsafe { libloading::Library::new(library) }.unwrap()
}
