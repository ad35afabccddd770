// Adds the neighbours that the host confirmed to their queries' counts.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
}

// A query's position, once for each such neighbour.
var<storage, read> confirmed: array<u32>;
var<storage, read_write> counts: array<atomic<u32>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    if item_of(id, local) < params.len {
        atomicAdd(&counts[confirmed[item_of(id, local)]], 1u);
    }
    sign_off(local);
}
