//! What a call does to memory, code and the order of work.

use super::{Expr, Path};

/// One thing that a successful call does. Paths are read after the call.
#[derive(Debug)]
pub enum Effect {
    /// Makes a range of addresses usable. A [`MemoryKind::Global`] may be named more than once.
    Allocates {
        /// What kind of memory it is.
        kind: MemoryKind,
        /// Its start.
        address: Path,
        /// Its size; `None` where the call does not say. Zero allocates nothing.
        size: Option<Expr>,
    },
    /// Ends the allocation that starts here.
    Frees(Path),
    /// Returns a device address for host memory. The two may be equal.
    Aliases {
        /// The device address.
        address: Path,
        /// The host address.
        of: Path,
    },
    /// Returns an array or a mipmapped array.
    MakesArray {
        /// The handle.
        array: Path,
        /// Its bytes per element.
        element_size: Expr,
    },
    /// Reads memory, which may be the host's or the device's.
    Reads(Span),
    /// Writes memory, which may be the host's or the device's.
    Writes(Span),
    /// The work is done later, on this stream (`None`: on one that the frame does not show), or is
    /// captured. A call with neither this nor [`Effect::Defers`] is done with host memory on return.
    Enqueues(Option<Path>),
    /// The work belongs to this graph node, and is done at each launch of its graph. It replaces the
    /// node's earlier work: in `exec` alone, if there is one.
    Defers {
        /// The node.
        node: Path,
        /// The executable graph.
        exec: Option<Path>,
    },
    /// Starts a kernel.
    Launches,
    /// Starts this executable graph.
    LaunchesGraph(Path),
    /// Returns after this stream or event has finished (`None`: all of the device's work).
    Waits(Option<Path>),
    /// Gives `hipErrorNotReady` until this stream or event has finished.
    Polls(Path),
    /// Makes an event stand for a stream's work so far.
    Records {
        /// The event, which may be null.
        event: Path,
        /// The stream.
        stream: Path,
    },
    /// Holds a stream's later work until an event has finished.
    Awaits {
        /// The stream.
        stream: Path,
        /// The event, which may be null.
        event: Path,
    },
    /// Sends a stream's later work into a graph.
    BeginsCapture {
        /// The stream.
        stream: Path,
        /// The graph, if the caller supplies it.
        graph: Option<Path>,
    },
    /// Returns the graph that a stream has captured.
    EndsCapture {
        /// The stream.
        stream: Path,
        /// The graph.
        graph: Path,
    },
    /// Gives a graph or an executable graph the work of a graph, in place of its own.
    CopiesGraph {
        /// The one that takes the work.
        into: Path,
        /// The one that has it.
        from: Path,
    },
    /// Gives a node the work of a whole graph.
    EmbedsGraph {
        /// The node.
        node: Path,
        /// The graph.
        child: Path,
    },
    /// Makes this ordinal the thread's current device.
    SelectsDevice(Path),
    /// Returns the address of one of the runtime's functions.
    FindsFunction {
        /// The function's name, as text.
        name: Path,
        /// Its address.
        address: Path,
    },
    /// Loads the code that its image or file parameter names into this handle. A fat binary is
    /// loaded into the call's result instead, with no effect listed.
    Loads(Path),
    /// Ties a function handle to a kernel.
    NamesKernel {
        /// The function handle.
        function: Path,
        /// The module, library or fat binary that holds the kernel.
        container: Path,
        /// The kernel's name, as text.
        name: Path,
    },
    /// Returns another handle of the same kernel.
    AliasesKernel {
        /// The handle returned.
        function: Path,
        /// The handle given.
        of: Path,
    },
}

/// The kinds of memory, by who can reach them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemoryKind {
    /// Device memory.
    Device,
    /// Host memory that the runtime allocated and the device can reach.
    Pinned,
    /// Memory that both can reach.
    Managed,
    /// The program's own memory, made reachable for the device.
    Registered,
    /// Addresses that device memory can be mapped to.
    Reserved,
    /// A device variable.
    Global,
}

impl MemoryKind {
    /// Every kind.
    pub const ALL: [MemoryKind; 6] =
        [Self::Device, Self::Pinned, Self::Managed, Self::Registered, Self::Reserved, Self::Global];

    /// The stable name, as in `device#2+64`.
    pub const fn name(self) -> &'static str {
        match self {
            MemoryKind::Device => "device",
            MemoryKind::Pinned => "pinned",
            MemoryKind::Managed => "managed",
            MemoryKind::Registered => "registered",
            MemoryKind::Reserved => "reserved",
            MemoryKind::Global => "global",
        }
    }

    /// Whether the CPU may read and write it.
    pub const fn is_host_visible(self) -> bool {
        matches!(self, MemoryKind::Pinned | MemoryKind::Managed | MemoryKind::Registered)
    }
}

/// The bytes that one side of a copy or a fill touches: `slices` of `rows` of `width` bytes. The gaps
/// between rows are not touched.
#[derive(Debug)]
pub struct Span {
    /// The address that the call was given. Null means that this side is an array, or absent.
    pub address: Path,
    /// For a batch, the number of spans; [`Step::Index`](super::Step) in the other paths runs over them.
    pub each: Option<Expr>,
    /// The span exists only when this is non-zero.
    pub when: Option<Expr>,
    /// The bytes from the address to the first row.
    pub offset: Expr,
    /// The bytes in a row.
    pub width: Expr,
    /// The rows in a slice.
    pub rows: Expr,
    /// The bytes from row to row.
    pub pitch: Expr,
    /// The number of slices.
    pub slices: Expr,
    /// The bytes from slice to slice.
    pub slice_pitch: Expr,
}
