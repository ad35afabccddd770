// One level of a k-d tree: keys that sort each node's points along its axis of most variance. The
// order only has to be compact, so nothing here needs a bound.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    chunks: u32,
    // At most GROUP.
    dims: u32,
    // Nodes have 2 to this power positions.
    height: u32,
    // The low bits of a key, which place a point within its node.
    place_bits: u32,
}

struct Split {
    axis: u32,
    // A row near where the node will be cut.
    pivot: u32,
}

var<storage, read> by_row: array<Chunk>;
var<storage, read_write> splits: array<Split>;
var<storage, read_write> keys: array<u32>;
var<storage, read_write> rows: array<u32>;

var<workgroup> sample: array<u32, GROUP>;
var<workgroup> values: array<f32, GROUP>;

// At the root, rows are still in their own order.
fn row_at(position: u32) -> u32 {
    return select(rows[position], position, params.len <= 1u << params.height);
}

fn offset_from(pivot: u32, row: u32, axis: u32) -> f32 {
    let chunk = axis / 4u;
    return f32((by_row[row * params.chunks + chunk] - by_row[pivot * params.chunks + chunk])[axis % 4u]);
}

fn spread_along(axis: u32) -> f32 {
    var mean = 0.0;
    var squares = 0.0;
    for (var at = 0u; at < GROUP; at++) {
        let step = offset_from(sample[GROUP / 2u], sample[at], axis) - mean;
        mean += step / f32(at + 1u);
        squares += step * step * f32(at) / f32(at + 1u);
    }
    return squares;
}

// One workgroup a node. A lane stands for a sampled point, then for an axis, then for its point again.
@compute @workgroup_size(GROUP)
fn choose(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let node = params.first_group + id.x;
    let first = node << params.height;
    let count = min(params.len - first, 1u << params.height);
    sample[lane] = row_at(first + count / GROUP * lane + count % GROUP * lane / GROUP);
    workgroupBarrier();
    if lane < params.dims {
        values[lane] = spread_along(lane);
    }
    workgroupBarrier();
    var axis = 0u;
    for (var other = 1u; other < params.dims; other++) {
        axis = select(axis, other, values[other] > values[axis]);
    }
    workgroupBarrier();
    let value = offset_from(sample[GROUP / 2u], sample[lane], axis);
    values[lane] = value;
    workgroupBarrier();
    var rank = 0u;
    for (var other = 0u; other < GROUP; other++) {
        rank += u32(values[other] < value || (values[other] == value && other < lane));
    }
    // The lower child takes a power of two, which in the last node is more than half.
    if rank == min(u32(f32(GROUP / 2u) * f32(1u << params.height) / f32(count)), GROUP - 1u) {
        splits[node] = Split(axis, sample[lane]);
    }
    sign_off(lane);
}

@compute @workgroup_size(GROUP)
fn write_keys(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = (params.first_group + id.x) * GROUP + lane;
    if at < params.len {
        let row = row_at(at);
        let node = at >> params.height;
        // A float's leading bits are finest near the pivot, whatever the scale and the outliers.
        let bits = bitcast<u32>(offset_from(splits[node].pivot, row, splits[node].axis));
        let ordered = select(bits | 0x80000000u, ~bits, bits >= 0x80000000u);
        keys[at] = (node << params.place_bits) | (ordered >> (32u - params.place_bits));
        rows[at] = row;
    }
    sign_off(lane);
}
