//! Setting and reading the attributes of shared virtual memory.

use std::ops::Range;

use crate::driver::Driver;
use crate::ioctl::{Request, plain_structs};
use crate::memory::{Access, SvmAttributes};
use crate::os::{self, Errno, PAGE, Result};
use crate::report;
use crate::settings::Gpu;

plain_structs! {
    /// `count` attributes follow.
    struct Header { start: u64, size: u64, operation: u32, count: u32 }
    struct Attribute { kind: u32, value: u32 }
}

const SET: u32 = 0;
const GET: u32 = 1;

const PREFERRED_LOCATION: u32 = 0;
const PREFETCH_LOCATION: u32 = 1;
const ACCESS: u32 = 2;
const ACCESS_IN_PLACE: u32 = 3;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;
const GRANULARITY: u32 = 7;

const IN_HOST_MEMORY: u32 = 0;
const MAX_GRANULARITY: u32 = 0x3f;

pub(super) fn attributes(driver: &Driver, request: &Request) -> Result {
    request.serve(|&mut Header { start, size, operation, count }| {
        let end = start.checked_add(size).ok_or(Errno::INVALID)?;
        if start == 0 || size == 0 || (start | size) % PAGE != 0 {
            return Err(Errno::INVALID);
        }
        // Only the program's own pages can be shared.
        if driver.settings.each_gpu().any(|gpu| driver.memory.has_driver_memory(gpu, &(start..end)))
        {
            return Err(Errno::FAULT);
        }
        let writable = os::probe_pages(start, size)?;
        // SAFETY: `count` is the array's length.
        let attributes = unsafe { request.trailing::<Header, Attribute>().get(count as usize) };
        match operation {
            SET => set(driver, start..end, writable, attributes),
            GET => get(driver, start..end, attributes),
            _ => Err(Errno::INVALID),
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
    fn parse(driver: &Driver, &Attribute { kind, value }: &Attribute) -> Result<Self> {
        let location =
            || if value == IN_HOST_MEMORY { Ok(value) } else { driver.gpu(value).map(Gpu::id) };
        Ok(match kind {
            PREFERRED_LOCATION if value == SvmAttributes::NO_LOCATION => Self::Prefer(value),
            PREFERRED_LOCATION => Self::Prefer(location()?),
            PREFETCH_LOCATION => Self::Prefetch(location()?),
            ACCESS => Self::Allow(driver.gpu(value)?, Access::Migrating),
            ACCESS_IN_PLACE => Self::Allow(driver.gpu(value)?, Access::InPlace),
            NO_ACCESS => Self::Allow(driver.gpu(value)?, Access::Denied),
            SET_FLAGS => Self::SetFlags(value),
            CLEAR_FLAGS => Self::ClearFlags(value),
            GRANULARITY => Self::Granularity(value.min(MAX_GRANULARITY)),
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

fn set(driver: &Driver, pages: Range<u64>, writable: bool, attributes: &[Attribute]) -> Result {
    let changes = attributes.iter().map(|attribute| Change::parse(driver, attribute));
    let changes = changes.collect::<Result<Vec<_>>>()?;
    if !driver.memory.buffers.host_budget.has_room(pages.end - pages.start) {
        return Err(Errno::NO_MEMORY);
    }
    driver.memory.update_svm(pages, |range| {
        range.writable_by_cpu = writable;
        changes.iter().for_each(|change| change.apply(range));
    });
    Ok(())
}

/// Answers with what holds for all of `pages`.
fn get(driver: &Driver, pages: Range<u64>, attributes: &mut [Attribute]) -> Result {
    let pieces = driver.memory.with_svm(|ranges| ranges.pieces(pages));
    let each = || pieces.iter().map(|(_, attributes)| attributes);
    let location =
        |of: fn(&SvmAttributes) -> u32| common(each().map(of), SvmAttributes::NO_LOCATION);
    for Attribute { kind, value } in attributes {
        match *kind {
            PREFERRED_LOCATION => *value = location(|piece| piece.preferred_location),
            PREFETCH_LOCATION => *value = location(|piece| piece.prefetch_location),
            ACCESS => {
                let gpu = driver.gpu(*value)?;
                *kind = match common(each().map(|piece| piece.access(gpu)), Access::Denied) {
                    Access::Migrating => ACCESS,
                    Access::InPlace => ACCESS_IN_PLACE,
                    Access::Denied => NO_ACCESS,
                };
            }
            ACCESS_IN_PLACE | NO_ACCESS => return Err(Errno::INVALID),
            SET_FLAGS => *value = each().fold(u32::MAX, |set, piece| set & piece.flags),
            CLEAR_FLAGS => *value = each().fold(u32::MAX, |clear, piece| clear & !piece.flags),
            GRANULARITY => {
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
