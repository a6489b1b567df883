//! Two devices that reach each other's memory.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("link", link).gpus(2);
    area.case("access_is_switched_once", access_is_switched_once).gpus(2).uses(Feature::PeerAccess);
    area.case("access_by_context", access_by_context).gpus(2).uses(Feature::PeerAccess);
    area.case("kernel_writes_to_a_peer", kernel_writes_to_a_peer).gpus(2).uses(Feature::PeerAccess);
    area.case("copies", copies).gpus(2);
    area.case("copies_slices", copies_slices).gpus(2).needs(&["hipMemcpy3DPeer"]);
}

/// A numbered block on device 0, and one of zeros on device 1, which is then current.
fn blocks() -> (DeviceBuffer, DeviceBuffer) {
    let from = block::numbered();
    ok!(hipSetDevice(1));
    (from, block::zeroed())
}

fn link() {
    check_eq!(out!(|can| hipDeviceCanAccessPeer(can, 0, 0)), 0, "a device is not its own peer");
    let supported =
        out!(|value| hipDeviceGetP2PAttribute(value, hipDevP2PAttrAccessSupported, 0, 1));
    check_eq!(out!(|can| hipDeviceCanAccessPeer(can, 0, 1)), supported, "both queries agree");
    for attribute in [
        hipDevP2PAttrPerformanceRank,
        hipDevP2PAttrNativeAtomicSupported,
        hipDevP2PAttrHipArrayAccessSupported,
    ] {
        expect!(hipSuccess, hipDeviceGetP2PAttribute(sink(), attribute, 0, 1));
    }
    refused!(hipDeviceGetP2PAttribute(sink(), hipDevP2PAttrAccessSupported, 0, 0));
    check!(
        out!(|hops| hipExtGetLinkTypeAndHopCount(0, 1, sink(), hops)) > 0,
        "the peer is some hops away"
    );
}

fn access_is_switched_once() {
    expect!(hipErrorPeerAccessNotEnabled, hipDeviceDisablePeerAccess(1));
    expect!(hipSuccess, hipDeviceEnablePeerAccess(1, 0));
    expect!(hipErrorPeerAccessAlreadyEnabled, hipDeviceEnablePeerAccess(1, 0));
    expect!(hipSuccess, hipDeviceDisablePeerAccess(1));
    expect!(hipErrorInvalidDevice, hipDeviceEnablePeerAccess(0, 0));
}

fn access_by_context() {
    let (peer, _current) = (Context::new(1), Context::new(0));
    expect!(hipSuccess, hipCtxEnablePeerAccess(peer.0, 0));
    expect!(hipSuccess, hipCtxDisablePeerAccess(peer.0));
}

fn kernel_writes_to_a_peer() {
    let fill = Kernel::register("basic", c"fill");
    let memory = DeviceBuffer::<i32>::zeroed(4);
    ok!(hipSetDevice(1));
    ok!(hipDeviceEnablePeerAccess(0, 0));
    fill.launch(1, 4, NULL_STREAM, &args![memory.ptr(), 7]);
    ok!(hipDeviceSynchronize());
    check_eq!(memory.read(), [7; 4], "memory from before the switch is reached");
}

fn copies() {
    let ((from, to), stream) = (blocks(), Stream::create());
    let arrived =
        |rows, by| check_eq!(to.take(), block::copied(extent(16, rows, 1)), "{by} crosses devices");
    ok!(hipMemcpyPeer(to.ptr(), 1, from.ptr(), 0, 16));
    arrived(1, "hipMemcpyPeer");
    ok!(hipMemcpyPeerAsync(to.ptr(), 1, from.ptr(), 0, 16, stream.0));
    arrived(1, "hipMemcpyPeerAsync");
    ok!(hipMemcpy(to.ptr(), from.ptr(), 16, hipMemcpyDefault));
    arrived(1, "hipMemcpy");
    ok!(hipMemcpy2D(to.ptr(), block::PITCH, from.ptr(), block::PITCH, 16, 3, hipMemcpyDefault));
    arrived(3, "hipMemcpy2D");
}

fn copies_slices() {
    let ((from, to), stream, corner) = (blocks(), Stream::create(), extent(16, 3, 2));
    let mut copy = hipMemcpy3DPeerParms {
        srcPtr: block::pitched(from.ptr()),
        dstPtr: block::pitched(to.ptr()),
        dstDevice: 1,
        extent: corner,
        ..Default::default()
    };
    ok!(hipMemcpy3DPeer(&mut copy));
    check_eq!(to.take(), block::copied(corner), "the slices cross devices");
    ok!(hipMemcpy3DPeerAsync(&mut copy, stream.0));
    check_eq!(to.take(), block::copied(corner), "the slices cross devices on a stream");
}
