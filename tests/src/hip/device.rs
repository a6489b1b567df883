//! Devices and contexts.

use hiptape_api::model::{Abi, Enum};
use hiptape_api::sys::*;

use super::{enum_of, table};

/// An attribute as the runtime under test numbers it, if it knows it. `sys` has HIP 7's numbers.
pub fn native_attribute(attribute: hipDeviceAttribute_t) -> Option<hipDeviceAttribute_t> {
    let name = attributes(Abi::LATEST).name_of(attribute.0.into())?;
    attributes(table().abi()).value_of(name).map(|value| hipDeviceAttribute_t(value as _))
}

fn attributes(abi: Abi) -> &'static Enum {
    enum_of(abi, "hipDeviceGetAttribute", "attr")
}

/// An attribute of a device. Skips the case on a runtime that is older than the attribute.
#[track_caller]
pub fn attribute(attribute: hipDeviceAttribute_t, device: i32) -> i32 {
    let Some(native) = native_attribute(attribute) else {
        crate::check::skip(&format!("the runtime lacks {attribute:?}"))
    };
    out!(|value| hipDeviceGetAttribute(value, native, device))
}

/// A context, which is current from its creation until it is dropped.
pub struct Context(pub hipCtx_t);

impl Context {
    /// Initialises the driver API and creates a context on a device.
    #[track_caller]
    pub fn new(ordinal: i32) -> Context {
        ok!(hipInit(0));
        let device = out!(|device| hipDeviceGet(device, ordinal));
        Context(out!(|context| hipCtxCreate(context, 0, device)))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        out!(|popped| hipCtxPopCurrent(popped));
        expect!(hipSuccess, hipCtxDestroy(self.0));
    }
}
