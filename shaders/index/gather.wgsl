// Copies points and their rows into a new order, one chunk an invocation.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    chunks: u32,
}

var<storage, read> unsorted: array<Chunk>;
var<storage, read> unsorted_rows: array<u32>;
// By position, the index of its point in `unsorted`.
var<storage, read> order: array<u32>;
var<storage, read_write> points: array<Chunk>;
var<storage, read_write> rows: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let position = item_of(id, local) / params.chunks;
    let chunk = item_of(id, local) % params.chunks;
    if position < params.len {
        points[item_of(id, local)] = unsorted[order[position] * params.chunks + chunk];
        if chunk == 0u {
            rows[position] = unsorted_rows[order[position]];
        }
    }
    sign_off(local);
}
