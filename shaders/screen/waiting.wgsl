// The pairs that a survey found before it knew both ends, once the core points are settled.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
}

var<storage, read> waiting: array<vec2<u32>>;
var<storage, read> clusters: array<u32>;
// By position, the lowest cluster offered, inverted.
var<storage, read_write> state: array<atomic<u32>>;

// Invocations past the end repeat the last pair, which changes nothing.
fn pair_for(group: u32, lane: u32) -> vec2<u32> {
    return waiting[min((params.first_group + group) * GROUP + lane, params.len - 1u)];
}

@compute @workgroup_size(GROUP)
fn link(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let pair = pair_for(id.x, lane);
    if is_core(pair.x) && is_core(pair.y) {
        unite(find(pair.x), find(pair.y));
    }
    sign_off(lane);
}

@compute @workgroup_size(GROUP)
fn offer(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let pair = pair_for(id.x, lane);
    if is_core(pair.x) != is_core(pair.y) {
        let from_core = select(pair.yx, pair, is_core(pair.x));
        atomicMax(&state[from_core.y], ~clusters[from_core.x]);
    }
    sign_off(lane);
}
