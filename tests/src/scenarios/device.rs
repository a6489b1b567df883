//! Choosing, describing, configuring and resetting devices.

use std::ffi::c_char;
use std::thread;

use hiptape_api::model::Abi;

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("current_belongs_to_its_thread", current_belongs_to_its_thread).gpus(2);
    area.case("valid_devices_set_the_default", valid_devices_set_the_default)
        .gpus(2)
        .needs(&["hipSetValidDevices"])
        .deviates(until(7, 0), "the function is a stub");
    area.case("identity", identity);
    area.case("attributes", attributes);
    area.case("properties_agree_with_attributes", properties_agree_with_attributes)
        .needs(&["hipGetDevicePropertiesR0600"]);
    area.case("properties_in_the_old_layout", properties_in_the_old_layout);
    area.case("flags", flags);
    area.case("limits", limits)
        .deviates(until(6, 1), "it gives the size of all memory as the heap size");
    area.case("scratch_limits", scratch_limits);
    area.case("cache_config", cache_config);
    area.case("cache_config_out_of_range", || {
        expect!(hipErrorInvalidValue, hipDeviceSetCacheConfig(hipFuncCache_t(99)));
    })
    .deviates(until(6, 3), "it accepts any value");
    area.case("synchronize_waits_for_every_stream", synchronize_waits_for_every_stream);
    area.case("reset_starts_afresh", reset_starts_afresh);
}

fn current() -> i32 {
    out!(|device| hipGetDevice(device))
}

fn current_belongs_to_its_thread() {
    check_eq!(out!(|count| hipGetDeviceCount(count)), 2, "both devices are counted");
    ok!(hipSetDevice(1));
    thread::scope(|scope| {
        scope.spawn(|| check_eq!(current(), 0, "a new thread starts on device 0"));
    });
    expect!(hipErrorInvalidDevice, hipSetDevice(2));
    check_eq!(current(), 1, "neither that thread nor a failure changes the device");
    let memory = DeviceBuffer::<u8>::new(256);
    check_eq!(pointer_attributes(memory.ptr()).device, 1, "memory is on the current device");
}

fn valid_devices_set_the_default() {
    expect!(hipErrorInvalidDevice, hipSetValidDevices(&mut 2, 1));
    expect!(hipSuccess, hipSetValidDevices([1, 0].as_mut_ptr(), 2));
    check_eq!(current(), 1, "the first valid device is the default");
}

fn identity() {
    ok!(hipInit(0));
    let device = out!(|device| hipDeviceGet(device, 0));
    let mut text: [c_char; 256] = [0; 256];
    ok!(hipDeviceGetName(text.as_mut_ptr(), 256, device));
    check!(text[0] != 0, "the device has a name");
    call!(hipDeviceGetName(text.as_mut_ptr(), 4, device));
    ok!(hipDeviceGetUuid(sink(), device));
    check!(out!(|bytes| hipDeviceTotalMem(bytes, device)) > 0, "the device has memory");
    let (major, _) = out!(|major, minor| hipDeviceComputeCapability(major, minor, device));
    check!(major > 0, "the device has a compute capability");

    expect!(hipErrorInvalidValue, hipDeviceGetPCIBusId(text.as_mut_ptr(), 4, device));
    ok!(hipDeviceGetPCIBusId(text.as_mut_ptr(), 256, device));
    let found = out!(|found| hipDeviceGetByPCIBusId(found, text.as_ptr()));
    check_eq!(found, device, "its bus id leads back to the device");
    refused!(hipDeviceGetByPCIBusId(sink(), c"ffff:ff:1f.0".as_ptr()));
    refused!(hipDeviceGetByPCIBusId(sink(), c"nonsense".as_ptr()));
}

/// Which of the attributes that every ABI names have an answer.
fn attributes() {
    let [oldest, latest] =
        [Abi::V5, Abi::LATEST].map(|abi| enum_of(abi, "hipDeviceGetAttribute", "attr"));
    for &(_, value) in latest.values.iter().filter(|(name, _)| oldest.value_of(name).is_some()) {
        if let Some(attribute) = native_attribute(hipDeviceAttribute_t(value as u32)) {
            // Two of them are pointers.
            call!(hipDeviceGetAttribute(sink::<u64>().cast(), attribute, 0));
        }
    }
}

fn properties_agree_with_attributes() {
    let properties =
        out!(|properties: hipDeviceProp_tR0600| hipGetDevicePropertiesR0600(properties, 0));
    for (name, property) in [
        (hipDeviceAttributeWarpSize, properties.warpSize),
        (hipDeviceAttributeMaxThreadsPerBlock, properties.maxThreadsPerBlock),
        (hipDeviceAttributeMultiprocessorCount, properties.multiProcessorCount),
        (hipDeviceAttributeMaxGridDimY, properties.maxGridSize[1]),
        (hipDeviceAttributeManagedMemory, properties.managedMemory),
        (hipDeviceAttributeMemoryPoolsSupported, properties.memoryPoolsSupported),
    ] {
        check_eq!(attribute(name, 0), property, "{name:?} agrees with its property");
    }
    let wanted = hipDeviceProp_tR0600 { major: 1, ..Default::default() };
    check_eq!(out!(|device| hipChooseDeviceR0600(device, &wanted)), 0, "the only device is chosen");

    let old = out!(|old: hipDeviceProp_tR0000| hipGetDevicePropertiesR0000(old, 0));
    check_eq!(old.name, properties.name, "both layouts give the same name");
    let wanted = hipDeviceProp_tR0000 { major: 1, ..Default::default() };
    check_eq!(out!(|device| hipChooseDeviceR0000(device, &wanted)), 0, "the only device is chosen");
}

/// A program that finds these two by name gets HIP 5's layout from every release.
fn properties_in_the_old_layout() {
    let properties = out!(|properties: hipDeviceProp_tR0000| hipGetDeviceProperties(properties, 0));
    check_eq!(
        properties.warpSize,
        attribute(hipDeviceAttributeWarpSize, 0),
        "the layout is HIP 5's"
    );
    let wanted = hipDeviceProp_tR0000 { major: 1, ..Default::default() };
    check_eq!(out!(|device| hipChooseDevice(device, &wanted)), 0, "the only device is chosen");
}

fn flags() {
    ok!(hipGetDeviceFlags(sink()));
    for policy in [hipDeviceScheduleSpin, hipDeviceScheduleYield, hipDeviceScheduleBlockingSync] {
        ok!(hipSetDeviceFlags(policy));
        let flags = out!(|flags| hipGetDeviceFlags(flags));
        check_eq!(flags & !hipDeviceMapHost, policy, "scheduling policy {policy} reads back");
    }
    expect!(
        hipErrorInvalidValue,
        hipSetDeviceFlags(hipDeviceScheduleSpin | hipDeviceScheduleYield)
    );
    call!(hipSetDeviceFlags(hipDeviceMapHost | hipDeviceLmemResizeToMax));
    ok!(hipGetDeviceFlags(sink()));
}

fn limits() {
    for (limit, bytes) in [(hipLimitStackSize, 2048), (hipLimitMallocHeapSize, 16 << 20)] {
        expect!(hipSuccess, hipDeviceSetLimit(limit, bytes));
        check_eq!(out!(|bytes| hipDeviceGetLimit(bytes, limit)), bytes, "{limit:?} reads back");
    }
    refused!(hipDeviceSetLimit(hipLimitStackSize, 1 << 30));
    call!(hipDeviceGetLimit(sink(), hipLimitPrintfFifoSize));
    call!(hipDeviceSetLimit(hipLimitPrintfFifoSize, 1 << 20));
}

fn scratch_limits() {
    for limit in [hipExtLimitScratchMin, hipExtLimitScratchMax, hipExtLimitScratchCurrent] {
        call!(hipDeviceGetLimit(sink(), limit));
    }
}

/// Both settings are hints, which a device is free to ignore.
fn cache_config() {
    expect!(hipSuccess, hipDeviceSetCacheConfig(hipFuncCachePreferShared));
    expect!(hipSuccess, hipDeviceGetCacheConfig(sink()));
    expect!(hipSuccess, hipDeviceSetSharedMemConfig(hipSharedMemBankSizeEightByte));
    expect!(hipSuccess, hipDeviceGetSharedMemConfig(sink()));
}

fn synchronize_waits_for_every_stream() {
    let journal = Journal::create();
    let stream = Stream::with_flags(hipStreamNonBlocking);
    let gate = journal.hold(stream.0);
    journal.append(1, stream.0);
    gate.open();
    ok!(hipDeviceSynchronize());
    expect!(hipSuccess, hipStreamQuery(stream.0));
    check_eq!(journal.take(), 1, "the non-blocking stream's work is done");
}

fn reset_starts_afresh() {
    ok!(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
    DeviceBuffer::from_slice(&[1, 2, 3]).release();
    ok!(hipDeviceReset());
    let flags = out!(|flags| hipGetDeviceFlags(flags));
    check_eq!(flags & hipDeviceScheduleBlockingSync, 0, "the flags are forgotten");
    check_eq!(DeviceBuffer::from_slice(&[4, 5]).read(), [4, 5], "the device works after a reset");
}
