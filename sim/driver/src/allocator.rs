//! The simulator's heap, which is glibc's even if the program brings another `malloc`.
//!
//! An allocator such as jemalloc calls `mmap` with its locks held, and so enters this library's
//! hooks. If they allocated from it, or waited for a thread that did, the process would deadlock.
//! glibc's allocator maps memory without going through any hook.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

/// The alignment of everything that `malloc` returns.
const MALLOC_ALIGNMENT: usize = 16;

type Allocate = unsafe extern "C" fn(usize, usize) -> *mut u8;
type Reallocate = unsafe extern "C" fn(*mut u8, usize) -> *mut u8;
type Free = unsafe extern "C" fn(*mut u8);

struct Functions {
    memalign: Allocate,
    calloc: Allocate,
    realloc: Reallocate,
    free: Free,
}

/// The look-up takes the loader's lock, so it is made when this library loads.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn look_up() {
        functions();
    }
    look_up
};

fn functions() -> &'static Functions {
    static FUNCTIONS: OnceLock<Functions> = OnceLock::new();
    // SAFETY: this library is linked to glibc, which defines these functions with these types.
    FUNCTIONS.get_or_init(|| unsafe {
        let glibc = libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let find = |name: &CStr| libc::dlsym(glibc, name.as_ptr());
        Functions {
            memalign: transmute::<*mut c_void, Allocate>(find(c"memalign")),
            calloc: transmute::<*mut c_void, Allocate>(find(c"calloc")),
            realloc: transmute::<*mut c_void, Reallocate>(find(c"realloc")),
            free: transmute::<*mut c_void, Free>(find(c"free")),
        }
    })
}

struct Glibc;

#[global_allocator]
static ALLOCATOR: Glibc = Glibc;

// SAFETY: each block has the size and alignment asked for, and goes back to the same allocator.
unsafe impl GlobalAlloc for Glibc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: an alignment is a power of two.
        unsafe { (functions().memalign)(layout.align(), layout.size()) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a block that is not null holds the size that was asked for.
        unsafe {
            if layout.align() <= MALLOC_ALIGNMENT {
                return (functions().calloc)(1, layout.size());
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `old` came from this allocator, and both blocks hold what is copied.
        unsafe {
            if layout.align() <= MALLOC_ALIGNMENT {
                return (functions().realloc)(old, size);
            }
            let new = (functions().memalign)(layout.align(), size);
            if !new.is_null() {
                new.copy_from_nonoverlapping(old, layout.size().min(size));
                self.dealloc(old, layout);
            }
            new
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from this allocator.
        unsafe { (functions().free)(block) }
    }
}
