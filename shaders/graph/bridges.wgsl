// After a walk has linked two slabs in one forest, lists the pairs of fragments that it joined.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
}

// The forest before the walk.
var<storage, read> before: array<u32>;
var<storage, read> fragments: array<u32>;
var<storage, read_write> bridges: array<vec2<u32>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let node = item_of(id, local);
    if node < params.len && before[node] == 0u && !is_walking() {
        let root = find(node);
        if root != node {
            bridges[atomicAdd(&status.collected, 1u)] = vec2(fragments[node], fragments[root]);
        }
    }
    sign_off(local);
}
