//! Calls that are not on the tape.
//!
//! They are made by a thread of their own, so that no recorded thread's last error or current device
//! changes, and in the relaxed capture mode, so that no capture is disturbed.

use std::ffi::c_void;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, mem};

use hiptape_api::Hip;
use hiptape_api::sys::{hipError_t, hipStreamCaptureModeRelaxed, hipSuccess};

use super::threads::{self, Task};

pub(super) struct Helper {
    hip: &'static Hip,
    tasks: Sender<Task>,
}

impl Helper {
    /// A helper whose calls are on the replay's tape.
    pub(super) fn recorded(hip: &'static Hip) -> io::Result<Helper> {
        Ok(Helper { hip, tasks: threads::spawn()?.0 })
    }

    /// A helper whose calls are on no tape.
    pub(super) fn unrecorded(hip: &'static Hip) -> io::Result<Helper> {
        // SAFETY: the name ends with a NUL.
        let ignore = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"hiptape_ignore_thread".as_ptr()) };
        // SAFETY: the recorder exports the function with this signature.
        let ignore = unsafe { mem::transmute::<*mut c_void, Option<extern "C" fn()>>(ignore) };
        let ignore = ignore.ok_or_else(|| io::Error::other("the recorder is not loaded"))?;
        let helper = Helper::recorded(hip)?;
        helper.on_thread(move |_| ignore());
        Ok(helper)
    }

    /// Does `work` with `device` as the current device.
    pub(super) fn run<T: Send + 'static>(
        &self,
        device: i32,
        work: impl FnOnce(&Hip) -> Result<T, hipError_t> + Send + 'static,
    ) -> Result<T, hipError_t> {
        self.start(device, work).recv().expect("a panic on the helper's thread ends the process")
    }

    /// As [`run`](Self::run), but returns at once.
    pub(super) fn start<T: Send + 'static>(
        &self,
        device: i32,
        work: impl FnOnce(&Hip) -> Result<T, hipError_t> + Send + 'static,
    ) -> Receiver<Result<T, hipError_t>> {
        self.on_thread(move |hip| {
            let mut mode = hipStreamCaptureModeRelaxed;
            // SAFETY: the mode is a local.
            checked(unsafe { hip.hipThreadExchangeStreamCaptureMode(&mut mode) })?;
            // SAFETY: any ordinal may be asked for.
            checked(unsafe { hip.hipSetDevice(device) })?;
            work(hip)
        })
    }

    fn on_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Hip) -> T + Send + 'static,
    ) -> Receiver<T> {
        let (hip, (answer, answered)) = (self.hip, mpsc::channel());
        _ = self.tasks.send(Box::new(move || _ = answer.send(work(hip))));
        answered
    }
}

/// Waits for all work on the current device.
pub(super) fn synchronize(hip: &Hip) -> Result<(), hipError_t> {
    // SAFETY: it takes no arguments.
    checked(unsafe { hip.hipDeviceSynchronize() })
}

pub(super) fn checked(result: hipError_t) -> Result<(), hipError_t> {
    if result == hipSuccess { Ok(()) } else { Err(result) }
}
