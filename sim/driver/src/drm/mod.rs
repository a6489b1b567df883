//! The ioctls of a render node, as far as libdrm and the runtimes use them.

mod info;
mod objects;
mod syncobj;

pub(crate) use info::name_table;

use self::objects::Objects;
use crate::driver::Driver;
use crate::ioctl::Request;
use crate::os::{Errno, Result};
use crate::report;
use crate::settings::Gpu;
use crate::uapi::drm::*;

pub(crate) fn ioctl(driver: &Driver, gpu: Gpu, request: &Request) -> Result {
    if request.base() != DRM_IOCTL_BASE {
        return Err(Errno::NOTTY);
    }
    let objects = || Objects::lock(driver, gpu);
    let syncobjs = &driver.render_nodes[gpu.0].syncobjs;
    match request.number() {
        DRM_IOCTL_VERSION => request.serve(info::version),
        DRM_IOCTL_GET_CLIENT => request.serve(info::client),
        DRM_IOCTL_GEM_CLOSE => request.serve(|arguments| objects().close(arguments)),
        DRM_IOCTL_PRIME_HANDLE_TO_FD => request.serve(|arguments| objects().export(arguments)),
        DRM_IOCTL_PRIME_FD_TO_HANDLE => request.serve(|arguments| objects().import(arguments)),
        DRM_IOCTL_AMDGPU_GEM_MMAP => request.serve(|arguments| objects().mmap_offset(arguments)),
        DRM_IOCTL_AMDGPU_INFO => request.serve(|arguments| info::query(driver.settings, arguments)),
        DRM_IOCTL_AMDGPU_GEM_METADATA => request.serve(|arguments| objects().metadata(arguments)),
        DRM_IOCTL_AMDGPU_GEM_VA => request.serve(|arguments| objects().change_mapping(arguments)),
        DRM_IOCTL_AMDGPU_GEM_OP => request.serve(|arguments| objects().describe(arguments)),
        DRM_IOCTL_SYNCOBJ_CREATE => request.serve(|arguments| syncobj::create(syncobjs, arguments)),
        DRM_IOCTL_SYNCOBJ_DESTROY => {
            request.serve(|arguments| syncobj::destroy(syncobjs, arguments))
        }
        DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT => {
            request.serve(|arguments| syncobj::timeline_wait(syncobjs, arguments))
        }
        number => Err(report::gap(format_args!("DRM ioctl {number:#04x}"))),
    }
}
