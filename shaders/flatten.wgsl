// Hangs every position straight under its root, so that the host has little to climb.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    flatten(min((params.first_group + id.x) * GROUP + lane, params.len - 1u));
    sign_off(lane);
}
