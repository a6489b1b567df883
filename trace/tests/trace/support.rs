//! Writes tapes of made-up calls, through the real writer.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hiptape_api::model::{self, Abi, Function};
use hiptape_trace::write::{Program, ThreadWriter, Writer};
use hiptape_trace::{ArgumentLayout, AttachmentKind, DataMode, Header, Region, Tape, normal};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

/// Where the made-up program's memory starts, and its size. All else is unreadable.
pub(crate) const HOST: u64 = 0x5600_0000_0000;
pub(crate) const HOST_SIZE: u64 = 4 << 20;
/// Where calls put their outputs.
pub(crate) const OUT: u64 = HOST + HOST_SIZE - 4096;
pub(crate) const DEVICE: u64 = 0x7f00_0000_0000;
pub(crate) const HANDLE: u64 = 0x5700_0000_0000;
pub(crate) const INVALID_VALUE: u64 = 1;
pub(crate) const NOT_READY: u64 = 600;

pub(crate) struct Memory {
    bytes: Vec<u8>,
    /// The arguments of every kernel.
    layout: Option<Arc<[ArgumentLayout]>>,
    layout_changes: u64,
}

impl Memory {
    pub(crate) fn put(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - HOST) as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Program for Memory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> bool {
        let rest = self.bytes.get(address.wrapping_sub(HOST) as usize..);
        rest.and_then(|rest| rest.get(..into.len())).map(|it| into.copy_from_slice(it)).is_some()
    }

    fn image_size(&mut self, _address: u64) -> Option<u64> {
        Some(1000)
    }

    fn kernel_layout(&mut self, _kernel: u64) -> Option<Arc<[ArgumentLayout]>> {
        self.layout.clone()
    }

    fn kernels_version(&self) -> u64 {
        self.layout_changes
    }
}

/// A tape that is being written, in a folder of its own.
pub(crate) struct Recording {
    pub(crate) writer: Writer,
    pub(crate) path: PathBuf,
    abi: Abi,
    _folder: TempDir,
}

impl Recording {
    pub(crate) fn new() -> Recording {
        Recording::with(7, DataMode::Full)
    }

    pub(crate) fn with(hip_major: u32, data: DataMode) -> Recording {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("test.tape");
        let writer =
            Writer::create(&path, &Header { hip_major, data, ..Header::default() }).unwrap();
        Recording { writer, path, abi: Abi::of_major(hip_major), _folder: folder }
    }

    pub(crate) fn thread(&self) -> Caller {
        Caller::new(&self.writer, self.abi)
    }

    pub(crate) fn open(&self) -> Tape {
        Tape::open(&self.path).unwrap()
    }

    pub(crate) fn size(&self) -> u64 {
        self.path.metadata().unwrap().len()
    }
}

/// The tape of one thread's calls.
pub(crate) fn tape(calls: impl FnOnce(&mut Caller)) -> Tape {
    let recording = Recording::new();
    calls(&mut recording.thread());
    recording.open()
}

pub(crate) fn lines(tape: &Tape) -> Vec<String> {
    normal::calls(tape).map(|call| call.to_string()).collect()
}

/// Opens a file with these bytes.
pub(crate) fn open_bytes(bytes: &[u8]) -> Result<Tape, hiptape_trace::Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Tape::open(&file)
}

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/trace/fixtures").join(name)
}

/// The same cases in every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// One thread of the made-up program.
pub(crate) struct Caller {
    pub(crate) writer: ThreadWriter,
    pub(crate) memory: Memory,
    abi: Abi,
    frames: Vec<Vec<u8>>,
}

impl Caller {
    pub(crate) fn new(writer: &Writer, abi: Abi) -> Caller {
        let memory = Memory { bytes: vec![0; HOST_SIZE as usize], layout: None, layout_changes: 0 };
        Caller { writer: writer.thread(), memory, abi, frames: Vec::new() }
    }

    /// Enters a call with a number for each parameter, or for the first eight bytes of a struct.
    pub(crate) fn enter(&mut self, name: &str, args: &[u64]) {
        let function = model::function(self.abi, name).unwrap();
        let mut frame = vec![0; function.params.size];
        let parameters = function.params.fields.chunk_by(|a, b| a.offset == b.offset);
        for (readings, value) in parameters.zip(args) {
            let size = readings[0].ty.size().min(8);
            frame[readings[0].offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        self.enter_frame(function, frame);
    }

    pub(crate) fn enter_frame(&mut self, function: &'static Function, frame: Vec<u8>) {
        self.writer.enter(function, &frame, &mut self.memory);
        self.frames.push(frame);
    }

    pub(crate) fn leave(&mut self, result: u64) {
        let result = [result.to_le_bytes(); 8];
        self.writer.leave(&self.frames.pop().unwrap(), result.as_flattened(), &mut self.memory);
    }

    /// A call that gives `result`, and stores `outputs` in words from [`OUT`] on.
    pub(crate) fn call(&mut self, name: &str, args: &[u64], result: u64, outputs: &[u64]) {
        self.enter(name, args);
        self.put_words(OUT, outputs);
        self.leave(result);
    }

    pub(crate) fn ok(&mut self, name: &str, args: &[u64]) {
        self.call(name, args, 0, &[]);
    }

    pub(crate) fn put_words(&mut self, address: u64, words: &[u64]) {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.memory.put(address, &bytes);
    }

    pub(crate) fn malloc(&mut self, address: u64, size: u64) {
        self.call("hipMalloc", &[OUT, size], 0, &[address]);
    }

    pub(crate) fn stream(&mut self, handle: u64) {
        self.call("hipStreamCreate", &[OUT], 0, &[handle]);
    }

    pub(crate) fn upload(&mut self, to: u64, bytes: &[u8]) {
        self.copy(AttachmentKind::Upload, [to, HOST, bytes.len() as u64, 1], bytes);
    }

    pub(crate) fn read_back(&mut self, from: u64, bytes: &[u8]) {
        self.copy(AttachmentKind::ReadBack, [HOST, from, bytes.len() as u64, 2], bytes);
    }

    fn copy(&mut self, kind: AttachmentKind, args: [u64; 4], bytes: &[u8]) {
        self.memory.put(HOST, bytes);
        self.enter("hipMemcpy", &args);
        assert!(self.writer.attach(kind, Region::linear(HOST, args[2]), None, &mut self.memory));
        self.leave(0);
    }

    /// Launches a kernel whose first argument is declared as a pointer.
    pub(crate) fn launch(&mut self, arguments: &[&[u8]]) {
        let (mut layout, mut offset) = (Vec::new(), 0);
        for (position, bytes) in (0..).zip(arguments) {
            let address = HOST + 1024 + u64::from(offset);
            self.memory.put(address, bytes);
            self.put_words(HOST + 8 * position, &[address]);
            layout.push(ArgumentLayout {
                offset,
                size: bytes.len() as u32,
                pointer: position == 0,
            });
            offset += bytes.len() as u32;
        }
        self.memory.layout_changes += u64::from(self.memory.layout.as_deref() != Some(&layout));
        self.memory.layout = Some(layout.into());
        self.ok("hipLaunchKernel", &[HANDLE, 1, 64, HOST, 0, 0]);
    }
}

/// Bytes that neither repeat nor compress.
pub(crate) fn noise(size: usize, seed: u64) -> Vec<u8> {
    let word =
        |position: u64| twox_hash::XxHash3_64::oneshot_with_seed(seed, &position.to_le_bytes());
    (0..).flat_map(|position| word(position).to_le_bytes()).take(size).collect()
}
