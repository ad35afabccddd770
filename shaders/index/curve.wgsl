// Keys along a Hilbert curve in 1 to 3 dimensions.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    // The grid has 2 to this power cells a side.
    levels: u32,
    // Which half of the 64-bit key to write. For the low half, points are still in the order that they came in.
    half: u32,
    cells_a_unit: f32,
    corner_x: f32,
    corner_y: f32,
    corner_z: f32,
    // With more crowded runs than this, the host starts again with a finer order.
    most_crowds: u32,
}

var<storage, read> unsorted: array<Chunk>;
var<storage, read_write> keys: array<u32>;
// By position, the index of its point in `unsorted`.
var<storage, read_write> order: array<u32>;

// Skilling's transform: it undoes each level's turn, then the Gray code.
fn key_of(point: Chunk) -> vec2<u32> {
    let coordinates = vec3(f32(point[0]), f32(point[1]), f32(point[WIDTH - 1u]));
    let along = (coordinates - vec3(params.corner_x, params.corner_y, params.corner_z)) * params.cells_a_unit;
    var cell = vec3<u32>(clamp(along, vec3(0.0), vec3(f32((1u << params.levels) - 1u))));
    var key = vec2(0u);
    var parity = 0u;
    for (var bit = 1u << (params.levels - 1u); bit != 0u; bit >>= 1u) {
        for (var axis = 0u; axis < DIMS; axis++) {
            let is_set = (cell[axis] & bit) != 0u;
            let swapped = select((cell.x ^ cell[axis]) & (bit - 1u), 0u, is_set);
            cell.x ^= select(swapped, bit - 1u, is_set);
            cell[axis] ^= swapped;
            parity ^= u32(is_set);
            key = vec2((key.x << 1u) | parity, (key.y << 1u) | (key.x >> 31u));
        }
    }
    return key;
}

@compute @workgroup_size(GROUP)
fn write_keys(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let at = item_of(id, local);
    if at < params.len {
        var index = at;
        if params.half != 0u {
            index = order[at];
        }
        let key = key_of(unsorted[index]);
        keys[at] = select(key.x, key.y, params.half != 0u);
        order[at] = index;
    }
    sign_off(local);
}

// Counts the runs of positions that lie in one cell without being one point: they are in no order.
@compute @workgroup_size(GROUP)
fn find_crowds(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let first = item_of(id, local) * RUN;
    if first + RUN <= params.len {
        let ends = array(unsorted[order[first]], unsorted[order[first + RUN - 1u]]);
        if any(ends[0] != ends[1]) && all(key_of(ends[0]) == key_of(ends[1])) {
            if atomicAdd(&status.collected, 1u) >= params.most_crowds {
                atomicStore(&status.is_too_crowded, 1u);
            }
        }
    }
    sign_off(local);
}
