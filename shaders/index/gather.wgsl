// Copies the points into their order, one chunk an invocation.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    chunks: u32,
}

var<storage, read> by_row: array<Chunk>;
var<storage, read> rows: array<u32>;
var<storage, read_write> points: array<Chunk>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = (params.first_group + id.x) * GROUP + lane;
    if at < params.len * params.chunks {
        points[at] = by_row[rows[at / params.chunks] * params.chunks + at % params.chunks];
    }
    sign_off(lane);
}
