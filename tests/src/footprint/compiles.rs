//! Which sources hiprtc compiles. It brings its own headers, which change from release to release.

use std::ffi::{CStr, CString};

use anyhow::Result;
use hiptape_drift::Absence;

use super::section;
use crate::harness::{Driver, End};
use crate::prelude::*;

const COMPILES: &str = "it compiles";

/// A label, what stands before the kernel, and its body. The kernel has a parameter `float* out`.
/// Every working hiprtc compiles the first.
const SOURCES: &[(&str, &str, &str)] = &[
    ("an empty kernel", "", ""),
    ("uint32_t with no header", "", "uint32_t word = 1; *out = word;"),
    ("its own int64_t", "typedef long int64_t;", "int64_t word = 1; *out = word;"),
    ("std::is_same with no header", "", "*out = std::is_same<int, float>::value;"),
    ("half precision with no header", "", "*out = __half2float(__float2half(*out));"),
    ("bfloat16 with no header", "", "*out = __bfloat162float(__float2bfloat16(*out));"),
    ("warpSize as a constant", "", "constexpr int lanes = warpSize; *out = lanes;"),
    ("__AMDGCN_WAVEFRONT_SIZE", "", "*out = __AMDGCN_WAVEFRONT_SIZE;"),
    ("__shfl_sync", "", "*out = __shfl_sync(~0ull, *out, 0);"),
    ("mathematics and atomics", "", "atomicAdd(out, fmaf(sinf(*out), expf(*out), 1.0f));"),
];

/// Compiles each source in a process of its own, since a compiler that fails may abort.
pub(super) fn script(driver: &mut Driver) -> Result<String> {
    let mut text = String::new();
    for (number, (label, ..)) in SOURCES.iter().enumerate() {
        let run = driver.run_unrecorded(&number.to_string())?;
        let lines = section(&run)?;
        if number == 0 && (run.end != End::Finished || run.notes != [COMPILES]) {
            let why = "this build's hiprtc cannot compile even an empty kernel";
            return Err(Absence::Unsupported(why.to_owned()).into());
        }
        text += &format!("## hiprtcCompileProgram of {label}\n{lines}\n");
    }
    Ok(text)
}

pub(super) fn compile(number: &str) {
    let (_, before, body) = SOURCES[number.parse::<usize>().expect("a source's number")];
    let source = format!("{before}\nextern \"C\" __global__ void kernel(float* out) {{ {body} }}");
    let source = CString::new(source).expect("a source has no NUL");
    let (mut program, name) = (null_mut(), c"kernel.hip".as_ptr());
    let created =
        call!(hiprtcCreateProgram(&mut program, source.as_ptr(), name, 0, null(), null()));
    check_eq!(created, HIPRTC_SUCCESS, "the program is made");
    match call!(hiprtcCompileProgram(program, 0, null())) {
        HIPRTC_SUCCESS => note!("{COMPILES}"),
        error => note!("{error:?}: {}", first_error(program)),
    }
}

/// The compiler's first error, without the place, which names a temporary file.
fn first_error(program: hiprtcProgram) -> String {
    let mut size = 0;
    call!(hiprtcGetProgramLogSize(program, &mut size));
    let mut log = vec![0_u8; size + 1];
    call!(hiprtcGetProgramLog(program, log.as_mut_ptr().cast()));
    let log =
        CStr::from_bytes_until_nul(&log).expect("the buffer outgrows the log").to_string_lossy();
    let error = log.lines().find_map(|line| Some(line.split_once("error: ")?.1));
    // What follows a semicolon is a suggestion, which is clang's to change.
    error.and_then(|error| error.split(';').next()).unwrap_or("it logs no error").to_owned()
}
