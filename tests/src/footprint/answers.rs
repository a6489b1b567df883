//! What a runtime says of the device. Portable snapshots show these values as `<fact>`.

use anyhow::{Context as _, Result};
use hiptape_api::model::Abi;
use hiptape_drift::text::SKIPPED;
use hiptape_trace::normal;

use super::{answer, whole};
use crate::harness::Driver;
use crate::prelude::*;

/// Gives a section for a call that writes through the named pointer: the value, or else the error.
macro_rules! ask {
    (|$out:ident: $type:ty| $function:ident $arguments:tt, $($label:tt)+) => {{
        let mut value = <$type>::default();
        let $out = &raw mut value;
        let result = call!($function $arguments);
        let text = if result == hipSuccess { format!("{value:?}") } else { format!("{result:?}") };
        answer(format_args!("{} {}", stringify!($function), format_args!($($label)+)), format_args!("{text}"));
    }};
}

/// The attributes whose values are addresses.
const ADDRESSES: [hipDeviceAttribute_t; 2] =
    [hipDeviceAttributeHdpMemFlushCntl, hipDeviceAttributeHdpRegFlushCntl];

/// A runtime leaves the limits of images unset on a GPU that has none, but for each one's first number.
const NO_IMAGES: &str = "the device has no images";

fn is_image_limit(name: &str) -> bool {
    ["axTexture", "axSurface"].iter().any(|part| name.contains(part))
}

pub(super) fn attributes() {
    let width = native_attribute(hipDeviceAttributeMaxTexture1DWidth).expect("every ABI has it");
    let has_images = out!(|it| hipDeviceGetAttribute(it, width, 0)) != 0;
    for &(name, value) in enum_of(Abi::LATEST, "hipDeviceGetAttribute", "attr").values {
        let attribute = hipDeviceAttribute_t(value as u32);
        // The names of a range's ends and of unused numbers share their values with no attribute.
        let is_marker =
            ["Begin", "End"].iter().any(|end| name.ends_with(end)) || name.contains("Unused");
        match native_attribute(attribute) {
            _ if is_marker || ADDRESSES.contains(&attribute) => {}
            _ if !has_images && is_image_limit(name) => {
                note!("## hipDeviceGetAttribute {name}\n{SKIPPED}{NO_IMAGES}");
            }
            Some(native) => ask!(|it: i32| hipDeviceGetAttribute(it, native, 0), "{name}"),
            None => note!("## hipDeviceGetAttribute {name}\n{SKIPPED}the runtime lacks it"),
        }
    }
}

pub(super) fn limits() {
    for &(name, value) in enum_of(Abi::LATEST, "hipDeviceGetLimit", "limit").values {
        ask!(|it: usize| hipDeviceGetLimit(it, hipLimit_t(value as u32)), "{name}");
    }
    ask!(|it: usize| hipDeviceTotalMem(it, 0), "bytes");
    ask!(|it: i32| hipDeviceComputeCapability(it, sink(), 0), "major");
    ask!(|it: i32| hipDeviceComputeCapability(sink(), it, 0), "minor");
    ask!(|it: i32| hipDeviceGetStreamPriorityRange(it, sink()), "least");
    ask!(|it: i32| hipDeviceGetStreamPriorityRange(sink(), it), "greatest");
    ask!(|it: usize| hipMallocPitch(sink(), it, 100, 2), "pitch of 100 bytes");
    let memory = Physical::properties();
    for kind in [hipMemAllocationGranularityMinimum, hipMemAllocationGranularityRecommended] {
        ask!(|it: usize| hipMemGetAllocationGranularity(it, &memory, kind), "{kind:?}");
    }
}

pub(super) fn peers() {
    for &(name, value) in enum_of(Abi::LATEST, "hipDeviceGetP2PAttribute", "attr").values {
        ask!(
            |it: i32| hipDeviceGetP2PAttribute(it, hipDeviceP2PAttr(value as u32), 0, 1),
            "{name}"
        );
    }
    ask!(|it: u32| hipExtGetLinkTypeAndHopCount(0, 1, it, sink()), "type");
    ask!(|it: u32| hipExtGetLinkTypeAndHopCount(0, 1, sink(), it), "hops");
}

pub(super) fn occupancy() {
    let program = Program::register("attributes");
    let names = [c"unbounded", c"threads_64_words_64", c"threads_1024_words_256"];
    for (name, Kernel(kernel)) in names.map(|name| (name.to_string_lossy(), program.kernel(name))) {
        for (threads, shared) in [(1, 0), (64, 0), (96, 0), (1024, 0), (64, 8192), (256, 32768)] {
            ask!(
                |it: i32| hipOccupancyMaxActiveBlocksPerMultiprocessor(it, kernel, threads, shared),
                "of {name}, {threads} threads, {shared} shared bytes"
            );
        }
        ask!(
            |it: i32| hipOccupancyMaxPotentialBlockSize(it, sink(), kernel, 0, 0),
            "grid of {name}"
        );
        ask!(
            |it: i32| hipOccupancyMaxPotentialBlockSize(sink(), it, kernel, 0, 0),
            "block of {name}"
        );
    }
}

/// Makes the call that a program compiled for this runtime makes.
pub(super) fn ask_for_properties() {
    match table().abi() {
        Abi::V5 => ok!(hipGetDeviceProperties(sink(), 0)),
        _ => ok!(hipGetDevicePropertiesR0600(sink(), 0)),
    }
}

/// A section for each member of the device's properties, as the tape has them.
pub(super) fn properties(driver: &mut Driver) -> Result<String> {
    let tape = whole(driver.run("")?)?.tape.context("the call left no tape")?;
    let facts = Vec::from_iter(tape.calls().flat_map(|call| normal::facts(&call)));
    let has_images = facts.iter().any(|it| it.path.ends_with("maxTexture1D") && it.value != "0");
    let section = |fact: normal::Fact| {
        let member = fact.path.split_once('.').map_or(&*fact.path, |(_, member)| member);
        let answer = match has_images || !is_image_limit(member) {
            true => format!("# {}", fact.value),
            false => format!("{SKIPPED}{NO_IMAGES}"),
        };
        format!("## hipGetDeviceProperties {member}\n{answer}\n")
    };
    Ok(facts.into_iter().map(section).collect())
}
