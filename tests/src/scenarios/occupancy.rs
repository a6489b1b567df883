//! How many blocks fit on a multiprocessor. The numbers are the device's; their relations are not.

use crate::prelude::*;

const UNSET_MODE: &str = "the numbers depend on a flag of the kernel that it never sets";

pub(super) fn cases(area: &mut Area) {
    area.case("falls_as_blocks_grow", falls_as_blocks_grow);
    area.case("is_the_same_for_a_module", is_the_same_for_a_module)
        .undefined(until(6, 1), UNSET_MODE);
    area.case("suggests_a_block_size", suggests_a_block_size)
        .undefined(until(6, 1), UNSET_MODE)
        .deviates(since(6, 3), "it ignores the launch bound");
    area.case("of_clusters", of_clusters)
        .needs(&["hipOccupancyMaxActiveClusters"])
        .deviates(CUDA, "it takes a launch that has no cluster size");
    area.case("leaves_shared_memory", leaves_shared_memory)
        .needs(&["hipOccupancyAvailableDynamicSMemPerBlock"])
        .deviates(CUDA, "fewer blocks fit than were asked for");
}

#[track_caller]
fn blocks(kernel: Kernel, threads: i32, shared: usize) -> i32 {
    out!(|blocks| hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel.0, threads, shared))
}

fn falls_as_blocks_grow() {
    let kernel = Kernel::register("launch", c"reverse");
    let small = blocks(kernel, 64, 0);
    check!((1..small).contains(&blocks(kernel, 1024, 0)), "fewer large blocks fit");
    check!(
        (1..small).contains(&blocks(kernel, 64, 32 << 10)),
        "shared memory leaves room for fewer"
    );
    check_eq!(blocks(kernel, 64, 1 << 20), 0, "none fits with too much shared memory");
    call!(hipOccupancyMaxActiveBlocksPerMultiprocessor(sink(), kernel.0, 2048, 0));
}

fn is_the_same_for_a_module() {
    let (kernel, module) = (Kernel::register("launch", c"reverse"), Module::load("launch"));
    let (function, flags) = (module.function(c"reverse").0, hipOccupancyDefault);
    let others = [
        out!(|blocks| hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            blocks, kernel.0, 256, 0, flags
        )),
        out!(|blocks| hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, 256, 0)),
        out!(|blocks| hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            blocks, function, 256, 0, flags
        )),
    ];
    check_eq!(others, [blocks(kernel, 256, 0); 3], "all four functions agree");
}

fn suggests_a_block_size() {
    let name = c"threads_256_words_64";
    let (kernel, module) = (Kernel::register("attributes", name), Module::load("attributes"));
    let function = module.function(name).0;
    let (grid, block) =
        out!(|grid, block| hipOccupancyMaxPotentialBlockSize(grid, block, kernel.0, 0, 0));
    check!(grid > 0 && (1..=256).contains(&block), "the block keeps to the kernel's bound");
    let same =
        out!(|grid, block| hipModuleOccupancyMaxPotentialBlockSize(grid, block, function, 0, 0));
    check_eq!(same, (grid, block), "the module function agrees");
    let limited = out!(|block| {
        hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
            sink(),
            block,
            function,
            0,
            128,
            hipOccupancyDefault,
        )
    });
    check!((1..=128).contains(&limited), "the block keeps to the caller's limit");
}

fn leaves_shared_memory() {
    let kernel = Kernel::register("launch", c"reverse");
    let bytes = out!(|bytes| hipOccupancyAvailableDynamicSMemPerBlock(bytes, kernel.0, 8, 64));
    check!(
        bytes > 0 && blocks(kernel, 64, bytes) >= 8,
        "with that much each, the blocks still fit"
    );
}

fn of_clusters() {
    let kernel = Kernel::register("launch", c"reverse");
    let launch = hipLaunchConfig_t { gridDim: dim(4), blockDim: dim(64), ..Default::default() };
    call!(hipOccupancyMaxPotentialClusterSize(sink(), kernel.0, &launch));
    refused!(hipOccupancyMaxActiveClusters(sink(), kernel.0, &launch));
}
