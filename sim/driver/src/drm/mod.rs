//! The ioctls of a render node, as far as libdrm and the runtimes use them.

mod info;
mod objects;

pub(crate) use info::name_table;
pub(crate) use objects::RenderNode;

use crate::driver::Driver;
use crate::ioctl::Request;
use crate::os::{Errno, Result};
use crate::report;
use crate::settings::Gpu;

pub(crate) const FAMILY: u8 = b'd';

pub(crate) fn ioctl(driver: &Driver, gpu: Gpu, node: &RenderNode, request: &Request) -> Result {
    if request.family() != FAMILY {
        return Err(Errno(libc::ENOTTY));
    }
    let objects = || node.lock(driver, gpu);
    match request.number() {
        0x00 => request.serve(info::version),
        0x05 => request.serve(info::client),
        0x09 => request.serve(|arguments| objects().close(arguments)),
        0x2d => request.serve(|arguments| objects().export(arguments)),
        0x2e => request.serve(|arguments| objects().import(arguments)),
        0x41 => request.serve(|arguments| objects().mmap_offset(arguments)),
        0x45 => request.serve(|arguments| info::query(driver.settings.model, arguments)),
        0x46 => request.serve(|arguments| objects().metadata(arguments)),
        0x48 => request.serve(|arguments| objects().change_mapping(arguments)),
        0x50 => request.serve(|arguments| objects().describe(arguments)),
        number => Err(report::gap(format_args!("DRM ioctl {number:#04x}"))),
    }
}
