//! What a runtime and its device offer. A child finds it out, once, before the cases are listed.

use std::collections::BTreeSet;
use std::ffi::CStr;

use anyhow::{Context, Result, ensure};
use hiptape_api::model;
use hiptape_api::sys::*;
use serde::{Deserialize, Serialize};

use crate::case::Feature;
use crate::hip::{native_attribute, table};

/// The features that an attribute of device 0 tells of.
const ATTRIBUTES: [(Feature, hipDeviceAttribute_t); 5] = [
    (Feature::Images, hipDeviceAttributeMaxTexture3DWidth),
    (Feature::ManagedMemory, hipDeviceAttributeManagedMemory),
    (Feature::VirtualMemory, hipDeviceAttributeVirtualMemoryManagementSupported),
    (Feature::CooperativeLaunch, hipDeviceAttributeCooperativeLaunch),
    (Feature::StreamWaitValue, hipDeviceAttributeCanUseStreamWaitValue),
];

#[derive(Serialize, Deserialize)]
pub(crate) struct Machine {
    /// What `hipRuntimeGetVersion` gives.
    pub(super) version: u32,
    /// What `hipDriverGetVersion` gives.
    pub(super) driver: u32,
    pub(super) gpus: u32,
    pub(super) name: String,
    /// Such as `gfx942`, if the device's properties say.
    pub(super) architecture: Option<String>,
    /// The features that the device says it lacks.
    pub(super) lacks: Vec<Feature>,
    /// The functions of the model that the runtime does not export.
    pub(super) absent: BTreeSet<String>,
}

impl Machine {
    /// Asks the runtime. Only a child can.
    pub(super) fn describe() -> Result<Machine> {
        let (mut version, mut driver, mut gpus, mut name) = (0, 0, 0, [0_u8; 256]);
        let result = call!(hipGetDeviceCount(&mut gpus));
        ensure!(result == hipSuccess, "it finds no GPU: hipGetDeviceCount returned {result:?}");
        call!(hipRuntimeGetVersion(&mut version));
        call!(hipDriverGetVersion(&mut driver));
        call!(hipDeviceGetName(name.as_mut_ptr().cast(), 255, 0));

        let denied = ATTRIBUTES.into_iter().filter(|&(_, attribute)| is_zero(attribute));
        let mut lacks: Vec<Feature> = denied.map(|(feature, _)| feature).collect();
        // Up to ROCm 6.1 the attribute denies pools that work.
        if call!(hipDeviceGetDefaultMemPool(&mut std::ptr::null_mut(), 0)) != hipSuccess {
            lacks.push(Feature::MemoryPools);
        }
        let mut peer = 0;
        if gpus < 2 || call!(hipDeviceCanAccessPeer(&mut peer, 0, 1)) != hipSuccess || peer == 0 {
            lacks.push(Feature::PeerAccess);
        }
        let names = model::functions(table().abi()).iter().map(|function| function.name);
        Ok(Machine {
            version: version.try_into()?,
            driver: driver.try_into()?,
            gpus: gpus.try_into()?,
            name: text(&name).context("the device's name has no end")?,
            architecture: architecture(),
            lacks,
            absent: names.filter(|name| !table().has(name)).map(str::to_owned).collect(),
        })
    }
}

/// Whether the device answers with zero. Where it gives no answer, a case finds out for itself.
fn is_zero(attribute: hipDeviceAttribute_t) -> bool {
    let mut value = 0;
    native_attribute(attribute).is_some_and(|attribute| {
        call!(hipDeviceGetAttribute(&mut value, attribute, 0)) == hipSuccess && value == 0
    })
}

fn architecture() -> Option<String> {
    // Of the two layouts, this is the one that every runtime exports.
    let mut properties = hipDeviceProp_tR0000::default();
    call!(hipGetDeviceProperties(&mut properties, 0));
    let target = text(bytemuck::cast_slice(&properties.gcnArchName))?;
    target.split(':').next().filter(|name| name.starts_with("gfx")).map(str::to_owned)
}

fn text(bytes: &[u8]) -> Option<String> {
    Some(CStr::from_bytes_until_nul(bytes).ok()?.to_string_lossy().into_owned())
}
