//! How code inside a simulated process measures what the runtime asks of the driver.
//!
//! The simulated driver exports one C function, [`SYMBOL`], which returns a table of
//! [`Functions`]. [`Simulator`] is the safe client for it.
//!
//! ```
//! use hiptape_protocol::footprint::{Simulator, Wait};
//!
//! # let (launch_a_kernel, destroy_an_event) = (|| (), || ());
//! if let Some(simulator) = Simulator::find() {
//!     let hold = simulator.hold();
//!     hold.watch(launch_a_kernel);
//!     let ((), watched) = hold.watch(destroy_an_event);
//!     assert!(watched.work_was_pending);
//!     println!("it waits for the kernel: {}", watched.wait == Wait::EarlierWork);
//! }
//! ```

use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr};

/// The name of the simulator's [`Entry`]. Its number changes with any layout in this module.
pub const SYMBOL: &CStr = c"hiptape_sim_footprint_v1";

/// The type of the function that [`SYMBOL`] names.
pub type Entry = extern "C" fn() -> &'static Functions;

/// Declares a C structure of counters.
macro_rules! counters {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub struct $name { $($(#[$field_doc])* pub $field: i64,)* }

        impl $name {
            /// Each counter, with the name of its field.
            pub fn named(&self) -> Vec<(&'static str, i64)> {
                vec![$((stringify!($field), self.$field)),*]
            }
        }

        impl std::ops::Add for $name {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self { $($field: self.$field + other.$field,)* }
            }
        }

        impl std::ops::Sub for $name {
            type Output = Self;

            fn sub(self, other: Self) -> Self {
                Self { $($field: self.$field - other.$field,)* }
            }
        }
    };
}

counters! {
    /// What the driver holds for the process, on all its GPUs. Runtimes keep some of what a program
    /// frees, so a leak shows as growth over many rounds.
    Resources {
        /// Device memory. A buffer counts while any handle, mapping or dma-buf refers to it.
        device_bytes,
        /// Host memory that the driver allocated or pinned, and managed memory. Pages that are only
        /// registered do not count, since a runtime never tells the driver that it is done with them.
        pinned_bytes,
        /// The driver's buffers, of device and of host memory.
        buffers,
        /// Ranges in the GPUs' page tables.
        gpu_mappings,
        /// Mappings of the driver's buffers into the process.
        cpu_mappings,
        /// Descriptors that the driver has exported, as dma-bufs, and that are still open somewhere.
        descriptors,
        /// Compute and SDMA queues.
        queues,
        /// KFD events, of which a runtime has one for each signal that can interrupt.
        events,
    }
}

counters! {
    /// What the runtime has asked of the driver so far. A call's cost is the difference between a
    /// reading after it and one before it.
    ///
    /// Ioctls and pins are those of the calling thread. Packets are those of the whole process, and
    /// count from the moment that they are queued, whether or not they have run.
    Cost {
        /// Ioctls, other than those whose number depends on timing: waiting for an event, setting or
        /// resetting one, and reading the clocks.
        ioctls,
        /// Times that host memory was allocated or registered for a GPU.
        pins,
        /// The size of that memory.
        pinned_bytes,
        /// AQL kernel dispatches, the runtime's own copy and fill kernels included.
        dispatches,
        /// AQL barrier-AND, barrier-OR and barrier-value packets.
        barriers,
        /// AQL packets that run PM4 commands, which flush caches.
        cache_flushes,
        /// SDMA copies.
        sdma_copies,
        /// SDMA fills.
        sdma_fills,
    }
}

/// What a call waited for.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// It returned while all work was held.
    Nothing,
    /// It returned once the work that it queued itself had run. Earlier work is still held.
    OwnWork,
    /// It could not return until work that was queued before it had run. That includes waiting for
    /// its own work, if that was queued behind the earlier work.
    EarlierWork,
    /// The process stayed busy for seconds and was never seen to wait, or work was not being held
    /// because another thread's call had waited for it.
    Unknown,
}

/// What [`Hold::watch`] saw.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Watched {
    /// What the call waited for.
    pub wait: Wait,
    /// Whether any work was held when the call began. If not, it could not wait for earlier work.
    pub work_was_pending: bool,
}

/// The simulator's side of [`Simulator`] and [`Hold`], whose methods describe these functions.
#[repr(C)]
#[derive(Debug)]
pub struct Functions {
    /// See [`Simulator::resources`].
    pub resources: extern "C" fn() -> Resources,
    /// See [`Simulator::cost`].
    pub cost: extern "C" fn() -> Cost,
    /// See [`Simulator::settle`].
    pub settle: extern "C" fn() -> bool,
    /// Starts a [`Hold`].
    pub hold: extern "C" fn(),
    /// Ends a [`Hold`].
    pub release: extern "C" fn(),
    /// See [`Hold::has_pending_work`].
    pub has_pending_work: extern "C" fn() -> bool,
    /// Starts [`Hold::watch`] on the calling thread.
    pub begin_call: extern "C" fn(),
    /// Ends [`Hold::watch`] on the calling thread.
    pub end_call: extern "C" fn() -> Watched,
}

/// The simulated driver that is preloaded into this process.
#[derive(Debug, Clone, Copy)]
pub struct Simulator(&'static Functions);

impl Simulator {
    /// The simulator, or `None` on any other device. The runtime need not have started yet.
    pub fn find() -> Option<Self> {
        unsafe extern "C" {
            fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
        }
        // SAFETY: a null library is `RTLD_DEFAULT`, and a symbol of this name is an `Entry`.
        let entry: Option<Entry> =
            unsafe { mem::transmute(dlsym(ptr::null_mut(), SYMBOL.as_ptr())) };
        entry.map(|entry| Self(entry()))
    }

    /// What the driver holds now.
    pub fn resources(self) -> Resources {
        (self.0.resources)()
    }

    /// What has been asked of the driver so far. How many barriers a runtime queues depends on what
    /// has finished, so costs repeat exactly only under a [`Hold`] or after [`Self::settle`].
    pub fn cost(self) -> Cost {
        (self.0.cost)()
    }

    /// Waits until all work that can run has run, and every other thread is asleep or polling.
    /// The runtime has then done what it does in the background, such as freeing memory.
    ///
    /// Returns false if the process stays busy for seconds of processor time and gets no further.
    pub fn settle(self) -> bool {
        (self.0.settle)()
    }

    /// Holds back all kernels, copies and fills that are queued from now on, on every queue.
    /// Barriers and other packets run as soon as nothing is held in front of them.
    pub fn hold(self) -> Hold {
        (self.0.hold)();
        Hold(self.0)
    }
}

/// Keeps queued work from starting. The work runs when the last `Hold` is dropped.
#[derive(Debug)]
#[must_use = "the work is released when this is dropped"]
pub struct Hold(&'static Functions);

impl Hold {
    /// Makes a call, and says what it waited for. A call that waits hangs unless it is watched.
    ///
    /// A call waits if it has not returned and every thread of the process is asleep or polling,
    /// however busy the machine is. The simulator then lets the call's own work run. If the call
    /// still waits, it lets all work run, and [settles](Simulator::settle) after the call. Work that
    /// is queued after the call is held again. Seeing a wait takes a few milliseconds.
    ///
    /// Several threads may each watch a call at once. All that have not returned when the work is
    /// released have waited for it.
    pub fn watch<T>(&self, call: impl FnOnce() -> T) -> (T, Watched) {
        (self.0.begin_call)();
        let result = call();
        (result, (self.0.end_call)())
    }

    /// Whether any work is held, so that a query made now is made while work is pending.
    pub fn has_pending_work(&self) -> bool {
        (self.0.has_pending_work)()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        (self.0.release)();
    }
}
