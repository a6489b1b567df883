//! What the driver still holds after a program has given everything back.

use hiptape_protocol::footprint::Resources;

use super::{listing, simulator};
use crate::prelude::*;

/// Enough rounds to fill a runtime's caches, such as the 64 signals of a queue.
const WARM_UP: i64 = 80;
/// The rounds of each of the two spans that are measured.
const SPAN: i64 = 16;
/// Large enough to get a buffer of its own from the driver, and not a piece of a cached one.
const BYTES: usize = 4 << 20;

/// Sets up, and gives a round that frees all that it makes.
type Round = fn() -> Box<dyn Fn()>;

/// Asks for this many bytes.
type Allocate = fn(usize, hipStream_t) -> hipError_t;

fn held() -> Resources {
    ok!(hipDeviceSynchronize());
    settle();
    simulator().resources()
}

/// Notes what each round leaves behind. A cache that grows in one span alone does not count.
pub(super) fn measure(set_up: Round) {
    let round = set_up();
    let [start, middle, end] = [WARM_UP, SPAN, SPAN].map(|rounds| {
        for _ in 0..rounds {
            round();
        }
        held()
    });
    let spans = (middle - start).named().into_iter().zip((end - middle).named());
    let growth = spans.map(|((name, first), (_, second))| (name, first.min(second).max(0) / SPAN));
    note!("each round keeps {}", listing(growth));
}

/// Notes whether a call that fails for want of memory keeps what it had got by then.
pub(super) fn measure_once(allocate: Allocate) {
    const SPARE: usize = 256 << 20;
    let stream = Stream::create();
    let (free, _) = out!(|free, total| hipMemGetInfo(free, total));
    DeviceBuffer::<u8>::new(free - SPARE).release();
    let before = held();
    let result = allocate(4 * SPARE, stream.0);
    let is_kept = (held() - before).device_bytes > SPARE as i64 / 2;
    note!(
        "{result:?}, and {}",
        if is_kept { "the free memory is gone" } else { "nothing is lost" }
    );
}

pub(super) const FAILURES: &[(&str, Allocate)] = &[
    ("hipMalloc of more than is free", |bytes, _| call!(hipMalloc(sink(), bytes))),
    ("hipMallocAsync of more than is free", |bytes, stream| {
        call!(hipMallocAsync(sink(), bytes, stream))
    }),
    ("hipMemCreate of more than is free", |bytes, _| {
        call!(hipMemCreate(sink(), bytes, &Physical::properties(), 0))
    }),
];

pub(super) const ROUNDS: &[(&str, Round)] = &[
    ("hipMalloc", || Box::new(|| drop(DeviceBuffer::<u8>::new(BYTES)))),
    ("hipExtMallocWithFlags, fine-grained", || {
        Box::new(|| {
            ok!(hipFree(out!(|it| hipExtMallocWithFlags(it, BYTES, hipDeviceMallocFinegrained))));
        })
    }),
    ("hipHostMalloc", || Box::new(|| ok!(hipHostFree(out!(|it| hipHostMalloc(it, BYTES, 0)))))),
    ("hipMallocManaged", || {
        Box::new(|| ok!(hipFree(out!(|it| hipMallocManaged(it, BYTES, hipMemAttachGlobal)))))
    }),
    ("hipHostRegister", || {
        let memory = host_mut(vec![0_u8; BYTES].leak());
        Box::new(move || {
            ok!(hipHostRegister(memory, BYTES, 0));
            ok!(hipHostUnregister(memory));
        })
    }),
    ("hipMallocAsync", || {
        let stream = Stream::create();
        Box::new(move || {
            ok!(hipFreeAsync(out!(|it| hipMallocAsync(it, BYTES, stream.0)), stream.0));
            stream.synchronize();
        })
    }),
    ("hipMemPoolCreate", || {
        let stream = Stream::create();
        Box::new(move || {
            let pool = Pool::create();
            ok!(hipFreeAsync(pool.allocate(BYTES, stream.0), stream.0));
            stream.synchronize();
        })
    }),
    ("hipMemCreate", || Box::new(|| drop(Physical::create()))),
    ("hipMemUnmap, and the addresses are freed", || {
        Box::new(|| drop(Reservation::new(1).map(0, &Physical::create())))
    }),
    ("hipMemUnmap, and the addresses are kept", || {
        Box::new(|| drop(Box::leak(Box::new(Reservation::new(1))).map(0, &Physical::create())))
    }),
    ("hipIpcGetMemHandle", || {
        Box::new(|| ok!(hipIpcGetMemHandle(sink(), DeviceBuffer::<u8>::new(BYTES).ptr())))
    }),
    ("hipIpcGetEventHandle", || {
        Box::new(|| {
            let event = Event::with_flags(hipEventInterprocess | hipEventDisableTiming);
            ok!(hipIpcGetEventHandle(sink(), event.0));
        })
    }),
    ("hipMallocArray", || Box::new(|| drop(array()))),
    ("hipCreateTextureObject", || {
        let mut resource = hipResourceDesc { resType: hipResourceTypeArray, ..Default::default() };
        resource.res.array.array = array().release();
        Box::new(move || drop(Texture::on(&resource)))
    }),
    ("hipStreamCreate", || {
        let (kernel, memory) = (fill(), DeviceBuffer::<i32>::new(1));
        Box::new(move || {
            let stream = Stream::create();
            kernel.launch(1, 1, stream.0, &args![memory.ptr(), 1]);
            stream.synchronize();
        })
    }),
    ("hipExtStreamCreateWithCUMask", || {
        Box::new(|| Stream(out!(|it| hipExtStreamCreateWithCUMask(it, 1, &0xff))).synchronize())
    }),
    ("hipEventRecord", || {
        let (kernel, memory, stream) = (fill(), DeviceBuffer::<i32>::new(1), Stream::create());
        Box::new(move || {
            let event = Event::create();
            kernel.launch(1, 1, stream.0, &args![memory.ptr(), 1]);
            event.record(stream.0);
            event.synchronize();
            stream.synchronize();
        })
    }),
    ("hipLaunchHostFunc", || {
        let (counter, stream) = (Counter::create(), Stream::create());
        Box::new(move || {
            ok!(hipLaunchHostFunc(stream.0, Counter::HOST_FUNCTION, counter.ptr()));
            stream.synchronize();
        })
    }),
    ("hipMemcpy from new pageable memory", || {
        let memory = DeviceBuffer::<u8>::new(BYTES);
        Box::new(move || memory.write(&vec![0; BYTES]))
    }),
    ("hipModuleLoad", || Box::new(|| _ = Module::load("basic").function(c"fill"))),
    ("hipLibraryLoadFromFile", || {
        Box::new(|| {
            let library = Library::from_file("basic");
            out!(|kernel| hipLibraryGetKernel(kernel, library.0, c"fill".as_ptr()));
        })
    }),
    ("hipGraphInstantiate", || {
        let (kernel, memory, stream) = (fill(), DeviceBuffer::<i32>::new(1), Stream::create());
        Box::new(move || {
            let work = || kernel.launch(1, 1, stream.0, &args![memory.ptr(), 1]);
            stream.capture(hipStreamCaptureModeGlobal, work).instantiate().run(stream.0);
        })
    }),
    ("hipGraphLaunch of an allocation", || {
        let stream = Stream::create();
        Box::new(move || {
            let work =
                || ok!(hipFreeAsync(out!(|it| hipMallocAsync(it, BYTES, stream.0)), stream.0));
            stream.capture(hipStreamCaptureModeGlobal, work).instantiate().run(stream.0);
            ok!(hipDeviceGraphMemTrim(0));
        })
    }),
];

fn fill() -> Kernel {
    Kernel::register("basic", c"fill")
}

fn array() -> Array {
    Array::new_2d(one_channel(32, hipChannelFormatKindFloat), 1024, 1024, hipArrayDefault)
}
