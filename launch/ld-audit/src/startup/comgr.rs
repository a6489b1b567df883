//! The part of comgr's interface that reads a step's inputs and writes its results.
//!
//! These functions are the same in comgr 2 and 3.

use std::ffi::CStr;
use std::{mem, ptr};

use super::exports::Exports;

pub(super) type Status = u32;
pub(super) const SUCCESS: Status = 0;

/// Covers every `amd_comgr_data_kind_t`. comgr refuses the numbers that it does not know.
const DATA_KINDS: std::ops::Range<u32> = 1..32;
const SOURCE: u32 = 1;
const LOG: u32 = 5;
const OPENCL_1_2: u32 = 1;
const OPENCL_2_0: u32 = 2;

/// Any of comgr's objects. Only comgr makes a valid one.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Handle(u64);

/// A file in a data set.
#[derive(Debug, Hash, PartialEq)]
pub(super) struct Data {
    pub(super) kind: u32,
    /// With its final NUL.
    pub(super) name: Vec<u8>,
    pub(super) bytes: Vec<u8>,
}

impl Data {
    pub(super) fn is_source(&self) -> bool {
        self.kind == SOURCE
    }

    pub(super) fn is_code(&self) -> bool {
        self.kind != LOG
    }
}

/// The settings of a step.
#[derive(Hash)]
pub(super) struct Action {
    language: u32,
    isa: Vec<u8>,
    options: Vec<Vec<u8>>,
}

impl Action {
    pub(super) fn is_opencl(&self) -> bool {
        matches!(self.language, OPENCL_1_2 | OPENCL_2_0)
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[derive(Clone)]
        pub(super) struct Comgr {
            $($name: extern "C" fn($($argument),*) -> Status,)*
        }

        impl Comgr {
            /// # Safety
            ///
            /// `exports` must be those of a comgr that is loaded whenever the result is used.
            pub(super) unsafe fn of(exports: &Exports) -> Option<Self> {
                Some(Self {$(
                    // SAFETY: comgr declares the function so.
                    $name: unsafe {
                        mem::transmute::<usize, extern "C" fn($($argument),*) -> Status>(
                            exports.address(stringify!($name))?,
                        )
                    },
                )*})
            }
        }
    };
}

functions! {
    do_action(u32, Handle, Handle, Handle);
    action_info_get_language(Handle, &mut u32);
    action_info_get_isa_name(Handle, &mut usize, *mut u8);
    action_info_get_option_list_count(Handle, &mut usize);
    action_info_get_option_list_item(Handle, usize, &mut usize, *mut u8);
    action_data_count(Handle, u32, &mut usize);
    action_data_get_data(Handle, u32, usize, &mut Handle);
    get_data(Handle, &mut usize, *mut u8);
    get_data_name(Handle, &mut usize, *mut u8);
    create_data(u32, &mut Handle);
    set_data(Handle, usize, *const u8);
    set_data_name(Handle, *const libc::c_char);
    data_set_add(Handle, Handle);
    release_data(Handle);
}

impl Comgr {
    pub(super) fn compile(&self, kind: u32, info: Handle, input: Handle, output: Handle) -> Status {
        (self.do_action)(kind, info, input, output)
    }

    pub(super) fn action(&self, info: Handle) -> Result<Action, Status> {
        let option =
            |i| bytes(|size, to| (self.action_info_get_option_list_item)(info, i, size, to));
        let options = value(|count| (self.action_info_get_option_list_count)(info, count))?;
        Ok(Action {
            language: value(|language| (self.action_info_get_language)(info, language))?,
            isa: bytes(|size, to| (self.action_info_get_isa_name)(info, size, to))?,
            options: (0..options).map(option).collect::<Result<_, _>>()?,
        })
    }

    /// The files of a set, in their order within each kind.
    pub(super) fn contents(&self, set: Handle) -> Result<Vec<Data>, Status> {
        let mut contents = Vec::new();
        for kind in DATA_KINDS {
            for index in 0..value(|count| (self.action_data_count)(set, kind, count)).unwrap_or(0) {
                let data = value(|data| (self.action_data_get_data)(set, kind, index, data))?;
                let name = bytes(|size, to| (self.get_data_name)(data, size, to));
                let content = bytes(|size, to| (self.get_data)(data, size, to));
                (self.release_data)(data);
                contents.push(Data { kind, name: name?, bytes: content? });
            }
        }
        // comgr cannot be given an empty file, so an empty log counts as none.
        contents.retain(|data| !data.bytes.is_empty());
        Ok(contents)
    }

    pub(super) fn add(&self, set: Handle, file: &Data) -> Result<(), Status> {
        let name = CStr::from_bytes_until_nul(&file.name).unwrap_or_default();
        let data = value(|data| (self.create_data)(file.kind, data))?;
        let added = check((self.set_data)(data, file.bytes.len(), file.bytes.as_ptr()))
            .and_then(|()| check((self.set_data_name)(data, name.as_ptr())))
            .and_then(|()| check((self.data_set_add)(set, data)));
        (self.release_data)(data);
        added
    }
}

fn check(status: Status) -> Result<(), Status> {
    if status == SUCCESS { Ok(()) } else { Err(status) }
}

fn value<T: Default>(get: impl FnOnce(&mut T) -> Status) -> Result<T, Status> {
    let mut value = T::default();
    check(get(&mut value)).map(|()| value)
}

/// Calls one of the getters that tell the size when they are given no buffer.
fn bytes(get: impl Fn(&mut usize, *mut u8) -> Status) -> Result<Vec<u8>, Status> {
    let mut size = value(|size| get(size, ptr::null_mut()))?;
    let mut bytes = vec![0; size];
    check(get(&mut size, bytes.as_mut_ptr())).map(|()| bytes)
}
