// Takes the points whose counts fall short out of the forest.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    // The least count of a core point, and of a point that may have a neighbour other than itself.
    core_count: u32,
    company_count: u32,
}

var<storage, read> counts: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let position = item_of(id, local);
    if position < params.len && counts[position] < params.core_count {
        atomicStore(&forest[position], select(NOT_CORE, ISOLATED, counts[position] < params.company_count));
    }
    sign_off(local);
}
