//! The model against Rust's own layouts, and its expressions against real structs.

use std::ffi::c_void;

use hiptape_api::model::{self, Abi, Effect, Live, Path, Scope, Span, Type};
use hiptape_api::sys::*;
use hiptape_api::{for_each_function, frames, invoke};

#[test]
fn every_frame_lies_where_the_model_says() {
    fn check(
        index: usize,
        symbol: &str,
        size: usize,
        result: usize,
        params: &[(&str, usize, usize)],
    ) {
        for abi in Abi::ALL {
            let function = model::functions(abi)[index];
            assert_eq!((function.index, function.symbol), (index, symbol));
            assert_eq!(
                (function.params.size, function.result.ty.size()),
                (size, result),
                "{symbol}"
            );
            for &(name, offset, size) in params {
                let field = function
                    .params
                    .field(name)
                    .or(function.params.field(name.trim_end_matches('_')));
                assert_eq!(
                    field.map(|field| (field.offset, field.ty.size())),
                    Some((offset, size)),
                    "{symbol} {name}"
                );
            }
        }
    }
    macro_rules! check_all {
        ($($index:literal $symbol:literal $name:ident($($param:ident: $ty:ty),*) -> $result:ty;)*) => {$(
            check($index, $symbol, size_of::<frames::$name>(), size_of::<$result>(),
                &[$((stringify!($param), std::mem::offset_of!(frames::$name, $param), size_of::<$ty>())),*]);
        )*};
    }
    for_each_function!(check_all);
}

#[test]
fn a_memory_type_has_its_own_number_in_hip_5() {
    let pinned = |abi| {
        let attributes =
            model::function(abi, "hipPointerGetAttributes").unwrap().params.fields[0].ty;
        let Type::Pointer { to: Type::Struct(record), .. } = attributes else {
            panic!("{attributes:?}")
        };
        let Type::Enum { of, .. } = record.field("type").unwrap().ty else { panic!("{record:?}") };
        of.value_of("hipMemoryTypeHost")
    };
    assert_eq!(Abi::ALL.map(pinned), [Some(0), Some(1), Some(1)]);
}

/// A frame in which every array has elements of four bytes.
struct WithArrays(Live);

impl Scope for WithArrays {
    fn load(&mut self, path: &Path) -> Option<u64> {
        self.0.load(path)
    }

    fn element_size(&mut self, _array: u64) -> Option<u64> {
        Some(4)
    }
}

fn source_of_3d_copy(parms: *const hipMemcpy3DParms) -> [Option<u64>; 6] {
    let frame = frames::hipMemcpy3D { p: parms };
    let effects = model::function(Abi::LATEST, "hipMemcpy3D").unwrap().effects;
    let Some(Effect::Reads(Span { offset, width, rows, pitch, slices, slice_pitch, .. })) =
        effects.last()
    else {
        panic!("{effects:?}")
    };
    // SAFETY: the frame's pointer is null or to a live struct.
    let mut scope = WithArrays(unsafe { Live::new((&raw const frame).cast()) });
    [offset, width, rows, pitch, slices, slice_pitch].map(|expr| expr.eval(&mut scope))
}

#[test]
fn a_copy_to_an_array_counts_its_width_in_elements() {
    let parms = hipMemcpy3DParms {
        srcPos: hipPos { x: 8, y: 1, z: 2 },
        srcPtr: hipPitchedPtr { pitch: 64, ysize: 5, ..Default::default() },
        dstArray: std::ptr::dangling_mut(),
        extent: hipExtent { width: 10, height: 3, depth: 2 },
        ..Default::default()
    };
    assert_eq!(source_of_3d_copy(&parms), [8 + 64 + 2 * 320, 40, 3, 64, 2, 320].map(Some));
}

#[test]
fn nothing_is_read_through_a_null_pointer() {
    assert_eq!(source_of_3d_copy(std::ptr::null()), [None; 6]);
}

#[test]
fn invoke_passes_and_returns_structs_by_value() {
    extern "C" fn describe(
        x: i32,
        y: i32,
        z: i32,
        w: i32,
        f: hipChannelFormatKind,
    ) -> hipChannelFormatDesc {
        hipChannelFormatDesc { x, y, z, w, f }
    }
    let frame =
        frames::hipCreateChannelDesc { x: 1, y: 2, z: 3, w: 4, f: hipChannelFormatKindFloat };
    let index = model::function(Abi::LATEST, "hipCreateChannelDesc").unwrap().index;
    let mut result = hipChannelFormatDesc::default();
    // SAFETY: `describe` has that function's signature.
    unsafe {
        invoke(
            index,
            describe as *const c_void,
            (&raw const frame).cast(),
            (&raw mut result).cast(),
        )
    };
    assert_eq!(result, describe(1, 2, 3, 4, hipChannelFormatKindFloat));
}
