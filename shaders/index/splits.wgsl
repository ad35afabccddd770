// One level of a k-d tree: 8-bit keys that sort each node's points along its axis of most variance. The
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
}

struct Split {
    axis: u32,
    // The point that offsets are measured from.
    origin: u32,
    // The offsets of a sample, in ascending order.
    quantiles: array<f32, GROUP>,
}

var<storage, read> unsorted: array<Chunk>;
var<storage, read_write> splits: array<Split>;
var<storage, read_write> keys: array<u32>;
// By position, the index of its point in `unsorted`.
var<storage, read_write> order: array<u32>;

var<workgroup> sample: array<u32, GROUP>;
var<workgroup> values: array<f32, GROUP>;

// At the root, points are still in the order that they came in.
fn point_at(position: u32) -> u32 {
    return select(order[position], position, params.len <= 1u << params.height);
}

fn offset_from(origin: u32, point: u32, axis: u32) -> f32 {
    let chunk = axis / 4u;
    return f32((unsorted[point * params.chunks + chunk] - unsorted[origin * params.chunks + chunk])[axis % 4u]);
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

// One workgroup a node. An invocation stands for a sampled point, then for an axis, then for its point again.
@compute @workgroup_size(GROUP)
fn choose(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let node = params.first_group + id.x;
    let first = node << params.height;
    let count = min(params.len - first, 1u << params.height);
    sample[local] = point_at(first + count / GROUP * local + count % GROUP * local / GROUP);
    workgroupBarrier();
    if local < params.dims {
        values[local] = spread_along(local);
    }
    workgroupBarrier();
    var axis = 0u;
    for (var other = 1u; other < params.dims; other++) {
        axis = select(axis, other, values[other] > values[axis]);
    }
    workgroupBarrier();
    let value = offset_from(sample[GROUP / 2u], sample[local], axis);
    values[local] = value;
    workgroupBarrier();
    var rank = 0u;
    for (var other = 0u; other < GROUP; other++) {
        rank += u32(values[other] < value || (values[other] == value && other < local));
    }
    splits[node].quantiles[rank] = value;
    if local == 0u {
        splits[node].axis = axis;
        splits[node].origin = sample[GROUP / 2u];
    }
    sign_off(local);
}

// About 256 times the share of a node's points that lie below an offset, whatever their scale and outliers.
fn key_of(node: u32, offset: f32) -> u32 {
    // The last quantile that is below the offset, or the first.
    var below = 0u;
    for (var step = GROUP / 2u; step > 0u; step /= 2u) {
        below += select(0u, step, splits[node].quantiles[below + step] < offset);
    }
    let low = splits[node].quantiles[below];
    let high = splits[node].quantiles[min(below + 1u, GROUP - 1u)];
    // Three keys lie between two quantiles, and a fourth keeps the many ties of a lattice together.
    let between = u32(clamp(3.0 * (offset - low) / max(high - low, 1e-20), 0.0, 2.0));
    return select(4u * below + 1u + select(between, 3u, offset == high), 0u, offset <= low);
}

@compute @workgroup_size(GROUP)
fn write_keys(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let at = item_of(id, local);
    if at < params.len {
        let point = point_at(at);
        let node = at >> params.height;
        keys[at] = key_of(node, offset_from(splits[node].origin, point, splits[node].axis));
        order[at] = point;
    }
    sign_off(local);
}
