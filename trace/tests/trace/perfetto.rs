//! The timeline, read back by Perfetto's field numbers alone.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::support::*;

/// The values of a field of a message: a number as its bytes, anything else as it is.
fn field(mut message: &[u8], wanted: u32) -> Vec<Vec<u8>> {
    let mut values = Vec::new();
    while !message.is_empty() {
        let (tag, wire_type) = decode_key(&mut message).unwrap();
        let number = decode_varint(&mut message).unwrap();
        let value = match wire_type {
            WireType::Varint => number.to_be_bytes().to_vec(),
            _ => message.split_off(..number as usize).unwrap().to_vec(),
        };
        values.extend((tag == wanted).then_some(value));
    }
    values
}

#[test]
fn each_call_is_a_slice_on_its_threads_track() {
    let recording = Recording::new();
    recording.thread().malloc(DEVICE, 16);
    recording.thread().enter("hipDeviceSynchronize", &[]);
    let mut trace = Vec::new();
    hiptape_trace::perfetto::export(&recording.open(), &mut trace).unwrap();

    let of_all = |messages: &[Vec<u8>], tag| {
        messages.iter().flat_map(|it| field(it, tag)).collect::<Vec<_>>()
    };
    let packets = field(&trace, 1);
    let (tracks, events) = (of_all(&of_all(&packets, 60), 1), of_all(&packets, 11));
    assert_eq!(of_all(&events, 23), [&b"hipMalloc"[..], b"hipDeviceSynchronize"]);
    assert_eq!(of_all(&events, 9), [1_u64, 2, 1].map(u64::to_be_bytes));
    assert_eq!(of_all(&events, 11), [1, 1, 2].map(|track| tracks[track].clone()));
    assert!(of_all(&packets, 8).is_sorted());
    assert!(of_all(&of_all(&events, 4), 6).contains(&b"device#1".to_vec()));
}
