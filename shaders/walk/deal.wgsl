// Sizes the indirect dispatch that resumes the next paused workgroups.

struct Params {
    first_group: u32,
    two: u32,
    most_groups: u32,
}

var<storage, read_write> size: vec3<u32>;

@compute @workgroup_size(1)
fn main() {
    queue.head += queue.dealt;
    queue.dealt = min(atomicLoad(&queue.tail) - queue.head, params.most_groups);
    size = vec3(queue.dealt, 1u, 1u);
    sign_off(0u);
}
