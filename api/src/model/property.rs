//! What sets a function apart, where no [`Effect`](super::Effect) says it.

/// A trait of a function that some part of hiptape acts on. The overlay states it as `is(Name)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Property {
    /// A null stream means the calling thread's own, as in each `_spt` variant.
    PerThreadStream,
    /// It belongs to the run-time compiler, hiprtc.
    Compiler,
    /// It compiles a hiprtc program with its `options`.
    Compiles,
    /// The compiler adds calls of it, to tell the runtime of a program's code and variables.
    Registration,
    /// It registers a device variable, with its `size`.
    RegistersVariable,
    /// The runtime may use what its arguments point to after it has returned.
    KeepsPointers,
    /// It ends the current device's allocations, streams and events.
    ResetsDevice,
    /// It makes the device of the context that it takes the thread's current device.
    SelectsContext,
    /// It returns the context of the device that it names, or else of the current device.
    NamesContext,
    /// It returns the error that an earlier call left.
    ReadsLastError,
    /// It also clears that error.
    ClearsLastError,
    /// It copies or fills memory.
    Transfers,
    /// It reads a setting or a counter of a memory pool.
    ReadsPoolCounter,
    /// It gives the device's free memory, as `free`.
    GivesFreeMemory,
    /// It gives the number of GPUs, as `count`.
    CountsDevices,
    /// The work that it enqueues moves or marks pages, and changes no data.
    OnlyAdvises,
    /// It starts a launch's configuration, which later calls of the thread complete.
    PushesLaunch,
    /// It adds a kernel argument to that configuration.
    StagesArgument,
    /// It takes that configuration.
    PopsLaunch,
    /// Its answer depends on which function made the allocation that it is asked about.
    DescribesMemory,
    /// What it allocates belongs to a graph.
    AllocatesInGraph,
    /// It gives a handle for another process, in [`Function::shared_handle`](super::Function::shared_handle).
    ExportsHandle,
    /// It takes such a handle, in that parameter.
    ImportsHandle,
    /// The file that it names is one that it writes.
    WritesFile,
    /// It gives the unit in which virtual memory is mapped.
    GivesGranularity,
    /// Its sizes are multiples of that unit.
    SizesInGranules,
    /// `hip_runtime_api.h` does not declare it.
    NotInHeader,
    /// Its first argument is a profiler's function, for the runtime to report to.
    TakesProfiler,
}
