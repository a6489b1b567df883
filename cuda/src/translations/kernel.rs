//! Loading code, launching it, and its occupancy.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use hiptape_api::sys::*;

use super::NULL;
use crate::code;
use crate::cuda::{Code, SUCCESS};
use crate::gap::Gap;

/// The PTX that stands for a file. A file that cannot be read is left for CUDA to judge.
///
/// # Safety
///
/// The path is null or a C string.
unsafe fn ptx_of_file(path: *const c_char) -> Result<Option<CString>, Gap> {
    // SAFETY: the caller's path is null or text.
    let path =
        (!path.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
    path.and_then(|path| std::fs::read(path).ok()).map_or(Ok(None), |image| code::ptx(&image))
}

/// A launch between two events, either of which may be null. Kernels of a CUDA stream always run in
/// order, which `hipExtAnyOrderLaunch` permits.
fn timed(
    stream: hipStream_t,
    [start, stop]: [hipEvent_t; 2],
    launch: impl FnOnce() -> Result<Code, Gap>,
) -> Result<Code, Gap> {
    let record = |event: hipEvent_t| {
        // SAFETY: the arguments have the types that CUDA declares.
        Ok(if event.is_null() { SUCCESS } else { unsafe { cuda!(cudaEventRecord(event, stream)) } })
    };
    step!(record(start)?);
    step!(launch()?);
    record(stop)
}

/// The blocks that cover a number of work-items.
fn blocks(items: u32, per_block: u32) -> Result<u32, Gap> {
    match items.checked_rem(per_block) {
        Some(0) => Ok(items / per_block),
        Some(_) => Err(Gap::new("a grid that ends in part of a block")),
        None => Ok(items),
    }
}

translations! {
    __hipRegisterFatBinary { data } => code::register(data),
    hipModuleLoad { module, fname } => Ok(match ptx_of_file(fname)? {
        Some(ptx) => cuda!(cuModuleLoadData(module, ptx.as_ptr())),
        None => cuda!(cuModuleLoad(module, fname)),
    }),
    hipLibraryLoadFromFile {
        library, fileName, jitOptions: jit, jitOptionsValues: jit_values, numJitOptions: jit_count,
        libraryOptions: options, libraryOptionValues: values, numLibraryOptions: count
    } => Ok(match ptx_of_file(fileName)? {
        Some(ptx) => cuda!(cudaLibraryLoadData(library, ptx.as_ptr(), jit, jit_values, jit_count, options, values, count)),
        None => cuda!(cudaLibraryLoadFromFile(library, fileName, jit, jit_values, jit_count, options, values, count)),
    }),
    hipLaunchCooperativeKernel { f, gridDim, blockDimX, kernelParams, sharedMemBytes, stream } =>
        Ok(cuda!(cudaLaunchCooperativeKernel(f, gridDim, blockDimX, kernelParams, sharedMemBytes as usize, stream))),
    hipExtLaunchKernel {
        function_address, numBlocks, dimBlocks, args, sharedMemBytes, stream, startEvent, stopEvent, ..
    } => timed(stream, [startEvent, stopEvent], || {
        Ok(cuda!(cudaLaunchKernel(function_address, numBlocks, dimBlocks, args, sharedMemBytes, stream)))
    }),
    hipExtModuleLaunchKernel {
        f, globalWorkSizeX, globalWorkSizeY, globalWorkSizeZ, localWorkSizeX: x, localWorkSizeY: y,
        localWorkSizeZ: z, sharedMemBytes, hStream, kernelParams, extra, startEvent, stopEvent, ..
    } => {
        let grid = [blocks(globalWorkSizeX, x)?, blocks(globalWorkSizeY, y)?, blocks(globalWorkSizeZ, z)?];
        let shared = u32::try_from(sharedMemBytes).unwrap_or(u32::MAX);
        timed(hStream, [startEvent, stopEvent], || {
            Ok(cuda!(cuLaunchKernel(f, grid[0], grid[1], grid[2], x, y, z, shared, hStream, kernelParams, extra)))
        })
    },
    hipModuleOccupancyMaxPotentialBlockSize { gridSize, blockSize, f, dynSharedMemPerBlk, blockSizeLimit } =>
        Ok(cuda!(cuOccupancyMaxPotentialBlockSize(gridSize, blockSize, f, NULL, dynSharedMemPerBlk, blockSizeLimit))),
    hipModuleOccupancyMaxPotentialBlockSizeWithFlags {
        gridSize, blockSize, f, dynSharedMemPerBlk, blockSizeLimit, flags
    } => Ok(cuda!(cuOccupancyMaxPotentialBlockSizeWithFlags(
        gridSize, blockSize, f, NULL, dynSharedMemPerBlk, blockSizeLimit, flags
    ))),
    hipOccupancyMaxPotentialBlockSize { gridSize, blockSize, f, dynSharedMemPerBlk, blockSizeLimit } => {
        let mut function: hipFunction_t = null_mut();
        step!(cuda!(cudaGetFuncBySymbol(&raw mut function, f)));
        Ok(cuda!(cuOccupancyMaxPotentialBlockSize(gridSize, blockSize, function, NULL, dynSharedMemPerBlk, blockSizeLimit)))
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_items_become_whole_blocks_or_a_gap() {
        assert_eq!(blocks(256, 64), Ok(4));
        assert!(blocks(250, 64).is_err());
    }
}
