//! Setting and reading the attributes of shared virtual memory.

use std::ops::Range;

use crate::driver::Driver;
use crate::footprint::cost;
use crate::ioctl::Request;
use crate::memory::{Access, SvmAttributes};
use crate::os::{self, Errno, PAGE, Result};
use crate::report;
use crate::settings::Gpu;
use crate::uapi::kfd::*;

const MAX_GRANULARITY: u32 = 0x3f;

pub(super) fn attributes(driver: &Driver, request: &Request) -> Result {
    request.serve(|&mut kfd_ioctl_svm_args { start_addr: start, size, op, nattr }| {
        let end = start.checked_add(size).ok_or(Errno::INVAL)?;
        if start == 0 || size == 0 || (start | size) % PAGE != 0 {
            return Err(Errno::INVAL);
        }
        // Only the program's own pages can be shared.
        if driver.settings.each_gpu().any(|gpu| driver.memory.has_driver_memory(gpu, &(start..end)))
        {
            return Err(Errno::FAULT);
        }
        let writable = os::probe_pages(start, size)?;
        // SAFETY: `nattr` is the array's length.
        let attributes = unsafe {
            request.trailing::<kfd_ioctl_svm_args, kfd_ioctl_svm_attribute>().get(nattr as usize)
        };
        match op {
            KFD_IOCTL_SVM_OP_SET_ATTR => set(driver, start..end, writable, attributes),
            KFD_IOCTL_SVM_OP_GET_ATTR => get(driver, start..end, attributes),
            _ => Err(Errno::INVAL),
        }
    })
}

enum Change {
    Prefer(u32),
    Prefetch(u32),
    Allow(Gpu, Access),
    SetFlags(u32),
    ClearFlags(u32),
    Granularity(u32),
}

impl Change {
    fn parse(
        driver: &Driver,
        &kfd_ioctl_svm_attribute { kind, value }: &kfd_ioctl_svm_attribute,
    ) -> Result<Self> {
        let location = || {
            if value == KFD_IOCTL_SVM_LOCATION_SYSMEM {
                Ok(value)
            } else {
                driver.gpu(value).map(Gpu::id)
            }
        };
        Ok(match kind {
            KFD_IOCTL_SVM_ATTR_PREFERRED_LOC if value == KFD_IOCTL_SVM_LOCATION_UNDEFINED => {
                Self::Prefer(value)
            }
            KFD_IOCTL_SVM_ATTR_PREFERRED_LOC => Self::Prefer(location()?),
            KFD_IOCTL_SVM_ATTR_PREFETCH_LOC => Self::Prefetch(location()?),
            KFD_IOCTL_SVM_ATTR_ACCESS => Self::Allow(driver.gpu(value)?, Access::Migrating),
            KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE => Self::Allow(driver.gpu(value)?, Access::InPlace),
            KFD_IOCTL_SVM_ATTR_NO_ACCESS => Self::Allow(driver.gpu(value)?, Access::Denied),
            KFD_IOCTL_SVM_ATTR_SET_FLAGS => Self::SetFlags(value),
            KFD_IOCTL_SVM_ATTR_CLR_FLAGS => Self::ClearFlags(value),
            KFD_IOCTL_SVM_ATTR_GRANULARITY => Self::Granularity(value.min(MAX_GRANULARITY)),
            _ => return Err(unknown(kind)),
        })
    }

    fn apply(&self, attributes: &mut SvmAttributes) {
        match *self {
            Self::Prefer(location) => attributes.preferred_location = location,
            Self::Prefetch(location) => attributes.prefetch_location = location,
            Self::Allow(gpu, access) => attributes.set_access(gpu, access),
            Self::SetFlags(flags) => attributes.flags |= flags,
            Self::ClearFlags(flags) => attributes.flags &= !flags,
            Self::Granularity(granularity) => attributes.granularity = granularity,
        }
    }
}

fn unknown(kind: u32) -> Errno {
    report::gap(format_args!("attribute {kind} of shared virtual memory"))
}

fn set(
    driver: &Driver,
    pages: Range<u64>,
    writable: bool,
    attributes: &[kfd_ioctl_svm_attribute],
) -> Result {
    let changes = attributes.iter().map(|attribute| Change::parse(driver, attribute));
    let changes = changes.collect::<Result<Vec<_>>>()?;
    if !driver.memory.buffers.host_budget.has_room(pages.end - pages.start) {
        return Err(Errno::NOMEM);
    }
    if changes.iter().any(|change| matches!(change, Change::Allow(_, Access::InPlace))) {
        cost::count_pin(pages.end - pages.start);
    }
    driver.memory.update_svm(pages, |range| {
        range.writable_by_cpu = writable;
        changes.iter().for_each(|change| change.apply(range));
    });
    Ok(())
}

/// Answers with what holds for all of `pages`.
fn get(driver: &Driver, pages: Range<u64>, attributes: &mut [kfd_ioctl_svm_attribute]) -> Result {
    let pieces = driver.memory.with_svm(|ranges| ranges.pieces(pages));
    let each = || pieces.iter().map(|(_, attributes)| attributes);
    let location =
        |of: fn(&SvmAttributes) -> u32| common(each().map(of), KFD_IOCTL_SVM_LOCATION_UNDEFINED);
    for kfd_ioctl_svm_attribute { kind, value } in attributes {
        match *kind {
            KFD_IOCTL_SVM_ATTR_PREFERRED_LOC => *value = location(|piece| piece.preferred_location),
            KFD_IOCTL_SVM_ATTR_PREFETCH_LOC => *value = location(|piece| piece.prefetch_location),
            KFD_IOCTL_SVM_ATTR_ACCESS => {
                let gpu = driver.gpu(*value)?;
                *kind = match common(each().map(|piece| piece.access(gpu)), Access::Denied) {
                    Access::Migrating => KFD_IOCTL_SVM_ATTR_ACCESS,
                    Access::InPlace => KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE,
                    Access::Denied => KFD_IOCTL_SVM_ATTR_NO_ACCESS,
                };
            }
            KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE | KFD_IOCTL_SVM_ATTR_NO_ACCESS => {
                return Err(Errno::INVAL);
            }
            KFD_IOCTL_SVM_ATTR_SET_FLAGS => {
                *value = each().fold(u32::MAX, |set, piece| set & piece.flags)
            }
            KFD_IOCTL_SVM_ATTR_CLR_FLAGS => {
                *value = each().fold(u32::MAX, |clear, piece| clear & !piece.flags)
            }
            KFD_IOCTL_SVM_ATTR_GRANULARITY => {
                *value = each().fold(u32::MAX, |least, piece| least.min(piece.granularity))
            }
            _ => return Err(unknown(*kind)),
        }
    }
    Ok(())
}

/// The value that all of `values` have, or `mixed`.
fn common<T: PartialEq>(mut values: impl Iterator<Item = T>, mixed: T) -> T {
    values.next().filter(|first| values.all(|value| value == *first)).unwrap_or(mixed)
}
