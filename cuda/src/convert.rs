//! Converts arguments to CUDA's form and outputs back, by walking the API model.

use std::ffi::CString;
use std::ptr;

use hiptape_api::model::{Direction, Field, Live, Type};
use hiptape_api::sys::{HIP_LAUNCH_PARAM_END, hipMemoryTypeManaged, hipPointerAttribute_t};

use crate::gap::Gap;
use crate::values::{self, Api};
use crate::{code, layouts};

/// The longest array of structs that is converted.
const MAX_ELEMENTS: u64 = 1 << 16;
/// What the arms of CUDA's attribute unions fit in. CUDA may touch all of it.
const MIN_ROOM: usize = 64;

/// Whether CUDA takes a value of this type in another form than HIP.
pub(crate) fn differs(ty: &Type) -> bool {
    match *ty {
        Type::Enum { of, .. } | Type::Flags { of, .. } => values::differs(of),
        Type::Struct(record) => {
            layouts::differs(record) || record.fields.iter().any(|field| differs(field.ty))
        }
        Type::Pointer { to, .. } => differs(to),
        Type::Image | Type::KernelExtra { .. } => true,
        _ => false,
    }
}

/// An array that CUDA fills in place of the caller's.
struct Output {
    ty: &'static Type,
    count: usize,
    hip: *mut u8,
    cuda: *const u8,
    direction: Direction,
    /// What it held before the call.
    before: Vec<u8>,
}

/// The converted copies of one call's arguments.
pub(crate) struct Converter {
    api: Api,
    copies: Vec<Box<[u64]>>,
    images: Vec<CString>,
    outputs: Vec<Output>,
}

impl Converter {
    pub(crate) fn new(api: Api) -> Converter {
        Converter { api, copies: Vec::new(), images: Vec::new(), outputs: Vec::new() }
    }

    /// Converts these parameters in place. They are valid for as long as `self`.
    ///
    /// # Safety
    ///
    /// `frame` holds them, and each pointer in them is null or valid.
    pub(crate) unsafe fn arguments(
        &mut self,
        params: &[&'static Field],
        frame: *mut u8,
    ) -> Result<(), Gap> {
        // SAFETY: as the caller promises. No length or condition depends on a value that is converted.
        unsafe {
            for param in params.iter().filter(|param| Live::new(frame).has(param)) {
                self.write_cuda(param.ty, frame, frame.add(param.offset), frame.add(param.offset))?;
            }
        }
        Ok(())
    }

    /// Gives the caller each output that CUDA wrote.
    ///
    /// # Safety
    ///
    /// The pointers that were converted are still valid.
    pub(crate) unsafe fn outputs(&self) {
        for Output { ty, count, hip, cuda, direction, before } in &self.outputs {
            // SAFETY: both arrays have `count` elements.
            unsafe {
                if std::slice::from_raw_parts(*cuda, before.len()) != before {
                    if *direction == Direction::Out {
                        // Members that CUDA lacks must not keep what the caller's stack held.
                        hip.write_bytes(0, count * ty.size());
                    }
                    for index in 0..*count {
                        self.write_hip(
                            ty,
                            cuda.add(index * layouts::size(ty)),
                            hip.add(index * ty.size()),
                        );
                    }
                }
            }
        }
    }

    /// Writes the value at `hip`, a field of the record at `record`, to `cuda`.
    ///
    /// # Safety
    ///
    /// Both addresses have room for a value of this type, each in its own layout.
    unsafe fn write_cuda(
        &mut self,
        ty: &'static Type,
        record: *const u8,
        hip: *const u8,
        cuda: *mut u8,
    ) -> Result<(), Gap> {
        // SAFETY: both addresses hold a value of this type, each in its own layout.
        unsafe {
            match ty {
                _ if !differs(ty) => ptr::copy(hip, cuda, ty.size()),
                Type::Enum { of, .. } => {
                    *cuda.cast() = values::enum_to_cuda(of, *hip.cast(), self.api)?
                }
                Type::Flags { of, .. } => *cuda.cast() = values::flags_to_cuda(of, *hip.cast())?,
                Type::Struct(record) => {
                    for (field, offset) in
                        layouts::fields(record).filter(|(field, _)| Live::new(hip).has(field))
                    {
                        self.write_cuda(field.ty, hip, hip.add(field.offset), cuda.add(offset))?;
                    }
                }
                Type::Pointer { to, direction, count } => {
                    let count = count.map_or(Some(1), |count| count.eval(&mut Live::new(record)));
                    *cuda.cast() = self.copy(to, *direction, *hip.cast(), count.unwrap_or(0))?;
                }
                Type::KernelExtra { .. } => *cuda.cast() = self.extra(*hip.cast()),
                _ => {
                    let image = *hip.cast::<*const u8>();
                    let ptx = code::ptx_at(image)?;
                    *cuda.cast() = ptx.as_ref().map_or(image, |ptx| ptx.as_ptr().cast());
                    self.images.extend(ptx);
                }
            }
        }
        Ok(())
    }

    /// A copy of a launch's `extra` list, which CUDA ends with null.
    ///
    /// # Safety
    ///
    /// The list is null, or has an end mark.
    unsafe fn extra(&mut self, list: *const u64) -> *const u64 {
        if list.is_null() {
            return list;
        }
        // SAFETY: the list has keys and values up to its end mark.
        let pairs = (0..).step_by(2).map(|at| unsafe { (*list.add(at), list.add(at + 1)) });
        let pairs = pairs.take_while(|&(key, _)| key != 0 && key != HIP_LAUNCH_PARAM_END as u64);
        // SAFETY: a key that is no end mark has a value.
        let words = pairs.flat_map(|(key, value)| [key, unsafe { *value }]);
        self.copies.push(words.chain([0]).collect());
        self.copies.last().map_or(list, |copy| copy.as_ptr())
    }

    /// A copy, in CUDA's form, of the array at `hip`.
    ///
    /// # Safety
    ///
    /// `hip` is null, or has `count` elements.
    unsafe fn copy(
        &mut self,
        ty: &'static Type,
        direction: Direction,
        hip: *mut u8,
        count: u64,
    ) -> Result<*mut u8, Gap> {
        if hip.is_null() {
            return Ok(hip);
        }
        if count > MAX_ELEMENTS {
            return Err(Gap::new(format!("an array of more than {MAX_ELEMENTS} structs")));
        }
        let (count, stride) = (count as usize, layouts::size(ty));
        let bytes = (count * stride).max(MIN_ROOM);
        self.copies.push(vec![0; bytes.div_ceil(8)].into());
        let cuda =
            self.copies.last_mut().map_or(ptr::null_mut(), |copy| copy.as_mut_ptr().cast::<u8>());
        // SAFETY: both arrays have `count` elements.
        unsafe {
            if direction != Direction::Out {
                for index in 0..count {
                    let element = hip.add(index * ty.size());
                    self.write_cuda(ty, element, element, cuda.add(index * stride))?;
                }
            } else if !matches!(ty, Type::Struct(_)) {
                // No enumerator has this value, so a written zero is seen to be written.
                cuda.write_bytes(0xff, bytes);
            }
            if direction != Direction::In {
                let before = std::slice::from_raw_parts(cuda, bytes).to_vec();
                self.outputs.push(Output { ty, count, hip, cuda, direction, before });
            }
        }
        Ok(cuda)
    }

    /// Writes CUDA's value in HIP's form.
    ///
    /// # Safety
    ///
    /// As for [`Self::write_cuda`].
    unsafe fn write_hip(&self, ty: &'static Type, cuda: *const u8, hip: *mut u8) {
        // SAFETY: both addresses hold a value of this type. A union's selector comes before its members.
        unsafe {
            match ty {
                Type::Enum { of, .. } if values::differs(of) => {
                    *hip.cast() = values::enum_from_cuda(of, *cuda.cast(), self.api)
                }
                Type::Struct(record) if differs(ty) => {
                    for (field, offset) in
                        layouts::fields(record).filter(|(field, _)| Live::new(hip).has(field))
                    {
                        self.write_hip(field.ty, cuda.add(offset), hip.add(field.offset));
                    }
                    if record.name == "hipPointerAttribute_t" {
                        // CUDA says this by the type alone.
                        let attributes = &mut *hip.cast::<hipPointerAttribute_t>();
                        attributes.isManaged = (attributes.type_ == hipMemoryTypeManaged).into();
                    }
                }
                _ => ptr::copy(cuda, hip, ty.size()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hiptape_api::frames;
    use hiptape_api::model::{self, Abi};
    use hiptape_api::sys::*;

    use super::*;

    /// Converts a frame, lets `cuda` stand where the call would be, and converts the outputs back.
    fn around<F>(name: &str, api: Api, mut frame: F, cuda: impl FnOnce(F)) -> Result<(), Gap> {
        let params: Vec<_> =
            model::function(Abi::LATEST, name).unwrap().params.fields.iter().collect();
        let mut converter = Converter::new(api);
        // SAFETY: each test passes the frame of the function that it names.
        unsafe { converter.arguments(&params, (&raw mut frame).cast()) }?;
        cuda(frame);
        // SAFETY: the test's outputs outlive this function.
        unsafe { converter.outputs() };
        Ok(())
    }

    #[test]
    fn members_that_cuda_lacks_are_zeroed() {
        let mut properties = hipDeviceProp_tR0600 { gcnArchName: [1; 256], ..Default::default() };
        let frame = frames::hipGetDevicePropertiesR0600 { prop: &mut properties, deviceId: 0 };
        around("hipGetDevicePropertiesR0600", Api::Runtime, frame, |frame| {
            *words(frame.prop) = [u64::from(b'H')];
        })
        .unwrap();
        assert_eq!((properties.name[0] as u8, properties.gcnArchName), (b'H', [0; 256]));
    }

    fn words<T, const N: usize>(address: *const T) -> &'static mut [u64; N] {
        // SAFETY: the tests name no more words than CUDA's struct has.
        unsafe { &mut *address.cast_mut().cast() }
    }

    fn fill() -> hipMemsetParams {
        hipMemsetParams { dst: 0x10 as _, elementSize: 4, height: 3, pitch: 64, value: 7, width: 5 }
    }

    #[test]
    fn a_struct_goes_in_with_its_members_in_cudas_order() {
        let frame =
            frames::hipGraphMemsetNodeSetParams { node: ptr::null_mut(), pNodeParams: &fill() };
        around("hipGraphMemsetNodeSetParams", Api::Runtime, frame, |frame| {
            assert_eq!(*words(frame.pNodeParams), [0x10, 64, 4 << 32 | 7, 5, 3]);
        })
        .unwrap();
    }

    #[test]
    fn the_selected_member_of_a_union_is_converted() {
        let mut params = hipGraphNodeParams { type_: hipGraphNodeTypeMemset, ..Default::default() };
        params.u.memset = fill();
        let frame =
            frames::hipGraphNodeSetParams { node: ptr::null_mut(), nodeParams: &mut params };
        around("hipGraphNodeSetParams", Api::Runtime, frame, |frame| {
            assert_eq!(*words(frame.nodeParams), [2, 0, 0x10, 64, 4 << 32 | 7, 5, 3]);
        })
        .unwrap();
    }

    #[test]
    fn an_output_comes_back_only_if_cuda_wrote_it() {
        let mut attributes = hipFuncAttributes { numRegs: 9, ..Default::default() };
        let attr = &raw mut attributes;
        let frame = || frames::hipFuncGetAttributes { attr, func: ptr::null() };
        around("hipFuncGetAttributes", Api::Runtime, frame(), |_| {}).unwrap();
        assert_eq!(attributes.numRegs, 9);
        around("hipFuncGetAttributes", Api::Runtime, frame(), |frame| {
            *words(frame.attr) = [256, 0, 0, 32 << 32 | 128]
        })
        .unwrap();
        assert_eq!(
            (attributes.sharedSizeBytes, attributes.maxThreadsPerBlock, attributes.numRegs),
            (256, 128, 32)
        );
    }

    #[test]
    fn a_list_of_packed_arguments_gets_cudas_end_mark() {
        let list = [1, 0x10, 2, 0x20, 3];
        let mut converter = Converter::new(Api::Driver);
        // SAFETY: the list has its end mark.
        assert_eq!(*words(unsafe { converter.extra(list.as_ptr()) }), [1, 0x10, 2, 0x20, 0]);
    }

    #[test]
    fn a_null_pointer_reaches_cuda() {
        let frame = frames::hipFuncGetAttributes { attr: ptr::null_mut(), func: ptr::null() };
        around("hipFuncGetAttributes", Api::Runtime, frame, |frame| assert!(frame.attr.is_null()))
            .unwrap();
    }

    #[test]
    fn the_driver_has_its_own_number_for_an_array() {
        let copy = hip_Memcpy2D { srcMemoryType: hipMemoryTypeArray, ..Default::default() };
        around(
            "hipMemcpyParam2D",
            Api::Driver,
            frames::hipMemcpyParam2D { pCopy: &copy },
            |frame| {
                assert_eq!(*words(frame.pCopy), [0, 0, 3]);
            },
        )
        .unwrap();
    }

    #[test]
    fn an_enumerator_that_cuda_lacks_is_a_gap() {
        let frame = frames::hipDeviceSetLimit { limit: hipExtLimitScratchMax, value: 0 };
        assert_eq!(
            around("hipDeviceSetLimit", Api::Runtime, frame, |_| {}),
            Err(Gap::new("hipExtLimitScratchMax"))
        );
    }
}
