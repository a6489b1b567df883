//! What a stream is made with, and tells of itself.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("keeps_its_flags_and_priority", keeps_its_flags_and_priority);
    area.case("keeps_its_device", keeps_its_device).gpus(2);
    area.case("keeps_its_compute_unit_mask", keeps_its_compute_unit_mask);
    area.case("keeps_its_id_and_attributes", keeps_its_id_and_attributes)
        .needs(&["hipStreamGetId", "hipStreamCopyAttributes"]);
}

fn keeps_its_flags_and_priority() {
    let (least, greatest) =
        out!(|least, greatest| hipDeviceGetStreamPriorityRange(least, greatest));
    for (asked, given) in [(0, 0), (-100, greatest), (100, least)] {
        let stream =
            Stream(out!(|new| hipStreamCreateWithPriority(new, hipStreamNonBlocking, asked)));
        let priority = out!(|priority| hipStreamGetPriority(stream.0, priority));
        check_eq!(priority, given, "priority {asked} is clamped to the device's range");
        let flags = out!(|flags| hipStreamGetFlags(stream.0, flags));
        check_eq!(flags, hipStreamNonBlocking, "the flags read back");
    }
}

fn keeps_its_device() {
    ok!(hipSetDevice(1));
    let stream = Stream::create();
    ok!(hipSetDevice(0));
    let device_of = |stream| out!(|device| hipStreamGetDevice(stream, device));
    check_eq!(device_of(stream.0), 1, "a stream stays on its device");
    check_eq!(call!(hipGetStreamDeviceId(stream.0)), 1, "the profilers' function agrees");
    check_eq!(device_of(NULL_STREAM), 0, "the null stream is the current device's");
}

fn keeps_its_compute_unit_mask() {
    let journal = Journal::create();
    let stream = Stream(out!(|stream| hipExtStreamCreateWithCUMask(stream, 1, &0b11)));
    let mut mask = [0; 16];
    ok!(hipExtStreamGetCUMask(stream.0, 16, mask.as_mut_ptr()));
    check_eq!(mask[0], 0b11, "the mask reads back");
    check_eq!(call!(hipGetStreamDeviceId(stream.0)), 0, "the stream is on the current device");
    ok!(hipStreamGetDevice(stream.0, sink()));
    journal.append(1, stream.0);
    stream.synchronize();
    check_eq!(journal.take(), 1, "the stream runs kernels");
}

fn keeps_its_id_and_attributes() {
    let (first, second) = (Stream::create(), Stream::create());
    let [first_id, second_id] =
        [first.0, second.0].map(|stream| out!(|id| hipStreamGetId(stream, id)));
    check!(first_id != second_id, "each stream has its own id");

    let policy = hipLaunchAttributeSynchronizationPolicy;
    let mut value = hipLaunchAttributeValue::default();
    value.syncPolicy = hipSyncPolicyYield;
    ok!(hipStreamSetAttribute(first.0, policy, &value));
    ok!(hipStreamCopyAttributes(second.0, first.0));
    let copied =
        out!(|value: hipLaunchAttributeValue| hipStreamGetAttribute(second.0, policy, value));
    // SAFETY: this attribute's value is that member.
    check_eq!(unsafe { copied.syncPolicy }, hipSyncPolicyYield, "the policy is copied");
}
