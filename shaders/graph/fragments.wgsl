// Contracts each set of a slab's forest into one *fragment* of a cluster, named by its first row.
//
// The host records this behind a walk that may not have ended, and again until it has.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    // Whether a set of one point is reported as a fragment.
    keeps_single_points: u32,
}

// By position: its row at first, and in the end its fragment.
var<storage, read_write> fragments: array<atomic<u32>>;
// A bit for each row of the whole set, which says that it names a fragment.
var<storage, read_write> first_rows: array<atomic<u32>>;

fn is_due(position: u32) -> bool {
    return position < params.len && is_core(position) && !is_walking();
}

@compute @workgroup_size(GROUP)
fn name_roots(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let position = item_of(id, local);
    if is_due(position) {
        let row = atomicLoad(&fragments[position]);
        let first = &fragments[flatten(position)];
        // Looking first spares a large cluster's root from nearly all the writes.
        if row < atomicLoad(first) {
            atomicMin(first, row);
        }
    }
    sign_off(local);
}

@compute @workgroup_size(GROUP)
fn name_members(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let position = item_of(id, local);
    if is_due(position) {
        let root = find(position);
        let first = atomicLoad(&fragments[root]);
        atomicStore(&fragments[position], first);
        let bit = 1u << (first % 32u);
        let is_reported = root != position || params.keeps_single_points != 0u;
        if is_reported && (atomicLoad(&first_rows[first / 32u]) & bit) == 0u {
            atomicOr(&first_rows[first / 32u], bit);
        }
    }
    sign_off(local);
}
