//! What the recorder keeps for each thread.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::OnceLock;

use crate::exports::thread_word;
use crate::recorder::Recorder;
use crate::runtime::Runtime;

pub(crate) struct Thread {
    /// Whether a HIP call is running, so that another is the runtime's own.
    pub(crate) is_in_call: Cell<bool>,
    errno: Errno,
    /// One for each runtime that it has called. They are not borrowed across a real call.
    recorders: RefCell<Vec<Recorder>>,
}

impl Thread {
    /// The state of this thread, which lives until the thread's last destructors run.
    #[inline]
    pub(crate) fn current() -> &'static Thread {
        // SAFETY: only `end` frees it, after clearing the pointer, and not while a call is running.
        unsafe { thread_word().read().as_ref() }.unwrap_or_else(Thread::begin)
    }

    #[cold]
    fn begin() -> &'static Thread {
        static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        let thread = Thread {
            is_in_call: Cell::new(false),
            errno: Errno::of_this_thread(),
            recorders: RefCell::default(),
        };
        let thread: &Thread = Box::leak(Box::new(thread));
        let mut key = 0;
        // SAFETY: the word is this thread's. The key is used only if it was made, and `end` takes what is stored under it.
        unsafe {
            thread_word().write(thread);
            let key = KEY.get_or_init(|| {
                (libc::pthread_key_create(&mut key, Some(Thread::end)) == 0).then_some(key)
            });
            key.map(|key| libc::pthread_setspecific(key, ptr::from_ref(thread).cast()));
        }
        thread
    }

    unsafe extern "C" fn end(thread: *mut c_void) {
        // SAFETY: the word is this thread's.
        unsafe { thread_word().write(ptr::null()) };
        // SAFETY: this is the box that `begin` leaked, and no frame of the thread is left to use it.
        drop(unsafe { Box::from_raw(thread.cast::<Thread>()) });
    }

    /// In a forked child, lets go of the parent's tapes without writing to them.
    pub(crate) fn forget_recorders() {
        if let Ok(mut recorders) = Thread::current().recorders.try_borrow_mut() {
            mem::forget(mem::take(&mut *recorders));
        }
    }

    /// Runs the recorder of a runtime, if that has a tape. A panic ends the recording, not the program.
    #[inline(always)]
    pub(crate) fn record<T>(
        &self,
        runtime: &'static Runtime,
        work: impl FnOnce(&mut Recorder) -> T,
    ) -> Option<T> {
        let _errno = self.errno.save();
        let mut recorders = self.recorders.try_borrow_mut().ok()?;
        let recorder =
            match recorders.iter().position(|recorder| ptr::eq(recorder.runtime, runtime)) {
                Some(known) => &mut recorders[known],
                None => add_recorder(&mut recorders, runtime)?,
            };
        let session = recorder.session;
        if session.is_stopped() {
            return None;
        }
        catch_unwind(AssertUnwindSafe(|| work(recorder))).inspect_err(|_| session.stop()).ok()
    }
}

#[cold]
fn add_recorder<'a>(
    recorders: &'a mut Vec<Recorder>,
    runtime: &'static Runtime,
) -> Option<&'a mut Recorder> {
    recorders.push(catch_unwind(AssertUnwindSafe(|| runtime.recorder())).ok()??);
    recorders.last_mut()
}

/// The thread's later calls are forwarded, and not recorded. A replayer's helper thread calls this.
#[unsafe(no_mangle)]
extern "C" fn hiptape_ignore_thread() {
    Thread::current().is_in_call.set(true);
}

/// The place of a thread's `errno`, which the recorder's own system calls must not change.
#[derive(Clone, Copy)]
pub(crate) struct Errno(*mut c_int);

/// Puts `errno` back when dropped.
pub(crate) struct SavedErrno(Errno, c_int);

impl Errno {
    fn of_this_thread() -> Errno {
        // SAFETY: the call has no preconditions.
        Errno(unsafe { libc::__errno_location() })
    }

    pub(crate) fn keep() -> SavedErrno {
        Errno::of_this_thread().save()
    }

    #[inline(always)]
    fn save(self) -> SavedErrno {
        // SAFETY: the pointer keeps this from leaving the thread whose `errno` it is.
        SavedErrno(self, unsafe { *self.0 })
    }
}

impl Drop for SavedErrno {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: as in `save`.
        unsafe { *self.0.0 = self.1 };
    }
}
