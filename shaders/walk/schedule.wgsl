// Sizes a walk's indirect dispatches, so that the host can record them without waiting for any.
//
// A walk is a series of blocks, and each block has a queue of workgroups. They all start in it, and one
// that pauses joins it again at `status.tail`. A dispatch runs `status.taken` from `status.head` on.
//
// A block opens only once the one before it has ended. Until then its dispatches are empty, so the
// unfinished block keeps its state, and the host can come back to it.

struct Params {
    first_group: u32,
    two: u32,
    block: u32,
    // For `open`, the block's workgroups. For `take`, the most to run.
    groups: u32,
    // For `open`, the workgroups of the block's screen.
    tiles: u32,
}

var<storage, read_write> size: vec3<u32>;

fn launch(groups: u32) {
    size = vec3(groups, 1u, 1u);
    atomicSub(&status.signed, groups);
}

@compute @workgroup_size(1)
fn open() {
    let may_open = status.blocks == params.block && !is_walking();
    // On a crowded grid the walk could take quadratic time, and the host will start again anyway.
    if may_open && atomicLoad(&status.is_too_crowded) == 0u {
        status.blocks++;
        status.head = 0u;
        status.taken = 0u;
        atomicStore(&status.tail, params.groups);
        launch(params.tiles);
    } else {
        launch(0u);
    }
    sign_off(0u);
}

@compute @workgroup_size(1)
fn take() {
    if status.blocks == params.block + 1u {
        status.head += status.taken;
        status.taken = min(atomicLoad(&status.tail) - status.head, params.groups);
        launch(status.taken);
    } else {
        launch(0u);
    }
    sign_off(0u);
}
