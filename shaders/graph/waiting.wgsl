// The pairs that a survey found before it knew both ends, once the core points are settled.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
}

var<storage, read> waiting: array<vec2<u32>>;
var<storage, read_write> labels: array<atomic<u32>>;

// Invocations past the end repeat the last pair, which changes nothing.
fn pair_for(id: vec3<u32>, local: u32) -> vec2<u32> {
    return waiting[min(item_of(id, local), params.len - 1u)];
}

@compute @workgroup_size(GROUP)
fn link(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let pair = pair_for(id, local);
    if is_core(pair.x) && is_core(pair.y) {
        unite(find(pair.x), find(pair.y));
    }
    sign_off(local);
}

@compute @workgroup_size(GROUP)
fn offer(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let pair = pair_for(id, local);
    if is_core(pair.x) != is_core(pair.y) {
        let from_core = select(pair.yx, pair, is_core(pair.x));
        let offered = label_of(cluster_in(atomicLoad(&labels[from_core.x])), false);
        // Noise is the lowest word, so it is replaced first. If that fails, it is noise no longer.
        var swap = atomicCompareExchangeWeak(&labels[from_core.y], 0u, offered);
        while !swap.exchanged && swap.old_value == 0u {
            swap = atomicCompareExchangeWeak(&labels[from_core.y], 0u, offered);
        }
        atomicMin(&labels[from_core.y], offered);
    }
    sign_off(local);
}
