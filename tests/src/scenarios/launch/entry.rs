//! One launch, and each function that can make it.

use crate::prelude::*;

/// A launch of a kernel of `launch.hip`, which is both registered and loaded as a module.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub(super) kernel: Kernel,
    pub(super) function: Function,
    pub(super) grid: dim3,
    pub(super) block: dim3,
    pub(super) shared: u32,
    pub(super) stream: hipStream_t,
    pub(super) args: *mut *mut c_void,
}

/// A function that launches kernels.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) label: &'static str,
    pub(super) function: &'static str,
    pub(super) call: fn(Launch) -> hipError_t,
}

pub(super) const ENTRIES: [Entry; 14] = [
    Entry { label: "runtime", function: "hipLaunchKernel", call: runtime },
    Entry { label: "config", function: "hipLaunchKernelExC", call: config },
    Entry { label: "ext", function: "hipExtLaunchKernel", call: ext },
    Entry {
        label: "ext_multi_device",
        function: "hipExtLaunchMultiKernelMultiDevice",
        call: ext_multi_device,
    },
    Entry { label: "module", function: "hipModuleLaunchKernel", call: module },
    Entry { label: "module_config", function: "hipDrvLaunchKernelEx", call: module_config },
    Entry { label: "module_ext", function: "hipExtModuleLaunchKernel", call: module_ext },
    Entry {
        label: "module_ext_cxx",
        function: "hipExtModuleLaunchKernel_cxx",
        call: module_ext_cxx,
    },
    Entry { label: "module_hcc", function: "hipHccModuleLaunchKernel", call: module_hcc },
    Entry {
        label: "module_hcc_cxx",
        function: "hipHccModuleLaunchKernel_cxx",
        call: module_hcc_cxx,
    },
    Entry { label: "cooperative", function: "hipLaunchCooperativeKernel", call: together },
    Entry {
        label: "cooperative_multi_device",
        function: "hipLaunchCooperativeKernelMultiDevice",
        call: together_multi_device,
    },
    Entry {
        label: "module_cooperative",
        function: "hipModuleLaunchCooperativeKernel",
        call: module_together,
    },
    Entry {
        label: "module_cooperative_multi_device",
        function: "hipModuleLaunchCooperativeKernelMultiDevice",
        call: module_together_multi_device,
    },
];

impl Launch {
    /// One thread of a kernel, on a stream that stays. Make it before any other call.
    pub(super) fn of(name: &std::ffi::CStr) -> Launch {
        let (kernel, module) = (Kernel::register("launch", name), Module::load("launch"));
        let (function, stream) = (module.function(name), Stream::create().release());
        module.release();
        Launch {
            kernel,
            function,
            grid: dim(1),
            block: dim(1),
            shared: 0,
            stream,
            args: null_mut(),
        }
    }

    /// The launch as the multi-device functions take it.
    pub(super) fn params(self) -> hipLaunchParams {
        let Launch { kernel, grid, block, shared, stream, args, .. } = self;
        hipLaunchParams {
            func: kernel.0.cast_mut(),
            gridDim: grid,
            blockDim: block,
            args,
            sharedMem: shared as usize,
            stream,
        }
    }
}

fn runtime(Launch { kernel, grid, block, shared, stream, args, .. }: Launch) -> hipError_t {
    call!(hipLaunchKernel(kernel.0, grid, block, args, shared as usize, stream))
}

fn config(Launch { kernel, grid, block, shared, stream, args, .. }: Launch) -> hipError_t {
    let config = hipLaunchConfig_t {
        gridDim: grid,
        blockDim: block,
        dynamicSmemBytes: shared as usize,
        stream,
        ..Default::default()
    };
    call!(hipLaunchKernelExC(&config, kernel.0, args))
}

fn ext(Launch { kernel, grid, block, shared, stream, args, .. }: Launch) -> hipError_t {
    call!(hipExtLaunchKernel(
        kernel.0,
        grid,
        block,
        args,
        shared as usize,
        stream,
        null_mut(),
        null_mut(),
        0
    ))
}

fn ext_multi_device(launch: Launch) -> hipError_t {
    call!(hipExtLaunchMultiKernelMultiDevice(&mut launch.params(), 1, 0))
}

fn together(Launch { kernel, grid, block, shared, stream, args, .. }: Launch) -> hipError_t {
    call!(hipLaunchCooperativeKernel(kernel.0, grid, block, args, shared, stream))
}

fn together_multi_device(launch: Launch) -> hipError_t {
    call!(hipLaunchCooperativeKernelMultiDevice(&mut launch.params(), 1, 0))
}

/// Defines a function that passes a launch to one of the module functions. They all start with the
/// same arguments, but some count the grid in blocks and others in threads.
macro_rules! by_module {
    ($name:ident, $function:ident, $size:ident $(, $rest:expr)*) => {
        fn $name(Launch { function, grid, block, shared, stream, args, .. }: Launch) -> hipError_t {
            let dim3 { x, y, z } = $size(grid, block);
            call!($function(function.0, x, y, z, block.x, block.y, block.z, shared as _, stream, args $(, $rest)*))
        }
    };
}

fn blocks(grid: dim3, _block: dim3) -> dim3 {
    grid
}

fn threads(grid: dim3, block: dim3) -> dim3 {
    dim3 { x: grid.x * block.x, y: grid.y * block.y, z: grid.z * block.z }
}

by_module!(module, hipModuleLaunchKernel, blocks, null_mut());
by_module!(module_together, hipModuleLaunchCooperativeKernel, blocks);
by_module!(module_ext, hipExtModuleLaunchKernel, threads, null_mut(), null_mut(), null_mut(), 0);
by_module!(
    module_ext_cxx,
    hipExtModuleLaunchKernel_cxx,
    threads,
    null_mut(),
    null_mut(),
    null_mut(),
    0
);
by_module!(module_hcc, hipHccModuleLaunchKernel, threads, null_mut(), null_mut(), null_mut());
by_module!(
    module_hcc_cxx,
    hipHccModuleLaunchKernel_cxx,
    threads,
    null_mut(),
    null_mut(),
    null_mut()
);

fn module_config(Launch { function, grid, block, shared, stream, args, .. }: Launch) -> hipError_t {
    let config = HIP_LAUNCH_CONFIG {
        gridDimX: grid.x,
        gridDimY: grid.y,
        gridDimZ: grid.z,
        blockDimX: block.x,
        blockDimY: block.y,
        blockDimZ: block.z,
        sharedMemBytes: shared,
        hStream: stream,
        ..Default::default()
    };
    call!(hipDrvLaunchKernelEx(&config, function.0, args, null_mut()))
}

fn module_together_multi_device(
    Launch { function, grid, block, shared, stream, args, .. }: Launch,
) -> hipError_t {
    let mut params = hipFunctionLaunchParams {
        function: function.0,
        gridDimX: grid.x,
        gridDimY: grid.y,
        gridDimZ: grid.z,
        blockDimX: block.x,
        blockDimY: block.y,
        blockDimZ: block.z,
        sharedMemBytes: shared,
        hStream: stream,
        kernelParams: args,
    };
    call!(hipModuleLaunchCooperativeKernelMultiDevice(&mut params, 1, 0))
}
