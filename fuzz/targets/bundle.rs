//! Measures and unpacks an offload bundle.
#![no_main]

use hiptape_codeobj::{Image, image_size};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = image_size(|offset, into| {
        let bytes = input.get(offset..).and_then(|rest| rest.get(..into.len()));
        bytes.map(|bytes| into.copy_from_slice(bytes)).is_some()
    });
    if let Ok(image) = Image::parse(input) {
        assert!(image.code_objects().count() <= image.entries().count());
        image.code_object_for("gfx1030");
    }
});
