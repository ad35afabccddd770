// Gives every node of the tree a value, from the leaves up, six levels a dispatch.
//
// The tree is binary over aligned runs of positions. Node 1 is the root, node i has the children 2i
// and 2i + 1, and the first leaf is node `params.leaves`. The file that follows defines
// `summarise_leaf(node, first, end)` and `summarise_parent(node, left, right)`.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    leaves: u32,
    chunks: u32,
    level: u32,
    inside_low: u32,
    inside_high: u32,
}

fn first_position(node: u32, level: u32) -> u32 {
    return ((node << level) - params.leaves) * LEAF;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let corner = (params.leaves >> params.level) + (params.first_group + id.x) * GROUP;
    if params.level == 0u {
        let first = first_position(corner + lane, 0u);
        if first < params.len {
            summarise_leaf(corner + lane, first, min(first + LEAF, params.len));
        }
    }
    for (var rise = 1u; rise <= 6u && corner >> rise != 0u; rise++) {
        storageBarrier();
        let level = params.level + rise;
        let node = (corner >> rise) + lane;
        let is_in_tree = lane < min(GROUP >> rise, params.leaves >> level);
        if is_in_tree && first_position(node, level) < params.len {
            let has_right = first_position(2u * node + 1u, level - 1u) < params.len;
            summarise_parent(node, 2u * node, 2u * node + u32(has_right));
        }
    }
    sign_off(lane);
}
