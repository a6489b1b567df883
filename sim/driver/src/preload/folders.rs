//! Listing the driver's folders.
//!
//! A listing is a real stream on `/`, so every libc function accepts it, with other entries.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{DIR, dirent64};

use super::hook::{forward, or_errno, path_text};
use crate::os;
use crate::sysfs;

struct Listing {
    entries: Vec<dirent64>,
    position: usize,
}

/// The open listings, by the address of their stream.
static LISTINGS: Mutex<BTreeMap<usize, Listing>> = Mutex::new(BTreeMap::new());
/// How many there are, which lets other streams pass without the lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);

fn with_listings<T>(action: impl FnOnce(&mut BTreeMap<usize, Listing>) -> T) -> T {
    let mut listings = LISTINGS.lock().unwrap();
    let result = action(&mut listings);
    COUNT.store(listings.len(), Ordering::Release);
    result
}

fn any_listing() -> bool {
    COUNT.load(Ordering::Acquire) > 0
}

fn entry(name: &str) -> dirent64 {
    let mut d_name = [0; 256];
    for (to, from) in d_name.iter_mut().zip(name.bytes()) {
        *to = from as c_char;
    }
    let d_reclen = size_of::<dirent64>() as u16;
    dirent64 { d_ino: 1, d_off: 0, d_reclen, d_type: libc::DT_UNKNOWN, d_name }
}

/// The next entry of a listing, null at its end, or `None` if the stream is not one.
fn next_entry(stream: *mut DIR) -> Option<*mut dirent64> {
    any_listing().then_some(())?;
    with_listings(|listings| {
        let listing = listings.get_mut(&stream.addr())?;
        listing.position += 1;
        Some(listing.entries.get_mut(listing.position - 1).map_or(ptr::null_mut(), ptr::from_mut))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: it is given the caller's path or a literal.
    let open = |path| unsafe { forward!(opendir(path: *const c_char) -> *mut DIR) };
    // SAFETY: the caller passes a C string.
    let Some(names) = unsafe { path_text(path) }.and_then(sysfs::list) else {
        return open(path);
    };
    let stream = names.and_then(|names| {
        let stream = open(c"/".as_ptr());
        if stream.is_null() {
            return Err(os::errno());
        }
        let listing = Listing { entries: names.into_iter().map(entry).collect(), position: 0 };
        with_listings(|listings| listings.insert(stream.addr(), listing));
        Ok(stream)
    });
    or_errno(stream, ptr::null_mut())
}

/// On a 64-bit machine, both functions return the same structure.
macro_rules! readdir_hooks {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(stream: *mut DIR) -> *mut dirent64 {
            // SAFETY: this is the caller's own argument.
            let real = || unsafe { forward!($name(stream: *mut DIR) -> *mut dirent64) };
            next_entry(stream).unwrap_or_else(real)
        }
    )*};
}
readdir_hooks!(readdir, readdir64);

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(stream: *mut DIR) -> c_int {
    if any_listing() {
        with_listings(|listings| listings.remove(&stream.addr()));
    }
    // SAFETY: this is the caller's own argument.
    unsafe { forward!(closedir(stream: *mut DIR) -> c_int) }
}
